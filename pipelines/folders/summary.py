"""`summary.json`: a step's facts, how it was made, and the record of its files."""

import dataclasses
import datetime
import hashlib
import json
import math
import platform
import sys
from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd

import mixdiag
from mixdiag.core.cautions import concern_of
from mixdiag.core.privacy import FEWEST_STUDENTS
from pipelines.folders.contents import FolderContents
from pipelines.folders.tables import text_columns

SUMMARY_FILE = "summary.json"
_SEAL = "summary_checksum"
# The libraries that can change a result: the module that shows that one was used, and the name that it is installed by.
_LIBRARIES = {
    **{name: name for name in ("numpy", "scipy", "pandas", "numba", "formulaic", "statsmodels", "gensim", "spacy")},
    **{name: name for name in ("simplemma", "symspellpy", "textblob", "wordfreq")},
    "Stemmer": "PyStemmer",
    "sklearn": "scikit-learn",
}


def describe(step: FolderContents) -> dict[str, Any]:
    """The step's facts with its date, settings, seed, versions and input checksums, as JSON values."""
    made = {
        "concerns": [concern_of(caution).name.lower() for caution in step.facts.get("cautions", ())],
        "date": datetime.date.today().isoformat(),
        "describes_few_students": _describes_few_students(step),
        "settings": step.settings,
        "seed": step.seed,
        "versions": versions_in_use() | dict(step.facts.get("versions", {})),
        # A step that rewrites a folder carries the earlier inputs.
        "inputs": dict(step.facts.get("inputs", {})) | step.input_checksums,
    }
    return as_json({**step.facts, **made})


def versions_in_use() -> dict[str, str]:
    """Those of mixdiag, of Python, and of each library in this process that can change a result."""
    versions = {"mixdiag": mixdiag.__version__, "python": platform.python_version()}
    return versions | {name: _version(module) for module, name in _LIBRARIES.items() if module in sys.modules}


def summary_bytes(step: FolderContents, checksums: Mapping[str, str]) -> bytes:
    """The whole file. It cannot list its own checksum, so it is sealed with that of its other entries."""
    groups = {
        "tables": step.shareable_tables,
        "secure_tables": step.secure_tables,
        "student_tables": step.student_tables,
        "beside": step.beside,
    }
    contents = {group: {name: text_columns(t) for name, t in tables.items()} for group, tables in groups.items()}
    summary = describe(step) | {"contents": contents, "checksums": dict(checksums)}
    summary.pop(_SEAL, None)
    text = json.dumps(summary | {_SEAL: _seal(summary)}, indent=2, allow_nan=False, ensure_ascii=False)
    return f"{text}\n".encode(errors="backslashreplace")


def is_unedited(summary: Mapping[str, Any]) -> bool:
    """Whether mixdiag wrote these entries as they stand."""
    return summary.get(_SEAL) == _seal({key: value for key, value in summary.items() if key != _SEAL})


def read_record(path: Path) -> dict[str, Any]:
    """A JSON file in which mixdiag listed `checksums`; empty if the file is absent or is something else."""
    try:
        record = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        return {}
    return record if isinstance(record, dict) and isinstance(record.get("checksums"), dict) else {}


def as_json(value: object) -> Any:
    """`value` in the types of strict JSON: NaN and infinity become null."""
    match value:
        case np.generic() | np.ndarray():
            return as_json(value.tolist())
        case float():
            return value if math.isfinite(value) else None
        case None | bool() | int() | str():
            return value
        case PurePath():
            return value.as_posix()
        case pd.DataFrame() | pd.Series() | pd.Index():  # may name students
            return f"a table of {len(value):,} rows"
        case Mapping():
            return {str(key): as_json(item) for key, item in value.items()}
        case set() | frozenset():
            return as_json(sorted(value, key=str))
        case list() | tuple() | range():
            return [as_json(item) for item in value]
        case _ if value is pd.NA:
            return None
        case _ if dataclasses.is_dataclass(value):
            shown = [field.name for field in dataclasses.fields(value) if not field.metadata.get("confidential")]
            return {name: as_json(getattr(value, name)) for name in shown}
    return str(value)


def _version(module: str) -> str:
    if known := vars(sys.modules[module]).get("__version__"):
        return str(known)
    from importlib.metadata import version

    return version(_LIBRARIES[module])


def _describes_few_students(step: FolderContents) -> bool:
    """Whether the step has results for students, and for so few that none of its files may be passed on."""
    tables = {**step.student_tables, **step.beside}
    ids = [table.iloc[:, 0] for name, table in tables.items() if name not in ("excluded", "students") and table.size]
    few = (
        column[:FEWEST_STUDENTS].nunique() < FEWEST_STUDENTS and column.nunique() < FEWEST_STUDENTS for column in ids
    )
    return bool(ids) and all(few)


def _seal(summary: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(summary).encode()).hexdigest()
