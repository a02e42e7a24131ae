"""The workflow of `mixdiag init`: a commented `study.toml` for the files in a folder."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mixdiag.core.errors import InputError, listing
from mixdiag.data.reading.sources import TABLE_SUFFIXES
from pipelines.folders import write_files
from pipelines.stages import LISTED_INPUTS, stages_of, why_skipped
from pipelines.study.command_options import offered
from pipelines.study.study_file import DEFAULT_TITLE, STUDY_FILE

# input: what it holds, and the names that its file may have, the likeliest first
_INPUTS = {
    "responses": ("A row for each student, a column for each item.", ("responses", "response", "scores")),
    "qmatrix": ("The skills that each item requires.", ("qmatrix", "q_matrix", "q")),
    "texts": ("The written answers, by student; or a folder of .txt files.", ("texts", "essays", "writing")),
    "items": ("The items' stems, features of your own, or both.", ("items", "stems")),
    "covariates": ("Tables by student. Each column, beside mastery, may explain topic use.", ("covariates",)),
    "sources": ("Passages and prompts, to measure borrowing.", ("passage", "passages", "prompt", "source", "sources")),
}
_EXAMPLES: dict[str, dict[str, object]] = {
    "shared": {"id": "student", "missing": [9, -99], "key": "key.csv", "language": "en"},
    "fit-lcdm": {
        "model": "dina",
        "structure": "higher-order",
        "students": "students.csv",
        "cluster": "school",
        "writing": "texts.csv",
    },
    "fit-growth": {"time": "time", "groups": "treatment"},
    "fit-stm": {
        "topics": 4,
        "name": ["1=Own words", "2=Copying"],
        "prevalence": "~ inference + age",
        "cluster": "school",
        "score-column": "score",
        "spelling": True,
    },
    "item-features": {"max-correlation": 0.5},
    "explain-items": {"features": ["word_count"], "dichotomize": "full", "compare": True},
    "fit-irt": {"model": "2pl"},
    "compare-models": {},
}


@dataclass(frozen=True)
class StudyTemplate:
    """A study file, ready to be written."""

    folder: Path
    inputs: Mapping[str, Any]
    unused: Sequence[str]

    @property
    def text(self) -> str:
        lines = [f"  {name}: {_toml(value)}" for name, value in self.inputs.items()]
        steps = [stage.command for stage in stages_of(()) if not why_skipped(stage, self.inputs, ())]
        if not steps:
            return f"Found no file with a name such as responses.csv or texts.csv. Name yours in {STUDY_FILE}."
        unused = [f"Not used unless you name them: {listing(self.unused)}."] if self.unused else []
        last = f"Check {STUDY_FILE}, then start {', '.join(steps)} with: mixdiag run"
        return "\n".join(["Found:", *lines, *unused, last])

    def write(self, out: str | Path | None = None, *, overwrite: bool = False) -> Path:
        """Write `study.toml` beside the inputs. `out` is where the study's results are to go."""
        results = Path(out).resolve() if out else self.folder.resolve()
        inside = results.is_relative_to(self.folder.resolve())
        place = (results.relative_to(self.folder.resolve()) if inside else results).as_posix()
        content = study_toml(self.inputs, unused=self.unused, out=place)
        return write_files(self.folder, {STUDY_FILE: content}, overwrite=overwrite) / STUDY_FILE


def init(folder: str | Path = ".") -> StudyTemplate:
    """Recognise the inputs in `folder` by their names."""
    folder = Path(folder)
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Name the one that holds the study's files.")
    names = [path.name + "/" * path.is_dir() for path in folder.iterdir() if not path.name.startswith((".", "~"))]
    inputs = recognised(names)
    taken = {"profiles.csv", "tables.xlsx", *inputs.get("covariates", ()), *map(str, inputs.values())}
    unused = [name for name in sorted(names) if name not in taken and Path(name).suffix.lower() in TABLE_SUFFIXES]
    return StudyTemplate(folder, inputs, unused)


def recognised(file_names: Sequence[str]) -> dict[str, Any]:
    """Each input's file. A name that only contains a usual one counts if it is the only such, and not taken."""
    inputs: dict[str, Any] = {}
    for kind, (_, usual) in _INPUTS.items():
        suffixes = (".txt",) if kind == "sources" else TABLE_SUFFIXES
        files = [name for name in sorted(file_names) if name.lower().endswith(suffixes) and name not in inputs.values()]
        folders = [name for name in file_names if name.endswith("/") and kind == "texts"]
        stems = {name: re.sub(r"[\W_]+", "_", Path(name).stem.lower()) for name in (*files, *folders)}
        exact = [name for word in usual for name, stem in stems.items() if stem == word]
        near = [name for name in files if any(f"_{word}_" in f"_{stems[name]}_" for word in usual)]
        if kind in LISTED_INPUTS and near:
            inputs[kind] = near
        elif exact or len(near) == 1:
            inputs[kind] = (exact or near)[0].rstrip("/")
    return inputs


def study_toml(
    inputs: Mapping[str, Any],
    *,
    title: str = DEFAULT_TITLE,
    seed: int = 0,
    out: str = ".",
    unused: Sequence[str] = (),
    settings: Mapping[str, Mapping[str, object]] | None = None,
) -> str:
    """The file's text, with `settings` by table in force and other common ones as comments."""
    lines = [
        "# Start this study with `mixdiag run`. To use a setting, remove the # before it; the values are examples.",
        "# Steps without their inputs are skipped, and unchanged steps are not fitted again.",
        f"title = {_toml(title)}",
        f"seed = {seed}",
        f"out = {_toml(out)}  # the folder for results; like every path here, it counts from this file",
        '# classes = "class"  # a column of the responses: each class gets a confidential page of its own',
        '# skip = ["explain-items", "compare-models"]',
        "",
        "[inputs]",
    ]
    for kind, (meaning, usual) in _INPUTS.items():
        example = {"covariates": ["students.csv"], "sources": ["passage.txt"]}.get(kind, f"{usual[0]}.csv")
        lines.append(_setting(kind, inputs.get(kind, example), meaning, is_set=kind in inputs))
    if unused:
        lines.append(f"# Other tables in this folder: {_toml(list(unused[:20]))}")
    lines += ["", "# [learn-q]  # propose a Q-matrix; this line alone starts it, and any of its options may follow"]
    for table, examples in _EXAMPLES.items():
        lines += ["", *_table(table, examples, (settings or {}).get(table, {}))]
    return "\n".join(lines) + "\n"


def _table(name: str, examples: Mapping[str, object], chosen: Mapping[str, object]) -> Iterator[str]:
    if name == "shared":
        yield "[shared]  # options for every step that has them"
    else:
        yield f"[{name}]  # any option of `mixdiag {name} --help`, without its dashes"
    options = offered("fit-stm" if name == "shared" else name)
    for key, value in {**examples, **chosen}.items():
        yield _setting(key, value, getattr(options[key], "help", ""), is_set=key in chosen)


def _setting(key: str, value: object, meaning: str, *, is_set: bool) -> str:
    return f"{'' if is_set else '# '}{key} = {_toml(value)}".ljust(34) + f"  # {meaning}"


def _toml(value: object) -> str:
    """Text, numbers, truth values and lists are written in TOML as in JSON."""
    return json.dumps(value, ensure_ascii=False)
