"""Bias and coverage of the corrected and the naive effects."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from mixdiag.plots import marks
from mixdiag.plots.canvas import Chart, Facts, Plot, Tables, as_percent


def charts(tables: Tables, facts: Facts) -> Iterator[Chart]:
    text = "Simulated data. A sound method lies on the lines: no bias, and 95% intervals that cover 95% of the time."
    yield Chart("recovery", "Recovery of effects", text, partial(_recovery, tables["recovery"]))


def _recovery(rows: pd.DataFrame) -> Plot:
    conditions, methods = list(rows["condition"].unique()), list(rows["method"].unique())
    figure, grid = marks.rows(
        conditions, 2, titles=["Relative bias", "Coverage"], legend=marks.marker_key(methods), gap=0.5
    )
    for axes, (measure, aim) in zip(grid, {"relative_bias": 0.0, "coverage": 0.95}.items(), strict=True):
        values = rows.pivot(index="condition", columns="method", values=measure).reindex(conditions)
        marks.intervals(axes, [values[[method] * 3] for method in methods], reference=aim)
        as_percent(axes.xaxis)
    return figure
