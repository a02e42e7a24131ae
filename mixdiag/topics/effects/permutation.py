"""A test that needs no large-sample argument: hand the essays to other students, and estimate again."""

from functools import partial

import numpy as np

from mixdiag.stats.regression import Regression
from mixdiag.topics.estimation.starts import map_fits

_BLOCK = 100  # shuffles


def permutation_p_values(
    regression: Regression,
    outcomes: np.ndarray,
    permutations: int,
    rng: np.random.Generator,
    within: np.ndarray | None = None,
) -> np.ndarray:
    """Terms x outcomes: the share of shuffles whose t statistic is at least as large as the real one.

    The topics were learned from the texts alone, and a shuffle would give the same ones. So the regression and its
    robust errors are all that there is to refit. Essays stay `within` their prompt, which is given as a code.
    """
    prompts = np.zeros(len(outcomes), int) if within is None else within
    observed = _statistics(regression, outcomes) * (1 - 1e-9)  # a tie counts against us, whatever the rounding
    # Shuffles start from an order that the data give, so that the order of the input does not matter.
    places = np.argsort(np.lexsort([*np.hstack([outcomes, regression.design]).round(9).T, prompts]))
    pool = outcomes[np.lexsort([*outcomes.round(9).T, prompts])]
    sizes = np.diff([*range(0, permutations, _BLOCK), permutations])
    count = partial(_count_as_large, regression, observed, pool, np.sort(prompts), places)
    blocks = list(zip(sizes.tolist(), rng.spawn(len(sizes)), strict=True))
    work = _BLOCK * outcomes.size * regression.design.shape[1]
    return (1 + np.sum(map_fits(count, blocks, work=work, label="Permuting essays"), axis=0)) / (permutations + 1)


def _count_as_large(
    regression: Regression,
    observed: np.ndarray,
    pool: np.ndarray,
    prompts: np.ndarray,
    places: np.ndarray,
    block: tuple[int, np.random.Generator],
) -> np.ndarray:
    shuffles, rng = block
    as_large = np.zeros(observed.shape, int)
    for _ in range(shuffles):
        order = np.argsort(prompts + rng.random(len(pool)))
        as_large += _statistics(regression, pool[order[places]]) >= observed
    return as_large


def _statistics(regression: Regression, outcomes: np.ndarray) -> np.ndarray:
    coefficients = regression.coefficients(outcomes)
    errors = regression.influence(outcomes - regression.design @ coefficients)
    return np.abs(coefficients) / np.sqrt((errors**2).sum(axis=0) + np.finfo(float).tiny)
