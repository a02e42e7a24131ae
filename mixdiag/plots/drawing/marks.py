"""What stands inside a panel: dots, segments, rectangles, lines and labels, in the units of the data.

In a picture with labelled rows, y is the row's number, from 0 at the top, and a row reaches 0.5 to either side.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

# Okabe and Ito's colours, which people with any common colour blindness can tell apart.
BLUE, ORANGE, GREEN, RED, SKY, PINK = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#56b4e9", "#cc79a7"
INK, SOFT, GREY, FAINT, PALE = "#1f2933", "#52606d", "#8793a0", "#e4e7eb", "#cfe5f3"
COLOURS = (BLUE, ORANGE, GREEN, PINK, SKY, RED, INK, GREY)

BOX_KEY = "The box holds the middle half, the whiskers the middle 90%, the line is the median and the dot the mean."

Shape = Literal["circle", "square", "diamond", "triangle", "block"]
Anchor = Literal["start", "middle", "end"]
_SHAPES: tuple[Shape, ...] = ("circle", "square", "diamond", "triangle")


@dataclass(frozen=True)
class Style:
    """How marks look. `size` is a dot's radius or a line's width, in pixels; a "block" stands for bars in a key."""

    colour: str = BLUE
    shape: Shape = "circle"
    size: float = 4.0
    opacity: float = 1.0
    hollow: bool = False
    dashed: bool = False


@dataclass(frozen=True)
class Mark:
    """Several marks of one kind and style. `x` and `y` have a row for each, and a column for each end."""

    kind: Literal["dots", "segments", "rectangles", "line", "labels"]
    x: np.ndarray
    y: np.ndarray
    style: Style
    texts: Sequence[str] = ()
    anchor: Anchor = "middle"
    offset: tuple[float, float] = (0.0, 0.0)  # of labels, in pixels to the right and down


def series(number: int) -> Style:
    """The style of one of several series. Shape tells them apart as well as colour."""
    return Style(COLOURS[number % len(COLOURS)], _SHAPES[number % len(_SHAPES)])


def block(colour: str) -> Style:
    """The entry of a key for bars of that colour."""
    return Style(colour, "block")


def _coordinates(*columns: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """The columns side by side, without rows that have a blank; and the numbers of the rows kept."""
    filled = [each.to_numpy(dtype=float, na_value=np.nan) if isinstance(each, pd.Series) else each for each in columns]
    table = np.column_stack(np.broadcast_arrays(*(np.atleast_1d(np.asarray(each, dtype=float)) for each in filled)))
    kept = np.flatnonzero(~np.isnan(table).any(axis=1))
    return table[kept], kept


def dots(x: ArrayLike, y: ArrayLike, style: Style | None = None, *, names: Iterable[object] = ()) -> Mark:
    """Points. The first of them get `names`, each where it covers nothing else."""
    table, kept = _coordinates(x, y)
    texts = [str(name) for name in names]
    return Mark("dots", table[:, :1], table[:, 1:], style or Style(), [texts[n] for n in kept if n < len(texts)])


def segments(
    x0: ArrayLike, y0: ArrayLike, x1: ArrayLike, y1: ArrayLike, colour: str = BLUE, *, width: float = 1.8
) -> Mark:
    """Straight lines between two points each. An infinite end lies on the panel's edge."""
    table, _ = _coordinates(x0, x1, y0, y1)
    return Mark("segments", table[:, :2], table[:, 2:], Style(colour, size=width))


def rule(*, x: float | None = None, y: float | None = None, colour: str = GREY) -> Mark:
    """A line of reference across the panel, at either `x` or `y`."""
    if x is not None:
        return segments(x, -np.inf, x, np.inf, colour, width=1.2)
    return segments(-np.inf, y or 0.0, np.inf, y or 0.0, colour, width=1.2)


def rectangles(left: ArrayLike, right: ArrayLike, y0: ArrayLike, y1: ArrayLike, colour: str = BLUE) -> Mark:
    table, _ = _coordinates(left, right, y0, y1)
    return Mark("rectangles", table[:, :2], table[:, 2:], Style(colour))


def line(
    x: ArrayLike, y: ArrayLike, colour: str = BLUE, *, width: float = 1.8, opacity: float = 1.0, dashed: bool = False
) -> Mark:
    """A line through the points, cut off at the panel's edges."""
    table, _ = _coordinates(x, y)
    return Mark("line", table[:, :1], table[:, 1:], Style(colour, size=width, opacity=opacity, dashed=dashed))


def labels(
    x: ArrayLike, y: ArrayLike, texts: Iterable[object], *, anchor: Anchor = "middle",
    offset: tuple[float, float] = (0.0, 0.0), colour: str = INK,
) -> Mark:  # fmt: skip
    """Short texts at points, moved by `offset` pixels to the right and down."""
    table, kept = _coordinates(x, y)
    written = [str(text) for text in texts]
    return Mark("labels", table[:, :1], table[:, 1:], Style(colour), [written[n] for n in kept], anchor, offset)


def intervals(tables: Sequence[pd.DataFrame], *, reference: float | None = 0.0) -> list[Mark]:
    """In each row, each series' estimate, lower and upper limit: the three columns of its table."""
    marks = [] if reference is None else [rule(x=reference)]
    for number, table in enumerate(tables):
        rows = np.arange(len(table)) + (number - (len(tables) - 1) / 2) * 0.7 / len(tables)
        marks += interval(table, rows, replace(series(number), size=4 if len(tables) < 3 else 2.8))
    return marks


def interval(table: pd.DataFrame, rows: ArrayLike, style: Style) -> list[Mark]:
    """One series of `intervals`, in the rows and the style given."""
    estimate, lower, upper = table.to_numpy(dtype=float, na_value=np.nan).T
    return [segments(lower, rows, upper, rows, style.colour, width=2), dots(estimate, rows, style)]


def bars(columns: Sequence[pd.Series], colours: Sequence[str] = COLOURS, *, stacked: bool = False) -> list[Mark]:
    """A bar for each row and series, from zero or end to end."""
    thickness = 0.7 if stacked else 0.7 / len(columns)
    start = np.zeros(len(columns[0]))
    marks = []
    for number, values in enumerate(columns):
        top = np.arange(len(values)) - 0.35 + (0 if stacked else number * thickness)
        end = start + np.nan_to_num(values.to_numpy(dtype=float, na_value=np.nan))
        marks.append(rectangles(start, end, top, top + thickness, colours[number % len(colours)]))
        start = end if stacked else start
    return marks


def boxes(table: pd.DataFrame) -> list[Mark]:
    """A box for each row of `p05, q1, median, q3, p95, mean`. It has no outliers, which would be single students."""
    rows = np.arange(len(table))
    return [
        segments(table["p05"], rows, table["p95"], rows, GREY, width=1.4),
        rectangles(table["q1"], table["q3"], rows - 0.32, rows + 0.32, SKY),
        segments(table["median"], rows - 0.32, table["median"], rows + 0.32, INK, width=1.6),
        dots(table["mean"], rows, Style(INK, size=2.6, hollow=True)),
    ]


def cloud(x: ArrayLike, y: ArrayLike, *, names: Iterable[object] = ()) -> Mark:
    """The dots of a scatter plot, smaller when they are many. They must not be students."""
    points = dots(x, y, names=names)
    return replace(points, style=Style(size=3.6 if len(points.x) <= 60 else 2.6, opacity=0.85))
