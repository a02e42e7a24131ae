"""The two-step procedure: estimate item parameters without features, then regress the estimates on the features."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from mixdiag.stats.significance import t_test

COEFFICIENT_COLUMNS = ["parameter", "term", "estimate", "se", "lower", "upper", "p_value"]
FIT_COLUMNS = ["parameter", "n_items", "r2", "r2_adjusted", "r2_chance"]


def two_step(
    estimates: dict[str, pd.Series],
    features: pd.DataFrame,
    shared_error: Callable[[str, np.ndarray], np.ndarray] | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Least squares with t intervals for each named set of estimates: the coefficients, and the variance explained.

    Estimates and features are indexed by item. A parameter is left out when its features are too many or aliased.
    Where the estimates' errors go together, `shared_error` gives the variance that this adds to the coefficients, from
    the parameter's name and the weights (terms x items) that make them.
    """
    coefficients, fits = [], []
    for parameter, outcome in estimates.items():
        design = np.column_stack([np.ones(len(outcome)), features.loc[outcome.index]])
        n_items, n_terms = design.shape
        lengths = np.maximum(np.linalg.norm(design, axis=0), 1e-300)
        if n_items <= n_terms or np.linalg.matrix_rank(design / lengths, tol=1e-9) < n_terms:
            continue
        solver = np.linalg.pinv(design / lengths) / lengths[:, None]
        estimate, freedom = solver @ outcome.to_numpy(), n_items - n_terms
        residual_variance = ((outcome - design @ estimate) ** 2).sum() / freedom
        added = shared_error(parameter, solver) if shared_error else 0.0
        se = np.sqrt(residual_variance * (solver**2).sum(axis=1) + added)
        test = t_test(estimate, se, freedom)
        columns = ["intercept", *features.columns], estimate, se, test["lower"], test["upper"], test["p_value"]
        coefficients += [(parameter, *row) for row in zip(*columns, strict=True)]
        unexplained = residual_variance / outcome.var()
        chance = (n_terms - 1) / (n_items - 1)  # the expected R-squared of pure noise
        fits.append((parameter, n_items, 1 - unexplained * (1 - chance), 1 - unexplained, chance))
    return pd.DataFrame(coefficients, columns=COEFFICIENT_COLUMNS), pd.DataFrame(fits, columns=FIT_COLUMNS)
