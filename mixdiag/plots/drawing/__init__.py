"""Describing a figure once, and drawing it as SVG at any width or with matplotlib.

`marks` and `picture` describe, `layout` places, and `svg` and `canvas` draw. Only `canvas` imports matplotlib.
"""

from mixdiag.plots.drawing.chart import Chart, Facts, Tables
from mixdiag.plots.drawing.picture import Axis, Panel, Picture

__all__ = ["Axis", "Chart", "Facts", "Panel", "Picture", "Tables"]
