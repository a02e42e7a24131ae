"""Guessing and slipping, explained by item features: the item explanatory higher-order DINA model."""

from mixdiag.explanation.comparison import ModelComparison, compare_explanations
from mixdiag.explanation.lcdm_two_step import explain_lcdm
from mixdiag.explanation.model import IEHODINA
from mixdiag.explanation.result import ItemExplanation

__all__ = ["IEHODINA", "ItemExplanation", "ModelComparison", "compare_explanations", "explain_lcdm"]
