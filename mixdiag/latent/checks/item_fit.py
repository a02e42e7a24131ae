"""Item fit: each score against what the student's other answers predict.

Under a true model a score has exactly the predicted distribution, whatever else the student was given. So the mean
squares have expectation 1 on a test of any length, and booklets and adaptive tests need no special care.
"""

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from mixdiag.core.privacy import FEWEST_STUDENTS
from mixdiag.latent.checks.directions import direction_p_values
from mixdiag.latent.checks.fitted import Block, ClassFit, picked
from mixdiag.stats.significance import adjusted
from mixdiag.stats.survey import Part

_BINS = 40  # of the predicted share of an item's points; neighbours are pooled into bands
_MOST_BANDS = 10
_LEAST_VARIANCE = 5.0  # of a band's total score


class RestPredictor:
    """The mean and variance of each score given the student's other scores."""

    def __init__(self, fit: ClassFit) -> None:
        self._fit = fit
        # Dividing the posterior by the probability of the score obtained takes that item out of it.
        moments = [np.ones_like(fit.means), fit.means]
        if fit.n_categories.max() > 2:
            moments.append(fit.variances + fit.means**2)
        self._moments = (np.stack(moments)[:, fit.category_item] / fit.table).mT

    def __call__(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        """Both are (students, items), and mean nothing at blanks."""
        sums = picked(block.posterior @ self._moments, self._fit.first_category, block.scores)
        moments = sums[1:] / sums[0]
        mean, square = moments[0], moments[-1]  # a score of 0 or 1 is its own square
        return mean, np.maximum(square - mean**2, 1e-12)


def item_sums(fit: ClassFit, predict: RestPredictor, block: Block) -> tuple[np.ndarray, ...]:
    """What `item_fit` needs of one block: sums by item and bin, sums by item, and expected counts by class."""
    mean, variance = predict(block)
    weight = (block.scores >= 0) * block.weights[:, None]
    residual = block.scores - mean
    n_items = len(fit.items)
    bins = np.minimum((mean * (_BINS / (fit.n_categories - 1))).astype(int), _BINS - 1) + _BINS * np.arange(n_items)
    weighted_variance, squares = weight * variance, weight * residual**2
    by_bin = [
        np.bincount(bins.ravel(), values.ravel(), n_items * _BINS).reshape(n_items, _BINS)
        for values in (weight, weight * mean, weight * residual, weighted_variance * block.weights[:, None])
    ]
    is_weighted = np.ptp(block.weights) > 0 or block.weights[0] != 1
    heads = np.bincount(bins[block.scores >= 0], minlength=n_items * _BINS) if is_weighted else by_bin[0]
    by_bin.append(heads.reshape(n_items, _BINS))
    by_item = [values.sum(axis=0) for values in (squares, weighted_variance, squares / variance)]
    return np.stack(by_bin, axis=2), np.stack(by_item), block.chosen.T @ (block.posterior * block.weights[:, None])


def design_effects(fit: ClassFit) -> np.ndarray:
    """By what factor the sampling design raises the variance of each item's residuals (Rao and Scott).

    An item's mean residual is absorbed by its estimate, so this is of the residuals' slope on their predictions.
    """
    if fit.design.is_independent:
        return np.ones(len(fit.items))
    predict = RestPredictor(fit)
    totals = fit.design.totals(fit.weights, diagonal=True)
    centres = (fit.variances * fit.means) @ fit.proportions / np.maximum(fit.variances @ fit.proportions, 1e-300)

    def sums(block: Block) -> tuple[Part, np.ndarray]:
        mean = predict(block)[0]
        values = (block.scores - mean) * (mean - centres) * (block.scores >= 0)
        return totals.part(values, block.rows), block.weights**2 @ values**2

    parts, independent = zip(*fit.each_block(sums), strict=True)
    squares = np.sum(independent, axis=0)
    return np.divide(totals.variance(parts), squares, out=np.ones(len(squares)), where=squares > 1e-9)


def item_fit(
    fit: ClassFit, by_bin: np.ndarray, by_item: np.ndarray, counts: np.ndarray, design_effects: np.ndarray
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The fit of each item, and the bands of observed against predicted scores that its test rests on.

    Half of an item's level goes to the test of the bands, and half to those of the directions that its model lacks.
    """
    design_effects = np.maximum(design_effects, 1.0)
    weight = by_bin[:, :, 0].sum(axis=1)
    bands = [_pool(item) for item in by_bin]
    statistic = np.array([np.sum(item[:, 2] ** 2 / item[:, 3]) for item in bands]) / design_effects
    # As in Hosmer and Lemeshow's test, fitting absorbs about the level and the slope of the bands, and no more.
    df = np.array([len(item) - min(len(own), 2) for item, own in zip(bands, fit.own_gradients, strict=True)])
    of_bands = np.where(df > 0, chdtrc(np.maximum(df, 1), statistic), np.nan)
    both = np.array([of_bands, direction_p_values(fit, counts, design_effects)])
    p_values = np.minimum(np.fmin(*both) * np.isfinite(both).sum(axis=0), 1.0)
    items = pd.DataFrame(
        {
            "item": fit.items,
            "rmsd": _rmsd(fit, counts),
            "infit": by_item[0] / by_item[1],
            "outfit": by_item[2] / weight,
            "fit_statistic": np.where(df > 0, statistic, np.nan),
            "fit_df": np.maximum(df, 0),
            "fit_p_value": p_values,
            "fit_p_adjusted": adjusted(p_values, "holm"),
        }
    )
    items.loc[by_bin[:, :, 4].sum(axis=1) < FEWEST_STUDENTS, ["rmsd", "infit", "outfit"]] = np.nan
    size, predicted, residual, variance, heads = np.concatenate(bands).T
    curves = {
        "item": np.repeat(fit.items, [len(item) for item in bands]),
        "n_students": size,
        "predicted": predicted / size,
        "observed": (predicted + residual) / size,
        "se": np.sqrt(variance) / size,
    }
    return items, pd.DataFrame(curves)[heads >= FEWEST_STUDENTS].reset_index(drop=True)


def _pool(bins: np.ndarray) -> np.ndarray:
    """Pool neighbouring bins (rows of weight, prediction, residual, variance, students) until they are near normal."""
    variances = bins[:, 3].tolist()
    left = sum(variances)
    enough = max(_LEAST_VARIANCE, left / (_MOST_BANDS + 2))
    starts, held = [0], 0.0
    for position, variance in enumerate(variances):
        held, left = held + variance, left - variance
        if held >= enough and left >= _LEAST_VARIANCE:
            starts.append(position + 1)
            held = 0.0
    return np.add.reduceat(bins, starts)


def _rmsd(fit: ClassFit, counts: np.ndarray) -> np.ndarray:
    """The root mean square, over classes and scores, of the gap between the posterior's and the model's shares."""
    class_sizes = np.add.reduceat(counts, fit.first_category)
    sizes = np.maximum(class_sizes, 1e-300)[fit.category_item]
    gaps = np.add.reduceat((sizes * (counts / sizes - fit.table) ** 2).sum(axis=1), fit.first_category)
    return np.sqrt(gaps / (class_sizes.sum(axis=1) * fit.n_categories))
