"""Diagnosis, topics and item explanations for tests that mix selected-response items with written answers."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names are imported on first use, so that a diagnosis does not wait for the text libraries.
_HOMES = {
    "InputError": "core.errors",
    "MixdiagWarning": "core.errors",
    "load": "core.saving",
    "parallel": "core.parallel",
    "reporting": "core.progress",
    "Layout": "data",
    "QMatrix": "data",
    "Responses": "data",
    "Analyzer": "features",
    "Corpus": "features",
    "item_features": "features",
    "LCDM": "diagnosis",
    "STM": "topics",
    "IEHODINA": "explanation",
    "IRT": "irt",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mixdiag' has no attribute {name!r}")
    return getattr(import_module(f"mixdiag.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
