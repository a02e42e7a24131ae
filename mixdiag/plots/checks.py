"""Figures of the checks of items: differences between groups, drift in a new cohort, and chosen options."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from mixdiag.plots.drawing import Axis, Chart, Facts, Panel, Picture, Tables, marks
from mixdiag.plots.drawing.marks import BLUE, GREY, ORANGE, RED, Style
from mixdiag.plots.wording import when

_MOST_ITEMS = 48
_MOST_ITEMS_WITH_OPTIONS = 12
_FLAGGED = (Style(RED, "diamond"), Style(ORANGE, "square", 3.4))
_UNFLAGGED = Style(GREY, size=3)


def charts(tables: Tables, facts: Facts) -> Iterator[Chart]:
    if len(dif := tables.get("dif", pd.DataFrame(columns=["difference"])).dropna(subset="difference")):
        yield _dif(dif, facts)
    if len(drift := tables.get("item_drift", pd.DataFrame(columns=["difference"])).dropna(subset="difference")):
        text = "Each item’s mean score less what the calibration expects of these students, with its 95% interval."
        picture = _differences(drift, drift["item"], {"drifts": facts["drifting_items"]})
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
    flagged = {"works differently": facts.get("dif_items", ())}
    flagged["differs at equal total score"] = facts.get("dif_items_by_total_score", ())
    picture = _differences(dif, labels, flagged)
    return Chart("dif", "Items between groups", text + _cut(dif), picture)


def _differences(table: pd.DataFrame, labels: pd.Series, flagged: Mapping[str, Sequence[str]]) -> Picture:
    """`flagged` gives the items of each kind of flag, the graver kind first."""
    key = {**dict(zip(flagged, _FLAGGED, strict=False)), "not flagged": _UNFLAGGED}
    kinds = np.select([table["item"].isin(items) for items in flagged.values()], range(len(flagged)), len(flagged))
    rows = table.assign(label=labels.astype(str), kind=kinds, size=-table["difference"].abs())
    rows = rows.sort_values(["kind", "size"], kind="stable").head(_MOST_ITEMS)
    rows = rows.sort_values("difference", ascending=False, kind="stable").reset_index(drop=True)
    drawn = [marks.rule(x=0)]
    for kind, style in enumerate(key.values()):
        some = rows[rows["kind"] == kind]
        drawn += marks.interval(some[["difference", "lower", "upper"]], some.index, style)
    return Picture(
        panels=[Panel(drawn)],
        rows=list(rows["label"]),
        row_height=17,
        x=Axis(label="Difference in the item’s mean score"),
        key={name: style for kind, (name, style) in enumerate(key.items()) if kind in kinds},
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
