"""Checks of fit for any latent-class model: diagnostic models, and IRT on its quadrature nodes."""

from mixdiag.latent.checks.fitted import ClassFit
from mixdiag.latent.checks.report import Checks, run_checks

__all__ = ["Checks", "ClassFit", "run_checks"]
