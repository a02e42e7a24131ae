"""Figures, drawn from a result's tables and facts alone, so that a results folder gives the same as the result."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

import pandas as pd

from mixdiag.plots.canvas import Chart

__all__ = ["Chart", "charts"]

_MODULES = {
    "lcdm": "diagnosis",
    "stm": "topics",
    "item-features": "features",
    "item-explanations": "explanation",
    "irt": "irt",
    "comparison": "comparison",
    "replication-dina-rasch": "studies.dina_rasch",
    "replication-item-features": "studies.item_features",
    "replication-topic-effects": "studies.topic_effects",
}


def charts(kind: str, tables: Mapping[str, pd.DataFrame], facts: Mapping[str, Any]) -> list[Chart]:
    """The figures that these tables allow. `kind` is the name of their results folder."""
    if kind not in _MODULES:
        return []
    return list(import_module(f"{__name__}.{_MODULES[kind]}").charts(tables, facts))
