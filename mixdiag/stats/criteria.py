"""Information criteria, for diagnostic and IRT models alike. Lower is better."""

import numpy as np


def information_criteria(log_likelihood: float, n_parameters: int, n_students: int) -> dict[str, float]:
    """`aic` and `bic`, from a marginal log-likelihood."""
    deviance = -2 * log_likelihood
    return {"aic": deviance + 2 * n_parameters, "bic": deviance + float(np.log(n_students)) * n_parameters}
