"""Figures of an item response model: students against items, and the precision of the test."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection

from mixdiag.plots.canvas import BLUE, ORANGE, Chart, Facts, Plot, Tables, as_percent, panels


def charts(tables: Tables, facts: Facts) -> Iterator[Chart]:
    text = (
        "Students’ abilities and items’ difficulties on one scale; the outermost bars take in all beyond them. "
        "A test measures best where it has items."
    )
    person_map = partial(_person_map, tables["ability_distribution"], tables["items"]["difficulty"].dropna())
    yield Chart("students_and_items", "Students and items", text, person_map)
    text = (
        "Left, each item’s expected score as a share of its points. Right, the standard error of ability for a student "
        "who answers every item."
    )
    yield Chart("curves", "Item curves and precision", text, partial(_curves, tables))


def _person_map(abilities: pd.DataFrame, difficulties: pd.Series) -> Plot:
    figure, (students, items) = panels(2, height=1.0, titles=["Students", "Items"], xlabel="Ability and difficulty")
    edges = np.append(abilities["lower"], abilities["upper"].iloc[-1])
    counts = np.histogram(difficulties.clip(edges[0], edges[-1]), edges)[0]
    students.stairs(abilities["share"], edges, fill=True, color=BLUE)
    items.stairs(counts, edges, fill=True, color=ORANGE)
    items.locator_params(axis="y", integer=True)
    as_percent(students.yaxis)
    return figure


def _curves(tables: Tables) -> Plot:
    titles = ["Expected score", "Standard error"]
    figure, (left, right) = panels(2, columns=2, height=2.0, gap=0.65, titles=titles, xlabel="Ability")
    curves, test = tables["response_curves"], tables["information"]
    shares = curves["expected_score"] / curves["item"].map(tables["items"].set_index("item")["max_score"])
    lines = np.column_stack([curves["ability"], shares]).reshape(-1, len(test), 2)
    left.add_collection(
        LineCollection(list(lines), colors=BLUE, linewidths=0.8, alpha=0.5 if len(lines) < 60 else 0.25)
    )
    left.set(xlim=(test["ability"].min(), test["ability"].max()), ylim=(0, 1))
    as_percent(left.yaxis)
    right.plot(test["ability"], test["se"], color=BLUE)
    right.set_ylim(0, min(1.1 * test["se"].max(), 6 * test["se"].min()))
    right.grid(axis="y")
    return figure
