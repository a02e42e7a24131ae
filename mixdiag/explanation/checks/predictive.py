"""Posterior predictive checks: do data drawn from the fitted model look like the real ones?"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

from mixdiag.core.parallel import map_blocks
from mixdiag.explanation.estimation.posterior import Booklet, Draws, Measurement
from mixdiag.latent.likelihood import log_likelihoods, posterior
from mixdiag.stats.significance import adjusted

_REPLICATES_PER_DRAW = 25
_LEAST_TOGETHER = 30  # students who answered both items of a pair


def residual_ppp(measurement: Measurement, draws: Draws, shares: np.ndarray, rng: np.random.Generator) -> float:
    """The paper's check: the sum of squared standardised residuals, given drawn profiles.

    It depends on the data only through how many able and unable students answer each item rightly.
    """
    weights = measurement.patterns.weights.astype(np.int64)
    booklets = measurement.booklets(max(measurement.able.shape))
    generators = rng.spawn(len(shares))

    def share_as_large(draw: int) -> float:
        guess = draws["guess"][draw]
        slip = draws["slip"][draw]
        rng = generators[draw]
        success = measurement.success(guess, slip)
        grouped = measurement.grouped(shares[draw])
        answers, right = np.zeros((2, *success.shape))
        for rows, items, steps in booklets:
            probabilities = posterior(log_likelihoods(steps, success[items]), grouped)[0]
            students = rng.multinomial(weights[rows], probabilities).astype(np.float32)
            answers[items] += (steps >= 0).astype(np.float32).T @ students
            right[items] += (steps == 1).astype(np.float32).T @ students
        sides = np.stack([~measurement.able, measurement.able])
        n_answers, n_right = (answers * sides).sum(axis=2), (right * sides).sum(axis=2)
        chance = expit(np.stack([guess, -slip]))
        replicated = rng.binomial(n_answers.astype(np.int64), chance, (_REPLICATES_PER_DRAW, *chance.shape))
        # A right answer adds (1 - p) / p and a wrong one p / (1 - p).
        growth = ((replicated - n_right) * ((1 - chance) / chance - chance / (1 - chance))).sum(axis=(1, 2))
        return float(np.mean(growth >= 0))

    return float(np.mean(list(map_blocks(share_as_large, range(len(shares))))))


def check_item_pairs(
    measurement: Measurement, draws: Draws, shares: np.ndarray, items: pd.Index, rng: np.random.Generator
) -> tuple[pd.DataFrame, float | None]:
    """Each pair's log odds ratio against its replicates, worst first; and one PPP for all pairs together."""
    weights = measurement.patterns.weights.astype(np.int64)
    booklets = measurement.booklets(len(items))
    booklets = [each._replace(steps=np.repeat(each.steps, weights[each.rows], axis=0)) for each in booklets]
    together = np.zeros((len(items), len(items)))
    for booklet in booklets:
        together[np.ix_(booklet.items, booklet.items)] += _crossed(booklet.steps >= 0, booklet.steps >= 0)
    first, second = np.nonzero(np.triu(together, 1) >= _LEAST_TOGETHER)
    n_students = together[first, second]

    def log_odds_ratios(both: np.ndarray, margin: np.ndarray) -> np.ndarray:
        """From items x items counts: of both right, and of the row's item right when the column's was answered."""
        n_both = both[first, second]
        only_first, only_second = margin[first, second] - n_both, margin[second, first] - n_both
        neither = n_students - n_both - only_first - only_second
        return np.log((n_both + 0.5) * (neither + 0.5) / ((only_first + 0.5) * (only_second + 0.5)))

    def counted(right_in: Callable[[Booklet], np.ndarray]) -> np.ndarray:
        both, margin = np.zeros((2, len(items), len(items)))
        for booklet in booklets:
            right = right_in(booklet)
            pairs = np.ix_(booklet.items, booklet.items)
            both[pairs] += _crossed(right, right)
            margin[pairs] += _crossed(right, booklet.steps >= 0)
        return log_odds_ratios(both, margin)

    observed = counted(lambda booklet: booklet.steps == 1)
    expected, chance_errors = np.empty((2, len(shares), len(first)), np.float32)
    generators = rng.spawn(len(shares))

    def replicate(draw: int) -> None:
        success = measurement.success(draws["guess"][draw], draws["slip"][draw])
        grouped = measurement.grouped(shares[draw])
        weighted = success * grouped
        expected[draw] = log_odds_ratios(together * (weighted @ success.T), together * weighted.sum(axis=1)[:, None])
        chance_errors[draw] = counted(partial(_draw_right, success.T, grouped, generators[draw])) - expected[draw]

    list(map_blocks(replicate, range(len(shares))))
    bias, spread = chance_errors.mean(axis=0), np.maximum(chance_errors.std(axis=0, ddof=1), 1e-6)
    discrepancies = [
        [(((errors - bias) / spread) ** 2).sum() for errors in (observed - fitted, by_chance)]
        for fitted, by_chance in zip(expected, chance_errors, strict=True)
    ]
    # Each replicate helped to set the bias and the spread, which flatters it by a known factor.
    flattery = (len(shares) + 1) / (len(shares) - 3) * len(shares) / (len(shares) - 1)
    overall = float(np.mean([flattery * replicated >= real for real, replicated in discrepancies]))
    typical = expected.mean(axis=0, dtype=float) + bias
    z = (observed - typical) / spread
    p_values = 2 * ndtr(-np.abs(z))
    table = pd.DataFrame(
        {
            "item_1": items[first],
            "item_2": items[second],
            "n_students": n_students.astype(int),
            "log_odds_ratio": observed,
            "expected": typical,
            "z": z,
            "p_value": p_values,
            "p_adjusted": adjusted(p_values),
        }
    )
    table = table.iloc[np.argsort(-np.abs(z), kind="stable")].reset_index(drop=True)
    return table, overall if len(table) else None


def _draw_right(success: np.ndarray, shares: np.ndarray, rng: np.random.Generator, booklet: Booklet) -> np.ndarray:
    """New answers to the items that each row of `booklet` answered; `success` is groups x items."""
    steps = booklet.steps
    groups = shares.cumsum()[:-1].searchsorted(shares.sum() * rng.random(len(steps)))
    return (steps >= 0) & (rng.random(steps.shape, np.float32) < success[:, booklet.items][groups])


def _crossed(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return (left.astype(np.float32).T @ right.astype(np.float32)).astype(float)
