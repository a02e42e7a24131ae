"""Score tests of whether an item depends on something that its model leaves out, such as another attribute."""

import numpy as np
from scipy.special import chdtrc

from mixdiag.latent.checks.fitted import Block, ClassFit

_MOST_CELLS = 2**24  # students x classes x items x directions, for the variances
_FEWEST_SAMPLED = 500
_LEAST_VARIANCE = 2.0  # for a test's total to be near normal, with directions of unit spread


def direction_p_values(fit: ClassFit, counts: np.ndarray, design_effects: np.ndarray) -> np.ndarray:
    """For each item, Bonferroni's p-value that its log-odds move along none of the fit's directions; NaN if untested.

    `counts` has the expected students by category and class.
    """
    directions = _unexplained(fit)  # (items, directions, classes)
    n_items, n_directions, n_classes = directions.shape
    residuals = np.add.reduceat(
        counts * (fit.category_score[:, None] - fit.means[fit.category_item]), fit.first_category
    )
    totals = np.vecdot(directions, residuals[:, None])

    # Evenly spaced students are enough to measure a variance.
    n_sampled = max(_MOST_CELLS // directions.size, _FEWEST_SAMPLED)
    rows = np.arange(0, len(fit.scores), max(len(fit.scores) // n_sampled, 1))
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


def _unexplained(fit: ClassFit) -> np.ndarray:
    """The directions, less what each item's level and its own parameters can already do, and with unit spread."""
    given = fit.traits if fit.directions is None else fit.directions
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
