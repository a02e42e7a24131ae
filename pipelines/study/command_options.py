"""A table of `study.toml` as the options of a command, so that both have the same names, defaults and checks."""

import hashlib
import json
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path

import click

import mixdiag
from mixdiag.core.arguments import as_list, suggestion
from mixdiag.core.errors import InputError, listing
from mixdiag.data.reading.sources import locate
from pipelines.commands.options.kinds import InputPath, WordsOrFile
from pipelines.commands.workflow import IN_STUDY
from pipelines.folders import checksum
from pipelines.folders.checksums import files_read
from pipelines.step import Step

_OF_THE_WHOLE_RUN = ("out", "jobs", "scheduler", "overwrite", "no_report", "quiet")


def command_named(name: str) -> click.Command:
    return import_module(f"pipelines.commands.{name.replace('-', '_')}").command


@cache
def offered(command: str) -> dict[str, click.Parameter]:
    """The command's options and arguments, by their names without dashes."""
    parameters = [each for each in command_named(command).params if each.name not in _OF_THE_WHOLE_RUN]
    return {name.lstrip("-"): each for each in parameters for name in (*each.opts, *each.secondary_opts)}


def check_names(given: Mapping[str, object], known: Collection[str], where: str) -> None:
    for name in given:
        if name not in known:
            hint = suggestion(name, known)
            raise InputError(f'{where}: there is no setting "{name}". {hint}Choose from {listing(known, 60)}.')


@dataclass(frozen=True)
class Call:
    """A command with its options checked. `key` changes if, and only if, a setting or an input file does."""

    context: click.Context
    key: str
    n_bytes: int  # in its input files

    @classmethod
    def of(cls, command: str, options: Mapping[str, object], folder: Path, where: str) -> "Call":
        """Paths among the `options` count from `folder`."""
        values: dict[str, object] = {}
        recorded: dict[str, object] = {}
        files: list[Path] = []
        for name, given in sorted(options.items()):
            parameter = offered(command)[name]
            if isinstance(parameter, click.Option) and parameter.is_flag:
                recorded[name] = values[str(parameter.name)] = _flag(parameter, name, given, where)
                continue
            placed = [_placed(text, parameter, folder) for text in _texts(given, parameter, f"{where} {name}")]
            recorded[name] = [(each.name, checksum(each)) if isinstance(each, Path) else each for each in placed]
            files += [file for each in placed if isinstance(each, Path) for file in files_read(each)]
            if texts := [str(each) for each in placed]:
                values[str(parameter.name)] = texts if parameter.multiple else texts[0]
        try:
            context = command_named(command).make_context(command, [], default_map=values, obj=IN_STUDY)
        except click.UsageError as error:
            raise InputError(f"{where}: {error.format_message()}") from error
        return cls(
            context, digest([mixdiag.__version__, command, recorded]), sum(file.stat().st_size for file in files)
        )

    def __call__(self, **objects: object) -> Step:
        """Run the command, with `objects` in place of some of its values."""
        try:
            with self.context.scope(cleanup=False):
                return self.context.invoke(self.context.command.callback, **self.context.params | objects)  # type: ignore[arg-type]
        except click.ClickException as error:
            raise InputError(error.format_message()) from error


def digest(values: object) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()


def _flag(option: click.Option, name: str, value: object, where: str) -> bool:
    if not isinstance(value, bool):
        raise InputError(f'{where} {name}: found "{value}", but it must be true or false, without quotes.')
    is_negation = f"--{name}" in option.secondary_opts
    return value != is_negation


def _texts(value: object, parameter: click.Parameter, where: str) -> Iterator[str]:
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
    place = text if text.startswith("~") else str(folder / text)
    if isinstance(parameter.type, InputPath | click.Path):
        return locate(place) or place
    if isinstance(parameter.type, WordsOrFile) and (path := locate(place)) and path.is_file():
        return path
    return text
