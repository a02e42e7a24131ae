"""The page that can be passed on: the answer at a glance, the chapters, who was analysed, and the methods."""

from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

import pandas as pd

from mixdiag.core.privacy import FEWEST_STUDENTS
from mixdiag.data.joining import LISTED
from mixdiag.plots.drawing.layout import NARROW, WIDE
from mixdiag.plots.wording import BLANK, counted, sentences
from pipelines.report.blocks import Block, Figure, Paragraph, table
from pipelines.report.pages.rendering import render
from pipelines.report.pages.site import Site
from pipelines.report.parts import Part, Report

_CARD = 450  # pixels: a figure's width where two stand side by side
_MOST_REASONS = 10
_LONGEST_SETTING = 300
_WORD_LISTS = ("keep", "stop", "merge")  # a stop list is where users put children's names


def findings_page(report: Report, site: Site) -> str:
    def file_of(part: Part, figure: Figure) -> str:
        """The address of the figure's SVG file; empty if its step was written without figures."""
        path, written = f"figures/{figure.chart.name}.svg", part.results.facts.get("checksums")
        folder = f"{part.results.folder}/" if site.is_study else ""
        return folder + path if written is None or path in written else ""

    return render(
        "report",
        site,
        "report",
        widths={"wide": WIDE, "card": _CARD, "narrow": NARROW},
        file_of=file_of,
        blank=BLANK,
        sample=list(_sample(report)),
        record=list(_record(report)),
    )


def _sample(report: Report) -> Iterator[Block]:
    analysed, reasons = [], []
    for part in (part for part in report.parts if not part.number):
        excluded = part.results.student_tables.get("excluded")
        n_left_out = n_listed = None
        if excluded is not None:
            counts = excluded["reason"].value_counts().sort_index().sort_values(ascending=False, kind="stable")
            is_listed = counts.index.astype("str").str.startswith(LISTED)
            n_listed, counts = counts[is_listed].sum() or None, counts[~is_listed]
            n_left_out = counts.sum()
            named = counts[counts >= FEWEST_STUDENTS][:_MOST_REASONS]
            reasons += [(part.chapter.title, part.results.without_folders(why), n) for why, n in named.items()]
            if 0 < len(named) < len(counts):
                reasons.append((part.chapter.title, "other reasons", counts.sum() - named.sum()))
        if part.chapter.analysed:
            analysed.append((part.chapter.title, part.chapter.analysed, n_left_out, n_listed))
    columns = {"step": "Analysis", "who": "Analysed", "n": "Left out", "listed": "Only listed"}
    note = sentences(
        any(row[-1] for row in analysed) and "Only listed are those in another table who gave this step no answers.",
        "The confidential excluded.csv of each results folder names each, with the reason.",
    )
    counts_table = pd.DataFrame(analysed, columns=list(columns)).astype({"n": float, "listed": float})
    yield from table("Students and items", counts_table, columns, note=note)
    columns = {"step": "Analysis", "why": "Reason", "n": "Left out|0"}
    note = f"Reasons that hold for fewer than {FEWEST_STUDENTS} students are not named."
    reasons_table = pd.DataFrame(reasons, columns=list(columns))
    yield from table("Why students were left out", reasons_table, columns, note=note)
    if report.skipped:
        yield Paragraph(f"Steps not run: {'; '.join(f'{command} ({why})' for command, why in report.skipped.items())}.")


def _record(report: Report) -> Iterator[Block]:
    settings = [
        (step.folder, name, step.without_folders(value)[:_LONGEST_SETTING])
        for step in report.steps
        for name, value in _flattened({"date": step.facts.get("date"), **step.facts["settings"]})
    ]
    yield from table("Settings", pd.DataFrame(settings, columns=["Step", "Setting", "Value"]), folded=True)
    files = {(PurePosixPath(path).name, sha) for step in report.steps for path, sha in step.facts["inputs"].items()}
    yield from table("Input files", pd.DataFrame(sorted(files), columns=["File", "SHA-256"]), folded=True)


def _flattened(settings: Mapping[str, object]) -> Iterator[tuple[str, str]]:
    """The settings that have a value."""
    for name, value in settings.items():
        if name in ("layout", "analyzer") and isinstance(value, dict):
            yield from _flattened(value)
        elif name == "key" and value:  # the answers to a test are not for passing on
            yield name, "given"
        elif name in _WORD_LISTS and value and isinstance(value, dict | list):
            yield name, counted(len(value), "word" if name != "merge" else "group")
        elif isinstance(value, dict | list):
            parts = [f"{key}={item}" for key, item in value.items()] if isinstance(value, dict) else map(str, value)
            yield from [(name, ", ".join(parts))] if value else []
        elif value is not None:
            yield name, str(value).lower() if isinstance(value, bool) else str(value)
