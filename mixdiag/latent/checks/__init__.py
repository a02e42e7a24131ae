"""Checks of fit for any latent-class model: diagnostic models, and IRT on its quadrature nodes."""

from mixdiag.latent.checks.fitted import ClassFit
from mixdiag.latent.checks.report import CheckFacts, Checks, overall_checks, run_checks

__all__ = ["CheckFacts", "Checks", "ClassFit", "overall_checks", "run_checks"]
