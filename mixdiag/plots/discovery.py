"""Figures of a learned Q-matrix."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from mixdiag.discovery.names import GIVEN, LEARNED, ONE_ABILITY, STABLE
from mixdiag.plots.drawing import Axis, Chart, Facts, Panel, Picture, Tables, marks
from mixdiag.plots.wording import counted, number, percent

MODEL_TITLES = {LEARNED: "Learned Q-matrix", GIVEN: "Your Q-matrix", ONE_ABILITY: "One ability"}
_MOST_ITEMS = 80
_SMALL_EFFECT = 0.15  # on the chance of success


def charts(tables: Tables, facts: Facts) -> Iterator[Chart]:
    yield _entries(tables["entries"], facts["attributes"])
    yield _comparison(tables["comparison"])
    if len(tables["sizes"]) > 1:
        yield _sizes(tables["sizes"])


def _entries(entries: pd.DataFrame, attributes: list[str]) -> Chart:
    column_of = {attribute: column for column, attribute in enumerate(attributes)}
    entries = entries.assign(column=entries["attribute"].map(column_of))
    strongest = entries.sort_values(["effect", "needed"], ascending=False, kind="stable").drop_duplicates("item")
    items = strongest.head(_MOST_ITEMS).sort_values("column", kind="stable")["item"].tolist()
    rows = entries["item"].map({item: row for row, item in enumerate(items)})
    is_needed = entries["needed"] == 1
    is_stable = entries["stability"] >= STABLE
    kinds = {
        "given": (is_needed & entries["given"], marks.Style(marks.INK, "square", 5)),
        "needed": (is_needed & is_stable & ~entries["given"], marks.Style(marks.BLUE, size=5)),
        "needed, but doubtful": (is_needed & ~is_stable, marks.Style(marks.ORANGE, "diamond", 5)),
        "perhaps needed": (~is_needed & ~is_stable, marks.Style(marks.GREY, size=4, hollow=True)),
    }
    drawn = [marks.rule(x=column, colour=marks.FAINT) for column in column_of.values()]
    is_small = is_needed & (entries["effect"] < _SMALL_EFFECT)
    for where, style in kinds.values():
        for shown, size in ((where & ~is_small, style.size), (where & is_small, style.size / 2)):
            drawn.append(marks.dots(entries["column"][shown], rows[shown], replace(style, size=size)))
    key = {name: style for name, (where, style) in kinds.items() if where.any()}
    key |= {"with a small effect": marks.Style(size=2.5)} if is_small.any() else {}
    picture = Picture(
        panels=[Panel(drawn)],
        rows=[str(item) for item in items],
        row_height=17,
        x=Axis(names=attributes),
        key=key,
    )
    text = (
        f"The attributes that each item needs, with items grouped by their strongest. An entry is in doubt where fewer "
        f"than {percent(STABLE)} of resamples agree with it. A small mark raises the chance of success by less than "
        f"{number(_SMALL_EFFECT, 2)}."
    )
    which = f" These are the {len(items)} strongest items." if len(strongest) > len(items) else ""
    return Chart("qmatrix", "The learned Q-matrix", text + which, picture)


def _comparison(comparison: pd.DataFrame) -> Chart:
    rivals = comparison[comparison["model"] != LEARNED]
    gaps = [number(gap, 0, signed=True) for gap in rivals["difference"]]
    picture = Picture(
        panels=[Panel(marks.intervals([rivals[["difference", "lower", "upper"]]]), values=gaps)],
        rows=[MODEL_TITLES[model] for model in rivals["model"]],
        x=Axis(label="Log-likelihood, against the learned Q-matrix"),
    )
    text = (
        "How well each rival predicts students who were held out, with 95% intervals. Left of zero it does worse than "
        "the learned Q-matrix, and right of zero better."
    )
    return Chart("held_out", "Predicting held-out students", text, picture)


def _sizes(sizes: pd.DataFrame) -> Chart:
    behind = sizes["criterion"] - sizes["criterion"].min()
    gaps = np.where(sizes["chosen"], "chosen", [number(gap, 0, signed=True) for gap in behind])
    picture = Picture(
        panels=[Panel(marks.bars([behind]), values=gaps.tolist())],
        rows=[counted(size, "attribute") for size in sizes["n_attributes"]],
        x=Axis(label="Information criterion, above the best", low=0),
    )
    text = "How far the best Q-matrix of each size lies behind the best of all. A gap of under 10 decides little."
    return Chart("sizes", "The number of attributes", text, picture)
