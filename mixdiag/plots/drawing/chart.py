"""A figure with its name and caption, drawn on request."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from mixdiag.plots.drawing.layout import WIDE, lay_out
from mixdiag.plots.drawing.picture import Picture
from mixdiag.plots.drawing.svg import svg

if TYPE_CHECKING:
    from mixdiag.plots.drawing.canvas import Plot

Tables = Mapping[str, pd.DataFrame]
Facts = Mapping[str, Any]
"""A result's `facts()`, or the same entries read back from `summary.json`."""


@dataclass(frozen=True)
class Chart:
    """A figure of a result.

    Attributes
    ----------
    name : str
        By which `plot` finds it, and the name of its file.
    title : str
        A few words above it.
    description : str
        How to read it, which is also its text alternative.
    picture : Picture
        What it shows.
    is_secure : bool
        Whether it gives a test's key away, and so stays out of what is passed on.
    """

    name: str
    title: str
    description: str
    picture: Picture
    is_secure: bool = False

    def svg(self, width: float = WIDE) -> str:
        """The figure as an SVG element `width` pixels wide, made without matplotlib."""
        return svg(lay_out(self.picture, width), f"{self.title}. {self.description}")

    def draw(self) -> "Plot":
        """The figure in matplotlib."""
        from mixdiag.plots.drawing.canvas import plot

        return plot(lay_out(self.picture))
