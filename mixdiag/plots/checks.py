"""Figures of the checks of items: differences between groups, drift in a new cohort, and chosen options."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mixdiag.plots.drawing import Axis, Chart, Facts, Panel, Picture, Tables, marks
from mixdiag.plots.drawing.marks import BLUE, GREY, ORANGE, RED, Style
from mixdiag.plots.wording import when

_MOST_ITEMS = 48
_MOST_ITEMS_WITH_OPTIONS = 12
_FLAGGED = {True: Style(RED, "diamond"), False: Style(GREY, size=3)}


def charts(tables: Tables, facts: Facts) -> Iterator[Chart]:
    if len(dif := tables.get("dif", pd.DataFrame(columns=["difference"])).dropna(subset="difference")):
        yield _dif(dif, facts)
    if len(drift := tables.get("item_drift", pd.DataFrame(columns=["difference"])).dropna(subset="difference")):
        text = "Each item’s mean score less what the calibration expects of these students, with its 95% interval."
        picture = _differences(drift, drift["item"], drift["item"].isin(facts["drifting_items"]), "drifts")
        yield Chart("item_drift", "Items against the calibration", text + _cut(drift), picture)
    if len(options := tables.get("options", ())):
        yield _options(options)


def _cut(rows: pd.DataFrame) -> str:
    return when(len(rows) > _MOST_ITEMS, f" The {_MOST_ITEMS} of most concern are shown, of {len(rows):,}.")


def _dif(dif: pd.DataFrame, facts: Facts) -> Chart:
    is_pair = dif["group"].nunique() == 1
    group = f"“{dif['group'].iloc[0]}”" if is_pair else "the group named"
    text = (
        f"How many more of an item’s points {group} gets than “{dif['reference'].iloc[0]}”, among students of equal "
        "standing, with the 95% interval. An item is flagged by its test, adjusted for the number of items."
    )
    labels = dif["item"] if is_pair else dif["item"].astype(str) + ", " + dif["group"].astype(str)
    picture = _differences(dif, labels, dif["item"].isin(facts.get("dif_items", ())), "works differently")
    return Chart("dif", "Items between groups", text + _cut(dif), picture)


def _differences(table: pd.DataFrame, labels: pd.Series, is_flagged: pd.Series, flag: str) -> Picture:
    rows = table.assign(label=labels.astype(str), is_flagged=is_flagged, size=table["difference"].abs())
    rows = rows.sort_values(["is_flagged", "size"], ascending=False, kind="stable").head(_MOST_ITEMS)
    rows = rows.sort_values("difference", ascending=False, kind="stable").reset_index(drop=True)
    drawn = [marks.rule(x=0)]
    for flagged, some in rows.groupby("is_flagged"):
        drawn += marks.interval(some[["difference", "lower", "upper"]], some.index, _FLAGGED[bool(flagged)])
    return Picture(
        panels=[Panel(drawn)],
        rows=list(rows["label"]),
        row_height=17,
        x=Axis(label="Difference in the item’s mean score"),
        key={flag: _FLAGGED[True], "not flagged": _FLAGGED[False]},
    )


def _options(options: pd.DataFrame) -> Chart:
    flags = options["flag"].fillna("")
    concern = (
        (flags.ne("").astype(int) + 2 * ~flags.isin(["", "rarely chosen"])).groupby(options["item"], sort=False).max()
    )
    items = concern.sort_values(ascending=False, kind="stable").index[:_MOST_ITEMS_WITH_OPTIONS]
    rows = pd.concat([options[options["item"] == item] for item in items], ignore_index=True)
    key = {"masters": Style(BLUE), "non-masters": Style(ORANGE, "square", 3.6)}
    at = np.arange(len(rows))
    firsts = np.flatnonzero(rows["item"] != rows["item"].shift())[1:]
    drawn = [
        marks.segments(-np.inf, firsts - 0.499, np.inf, firsts - 0.499, GREY, width=0.6),
        marks.segments(rows["share_masters"], at, rows["share_non_masters"], at, GREY, width=1.4),
        marks.dots(rows["share_non_masters"], at, key["non-masters"]),
        marks.dots(rows["share_masters"], at, key["masters"]),
    ]
    picture = Picture(
        panels=[Panel(drawn, values=list(rows["flag"].fillna("")))],
        rows=[f"{row.item}: {row.option}{when(row.is_key, ' (key)')}" for row in rows.itertuples()],
        row_height=18,
        x=Axis(label="Students who choose the option", low=0, high=1, percent=True),
        key=key,
    )
    text = (
        "Who chooses each option. Masters should choose the key more than others do, and each distractor less. Under "
        "one ability, masters are the upper half."
        + when(len(items) < len(concern), f" The {len(items)} items of most concern are shown, of {len(concern):,}.")
    )
    return Chart("options", "Options by mastery", text, picture, is_secure=True)
