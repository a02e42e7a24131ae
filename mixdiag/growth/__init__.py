"""Mastery over time: the transition diagnostic classification model."""

from mixdiag.growth.model import TDCM
from mixdiag.growth.result import TDCMResult

__all__ = ["TDCM", "TDCMResult"]
