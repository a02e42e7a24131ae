"""Words that students took from the passages, or from the question."""

from collections.abc import Iterator

import pandas as pd

from mixdiag.plots.topics import LEVEL, is_stable, largest_first
from mixdiag.plots.wording import joined, percent, sentences, when
from pipelines.report.blocks import Block, Heading, Point, Weight, table
from pipelines.report.chapters.writing import effects
from pipelines.report.results import Results

_MOSTLY_BORROWED = 0.5
_MOST_ON_COPYING = 2


def _is_question(sources: pd.DataFrame) -> pd.Series:
    return sources.reindex(columns=["role"])["role"] == "question"


def findings(results: Results) -> Iterator[Point]:
    if (sources := results.table("borrowing_by_source")).empty:
        return
    passages, questions = sources[~_is_question(sources)], sources[_is_question(sources)]
    by_topic = results.tables["borrowing_by_topic"]
    borrowed = by_topic[is_stable(by_topic)].groupby("topic")["borrowed"].sum()
    mostly = [f"{topic} ({percent(share)})" for topic, share in borrowed[borrowed > _MOSTLY_BORROWED].items()]
    yield Point(
        sentences(
            len(passages)
            and f"On average {percent(passages['copied'].sum())} of a text’s words are copied from the "
            f"passage{when(len(passages) > 1, 's')} without quotation marks, and {percent(passages['quoted'].sum())} "
            "are quoted.",
            len(questions)
            and f"Restating the question takes {percent(questions[['copied', 'quoted']].sum(axis=None))}.",
            mostly and f"Borrowed words make up most of topic{when(len(mostly) > 1, 's')} {joined(mostly)}.",
        )
    )
    if (found := results.table("borrowing_effects")).empty:
        return
    is_clear = (found["measure"] == "copied") & (found["p_adjusted"] < LEVEL)
    clear = largest_first(found[is_clear & found["term"].isin(results.facts["effects"]["attributes"])])
    for number, (_, row) in enumerate(clear.head(_MOST_ON_COPYING).iterrows()):
        if subject := effects.subject(row["term"], results.facts):
            text = f"{subject} goes with {effects.direction(row)} copying, {effects.size(row)}"
            yield Point(f"{text}{effects.scope(results.facts)}.", Weight.MINOR if number else Weight.MAJOR)


def blocks(results: Results) -> Iterator[Block]:
    yield Heading("Borrowing", "words copied or quoted from the sources")
    columns = {"source": "Source", "role": "Is a", "copied": "Words copied|%", "quoted": "Words quoted|%"}
    columns |= {"essays_copying": "Texts that copy|%", "essays_quoting": "Texts that quote|%"}
    note = "Borrowed words stand in runs that the source has too. They count as quoted inside quotation marks."
    yield from table("Borrowing by source", results.table("borrowing_by_source"), columns, note=note)
    yield from results.figures("borrowing")
    if len(found := results.table("borrowing_effects")):
        rows = found[found["measure"].isin(["copied", "quoted", "restated"]) & (found["term"] != "intercept")]
        columns = {"measure": "Words", "term": "Term", **effects.TESTED, "note": "Note"}
        yield from table("Corrected effects on borrowing", effects.written(rows), columns)
