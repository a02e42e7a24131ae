"""A test that needs no large-sample argument: hand the essays to other students, and estimate again."""

import numpy as np

from mixdiag.core.progress import advance
from mixdiag.stats.regression import Regression


def permutation_p_values(
    regression: Regression, outcomes: np.ndarray, permutations: int, rng: np.random.Generator
) -> np.ndarray:
    """Terms x outcomes: the share of shuffles whose t statistic is at least as large as the real one.

    The topics were learned from the texts alone, and a shuffle would give the same ones. So the regression and its
    robust errors are all that there is to refit.
    """

    def statistics(values: np.ndarray) -> np.ndarray:
        coefficients = regression.coefficients(values)
        errors = regression.influence(values - regression.design @ coefficients)
        return np.abs(coefficients) / np.sqrt((errors**2).sum(axis=0) + np.finfo(float).tiny)

    observed = statistics(outcomes) * (1 - 1e-9)  # a tie counts against us, whatever the rounding
    # Shuffles start from an order that the data give, so that the order of the input does not matter.
    by_design = np.argsort(np.lexsort(np.hstack([outcomes, regression.design]).round(9).T))
    pool = outcomes[np.lexsort(outcomes.round(9).T)]
    as_large = np.ones_like(observed)
    for done in range(1, permutations + 1):
        as_large += statistics(pool[rng.permutation(len(pool))[by_design]]) >= observed
        advance("Permuting essays", done, permutations)
    return as_large / (permutations + 1)
