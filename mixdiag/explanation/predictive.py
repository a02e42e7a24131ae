"""Posterior predictive checks: do data drawn from the fitted model look like the real ones?"""

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

from mixdiag.core.significance import adjusted
from mixdiag.diagnosis.likelihood import log_likelihoods, posterior, row_blocks
from mixdiag.explanation.posterior import Draws, Measurement

_REPLICATES_PER_DRAW = 25
_LEAST_TOGETHER = 30  # students who answered both items of a pair


def residual_ppp(measurement: Measurement, draws: Draws, shares: np.ndarray, rng: np.random.Generator) -> float:
    """The paper's check: the sum of squared standardised residuals, given drawn profiles.

    It depends on the data only through how many able and unable students answer each item rightly.
    """
    steps, weights = measurement.patterns.steps, measurement.patterns.weights.astype(np.int64)
    blocks = row_blocks(len(steps), max(measurement.able.shape))
    as_large = []
    for guess, slip, share in zip(draws["guess"], draws["slip"], shares, strict=True):
        success, grouped = measurement.success(guess, slip), measurement.grouped(share)
        answers, right = np.zeros((2, *success.shape))
        for rows in blocks:
            probabilities = posterior(log_likelihoods(steps[rows], success), grouped)[0]
            students = rng.multinomial(weights[rows], probabilities).astype(np.float32)
            answers += (steps[rows] >= 0).astype(np.float32).T @ students
            right += (steps[rows] == 1).astype(np.float32).T @ students
        sides = np.stack([~measurement.able, measurement.able])
        n_answers, n_right = (answers * sides).sum(axis=2), (right * sides).sum(axis=2)
        chance = expit(np.stack([guess, -slip]))
        replicated = rng.binomial(n_answers.astype(np.int64), chance, (_REPLICATES_PER_DRAW, *chance.shape))
        # A right answer adds (1 - p) / p and a wrong one p / (1 - p).
        growth = ((replicated - n_right) * ((1 - chance) / chance - chance / (1 - chance))).sum(axis=(1, 2))
        as_large.append(np.mean(growth >= 0))
    return float(np.mean(as_large))


def check_item_pairs(
    measurement: Measurement, draws: Draws, shares: np.ndarray, items: pd.Index, rng: np.random.Generator
) -> tuple[pd.DataFrame, float | None]:
    """Each pair's log odds ratio against its replicates, worst first; and one PPP for all pairs together."""
    steps = np.repeat(measurement.patterns.steps, measurement.patterns.weights.astype(np.int64), axis=0)
    blocks = row_blocks(*steps.shape, at_least=1024)
    together = sum(_crossed(steps[rows] >= 0, steps[rows] >= 0) for rows in blocks)
    first, second = np.nonzero(np.triu(together, 1) >= _LEAST_TOGETHER)
    n_students = np.asarray(together)[first, second]

    def log_odds_ratios(right_by_block: list[np.ndarray]) -> np.ndarray:
        both, margin = np.zeros((2, len(items), len(items)))
        for rows, right in zip(blocks, right_by_block, strict=True):
            both += _crossed(right, right)
            margin += _crossed(right, steps[rows] >= 0)
        n_both = both[first, second]
        only_first, only_second = margin[first, second] - n_both, margin[second, first] - n_both
        neither = n_students - n_both - only_first - only_second
        return np.log((n_both + 0.5) * (neither + 0.5) / ((only_first + 0.5) * (only_second + 0.5)))

    def replicate(guess: np.ndarray, slip: np.ndarray, share: np.ndarray) -> np.ndarray:
        success = measurement.success(guess, slip).T.astype(np.float32)
        chances = success, measurement.grouped(share)
        return log_odds_ratios([_draw_right(steps[rows] >= 0, *chances, rng) for rows in blocks]).astype(np.float32)

    observed = log_odds_ratios([steps[rows] == 1 for rows in blocks])
    replicates = np.array(list(map(replicate, draws["guess"], draws["slip"], shares)))
    expected, spread = replicates.mean(axis=0, dtype=float), np.maximum(replicates.std(axis=0, ddof=1), 1e-6)
    z = (observed - expected) / spread
    p_values = 2 * ndtr(-np.abs(z))
    table = pd.DataFrame(
        {
            "item_1": items[first],
            "item_2": items[second],
            "n_students": n_students.astype(int),
            "log_odds_ratio": observed,
            "expected": expected,
            "z": z,
            "p_value": p_values,
            "p_adjusted": adjusted(p_values),
        }
    )
    # The observed data join the replicates in setting each pair's scale, so that all are treated alike.
    everyone = np.vstack([observed.astype(np.float32), replicates])
    discrepancies = (((everyone - everyone.mean(axis=0)) / np.maximum(everyone.std(axis=0), 1e-6)) ** 2).sum(axis=1)
    overall = float(np.mean(discrepancies >= discrepancies[0])) if len(z) else None
    return table.iloc[np.argsort(-np.abs(z), kind="stable")].reset_index(drop=True), overall


def _draw_right(given: np.ndarray, success: np.ndarray, shares: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    groups = rng.choice(len(shares), len(given), p=shares / shares.sum())
    return given & (rng.random(given.shape, np.float32) < success[groups])


def _crossed(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return (left.astype(np.float32).T @ right.astype(np.float32)).astype(float)
