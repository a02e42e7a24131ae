"""Reading `study.toml`."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mixdiag.core.arguments import as_list
from mixdiag.core.errors import InputError, warn
from mixdiag.core.results import DEFAULT_SEED
from mixdiag.data import read_text
from mixdiag.data.reading.sources import locate
from pipelines.stages import COMMANDS, LISTED_INPUTS, SINGLE_INPUTS, Stage, check_commands, stages_of, why_skipped
from pipelines.study.command_options import check_names, offered
from pipelines.study_pages import DEFAULT_TITLE

STUDY_FILE = "study.toml"

_KINDS = {"title": str, "seed": int, "out": str, "classes": str, "skip": list} | dict.fromkeys(
    ("inputs", "shared", *COMMANDS), dict
)
_DESCRIBED = {
    str: "text in quotes",
    int: "a whole number",
    list: "a list in [ ]",
    dict: "a table under its name in [ ]",
}


@dataclass(frozen=True, kw_only=True)
class StudyFile:
    path: Path
    title: str
    seed: int
    out: Path
    stages: tuple[Stage, ...]
    skip: tuple[str, ...]
    inputs: Mapping[str, Any]  # those that exist, as they are written in the file
    tables: Mapping[str, Mapping[str, Any]]  # `shared`, and one for each command

    def options(self, stage: Stage) -> dict[str, Any]:
        """The stage's inputs and settings, by the names of its command's options. Its own table has the last word."""
        shared = {"seed": self.seed} | dict(self.tables["shared"])
        taken = {name: value for name, value in shared.items() if name in offered(stage.command)}
        inputs, own = stage.inputs_among(self.inputs), dict(self.tables[stage.command])
        both = {
            name: as_list(inputs[name]) + as_list(own[name]) for name in LISTED_INPUTS if name in inputs and name in own
        }
        return inputs | taken | own | both

    def skipped(self) -> dict[str, str]:
        """The commands that do not run, with the reasons."""
        options = {stage: self.options(stage) for stage in self.stages}
        followed = [own.get("responses") for own in options.values() if "time" in own]
        reasons = {
            stage.command: why_skipped(stage, own, self.skip, has_occasions=own.get("responses", "") in followed)
            for stage, own in options.items()
        }
        return {command: reason for command, reason in reasons.items() if reason}


def read_study_file(source: str | Path) -> StudyFile:
    """`source` is the file, or the folder that holds `study.toml`."""
    path = locate(source) or Path(source)
    path = path / STUDY_FILE if path.is_dir() else path
    if not locate(path):
        raise InputError(f"{path}: there is no such file. `mixdiag init` writes one for the files in a folder.")
    try:
        given = tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Put text in quotes, and write paths with / rather than \\."
        ) from error
    given = _dashed(given)
    check_names(given, _KINDS, str(path))
    for name, value in given.items():
        if type(value) is not _KINDS[name]:
            raise InputError(f'{path}, {name}: found "{value}", but it must be {_DESCRIBED[_KINDS[name]]}.')
    check_commands(given.get("skip", ()), f"{path}, skip")

    tables = {name: _dashed(given.get(name, {})) for name in ("shared", *COMMANDS)}
    if "classes" in given:
        tables["shared"].setdefault("classes", given["classes"])
    known = {command: list(offered(command)) for command in COMMANDS}
    known["shared"] = sorted({name for names in known.values() for name in names} - {*SINGLE_INPUTS, *LISTED_INPUTS})
    for name, table in tables.items():
        check_names(table, known[name], f"{path}, [{name}]")
    return StudyFile(
        path=path,
        title=given.get("title", DEFAULT_TITLE),
        seed=given.get("seed", DEFAULT_SEED),
        out=path.parent / Path(given.get("out", ".")).expanduser(),
        stages=tuple(stages_of(given)),
        skip=tuple(given.get("skip", ())),
        inputs=_existing(given.get("inputs", {}), path),
        tables=tables,
    )


def _dashed(table: Mapping[str, object]) -> dict[str, Any]:
    return {name.replace("_", "-"): value for name, value in table.items()}


def _existing(named: Mapping[str, Any], path: Path) -> dict[str, Any]:
    """An input with its usual name may be absent. Any other name that leads nowhere is taken for a mistake."""
    check_names(named, (*SINGLE_INPUTS, *LISTED_INPUTS), f"{path}, [inputs]")
    inputs = {name: f"{name}.csv" for name in SINGLE_INPUTS} | dict(named)
    found = {}
    for name, value in inputs.items():
        files = as_list(value) if name in LISTED_INPUTS else [value]
        if not all(isinstance(file, str) for file in files):
            raise InputError(f'{path}, [inputs] {name}: found "{value}", but it must name a file, in quotes.')
        absent = [file for file in files if file and not locate(file if file.startswith("~") else path.parent / file)]
        if not absent and any(files):
            found[name] = value
        elif absent and (name in LISTED_INPUTS or value != f"{name}.csv"):
            raise InputError(f'{path}, [inputs] {name}: there is no file "{absent[0]}". Mend the name, or remove it.')
        elif absent and name in named:
            warn(f"{path} names {value}, which is absent. The steps that need it are skipped.")
    return found
