"""Recovery of the features' coefficients, and of item parameters by item quality."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mixdiag.plots.drawing import Axis, Chart, Facts, Panel, Picture, Tables, marks


def charts(tables: Tables, facts: Facts) -> Iterator[Chart]:
    by_term, by_quality = tables["coefficients_by_term"], tables["item_quality"]
    for name in ("guess", "slip"):
        text = "Simulated data. Each model’s mean estimate, with one SD over the runs, against the true coefficient."
        picture = _coefficients(by_term[by_term["parameter"] == name])
        yield Chart(f"{name}_coefficients", f"Recovery of the coefficients of {name}", text, picture)
    for name in ("guess", "slip"):
        text = (
            "Simulated data. Bias and root mean square error of each model, for items of high and of low true quality."
        )
        picture = _by_quality(by_quality[by_quality["parameter"] == name])
        yield Chart(f"{name}_by_quality", f"Recovery of {name}, by item quality", text, picture)


def _coefficients(rows: pd.DataFrame) -> Picture:
    terms = sorted(rows["term"].unique(), key=lambda term: (term != "intercept", term))
    truth = rows.groupby("term")["truth"].first()[terms]
    key = {"estimate": marks.series(0), "true value": marks.series(1)}
    at = np.arange(len(terms))
    panels = []
    for model, some in rows.groupby("model", sort=False):
        found = some.set_index("term").reindex(terms)
        spread = marks.segments(at, found["mean"] - found["std"], at, found["mean"] + found["std"])
        drawn = [marks.dots(at, truth, key["true value"]), spread, marks.dots(at, found["mean"], key["estimate"])]
        panels.append(Panel(drawn, str(model)))
    return Picture(
        panels=panels,
        x=Axis(label="Intercept (0) and features", names=[str(number) for number in at]),
        height=110,
        least_width=240,
        key=key,
    )


def _by_quality(rows: pd.DataFrame) -> Picture:
    models, qualities = list(rows["model"].unique()), ("high", "low")
    panels = []
    for measure, title in (("bias", "Bias"), ("rmse", "RMSE")):
        values = rows.pivot(index="model", columns="quality", values=measure).reindex(models, columns=qualities)
        panels.append(Panel(marks.intervals([values[[quality] * 3] for quality in qualities]), title))
    key = {f"{quality} quality": marks.series(number) for number, quality in enumerate(qualities)}
    return Picture(panels=panels, rows=models, x=Axis(shared=False), key=key)
