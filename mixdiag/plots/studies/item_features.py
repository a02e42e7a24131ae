"""Recovery of the features' coefficients, and of item parameters by item quality."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from mixdiag.plots import marks
from mixdiag.plots.canvas import BLUE, ORANGE, Chart, Facts, Plot, Tables, panels


def charts(tables: Tables, facts: Facts) -> Iterator[Chart]:
    by_term, by_quality = tables["coefficients_by_term"], tables["item_quality"]
    for name in ("guess", "slip"):
        text = "Simulated data. Each model’s mean estimate, with one SD over the runs, against the true coefficient."
        draw = partial(_coefficients, by_term[by_term["parameter"] == name])
        yield Chart(f"{name}_coefficients", f"Recovery of the coefficients of {name}", text, draw)
    for name in ("guess", "slip"):
        text = (
            "Simulated data. Bias and root mean square error of each model, for items of high and of low true quality."
        )
        draw = partial(_by_quality, by_quality[by_quality["parameter"] == name])
        yield Chart(f"{name}_by_quality", f"Recovery of {name}, by item quality", text, draw)


def _coefficients(rows: pd.DataFrame) -> Plot:
    models = list(rows["model"].unique())
    terms = sorted(rows["term"].unique(), key=lambda term: (term != "intercept", term))
    truth = rows.groupby("term")["truth"].first()[terms]
    legend = marks.marker_key(["estimate", "true value"])
    figure, grid = panels(
        len(models), columns=2, height=1.0, titles=models, xlabel="Intercept (0) and features", legend=legend
    )
    for number, (axes, model) in enumerate(zip(grid, models, strict=True)):
        found = rows[rows["model"] == model].set_index("term").reindex(terms)
        axes.plot(range(len(terms)), truth, "s", color=ORANGE, ms=6)
        axes.errorbar(range(len(terms)), found["mean"], found["std"].fillna(0), fmt="o", color=BLUE, ms=3.5)
        axes.set(xticks=range(len(terms)), ylim=(truth.min() - 0.8, truth.max() + 0.8))
        axes.tick_params(labelleft=number % 2 == 0)
    return figure


def _by_quality(rows: pd.DataFrame) -> Plot:
    models, qualities = list(rows["model"].unique()), ("high", "low")
    legend = marks.marker_key(f"{quality} quality" for quality in qualities)
    figure, grid = marks.rows(models, 2, titles=["Bias", "RMSE"], legend=legend, gap=0.5)
    for axes, measure in zip(grid, ("bias", "rmse"), strict=True):
        values = rows.pivot(index="model", columns="quality", values=measure).reindex(models, columns=qualities)
        marks.intervals(axes, [values[[quality] * 3] for quality in qualities])
    return figure
