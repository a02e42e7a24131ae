"""A table of `study.toml` as the options of a command, so that both have the same names, defaults and checks."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import click

import mixdiag
from mixdiag.core.arguments import as_list, suggestion
from mixdiag.core.errors import InputError, listing
from mixdiag.data.reading.sources import locate
from pipelines.cli.workflow import IN_STUDY
from pipelines.folders import checksum
from pipelines.step import Step

_OF_THE_WHOLE_RUN = ("out", "jobs", "scheduler", "overwrite", "no_report", "quiet")


def command_named(name: str) -> click.Command:
    return import_module(f"pipelines.cli.{name.replace('-', '_')}").command


@cache
def offered(command: str) -> dict[str, click.Parameter]:
    """The command's options and arguments, by their names without dashes."""
    parameters = [each for each in command_named(command).params if each.name not in _OF_THE_WHOLE_RUN]
    return {name.lstrip("-"): each for each in parameters for name in (*each.opts, *each.secondary_opts)}


def check_names(given: Mapping[str, Any], known: Any, where: str) -> None:
    for name in given:
        if name not in known:
            hint = suggestion(name, known)
            raise InputError(f'{where}: there is no setting "{name}". {hint}Choose from {listing(known, 60)}.')


@dataclass(frozen=True)
class Call:
    """A command with its options checked. `key` changes if, and only if, a setting or an input file does."""

    context: click.Context
    key: str

    @classmethod
    def of(cls, command: str, options: Mapping[str, Any], folder: Path, where: str) -> "Call":
        """Paths among the `options` count from `folder`."""
        parameters = offered(command)
        flags: list[str] = []
        arguments: list[str] = []
        recorded: dict[str, Any] = {}
        for name, value in sorted(options.items()):
            parameter = parameters[name]
            if isinstance(parameter, click.Option) and parameter.is_flag:
                flags += _flag(parameter, name, value, where)
                recorded[name] = value
                continue
            values = [_placed(text, parameter, folder) for text in _texts(value, parameter, f"{where} {name}")]
            recorded[name] = [(each.name, checksum(each)) if isinstance(each, Path) else each for each in values]
            if isinstance(parameter, click.Argument):
                arguments += map(str, values)
            else:
                flags += [f"--{name}={each}" for each in values]
        try:
            context = command_named(command).make_context(command, [*flags, "--", *arguments], obj=IN_STUDY)
        except click.UsageError as error:
            raise InputError(f"{where}: {error.format_message()}") from error
        return cls(context, digest([mixdiag.__version__, command, recorded]))

    def __call__(self, **objects: Any) -> Step:
        """Run the command, with `objects` in place of some of its values."""
        try:
            with self.context.scope(cleanup=False):
                return self.context.invoke(self.context.command.callback, **self.context.params | objects)  # type: ignore[arg-type]
        except click.ClickException as error:
            raise InputError(error.format_message()) from error


def digest(values: Any) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()


def _flag(option: click.Option, name: str, value: Any, where: str) -> list[str]:
    if not isinstance(value, bool):
        raise InputError(f'{where} {name}: found "{value}", but it must be true or false, without quotes.')
    opposite = option.secondary_opts if f"--{name}" in option.opts else option.opts
    return [f"--{name}"] if value else opposite[:1]


def _texts(value: Any, parameter: click.Parameter, where: str) -> Iterator[str]:
    """A list repeats the option, and a table such as `{1 = "Copying"}` repeats it with pairs."""
    pairs = [(f"{key}=", item) for key, item in value.items()] if isinstance(value, dict) else None
    texts = []
    for prefix, item in pairs if pairs is not None else [("", item) for item in as_list(value)]:
        if any(isinstance(part, bool | dict | list) for part in as_list(item)):
            raise InputError(f"{where}: found {json.dumps(item, default=str)}, but it must be text or a number.")
        texts.append(prefix + ",".join(map(str, as_list(item))))
    yield from texts if parameter.multiple or not texts else [",".join(texts)]


def _placed(text: str, parameter: click.Parameter, folder: Path) -> Path | str:
    """The file that `text` names, if the option takes one and it exists. The command says what is wrong otherwise."""
    metavar = parameter.metavar or ""
    takes_words = "WORDS" in metavar
    takes_path = isinstance(parameter, click.Argument) or isinstance(parameter.type, click.Path)
    takes_path = takes_path or (("FILE" in metavar or "FOLDER" in metavar) and not takes_words)
    place = text if text.startswith("~") else str(folder / text)
    if takes_path:
        return locate(place) or place
    path = locate(place) if Path(text).suffix else None
    return path if path and path.is_file() else text
