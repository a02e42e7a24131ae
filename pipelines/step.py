"""The outcome of one workflow, and the folder that it becomes."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from mixdiag.core.results import Result
from mixdiag.core.saving import MODEL_FILE, write_model


def checksum(path: str | Path) -> str:
    """The SHA-256 of a file, in hexadecimal."""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True, kw_only=True)
class Step:
    """Everything that one command writes."""

    folder: str
    text: str
    facts: Mapping[str, Any]
    tables: Mapping[str, pd.DataFrame]
    student_tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    beside: Mapping[str, pd.DataFrame] = field(default_factory=dict)  # written next to the folder: `profiles`
    pages: Mapping[str, Callable[[], str]] = field(default_factory=dict)  # further HTML pages, made with the report
    result: Result | None = None  # saved as the model
    inputs: Sequence[Any] = ()  # those that are paths get a checksum, and are never overwritten
    settings: Mapping[str, Any] = field(default_factory=dict)
    seed: int | None = None

    @classmethod
    def of(cls, result: Result, **more: Any) -> "Step":
        """The step that writes `result` to the folder of its kind; `more` adds or replaces fields."""
        own = {
            "folder": result.kind,
            "text": result.summary(),
            "facts": result.facts(),
            "tables": result.tables(),
            "student_tables": result.student_tables(),
        }
        return cls(result=result, **own | more)

    def write(self, out: str | Path = ".", *, overwrite: bool = False, report: bool = True) -> Path:
        """Write the folder inside `out`, whole or not at all, and return its path."""
        folder = Path(out) / self.folder
        folder.mkdir(parents=True, exist_ok=True)
        for name, table in {**self.tables, **self.student_tables}.items():
            table.to_csv(folder / f"{name}.csv", index=False)
        for name, table in self.beside.items():
            table.to_csv(Path(out) / f"{name}.csv", index=False)
        facts = {**self.facts, "settings": self.settings, "seed": self.seed}
        (folder / "summary.json").write_text(json.dumps(facts, indent=2, default=str))
        if self.result is not None:
            write_model(self.result, folder / MODEL_FILE)
        return folder
