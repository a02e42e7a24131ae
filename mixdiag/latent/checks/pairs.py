"""Pairs of items: observed against expected association, among the students who were given both."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr

from mixdiag.latent.checks.fitted import Block, ClassFit
from mixdiag.stats.significance import adjusted

FEWEST_PER_PAIR = 20


@dataclass(frozen=True, eq=False)
class PairSums:
    """Weighted sums over the students who were given both the row's item and the column's: (items, items) each."""

    students: np.ndarray  # unweighted
    weight: np.ndarray
    squared_weight: np.ndarray
    scores: np.ndarray  # of the row's item
    squares: np.ndarray  # of the row's item
    products: np.ndarray


def pair_sums(block: Block) -> tuple[np.ndarray, ...]:
    """The fields of `PairSums` for one block."""
    scores = np.maximum(block.scores, 0).astype(float)
    weighted = scores * block.weights[:, None]
    given = block.given
    if len(given) < len(scores):
        weights, ones = block.weights, np.ones((scores.shape[1],) * 2)
        sums = (len(scores), weights.sum(), weights @ weights, weights @ scores, weights @ scores**2)
        return *(np.reshape(total, (-1, 1)) * ones for total in sums), weighted.T @ scores
    weighted_given = given * block.weights[:, None]
    students, totals = given.T @ given, weighted.T @ given
    is_weighted = (block.weights != 1).any()
    return (
        students,
        weighted_given.T @ given if is_weighted else students,
        weighted_given.T @ weighted_given if is_weighted else students,
        totals,
        (weighted * scores).T @ given if block.scores.max() > 1 else totals,
        weighted.T @ scores,
    )


def pair_residuals(fit: ClassFit, sums: PairSums) -> pd.DataFrame:
    """One row for each pair with enough students and with variation on both items."""
    expected, variance = _correlations(fit)
    first, second = np.nonzero(np.triu(sums.students >= FEWEST_PER_PAIR, k=1) & (sums.weight > 0))
    weight = sums.weight[first, second]
    first_mean, second_mean = sums.scores[first, second] / weight, sums.scores[second, first] / weight
    first_variance = sums.squares[first, second] / weight - first_mean**2
    second_variance = sums.squares[second, first] / weight - second_mean**2
    varied = (first_variance > 1e-12) & (second_variance > 1e-12)
    observed = sums.products[first, second] / weight - first_mean * second_mean
    error = np.sqrt(variance[first, second] * sums.squared_weight[first, second]) / weight

    names = np.array(fit.items, dtype=object)
    pairs = pd.DataFrame(
        {
            "item": names[first],
            "other_item": names[second],
            "n_students": sums.students[first, second].round().astype(int),
            "observed": observed / np.sqrt(np.where(varied, first_variance * second_variance, 1.0)),
            "expected": expected[first, second],
        }
    )[varied].reset_index(drop=True)
    pairs["residual"] = pairs["observed"] - pairs["expected"]
    pairs["z"] = pairs["residual"] / error[varied]
    return pairs.assign(p_value=np.nan, p_adjusted=np.nan)


def pair_tests(
    pairs: pd.DataFrame, items: tuple[str, ...], design_effects: np.ndarray, exact_z: np.ndarray | None
) -> pd.DataFrame:
    """Fill in the tests of `pair_residuals`.

    `exact_z` (items, items) allows for the estimation of the parameters. Where it is NaN, they are taken as known.
    """
    first, second = (pd.Index(items).get_indexer(pairs[column]) for column in ("item", "other_item"))
    z = pairs["z"].to_numpy()
    if exact_z is not None:
        z = np.where(np.isnan(exact_z[first, second]), z, exact_z[first, second])
    z = z / np.sqrt(np.maximum((design_effects[first] + design_effects[second]) / 2, 1.0))
    p_values = 2 * ndtr(-np.abs(z))
    return pairs.assign(z=z, p_value=p_values, p_adjusted=adjusted(p_values, "holm"))


def _correlations(fit: ClassFit) -> tuple[np.ndarray, np.ndarray]:
    """The model's correlations of different items, and one student's share of their sampling variance.

    The variance is by the delta method with the parameters taken as known, which errs on the side of no misfit.
    """
    centred = fit.category_score - (fit.means @ fit.proportions)[fit.category_item]
    standard = centred / np.sqrt(fit.expectation(centred[:, None] ** 2) @ fit.proportions)[fit.category_item]
    first, second, third, fourth = (fit.expectation(standard[:, None] ** power) for power in (1, 2, 3, 4))
    correlation, squares, skewed = (
        (a * fit.proportions) @ b.T for a, b in ((first, first), (second, second), (third, first))
    )
    kurtoses = np.add.outer(fourth @ fit.proportions, fourth @ fit.proportions)
    variance = squares + correlation**2 * (squares / 2 + kurtoses / 4) - correlation * (skewed + skewed.T)
    return correlation, np.maximum(variance, 1e-12)
