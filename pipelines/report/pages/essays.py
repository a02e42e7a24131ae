"""The page of each topic's typical essays."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import pandas as pd

from mixdiag.plots.drawing import Facts, Tables
from mixdiag.plots.topics import by_prompt, numbered_labels
from pipelines.report.pages.rendering import render
from pipelines.report.pages.site import Site
from pipelines.report.parts import Report

_LONGEST_ESSAY = 20_000  # characters

Pieces = list[tuple[str, bool]]
"""A text in pieces, each marked or not."""


class _Essay(NamedTuple):
    student: str
    share: float
    pieces: Pieces


class _Topic(NamedTuple):
    place: str
    title: str
    words: str
    essays: list[_Essay]


def essays_page(report: Report, site: Site) -> str:
    results = report.steps_with("typical_essays")[0]
    essays = results.student_tables["typical_essays"]
    if not results.facts.get("prompts"):
        topics = list(_topics("", results.tables, results.facts, essays))
    else:
        prompts = by_prompt(results.tables, results.facts)
        topics = [
            topic for each in prompts for topic in _topics(*each, essays[essays["prompt"].astype(str) == each[0]])
        ]
    return render("essays", site, "essays", topics=topics)


def _topics(prompt: str, tables: Tables, facts: Facts, essays: pd.DataFrame) -> Iterator[_Topic]:
    words = tables["topic_summary"].set_index("topic")["words"]
    for topic, label in numbered_labels(tables, facts).items():
        typical = [
            _Essay(row.iloc[0], row["proportion"], _pieces(row["text"], row["spans"]))
            for _, row in essays[essays["topic"] == topic].iterrows()
        ]
        yield _Topic(
            f"{prompt} {topic}".strip(), f"Prompt {prompt}: {label}" if prompt else label, words[topic], typical
        )


def shortened(text: str) -> str:
    """As much of an essay as a page shows."""
    return text if len(text) <= _LONGEST_ESSAY else f"{text[:_LONGEST_ESSAY]} […]"


def _pieces(text: str, spans: str | None) -> Pieces:
    """The text, cut at the `start:end` spans."""
    shown = shortened(text)
    cuts = [int(cut) for span in (spans.split() if isinstance(spans, str) else ()) for cut in span.split(":")]
    return [(shown[start:end], bool(n % 2)) for n, (start, end) in enumerate(pairwise([0, *cuts, len(shown)]))]
