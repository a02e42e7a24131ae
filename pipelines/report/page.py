"""The report that can be passed on: findings, cautions, who was analysed, the chapters, and the methods."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

import pandas as pd

import mixdiag
from pipelines.report.blocks import Block, Paragraph, table
from pipelines.report.parts import Part
from pipelines.report.references import cited_in
from pipelines.report.rendering import render
from pipelines.report.wording import counted, joined, sentences

_MOST_REASONS = 10
_LONGEST_SETTING = 300
_WORD_LISTS = ("keep", "stop", "merge")  # a stop list is where users put children's names
_LIBRARIES = {"python": "Python", "numpy": "NumPy", "scipy": "SciPy", "numba": "Numba", "spacy": "spaCy"}


def report_page(title: str, parts: Sequence[Part], skipped: Mapping[str, str] | None = None) -> str:
    """The whole page. `skipped` gives the reason for each step of a study that did not run."""
    methods = [*filter(None, (part.chapter.methods for part in parts)), _software(parts)]
    return render(
        "report",
        title=title,
        confidential=False,
        version=mixdiag.__version__,
        parts=parts,
        cautioned=any(part.cautions for part in parts),
        sample=list(_sample(parts, skipped or {})),
        methods=methods,
        references=cited_in(" ".join(methods)),
        record=list(_record(parts)),
    )


def _sample(parts: Sequence[Part], skipped: Mapping[str, str]) -> Iterator[Block]:
    analysed, reasons = [], []
    for part in parts:
        excluded = part.results.student_tables.get("excluded")
        if part.chapter.analysed:
            analysed.append((part.chapter.title, part.chapter.analysed, None if excluded is None else len(excluded)))
        if excluded is not None:
            counts = excluded["reason"].value_counts().sort_index().sort_values(ascending=False, kind="stable")
            rows = [(part.without_folders(reason), count) for reason, count in counts[:_MOST_REASONS].items()]
            rows += [("other reasons", counts[_MOST_REASONS:].sum())] * (len(counts) > _MOST_REASONS)
            reasons += [(part.chapter.title, *row) for row in rows]
    columns = {"step": "Analysis", "who": "Analysed", "n": "Left out|0"}
    yield from table("Students and items", pd.DataFrame(analysed, columns=list(columns)), columns)
    columns = {"step": "Analysis", "why": "Reason", "n": "Left out|0"}
    note = "The confidential excluded.csv of each results folder lists them."
    yield from table("Who was left out, and why", pd.DataFrame(reasons, columns=list(columns)), columns, note=note)
    if skipped:
        yield Paragraph(f"Steps not run: {'; '.join(f'{command} ({why})' for command, why in skipped.items())}.")


def _software(parts: Sequence[Part]) -> str:
    versions = {name: version for part in parts for name, version in part.results.facts["versions"].items()}
    libraries = [f"{title} {versions[name]}" for name, title in _LIBRARIES.items() if name in versions]
    seeds = sorted({part.results.facts["seed"] for part in parts} - {None})
    return sentences(
        f"The analyses were run in mixdiag {versions['mixdiag']} ({', '.join(libraries)}).",
        seeds and f"The random seed was {joined(seeds)}.",
    )


def _record(parts: Sequence[Part]) -> Iterator[Block]:
    settings = [
        (part.results.folder, name, part.without_folders(value)[:_LONGEST_SETTING])
        for part in parts
        for name, value in _flattened(part.results.facts["settings"])
    ]
    yield from table("Settings", pd.DataFrame(settings, columns=["Step", "Setting", "Value"]), folded=True)
    files = {(PurePosixPath(path).name, sha) for part in parts for path, sha in part.results.facts["inputs"].items()}
    yield from table("Input files", pd.DataFrame(sorted(files), columns=["File", "SHA-256"]), folded=True)


def _flattened(settings: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """The settings that have a value."""
    for name, value in settings.items():
        if name in ("layout", "analyzer") and isinstance(value, dict):
            yield from _flattened(value)
        elif name == "key" and value:  # the answers to a test are not for passing on
            yield name, "given"
        elif name in _WORD_LISTS and value:
            yield name, counted(len(value), "word" if name != "merge" else "group")
        elif isinstance(value, dict | list):
            parts = [f"{key}={item}" for key, item in value.items()] if isinstance(value, dict) else map(str, value)
            yield from [(name, ", ".join(parts))] if value else []
        elif value is not None:
            yield name, str(value).lower() if isinstance(value, bool) else str(value)
