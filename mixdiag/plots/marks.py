"""The kinds of plot that the figures are made of: rows of intervals, bars or boxes, and labelled points."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from mixdiag.plots.canvas import (
    BLUE,
    COLOURS,
    GREY,
    INK,
    MARKERS,
    SKY,
    SMALL_FONT,
    Plot,
    as_percent,
    fitted,
    panels,
    text_width,
)

BOX_KEY = "The box holds the middle half, the whiskers the middle 90%, the line is the median and the dot the mean."

_AROUND = ((1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1))


def marker_key(names: Iterable[str]) -> dict[str, Artist]:
    """The legend of series that are drawn in this order. Shape tells them apart as well as colour."""
    return {name: Line2D([], [], ls="", **series_style(number)) for number, name in enumerate(names)}


def colour_key(colours: Mapping[str, str]) -> dict[str, Artist]:
    return {name: Patch(color=colour) for name, colour in colours.items()}


def series_style(number: int) -> dict[str, Any]:
    return {"color": COLOURS[number % len(COLOURS)], "marker": MARKERS[number % len(MARKERS)]}


def rows(
    labels: Iterable[object], n_panels: int = 1, *, row_height: float = 0.26, **layout: Any
) -> tuple[Plot, list[Axes]]:
    """Panels side by side that share one labelled row for each label; row 0 is at the top."""
    shown = [fitted(label, 2.5 if n_panels < 3 else 2.0) for label in labels]
    left = max(map(text_width, shown)) + 0.2
    figure, grid = panels(n_panels, columns=n_panels, height=row_height * len(shown) + 0.1, left=left, **layout)
    for axes in grid:
        axes.set(ylim=(len(shown) - 0.4, -0.6), yticks=[])
        axes.spines["left"].set_visible(False)
        axes.tick_params(axis="y", length=0, pad=6)
        axes.grid(axis="x")
    grid[0].set_yticks(range(len(shown)), shown)
    return figure, grid


def share_x(grid: Sequence[Axes]) -> None:
    """Give the panels one horizontal scale."""
    lows, highs = zip(*(axes.get_xlim() for axes in grid), strict=True)
    for axes in grid:
        axes.set_xlim(min(lows), max(highs))


class TickLabels(NamedTuple):
    labels: list[str]
    rotation: float
    depth: float  # inches below the axes


def tick_labels(names: Sequence[str], *, room: float) -> TickLabels:
    """Small labels for evenly spaced ticks on `room` inches: level if they fit, else upright."""
    labels = [fitted(name, 1.1, SMALL_FONT) for name in names]
    widest = max(text_width(label, SMALL_FONT) for label in labels)
    return TickLabels(labels, 0, 0.28) if (widest + 0.02) * len(labels) < room else TickLabels(labels, 90, widest + 0.2)


def intervals(axes: Axes, series: Sequence[pd.DataFrame], *, reference: float | None = 0.0) -> None:
    """For each row, each series' estimate, lower and upper limit: its three columns. Blanks are left out."""
    if reference is not None:
        axes.axvline(reference, color=GREY, lw=0.9)
    for number, table in enumerate(series):
        estimate, lower, upper = table.to_numpy(dtype=float, na_value=np.nan).T
        y, style = np.arange(len(table)) + (number - (len(series) - 1) / 2) * 0.72 / len(series), series_style(number)
        axes.hlines(y, lower, upper, color=style["color"], lw=1.5)
        axes.plot(estimate, y, ls="", ms=4.5, **style)


def bars(axes: Axes, series: Sequence[pd.Series], *, stacked: bool = False) -> None:
    """Shares, in a bar for each row and series."""
    thickness, start = 0.72 if stacked else 0.72 / len(series), np.zeros(len(series[0]))
    for number, values in enumerate(series):
        y = np.arange(len(values)) - 0.36 + (0 if stacked else number * thickness)
        end = start + np.nan_to_num(values.to_numpy(dtype=float, na_value=np.nan))
        axes.add_collection(rectangles(start, end, y, y + thickness, facecolors=COLOURS[number % len(COLOURS)]))
        start = end if stacked else start
    axes.autoscale_view(scaley=False)
    axes.set_xlim(0, max(axes.get_xlim()[1], 0.01))
    as_percent(axes.xaxis)


def rectangles(left: Any, right: Any, bottom: Any, top: Any, **style: Any) -> PolyCollection:
    """Many rectangles as one artist, which is drawn far faster than as many patches."""
    left, right, bottom, top = np.broadcast_arrays(left, right, bottom, top)
    corners = np.array([[left, bottom], [right, bottom], [right, top], [left, top]], dtype=float)
    return PolyCollection(list(corners.transpose(2, 0, 1)), linewidths=0, **style)


def boxes(axes: Axes, table: pd.DataFrame, *, upright: bool = False) -> None:
    """A box for each row of `p05, q1, median, q3, p95, mean`."""
    at = np.arange(len(table))
    p05, q1, median, q3, p95, mean = table[["p05", "q1", "median", "q3", "p95", "mean"]].to_numpy(dtype=float).T
    along, across = (axes.vlines, axes.hlines) if upright else (axes.hlines, axes.vlines)
    along(at, p05, p95, color=GREY, lw=1, zorder=1)
    sides = (at - 0.32, at + 0.32, q1, q3) if upright else (q1, q3, at - 0.32, at + 0.32)
    axes.add_collection(rectangles(*sides, facecolors=SKY, zorder=2))
    across(median, at - 0.32, at + 0.32, color=INK, lw=1.2, zorder=3)
    axes.plot(*((at, mean) if upright else (mean, at)), "o", ms=3.2, color="white", mec=INK, mew=0.8, zorder=4)


def points(axes: Axes, x: Any, y: Any, *, colour: Any = BLUE) -> None:
    axes.scatter(x, y, s=22 if len(x) <= 60 else 12, c=colour, alpha=0.85, linewidths=0, zorder=3)
    axes.margins(0.1)
    axes.grid()


def name_points(axes: Axes, x: Any, y: Any, names: Iterable[object]) -> None:
    """Write `names` beside the first points, each where it covers no point and no other name; else leave it out.

    Call it last, when the limits of the axes are final.
    """
    axes.autoscale_view()
    to_inches = axes.transData + axes.figure.dpi_scale_trans.inverted()
    centres = to_inches.transform(np.column_stack([np.asarray(x, float), np.asarray(y, float)]))
    lowest, highest = to_inches.transform(np.column_stack([axes.get_xlim(), axes.get_ylim()]))
    taken = [(centre, np.full(2, 0.028)) for centre in centres]  # centres and half sizes
    for centre, name in zip(centres, names, strict=False):
        text = fitted(name, 1.3, SMALL_FONT)
        half = np.array([text_width(text, SMALL_FONT) / 2 + 0.01, 0.058])
        others, sizes = (np.array(part) for part in zip(*taken, strict=True))
        for direction in _AROUND:
            place = centre + np.multiply(direction, half + (0.04 if 0 in direction else 0.03))
            inside = (place - half >= lowest).all() and (place + half <= highest).all()
            if inside and not (np.abs(others - place) < sizes + half).all(axis=1).any():
                taken.append((place, half))
                across, up = to_inches.inverted().transform(place)
                axes.text(across, up, text, size=SMALL_FONT, ha="center", va="center")
                break
