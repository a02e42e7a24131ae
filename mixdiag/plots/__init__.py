"""Figures, drawn from a result's tables and facts alone, so that a results folder gives the same as the result."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Chart:
    """A figure that is drawn on request."""

    name: str
    title: str
    description: str  # the text alternative
    draw: Callable[[], "Figure"]


def charts(kind: str, tables: Mapping[str, pd.DataFrame], facts: Mapping[str, Any]) -> list[Chart]:
    """The figures that these tables allow."""
    return []
