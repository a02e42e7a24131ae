"""The description of a figure, which says nothing of its size or of how it is drawn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from mixdiag.plots.drawing.marks import Mark, Style


@dataclass(frozen=True, kw_only=True)
class Axis:
    """An axis of every panel. A limit that is None follows the marks."""

    label: str = ""
    low: float | None = None
    high: float | None = None
    percent: bool = False  # shares are written as percentages
    whole: bool = False  # only whole numbers are marked
    names: Sequence[str] = ()  # of the positions 0, 1, 2..., in place of numbers
    shared: bool = True  # one scale for all panels


@dataclass(frozen=True)
class Panel:
    """Marks on one pair of axes. `values` are written at the right of a picture's rows, one for each."""

    marks: Sequence[Mark]
    title: str = ""
    values: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Picture:
    """Panels, side by side as far as there is room.

    With `rows`, each panel has these labelled rows, `row_height` pixels high or as high as their labels need.
    Without, it has the axis `y`, and is `height` pixels high.
    """

    panels: Sequence[Panel]
    x: Axis = Axis()
    y: Axis = Axis()
    rows: Sequence[str] = ()
    row_height: float = 24
    height: float = 220
    least_width: float = 150  # of a panel
    key: Mapping[str, Style] = field(default_factory=dict)
