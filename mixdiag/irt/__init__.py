"""Item response models with one ability: Rasch, 2PL, 3PL, and the partial-credit models."""

from mixdiag.irt.model import IRT
from mixdiag.irt.result import IRTResult

__all__ = ["IRT", "IRTResult"]
