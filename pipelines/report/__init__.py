"""Reports, made from steps' tables and facts alone: the shareable page, the workbook, and the confidential pages."""

from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Literal

from pipelines.folders import Content
from pipelines.report.blocks import Results
from pipelines.report.confidential import confidential_pages
from pipelines.report.page import report_page
from pipelines.report.parts import Part
from pipelines.report.workbook import workbook

__all__ = ["Part", "Results", "audience", "confidential_pages", "report_page", "step_files", "study_files"]
__all__ += ["study_page", "study_text", "study_workbook"]

# A cell takes about ten microseconds. A single command's workbook must not be what the user waits for.
_CELLS_IN_A_STEP, _CELLS_IN_A_STUDY = 40_000, 2_000_000
_ORDER = ("lcdm", "growth", "learned-q", "stm", "item-explanations", "item-features", "irt", "comparison")


def audience(path: str | PurePath) -> Literal["shareable", "confidential", "secure"]:
    parts = PurePath(path).parts
    if any(part.startswith("confidential") for part in parts):
        return "confidential"
    return "secure" if any(part.startswith("secure") for part in parts) else "shareable"


def step_files(results: Results | Part) -> dict[str, Content]:
    """One step's report, figures, workbook and confidential pages, by their paths inside its folder."""
    part = results if isinstance(results, Part) else Part(results)
    return {
        "report.html": report_page(part.chapter.title, [part]),
        "tables.xlsx": workbook([part], most_cells=_CELLS_IN_A_STEP),
        **{f"figures/{figure.chart.name}.svg": figure.svg for figure in part.results.drawn},
        **{f"confidential-{name}.html": page() for name, page in confidential_pages([part]).items()},
    }


def _parts(steps: Sequence[Results]) -> list[Part]:
    return [Part(step) for folder in _ORDER for step in steps if step.folder == folder]


def study_page(title: str, steps: Sequence[Results], skipped: Mapping[str, str] | None = None) -> str:
    return report_page(title, _parts(steps), skipped)


def study_text(title: str, steps: Sequence[Results], skipped: Mapping[str, str] | None = None) -> str:
    lines = [title]
    for part in _parts(steps):
        lines += ["", part.chapter.title, *(f"- {finding}" for finding in part.findings)]
    if skipped:
        lines += ["", "Skipped: " + "; ".join(f"{command} ({why})" for command, why in skipped.items())]
    return "\n".join(lines)


def study_files(
    title: str, steps: Sequence[Results], skipped: Mapping[str, str] | None = None, *, paper: bool = False
) -> dict[str, Content]:
    parts = _parts(steps)
    return {
        "report.html": report_page(title, parts, skipped),
        "tables.xlsx": study_workbook(parts),
        **{f"confidential/{name}.html": page() for name, page in confidential_pages(parts).items()},
    }


def study_workbook(parts: Sequence[Part]) -> bytes:
    return workbook(parts, most_cells=_CELLS_IN_A_STUDY)
