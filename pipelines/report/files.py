"""The files of a step's report and of a study's, and who may see each."""

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Literal

from pipelines.folders import Content
from pipelines.report.blocks import Weight
from pipelines.report.exports.workbook import workbook
from pipelines.report.pages.essays import essays_page
from pipelines.report.pages.findings import findings_page
from pipelines.report.pages.items import items_page
from pipelines.report.pages.site import Site
from pipelines.report.pages.students import student_pages
from pipelines.report.parts import Report
from pipelines.report.results import Results

# A cell takes about ten microseconds. A single command's workbook must not be what the user waits for.
_CELLS_IN_A_STEP, _CELLS_IN_A_STUDY = 40_000, 2_000_000
_TERMINAL_WIDTH = 116


def audience(path: str | PurePath) -> Literal["shareable", "confidential", "secure"]:
    """Who may see the report's file at `path`, which counts from the study folder.

    Confidential files identify students. Secure ones hold a test's stems or keys.
    """
    parts = PurePath(path).parts
    if any(part.startswith("confidential") for part in parts):
        return "confidential"
    return "secure" if any(part.startswith("secure") for part in parts) else "shareable"


def step_files(results: Results) -> dict[str, Content]:
    """One step's pages, workbook and figures, by their paths inside its folder."""
    report = Report.of_step(results)
    return {
        **_pages(report, Site(report, is_study=False)),
        "tables.xlsx": workbook(report, most_cells=_CELLS_IN_A_STEP),
        **{f"{'secure-' * each.chart.is_secure}figures/{each.chart.name}.svg": each.svg() for each in results.drawn},
    }


def study_files(
    title: str, steps: Sequence[Results], skipped: Mapping[str, str] | None = None, *, paper: bool = False
) -> dict[str, Content]:
    """A study's pages and workbook, by their paths inside its folder.

    Parameters
    ----------
    title : str
        The study's.
    steps : sequence of Results
        In any order. Those that are no part of a study are left out.
    skipped : mapping, optional
        For each command that did not run, the reason.
    paper : bool, default False
        Add `paper/`: numbered figures as SVG, PDF and PNG, and tables and methods for Word and LaTeX.
    """
    report = Report.of_study(title, steps, skipped or {})
    files = _pages(report, Site(report, is_study=True, has_paper=paper))
    files["tables.xlsx"] = workbook(report, most_cells=_CELLS_IN_A_STUDY)
    if paper:
        from pipelines.report.exports.paper import paper_files

        files |= {f"paper/{name}": content for name, content in paper_files(report).items()}
    return files


def study_page(title: str, steps: Sequence[Results], skipped: Mapping[str, str] | None = None) -> str:
    """The `report.html` of `study_files`."""
    report = Report.of_study(title, steps, skipped or {})
    return findings_page(report, Site(report, is_study=True))


def study_text(title: str, steps: Sequence[Results], skipped: Mapping[str, str] | None = None) -> str:
    """The main findings and cautions of `study_page`, for a terminal."""
    report = Report.of_study(title, steps, skipped or {})
    lists = {
        part.chapter.title: [point.text for point in part.findings if point.weight > Weight.MINOR]
        or [point.text for point in part.findings[:1]]
        for part in report.parts
    }
    lists["Before you act"] = [point.text for _, point in report.first_cautions]
    lines = [title]
    for heading, texts in lists.items():
        wrapped = [textwrap.fill(text, _TERMINAL_WIDTH, initial_indent="- ", subsequent_indent="  ") for text in texts]
        lines += ["", heading, *wrapped] if texts else []
    if n_more := len(report.cautions) - len(report.first_cautions):
        lines += ["", f"report.html has further findings, and lesser cautions ({n_more})."]
    if skipped:
        lines += ["", "Skipped: " + "; ".join(f"{command} ({why})" for command, why in skipped.items())]
    return "\n".join(lines)


def _pages(report: Report, site: Site) -> dict[str, Content]:
    files: dict[str, Content] = {"report.html": findings_page(report, site)}
    if "items" in site.paths:
        files[site.paths["items"]] = items_page(report, site, secure=False)
    if "stems" in site.paths:
        files[site.paths["stems"]] = items_page(report, site, secure=True)
    if "essays" in site.paths:
        files[site.paths["essays"]] = essays_page(report, site)
    if "students" in site.paths:
        files |= student_pages(report, site)
    return files
