"""Figures of an item explanation: item quality, the features' effects, predictions and traces."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mixdiag.plots.drawing import Axis, Chart, Facts, Panel, Picture, Tables, marks
from mixdiag.plots.drawing.marks import COLOURS, GREY, SOFT, Mark
from mixdiag.plots.items.features import plain_name
from mixdiag.plots.wording import capitalised, when

ACTS = {"guess": "guessing", "slip": "slipping"}

_NAMED_ITEMS = 10
_MOST_FEATURES = 30
_TRACES, _DRAWS_SHOWN, _CHAINS_SHOWN = 6, 150, 4
_QUALITIES = (0.0, 0.2, 0.4, 0.6, 0.8)


def charts(tables: Tables, facts: Facts) -> Iterator[Chart]:
    items = tables["items"].sort_values("quality", kind="stable")
    text = (
        "Each dot is an item; the best lie at the lower left. The numbered lines join items of equal quality, "
        "1 − slip − guess. The weakest items are named where there is room."
    )
    yield Chart("item_quality", "Item quality map", text, _quality_map(items))

    effects = tables["coefficients"][tables["coefficients"]["term"] != "intercept"]
    if len(effects):
        strength = effects["estimate_per_sd"].abs().groupby(effects["term"], sort=False).max()
        terms = list(strength.nlargest(_MOST_FEATURES).index)
        text = (
            "The change in the log-odds of guessing or slipping per standard deviation of each feature, with its 95% "
            "interval. To the right of zero, more of the feature goes with a worse item."
            + when(len(terms) < len(strength), f" The {len(terms)} largest of {len(strength)} are shown.")
        )
        yield Chart("feature_effects", "Feature effects", text, _effects(effects, terms))
    if predicted := [name for name in ACTS if f"{name}_left_out" in items]:
        text = (
            "Each item’s estimate against what the features predict when the item is left out of the regression. "
            "Useful features put the dots along the line."
        )
        yield Chart("prediction", "Predicting unseen items", text, _predictions(items, predicted))
    if len(traces := tables["traces"]):
        text = "Thinned draws of the parameters that mix worst, from the first four chains. Converged chains overlap."
        yield Chart("traces", "Trace plots", text, _traces(traces))


def _quality_map(items: pd.DataFrame) -> Picture:
    right, top = (min(1.2 * items[name].max() + 0.03, 1.0) for name in ACTS)
    lines = [mark for quality in _QUALITIES for mark in _line_of_quality(quality, right, top)]
    return Picture(
        panels=[Panel([*lines, marks.cloud(items["guess"], items["slip"], names=items["item"][:_NAMED_ITEMS])])],
        x=Axis(label="Guess: a non-master answers rightly", low=0, high=right, percent=True),
        y=Axis(label="Slip: a master answers wrongly", low=0, high=top, percent=True),
        height=300,
    )


def _line_of_quality(quality: float, right: float, top: float) -> Iterator[Mark]:
    """With its label where it enters the map: at the left in full, and at the top, where lines crowd, as a number."""
    errors = 1 - quality
    if errors - top > 0.9 * right:
        return
    yield marks.line([0, errors], [errors, 0], GREY, width=1, dashed=True)
    if errors < 0.9 * top:
        yield marks.labels(0, errors, [f"{quality:g} quality"], anchor="start", offset=(4, -8), colour=SOFT)
    else:
        x, y = max(errors - top, 0), min(errors, top)
        yield marks.labels(x, y, [f"{quality:g}"], anchor="start", offset=(14, 2), colour=SOFT)


def _effects(effects: pd.DataFrame, terms: list[str]) -> Picture:
    panels = []
    for name, rows in effects.groupby("parameter", sort=False):
        found = rows.set_index("term").reindex(terms)[["estimate_per_sd", "lower_per_sd", "upper_per_sd"]]
        panels.append(Panel(marks.intervals([found]), f"On {ACTS[str(name)]}"))
    return Picture(panels=panels, rows=list(map(plain_name, terms)), x=Axis(label="Log-odds per standard deviation"))


def _predictions(items: pd.DataFrame, parameters: list[str]) -> Picture:
    panels = []
    for name in parameters:
        x, y = items[f"{name}_left_out"], items[f"{name}_without_features"]
        diagonal = [0, max(x.max(), y.max())]
        panels.append(
            Panel([marks.line(diagonal, diagonal, GREY, width=1), marks.cloud(x, y)], capitalised(ACTS[name]))
        )
    return Picture(
        panels=panels,
        x=Axis(label="Predicted from the features", low=0, percent=True, shared=False),
        y=Axis(label="Estimated from answers", low=0, percent=True, shared=False),
        height=200,
    )


def _traces(traces: pd.DataFrame) -> Picture:
    panels = []
    for name in traces["parameter"].unique()[:_TRACES]:
        chains = traces[traces["parameter"] == name].pivot(index="draw", columns="chain", values="value")
        chains = chains.iloc[:: -(-len(chains) // _DRAWS_SHOWN), :_CHAINS_SHOWN]
        draws = np.asarray(chains.index)
        lines = [
            marks.line(draws, values, colour, width=0.7, opacity=0.8)
            for (_, values), colour in zip(chains.items(), COLOURS, strict=False)
        ]
        panels.append(Panel(lines, name.replace("_", " ")))
    return Picture(panels=panels, x=Axis(label="Draw", low=0), y=Axis(shared=False), height=75, least_width=240)
