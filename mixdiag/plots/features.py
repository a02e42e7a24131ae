"""The figure of item features: their correlations."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap

from mixdiag.plots import marks
from mixdiag.plots.canvas import BLUE, RED, SMALL_FONT, Chart, Facts, Plot, Tables
from mixdiag.plots.phrases import when

_MOST_FEATURES = 12


def charts(tables: Tables, facts: Facts) -> Iterator[Chart]:
    if len(kept := facts["screened"][:_MOST_FEATURES]) > 1:
        table = tables["correlations"]
        matrix = table.iloc[:, 1:].set_axis(table.iloc[:, 0]).loc[kept, kept]
        text = "Pearson correlations over the items. The columns are the rows’ features, by number."
        text += when(len(kept) < len(facts["screened"]), f" The first {len(kept)} of {len(facts['screened'])}.")
        yield Chart("correlations", "Correlations of the features kept", text, partial(_matrix, matrix))


def _matrix(matrix: pd.DataFrame) -> Plot:
    numbers = range(1, len(matrix) + 1)
    figure, (axes,) = marks.rows(
        [f"{name} ({n})" for n, name in zip(numbers, matrix.index, strict=True)], row_height=0.3
    )
    row, column = np.tril_indices(len(matrix))
    values = matrix.to_numpy(dtype=float)[row, column]
    colours = LinearSegmentedColormap.from_list("correlation", [RED, "white", BLUE])(0.5 + 0.3 * values)
    axes.add_collection(marks.rectangles(column - 0.48, column + 0.48, row - 0.46, row + 0.46, facecolors=colours))
    for x, y, value in zip(column.tolist(), row.tolist(), values, strict=True):
        axes.text(x, y, f"{value:z.2f}".replace("-", "−"), size=SMALL_FONT - 0.5, ha="center", va="center")
    axes.set_xticks(range(len(matrix)), [f"({number})" for number in numbers])
    axes.set_xlim(-0.5, len(matrix) - 0.5)
    axes.grid(False)
    return figure
