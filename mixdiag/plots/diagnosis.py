"""Figures of a diagnosis: mastery rates, profiles and item response bars."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from mixdiag.plots import marks
from mixdiag.plots.canvas import (
    BLUE,
    GREY,
    ORANGE,
    SKY,
    SMALL_FONT,
    WIDTH,
    Chart,
    Facts,
    Plot,
    Tables,
    as_percent,
    fitted,
    panels,
)
from mixdiag.plots.phrases import when

_MOST_PROFILES = 16
_MOST_GROUPS = 6
_ITEMS_ACROSS, _ITEMS_PER_FIGURE, _MOST_ITEM_FIGURES = 6, 48, 5
_MOST_BARS = 8
_SHADES = {"none of its skills": ORANGE, "some": SKY, "all": BLUE}


def charts(tables: Tables, facts: Facts) -> Iterator[Chart]:
    rates = mastery_rates(tables["attributes"], facts)
    if rates["mastery_rate"].notna().any() or rates["lower"].notna().any():
        text = "The estimated share of students who have mastered each skill, with its 95% interval."
        if rates["mastery_rate"].isna().any():
            text += " An undetermined rate has no dot; a line alone spans its bounds, before sampling error."
        yield Chart("mastery", "Mastery rates", text, partial(_rates, {"": rates}))
        if "groups" in tables and tables["groups"]["group"].nunique() <= _MOST_GROUPS:
            groups = {str(name): mastery_rates(rows, facts) for name, rows in tables["groups"].groupby("group")}
            yield Chart("mastery_by_group", "Mastery rates by group", text, partial(_rates, groups))

    classes = tables["classes"].nlargest(_MOST_PROFILES, "proportion")
    text = (
        when(len(classes) < len(tables["classes"]), f"The {len(classes)} commonest profiles. ")
        + f"The digits stand for {', '.join(facts['attributes'])}: 1 is mastered"
        + when(classes["profile"].str.contains("?", regex=False).any(), ", ? cannot be told")
        + ". A profile that is hard to recognise is the most likely one for fewer students than have it."
        + when(is_unidentified(facts), " The model is not identified, so other shares may fit as well.")
    )
    yield Chart("profiles", "Mastery profiles", text, partial(_profiles, classes, facts["n_students"]))

    steps = _step_bars(tables["probabilities"])
    starts = range(0, len(steps), _ITEMS_PER_FIGURE)[:_MOST_ITEM_FIGURES]
    for number, start in enumerate(starts, start=1):
        some = steps[start : start + _ITEMS_PER_FIGURE]
        part = when(len(starts) > 1, f" ({start + 1} to {start + len(some)} of {len(steps):,})")
        text = (
            "Each item’s chance of success in percent, by the skills mastered among those that it requires. "
            "A good item has a low first bar and a high last one."
            + when(
                facts["n_partial_credit_items"],
                " With partial credit, a step’s bars are the chance of going on from the score below.",
            )
            + when(any(rows["undetermined"].any() for _, rows in some), " Grey bars are not determined by the data.")
        )
        yield Chart("items" + when(number > 1, f"_{number}"), f"Item response bars{part}", text, partial(_items, some))


def is_unidentified(facts: Facts) -> bool:
    return facts["identifiability"] == "not identified"


def is_undetermined(table: pd.DataFrame) -> pd.Series:
    """The rows whose estimate is one of many that fit equally well."""
    return table["status"] == "undetermined"


def mastery_rates(table: pd.DataFrame, facts: Facts) -> pd.DataFrame:
    """`table` with `lower` and `upper`: a 95% interval, or where the rate is blank its bounds, if it has any."""
    rate, withheld = (
        table["mastery_rate"],
        is_undetermined(table) | table["attribute"].isin(list(facts["undetermined"])),
    )
    inside = rate.clip(1e-9, 1 - 1e-9)
    odds, factor = inside / (1 - inside), np.exp((1.96 * table["se"] / (inside * (1 - inside))).clip(upper=50))
    lower, upper = (1 - 1 / (1 + limit) for limit in (odds / factor, odds * factor))
    bounds = table.reindex(columns=["rate_lower", "rate_upper"]).astype(float)
    bounds = bounds.where(bounds["rate_upper"] - bounds["rate_lower"] > 0.001)
    return table.assign(
        mastery_rate=rate.mask(withheld),
        lower=lower.mask(withheld, bounds["rate_lower"]),
        upper=upper.mask(withheld, bounds["rate_upper"]),
    )


def _rates(groups: dict[str, pd.DataFrame]) -> Plot:
    figure, (axes,) = marks.rows(
        next(iter(groups.values()))["attribute"],
        row_height=0.18 + 0.1 * len(groups),
        xlabel="Students who have mastered the skill",
        legend=marks.marker_key(groups) if len(groups) > 1 else None,
    )
    marks.intervals(axes, [rows[["mastery_rate", "lower", "upper"]] for rows in groups.values()], reference=None)
    axes.set_xlim(-0.01, 1.01)
    as_percent(axes.xaxis)
    return figure


def _profiles(classes: pd.DataFrame, n_students: int) -> Plot:
    legend = marks.colour_key({"estimated share": BLUE, "most likely profile": ORANGE})
    figure, (axes,) = marks.rows(classes["profile"], row_height=0.28, xlabel="Students", legend=legend)
    marks.bars(axes, [classes["proportion"].mask(is_undetermined(classes)), classes["n_most_likely"] / n_students])
    return figure


def _step_bars(probabilities: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    """For each step of each item, its name and its bars."""
    patterns = probabilities["pattern"].str
    table = probabilities.assign(n_mastered=patterns.count("1"), undetermined=is_undetermined(probabilities))
    partial_credit = set(table.loc[table["step"] > 1, "item"])
    steps = []
    for (item, step), rows in table.groupby(["item", "step"], sort=False):
        if len(rows) > _MOST_BARS:  # one bar for each number of skills
            rows = rows.groupby("n_mastered", as_index=False).agg({"probability": "mean", "undetermined": "any"})
        steps.append((f"{item}, step {step}" if item in partial_credit else str(item), rows))
    return steps


def _items(steps: list[tuple[str, pd.DataFrame]]) -> Plot:
    """All items share one pair of axes, in which each has a cell of width and height 1: far faster than axes each."""
    n_rows, tallest = -(-len(steps) // _ITEMS_ACROSS), 0.55
    legend = marks.colour_key({f"mastered {name}": colour for name, colour in _SHADES.items()})
    figure, (axes,) = panels(height=0.9 * n_rows, left=0.15, bottom=0.02, legend=legend)
    axes.set(xlim=(0, _ITEMS_ACROSS), ylim=(-n_rows, 0))
    axes.set_axis_off()
    sides, colours = [], []
    for number, (name, rows) in enumerate(steps):
        x, floor = number % _ITEMS_ACROSS + 0.5, -(number // _ITEMS_ACROSS) - 0.76
        chances, mastered = rows["probability"].to_numpy(), rows["n_mastered"].to_numpy()
        width = min(0.3, 0.76 / len(rows))
        centres = x + width * (np.arange(len(rows)) - (len(rows) - 1) / 2)
        sides += [
            (at - 0.45 * width, at + 0.45 * width, floor, floor + tallest * p)
            for at, p in zip(centres, chances, strict=True)
        ]
        shades = np.array(list(_SHADES.values()))[np.sign(mastered) + (mastered == mastered.max())]
        colours += [*np.where(rows["undetermined"], GREY, shades), GREY]
        sides.append((x - 0.42, x + 0.42, floor - 0.008, floor))
        label = fitted(name, (WIDTH - 0.4) / _ITEMS_ACROSS - 0.08, SMALL_FONT)
        axes.text(x, floor - 0.15, label, size=SMALL_FONT, ha="center")
        for end, outward in ((0, -1), (-1, 1)) if not rows["undetermined"].any() else ():
            place = centres[end] + 0.03 * outward * (len(rows) > 4), floor + tallest * chances[end] + 0.03
            axes.text(*place, f"{100 * chances[end]:.0f}", size=SMALL_FONT - 1, ha="center")
    axes.add_collection(marks.rectangles(*np.array(sides).T, facecolors=colours))
    return figure
