"""The outcome of one workflow, and the folder that it becomes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from mixdiag.core.results import Result
from pipelines.folders import Content, write_study

if TYPE_CHECKING:
    from pipelines.report import Part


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
    has_report: bool = True
    result: Result | None = None  # saved as the model
    inputs: Sequence[Any] = ()  # those that are paths get a checksum, and are never overwritten
    settings: Mapping[str, Any] = field(default_factory=dict)
    seed: int | None = None

    @classmethod
    def of(cls, result: Result, **more: Any) -> "Step":
        """The step that writes `result` to the folder of its kind; `more` adds or replaces fields."""
        own: dict[str, Any] = {
            "folder": result.kind,
            "text": result.summary(),
            "facts": result.facts(),
            "tables": result.tables(),
            "student_tables": result.student_tables(),
        }
        return cls(result=result, **own | more)

    def write(self, out: str | Path = ".", *, overwrite: bool = False, report: bool = True) -> Path:
        """Write the folder inside `out`, whole or not at all, and return its path."""
        return write_study(out, [self], overwrite=overwrite, report=report) / self.folder

    @cached_property
    def part(self) -> "Part":
        """This step in a report. Its own report and a study's share it, so that each figure is drawn once."""
        from pipelines.report import Part

        return Part.of_step(self)

    def report_files(self) -> Mapping[str, Content]:
        """The files that `--no-report` leaves out, by their path inside the folder."""
        from pipelines.report import step_files

        pages = {f"{name.removesuffix('.html')}.html": page() for name, page in self.pages.items()}
        return (step_files(self.part) if self.has_report else {}) | pages


def requested(**options: object) -> dict[str, object]:
    """Options as settings to record. Of one that holds students' data, only the fact that it was given."""
    return {name: value if isinstance(value, str | bool | None) else "given" for name, value in options.items()}
