"""The log-linear cognitive diagnosis model and its family."""

from mixdiag.diagnosis.checks.likelihood_ratios import likelihood_ratio
from mixdiag.diagnosis.mastery import Mastery
from mixdiag.diagnosis.model import LCDM
from mixdiag.diagnosis.parameters import ClassModel
from mixdiag.diagnosis.result import LCDMResult

__all__ = ["LCDM", "ClassModel", "LCDMResult", "Mastery", "likelihood_ratio"]
