"""The style of all figures, and their layout.

Margins are worked out in inches from the labels' widths, so a figure is drawn once and needs no layout engine.
"""

import io
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib.style
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FuncFormatter, MaxNLocator

Tables = Mapping[str, pd.DataFrame]
Facts = Mapping[str, Any]

# Okabe and Ito's colours, which people with any common colour blindness can tell apart.
BLUE, ORANGE, GREEN, RED, SKY, PINK = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#56b4e9", "#cc79a7"
INK, GREY, FAINT = "#1f2933", "#7b8794", "#e4e7eb"
COLOURS = (BLUE, ORANGE, GREEN, PINK, SKY, RED, INK, GREY)
MARKERS = "osD^vP*X"

WIDTH = 6.6  # inches: the text of a printed page
FONT, SMALL_FONT = 9.0, 7.5
_LINE = 0.2

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # dollar signs in users' names are text
    "font.size": FONT,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],  # the widest is measured, so the others fit too
    "svg.fonttype": "none",
    "svg.hashsalt": "mixdiag",
    "text.color": INK,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.titlesize": FONT,
    "axes.titley": 1.0,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "grid.color": FAINT,
    "lines.markersize": 5,
    **{f"{axis}tick.color": GREY for axis in "xy"},
    **{f"{axis}tick.labelcolor": INK for axis in "xy"},
}


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # An SVG keeps its text as text, so the viewer's fonts supply the letters that matplotlib's lacks.
        warnings.filterwarnings("ignore", message="Glyph .* missing|Matplotlib currently does not support")
        yield


class Plot(Figure):
    """A matplotlib figure that shows in a notebook without pyplot."""

    def svg(self) -> str:
        with _styled():
            self.savefig(text := io.StringIO(), format="svg", metadata={"Date": None, "Creator": None})
        return text.getvalue()

    def _repr_svg_(self) -> str:
        return self.svg()


@dataclass(frozen=True)
class Chart:
    """A figure that is drawn on request."""

    name: str
    title: str
    description: str  # the text alternative: how to read the figure, and what it shows
    build: Callable[[], Plot]

    def draw(self) -> Plot:
        with _styled():
            figure = self.build()
            for axes in figure.axes:
                _thin_ticks(axes)
            return figure


def _thin_ticks(axes: Axes) -> None:
    """Where the numbers on a horizontal axis are too long to stand side by side, keep zero and every few."""
    if not axes.axison or not isinstance(axes.xaxis.get_major_locator(), MaxNLocator):
        return
    ticks, (low, high) = axes.xaxis.get_majorticklocs(), axes.get_xlim()
    longest = max(axes.xaxis.get_major_formatter().format_ticks(list(ticks)), key=len)
    room = (ticks[1] - ticks[0]) / (high - low) * axes.get_position().width * WIDTH
    if (step := int((text_width(longest) + 0.06) // room) + 1) > 1:
        inside = ticks[(ticks >= low) & (ticks <= high)]
        axes.set_xticks(inside[abs(inside).argmin() % step :: step])


def text_width(text: str, size: float = FONT) -> float:
    """In inches."""
    return text_to_path.get_text_width_height_descent(text, FontProperties(size=size), ismath=False)[0] / 72


def fitted(text: object, room: float, size: float = FONT) -> str:
    """`text` on one line of at most `room` inches. The middle gives way, as names often differ only at the end."""
    whole = shown = " ".join("".join(c if c.isprintable() else " " for c in str(text)[:300]).split())
    kept = len(whole)
    while kept > 3 and len(shown) * size / 72 > room and (width := text_width(shown, size)) > room:
        kept = max(min(kept - 1, int(kept * room / width)), 3)
        shown = f"{whole[: kept - kept // 3]}…{whole[-(kept // 3) :]}"
    return shown


def panels(
    n_panels: int = 1,
    *,
    height: float,
    columns: int = 1,
    left: float = 0.7,
    gap: float = 0.3,
    titles: Sequence[object] = (),
    xlabel: str = "",
    ylabel: str = "",
    legend: Mapping[str, Artist] | None = None,
    bottom: float = 0.32,
) -> tuple[Plot, list[Axes]]:
    """A figure with a grid of axes, each `height` inches high, with `bottom` inches below it for its tick labels."""
    columns = min(columns, n_panels)
    legend = {fitted(name, 2.6): handle for name, handle in (legend or {}).items()}
    widths = [text_width(name) + 0.45 for name in legend]
    across = max(len(widths) if sum(widths) < WIDTH else int(WIDTH // max(widths)), 1)
    above = 0.16 + _LINE * -(-len(legend) // across) + (0.02 if legend else 0)
    title_room, below = 0.26 if len(titles) else 0.0, 0.05 + (_LINE if xlabel else 0)
    pitch, width = title_room + height + bottom, (WIDTH - left - 0.25 - gap * (columns - 1)) / columns
    total = above + pitch * -(-n_panels // columns) + below

    figure, grid = Plot(figsize=(WIDTH, total)), []
    for number in range(n_panels):
        row, column = divmod(number, columns)
        x, y = left + column * (width + gap), total - above - pitch * row - title_room - height
        axes = figure.add_axes((x / WIDTH, y / total, width / WIDTH, height / total))
        axes.xaxis.set_major_locator(MaxNLocator(max(int(width / 0.7), 2), steps=[1, 2, 5, 10], min_n_ticks=2))
        axes.yaxis.set_major_locator(MaxNLocator(min(max(int(height / 0.28), 2), 6), steps=[1, 2, 5, 10]))
        if len(titles):
            axes.set_title(fitted(titles[number], min(width + gap - 0.1, WIDTH - x - 0.08)), loc="left")
        grid.append(axes)
    half = text_width(xlabel) / 2 + 0.05
    figure.text(min((left + WIDTH - 0.25) / 2, WIDTH - half) / WIDTH, 0.06 / total, xlabel, ha="center", va="bottom")
    middle = (total - above - title_room + below + bottom) / 2 / total
    figure.text(0.04 / WIDTH, middle, ylabel, rotation=90, ha="left", va="center")
    if legend:
        spacing = {"handlelength": 1.4, "handletextpad": 0.5, "columnspacing": 1.4, "borderaxespad": 0.2}
        figure.legend(list(legend.values()), list(legend), loc="upper center", ncols=across, frameon=False, **spacing)
    return figure, grid


def as_percent(axis: Any) -> None:
    axis.set_major_formatter(FuncFormatter(lambda share, _: f"{round(100 * share, 6):g}%"))
