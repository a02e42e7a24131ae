"""Score tests of whether an item depends on something that its model leaves out, such as another attribute."""

import numpy as np
from scipy.special import chdtrc

from mixdiag.latent.checks.fitted import Block, ClassFit

_MOST_CELLS = 2**21  # classes x items x directions
_SAMPLED_PER_ITEM = 4_000  # students, who are enough to measure a variance
_LEAST_VARIANCE = 2.0  # for a test's total to be near normal, with directions of unit spread


def direction_p_values(fit: ClassFit, counts: np.ndarray, design_effects: np.ndarray) -> np.ndarray:
    """For each item, Bonferroni's p-value that its log-odds move along none of the fit's directions; NaN if untested.

    `counts` has the expected students by category and class.
    """
    given = fit.traits if fit.directions is None else fit.directions
    n_items = len(fit.items)
    n_classes, n_directions = given.shape
    if n_items * given.size > _MOST_CELLS:
        return np.full(n_items, np.nan)
    directions = _unexplained(fit, given)  # (items, directions, classes)
    residuals = np.add.reduceat(
        counts * (fit.category_score[:, None] - fit.means[fit.category_item]), fit.first_category
    )
    totals = np.vecdot(directions, residuals[:, None])

    sampled_share = _SAMPLED_PER_ITEM * n_items / counts.sum()
    rows = np.flatnonzero(np.random.default_rng(0).random(len(fit.scores)) < sampled_share)
    slopes = directions.reshape(-1, n_classes).T
    intercepts = (directions * fit.means[:, None]).reshape(-1, n_classes).T

    def sums(block: Block) -> tuple[np.ndarray, ...]:
        scores = np.repeat(block.scores, n_directions, axis=1)
        gradients = (scores * (block.posterior @ slopes) - block.posterior @ intercepts) * (scores >= 0)
        return block.weights**2 @ gradients**2, block.weights**2 @ (block.scores >= 0)

    squares, sampled_weight = fit.take(rows).total(sums)
    weight = sampled_weight if len(rows) == len(fit.scores) else np.einsum("i,ij->j", fit.weights**2, fit.scores >= 0)
    variances = squares.reshape(n_items, -1) * (design_effects * weight / np.maximum(sampled_weight, 1e-300))[:, None]
    is_tested = variances >= _LEAST_VARIANCE
    statistics = np.where(is_tested, totals**2 / np.maximum(variances, _LEAST_VARIANCE), 0.0)
    p_values = np.minimum(chdtrc(1, statistics.max(axis=1)) * is_tested.sum(axis=1), 1.0)
    return np.where(is_tested.any(axis=1), p_values, np.nan)


def _unexplained(fit: ClassFit, given: np.ndarray) -> np.ndarray:
    """The `given` directions, less what each item's level and own parameters can already do, with unit spread."""
    found = np.zeros((len(fit.items), *given.T.shape))
    for item, gradient in enumerate(fit.own_gradients):
        variances = np.maximum(fit.variances[item], 1e-9)
        moves = np.arange(gradient.shape[1]) @ gradient / variances
        explained = np.column_stack([np.ones(len(given)), moves.T])
        roots = np.sqrt(variances * fit.proportions)[:, None]
        left = given - explained @ np.linalg.lstsq(explained * roots, given * roots)[0]
        spread = np.sqrt(fit.proportions @ left**2)
        found[item] = (left / np.where(spread > 1e-3, spread, np.inf)).T
    return found
