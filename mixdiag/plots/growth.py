"""Figures of growth: mastery over time, its change, who gained and lost, and differences between groups."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mixdiag.growth.reporting.summary import whole_spans
from mixdiag.plots.drawing import Axis, Chart, Facts, Panel, Picture, Tables, marks
from mixdiag.plots.drawing.marks import BLUE, GREY, ORANGE, PALE
from mixdiag.plots.wording import difference_in_words, percent, when

_MOST_GROUPS = 6
_LOW = 0.2  # a rate below this has its label above it
_MOVES = {"kept": (1, 1, PALE), "gained": (0, 1, BLUE), "lost": (1, 0, ORANGE), "not yet": (0, 0, GREY)}


def charts(tables: Tables, facts: Facts) -> Iterator[Chart]:
    if tables["mastery"]["mastery_rate"].notna().any():
        yield _paths("growth", "Mastery over time", {"": tables["mastery"]}, facts)
    if len(changes := tables["changes"].dropna(subset="change")):
        text = "The change in the share who master, from each skill’s first test to its last, with its 95% interval."
        yield _differences("changes", "Change in mastery", text, whole_spans(changes), "change")
    spans = tables["transitions"].groupby(["attribute", "from_time"])
    if len(transitions := spans.filter(lambda rows: rows["share"].notna().all())):
        yield _moves(transitions)
    if "group_mastery" in tables:
        groups = {str(name): table for name, table in tables["group_mastery"].groupby("group", sort=False)}
        if len(groups) <= _MOST_GROUPS:
            yield _paths("group_growth", f"Mastery over time, by {facts['groups']}", groups, facts)
        if len(differences := tables["group_differences"].dropna(subset="difference")):
            text = (
                f"How much more each group gained than “{differences['reference'].iloc[0]}”, from each skill’s first "
                "test to its last, with the 95% interval."
            )
            yield _differences(
                "group_differences", "Differences in growth", text, whole_spans(differences), "difference"
            )


def _paths(name: str, title: str, series: dict[str, pd.DataFrame], facts: Facts) -> Chart:
    panels = []
    for attribute in facts["attributes"]:
        drawn = []
        for number, table in enumerate(series.values()):
            own, style = table[table["attribute"].astype(str) == attribute], marks.series(number)
            x = np.arange(len(own)) + (number - (len(series) - 1) / 2) * 0.3 / len(series)
            is_inferred = (own["status"] == "under half tested").to_numpy()
            drawn += [
                marks.line(x, own["mastery_rate"], style.colour, width=1.4),
                marks.segments(x, own["lower"], x, own["upper"], style.colour),
                marks.dots(x, own["mastery_rate"].mask(is_inferred), style),
                marks.dots(
                    x, own["mastery_rate"].where(is_inferred), marks.Style(style.colour, style.shape, hollow=True)
                ),
            ]
            if len(series) == 1:
                texts, is_low = own["mastery_rate"].map(percent), own["lower"] < _LOW
                drawn.append(marks.labels(x, own["lower"].mask(is_low), texts, offset=(0, 10)))
                drawn.append(marks.labels(x, own["upper"].where(is_low), texts, offset=(0, -10)))
        panels.append(Panel(drawn, attribute))
    statuses = pd.concat(series.values())["status"]
    text = (
        "The estimated share of students who have mastered each skill, with its 95% interval."
        + when((statuses == "not tested").any(), " Where a skill was not tested, there is no dot.")
        + when((statuses == "under half tested").any(), " A hollow dot rests on under half of the students.")
    )
    picture = Picture(
        panels=panels,
        x=Axis(names=facts["times"]),
        y=Axis(label="Masters", low=0, high=1, percent=True),
        height=150,
        key={label: marks.series(number) for number, label in enumerate(series) if label},
    )
    return Chart(name, title, text, picture)


def _spans(table: pd.DataFrame) -> list[str]:
    """Each row's skill and group; and its occasions, unless all rows have the same."""
    is_varied = len(table.drop_duplicates(["from_time", "to_time"])) > 1
    return [
        f"{row['attribute']}"
        + when(is_varied, f", {row['from_time']} to {row['to_time']}")
        + when("group" in row, f": {row.get('group')}")
        + when(row["status"] == "no common items", " (no common items)")
        for row in table.to_dict("records")
    ]


def _differences(name: str, title: str, text: str, table: pd.DataFrame, column: str) -> Chart:
    limits = table[[column, "lower", "upper"]].astype(float)
    values = [difference_in_words(*row) for row in limits.to_numpy()]
    panel = Panel(marks.intervals([100 * limits]), values=values)
    return Chart(name, title, text, Picture(panels=[panel], rows=_spans(table), x=Axis(label="Percentage points")))


def _moves(transitions: pd.DataFrame) -> Chart:
    by_move = {
        move: transitions[(transitions["from"] == before) & (transitions["to"] == after)]
        for move, (before, after, _) in _MOVES.items()
    }
    colours = [colour for _, _, colour in _MOVES.values()]
    pairs = zip(by_move["gained"]["share"], by_move["lost"]["share"], strict=True)
    panel = Panel(
        marks.bars([table["share"] for table in by_move.values()], colours, stacked=True),
        values=[f"{percent(gained)} gained, {percent(lost)} lost" for gained, lost in pairs],
    )
    picture = Picture(
        panels=[panel],
        rows=_spans(by_move["kept"]),
        x=Axis(label="Share of all students", low=0, high=1, percent=True),
        key={move: marks.block(colour) for move, colour in zip(_MOVES, colours, strict=True)},
    )
    text = "The estimated shares of all students who kept, gained and lost each skill, or do not yet master it."
    return Chart("transitions", "Who gained and lost each skill", text, picture)
