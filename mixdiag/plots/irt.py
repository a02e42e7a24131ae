"""Figures of an item response model: students against items, and the precision of the test."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mixdiag.plots.drawing import Axis, Chart, Facts, Panel, Picture, Tables, marks
from mixdiag.plots.drawing.marks import BLUE, ORANGE
from mixdiag.plots.wording import number

_MOST_GROUPS = 30


def charts(tables: Tables, facts: Facts) -> Iterator[Chart]:
    text = (
        "Students’ abilities and items’ difficulties on one scale; the outermost bars take in all beyond them. "
        "A test measures best where it has items."
    )
    yield Chart("students_and_items", "Students and items", text, _person_map(tables))
    text = (
        "Each item’s expected score as a share of its points, and the standard error of ability for a student who "
        "answers every item."
    )
    yield Chart("curves", "Item curves and precision", text, _curves(tables))
    if 1 < len(groups := tables.get("groups", pd.DataFrame())) <= _MOST_GROUPS:
        means = groups.reindex(columns=["mean", "lower", "upper"])
        panel = Panel(marks.intervals([means]), values=[number(mean) for mean in means["mean"]])
        picture = Picture(panels=[panel], rows=list(groups["group"].astype(str)), x=Axis(label="Mean ability"))
        text = "Each group’s mean ability, with its 95% interval. The reference group’s is fixed."
        yield Chart("ability_by_group", "Ability by group", text, picture)


def _person_map(tables: Tables) -> Picture:
    abilities, difficulties = tables["ability_distribution"], tables["items"]["difficulty"].dropna()
    edges = np.append(abilities["lower"], abilities["upper"].iloc[-1])
    items = np.histogram(difficulties.clip(edges[0], edges[-1]), edges)[0] / max(len(difficulties), 1)
    panels = [
        Panel([marks.rectangles(edges[:-1], edges[1:], 0, shares, colour)], title)
        for title, shares, colour in (("Students", abilities["share"], BLUE), ("Items", items, ORANGE))
    ]
    return Picture(
        panels=panels,
        x=Axis(label="Ability and difficulty"),
        y=Axis(low=0, percent=True, shared=False),
        height=90,
        least_width=np.inf,
    )


def _curves(tables: Tables) -> Picture:
    curves, test = tables["response_curves"], tables["information"]
    shares = curves["expected_score"] / curves["item"].map(tables["items"].set_index("item")["max_score"])
    by_item = shares.to_numpy().reshape(-1, len(test))
    opacity = 0.5 if len(by_item) < 60 else 0.25
    lines = [marks.line(test["ability"], item, width=1, opacity=opacity) for item in by_item]
    errors = test["se"].where(test["se"] <= 6 * test["se"].min())
    return Picture(
        panels=[Panel(lines, "Expected score"), Panel([marks.line(test["ability"], errors)], "Standard error")],
        x=Axis(label="Ability"),
        y=Axis(low=0, shared=False),
        height=180,
    )
