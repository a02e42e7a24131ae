"""A sheet as a matplotlib figure, with real axes in the units of the data."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mixdiag.plots.drawing.layout import FONT, LABEL_GAP, Frame, Sheet
from mixdiag.plots.drawing.marks import FAINT, GREY, INK, SOFT, Mark, Style
from mixdiag.plots.drawing.scales import TICK_SIZE

_PIXELS_AN_INCH = 100
_MARGIN = 8
_POINTS = 72 / _PIXELS_AN_INCH
_FONT_POINTS = 0.87 * _POINTS  # matplotlib's own font is wider than the one that the layout measures
_MARKERS = {"circle": "o", "square": "s", "block": "s", "diamond": "D", "triangle": "^"}
_ALIGNMENTS = {"start": "left", "middle": "center", "end": "right"}
_UNDATED = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None}}
_STYLE = {
    "text.parse_math": False,  # dollar signs in users' names are text
    "svg.fonttype": "none",
    "svg.hashsalt": "mixdiag",
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "grid.color": FAINT,
}


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Glyph .* missing|Matplotlib currently does not support")
        yield


class Plot(Figure):
    """A matplotlib figure that shows in a notebook without pyplot."""

    def saved_as(self, extension: str, *, dpi: int = 300) -> bytes:
        """The content of an SVG, PDF or PNG file. The same figure gives the same bytes."""
        content = io.BytesIO()
        with _styled():
            self.savefig(content, format=extension, dpi=dpi, metadata=_UNDATED.get(extension))
        return content.getvalue()

    def svg(self) -> str:
        return self.saved_as("svg").decode()

    def _repr_svg_(self) -> str:
        return self.svg()


def plot(sheet: Sheet) -> Plot:
    width, height = sheet.width + 2 * _MARGIN, sheet.height + 2 * _MARGIN

    def on_figure(x: float, y: float) -> tuple[float, float]:
        return (x + _MARGIN) / width, 1 - (y + _MARGIN) / height

    with _styled():
        figure = Plot(figsize=(width / _PIXELS_AN_INCH, height / _PIXELS_AN_INCH))
        for frame in sheet.frames:
            corner = on_figure(frame.left, frame.top + frame.height)
            _fill(figure.add_axes((*corner, frame.width / width, frame.height / height)), frame)
        for x, y, style in sheet.swatches:
            across, up = on_figure(x, y)
            figure.add_artist(_dots(np.array([across]), np.array([up]), style))
        for text in sheet.texts:
            figure.text(
                *on_figure(text.x, text.y),
                text.text,
                size=text.size * _FONT_POINTS,
                color=text.colour,
                weight="bold" if text.bold else "normal",
                ha=_ALIGNMENTS[text.anchor],
                va="center_baseline",
            )
        return figure


def _fill(axes: Axes, frame: Frame) -> None:
    for axis, scale in ((axes.xaxis, frame.x), (axes.yaxis, frame.y)):
        is_rows = frame.has_rows and axis is axes.yaxis
        axis.set_tick_params(
            length=0,
            pad=(LABEL_GAP if axis is axes.yaxis else 7) * _POINTS,
            labelsize=(FONT if is_rows else TICK_SIZE) * _FONT_POINTS,
            labelcolor=INK if is_rows else SOFT,
        )
        axis.set_ticks(list(scale.ticks), ["\n".join(lines) for lines in scale.ticks.values()])
        axis.grid(scale.has_grid and not is_rows)
    for order, mark in enumerate(frame.marks, start=2):
        _draw(axes, mark, order)
    for top, bottom in frame.gaps:
        axes.axhspan(top, bottom, color="white", linewidth=0, zorder=len(frame.marks) + 2)
    axes.set(xlim=frame.x.limits, ylim=frame.y.limits)


def _draw(axes: Axes, mark: Mark, order: int) -> None:
    style = mark.style
    if mark.kind == "dots":
        axes.add_line(_dots(mark.x[:, 0], mark.y[:, 0], style)).set_zorder(order)
    elif mark.kind == "rectangles":
        corners = np.stack([mark.x[:, [0, 1, 1, 0]], mark.y[:, [0, 0, 1, 1]]], axis=2)
        axes.add_collection(PolyCollection(list(corners), facecolors=style.colour, linewidths=0, zorder=order))
    elif mark.kind != "labels":
        paths = np.stack([mark.x, mark.y] if mark.kind == "segments" else [mark.x.T, mark.y.T], axis=2)
        lines = LineCollection(list(paths), colors=style.colour, linewidths=style.size * _POINTS, zorder=order)
        lines.set(alpha=style.opacity, linestyle="--" if style.dashed else "-")
        axes.add_collection(lines)


def _dots(x: np.ndarray, y: np.ndarray, style: Style) -> Line2D:
    dots = Line2D(x, y, linestyle="", marker=_MARKERS[style.shape], color=style.colour, alpha=style.opacity)
    dots.set(markersize=2 * (5 if style.shape == "block" else style.size) * _POINTS, clip_on=False)
    dots.set(markerfacecolor="white" if style.hollow else style.colour, markeredgewidth=float(style.hollow))
    return dots
