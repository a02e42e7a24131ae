"""Reports, made from steps' tables and facts alone: the shareable page, the workbook, and the confidential pages."""

from collections.abc import Sequence

from pipelines.folders import Content
from pipelines.report.confidential import confidential_pages
from pipelines.report.page import report_page
from pipelines.report.parts import Part
from pipelines.report.workbook import workbook

__all__ = ["Part", "confidential_pages", "report_page", "step_files", "study_workbook"]

# A cell takes about ten microseconds. A single command's workbook must not be what the user waits for.
_CELLS_IN_A_STEP, _CELLS_IN_A_STUDY = 40_000, 2_000_000


def step_files(part: Part) -> dict[str, Content]:
    """One step's report, figures, workbook and confidential pages, by their paths inside its folder."""
    return {
        "report.html": report_page(part.chapter.title, [part]),
        "tables.xlsx": workbook([part], most_cells=_CELLS_IN_A_STEP),
        **{f"figures/{figure.chart.name}.svg": figure.svg for figure in part.results.drawn},
        **{f"confidential-{name}.html": page() for name, page in confidential_pages([part]).items()},
    }


def study_workbook(parts: Sequence[Part]) -> bytes:
    return workbook(parts, most_cells=_CELLS_IN_A_STUDY)
