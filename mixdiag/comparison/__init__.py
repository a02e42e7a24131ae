"""Diagnostic and item response models of the same responses, side by side."""

from mixdiag.comparison.model import DEFAULT_MODELS, compare_models
from mixdiag.comparison.result import Comparison

__all__ = ["DEFAULT_MODELS", "Comparison", "compare_models"]
