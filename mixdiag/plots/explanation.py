"""Figures of an item explanation: item quality, the features' effects, predictions and traces."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from mixdiag.plots import marks
from mixdiag.plots.canvas import COLOURS, GREY, SMALL_FONT, Chart, Facts, Plot, Tables, panels
from mixdiag.plots.phrases import when

_NAMED_ITEMS = 10
_MOST_FEATURES = 30
_TRACES = 6
_QUALITIES = (0.0, 0.25, 0.5, 0.75)


def charts(tables: Tables, facts: Facts) -> Iterator[Chart]:
    items = tables["items"].sort_values("quality", kind="stable")
    text = (
        "Each dot is an item; the best lie at the lower left. The dashed lines join items of equal quality, "
        "1 − slip − guess. The weakest items are named where there is room."
    )
    yield Chart("item_quality", "Item quality map", text, partial(_quality_map, items))

    effects = tables["coefficients"][tables["coefficients"]["term"] != "intercept"]
    if len(effects):
        strength = effects["estimate_per_sd"].abs().groupby(effects["term"], sort=False).max()
        terms = list(strength.nlargest(_MOST_FEATURES).index)
        text = (
            "The change in the log-odds of guessing or slipping per standard deviation of each feature, with its 95% "
            "interval. To the right of zero, more of the feature goes with a worse item."
            + when(len(terms) < len(strength), f" The {len(terms)} largest of {len(strength)} are shown.")
        )
        yield Chart("feature_effects", "Feature effects", text, partial(_effects, effects, terms))
    if predicted := [name for name in ("guess", "slip") if f"{name}_left_out" in items]:
        text = (
            "Each item’s estimate against what the features predict when the item is left out of the regression. "
            "Useful features put the dots along the line."
        )
        yield Chart("prediction", "Predicting unseen items", text, partial(_predictions, items, predicted))
    if len(traces := tables["traces"]):
        text = "The draws of the parameters that mix worst, a colour for each chain. Converged chains overlap."
        yield Chart("traces", "Trace plots", text, partial(_traces, traces))


def _quality_map(items: pd.DataFrame) -> Plot:
    figure, (axes,) = panels(
        height=3.6, xlabel="Guess: a non-master answers rightly", ylabel="Slip: a master answers wrongly"
    )
    marks.points(axes, items["guess"], items["slip"])
    right, top = (min(1.2 * items[name].max() + 0.03, 1.03) for name in ("guess", "slip"))
    axes.set(xlim=(-0.01, right), ylim=(-0.01, top))
    axes.grid(False)
    for quality in _QUALITIES:
        axes.plot([0, 1 - quality], [1 - quality, 0], "--", color=GREY, lw=0.7)
    edge = [quality for quality in _QUALITIES if 0.05 * right < 1 - quality - top < 0.95 * right]
    for quality in edge:
        axes.text(1 - quality - top, top, f"{quality:g}", size=SMALL_FONT, color=GREY, ha="center", va="bottom")
    marks.name_points(axes, items["guess"], items["slip"], items["item"][:_NAMED_ITEMS])
    return figure


def _effects(effects: pd.DataFrame, terms: list[str]) -> Plot:
    parameters = list(effects["parameter"].unique())
    titles = [f"on {name}" for name in parameters]
    figure, grid = marks.rows(terms, len(parameters), titles=titles, xlabel="Log-odds per standard deviation")
    for axes, name in zip(grid, parameters, strict=True):
        rows = effects[effects["parameter"] == name].set_index("term").reindex(terms)
        marks.intervals(axes, [rows[["estimate_per_sd", "lower_per_sd", "upper_per_sd"]]])
    marks.share_x(grid)
    return figure


def _predictions(items: pd.DataFrame, parameters: list[str]) -> Plot:
    xlabel, ylabel = "Predicted from the features", "Estimated from answers"
    figure, grid = panels(
        len(parameters), columns=2, height=2.2, gap=0.5, titles=parameters, xlabel=xlabel, ylabel=ylabel
    )
    for axes, name in zip(grid, parameters, strict=True):
        x, y = items[f"{name}_left_out"], items[f"{name}_without_features"]
        axes.plot(*[[0, max(x.max(), y.max())]] * 2, color=GREY, lw=0.9)
        marks.points(axes, x, y)
    return figure


def _traces(traces: pd.DataFrame) -> Plot:
    names = traces["parameter"].unique()[:_TRACES]
    figure, grid = panels(len(names), columns=2, height=0.75, gap=0.7, titles=list(names), xlabel="Draw")
    for axes, name in zip(grid, names, strict=True):
        chains = traces[traces["parameter"] == name].pivot(index="draw", columns="chain", values="value")
        axes.set_prop_cycle(color=COLOURS)
        axes.plot(chains.index, chains.to_numpy(), lw=0.5, alpha=0.8)
    return figure
