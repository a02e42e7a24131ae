"""Workflows: files in, a results folder out."""

from importlib import import_module
from typing import Any

# Workflows are imported on first use, so that the command line starts at once.
_HOMES = {
    "fit_lcdm": "diagnosis",
    "fit_stm": "topics",
    "name_topics": "topics",
    "item_features": "stem_features",
    "explain_items": "explanation",
    "fit_irt": "irt",
    "compare_models": "comparison",
    "score": "scoring",
    "example": "examples",
    "simulate": "simulation",
    "replicate": "replication",
    "mixed_format": "study",
    "run": "study",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pipelines' has no attribute {name!r}")
    return getattr(import_module(f"pipelines.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
