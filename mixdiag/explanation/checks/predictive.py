"""Posterior predictive checks: do data drawn from the fitted model look like the real ones?"""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

from mixdiag.core.parallel import map_blocks
from mixdiag.explanation.estimation.posterior import Draws, Measurement
from mixdiag.latent.likelihood import PosteriorSum, ResponsePatterns, row_blocks
from mixdiag.stats.significance import adjusted

_REPLICATES = 10  # of the sums, for each draw
_LEAST_TOGETHER = 30  # students who answered both items of a pair
_DRAWS_AT_ONCE = 10
_COLUMNS = 512  # about the items of a booklet, times those draws
_LEAST_BOOKLET = 64  # students; fewer with the same items are counted together with others


def residual_ppp(measurement: Measurement, draws: Draws, shares: np.ndarray, rng: np.random.Generator) -> float:
    """The paper's check: the sum of squared standardised residuals, given drawn profiles.

    It depends on the data only through how many able and unable students answer each item rightly.
    """
    weights = measurement.patterns.weights.astype(np.int64)
    kinds, kind_of_item = np.unique(measurement.able, axis=0, return_inverse=True)
    blocks = measurement.blocks(measurement.able.shape[1])

    def count(task: tuple[slice, np.random.Generator]) -> np.ndarray:
        """Answers, then right ones, x unable and able x draws x items."""
        rows, rng = task
        steps = np.repeat(measurement.patterns.steps[rows], weights[rows], axis=0)
        groups = _draw_groups(measurement, steps, draws, shares, rng)
        counts = np.empty((2, 2, len(shares), steps.shape[1]))
        for kind, is_able in enumerate(kinds.astype(np.float32)):
            items = kind_of_item == kind
            outcomes = np.array([steps[:, items] >= 0, steps[:, items] == 1], np.float32)
            of_able = is_able.take(groups) @ outcomes
            counts[..., items] = np.stack([outcomes.sum(axis=1, keepdims=True) - of_able, of_able], axis=1)
        return counts

    n_answers, n_right = np.sum(list(map_blocks(count, zip(blocks, rng.spawn(len(blocks)), strict=True))), axis=0)
    chance = expit(np.stack([draws["guess"], -draws["slip"]]))
    replicated = rng.binomial(n_answers.astype(np.int64)[..., None], chance[..., None], (*chance.shape, _REPLICATES))
    # A right answer adds (1 - p) / p and a wrong one p / (1 - p).
    growth = np.einsum("sdir,sdi->dr", replicated - n_right[..., None], (1 - chance) / chance - chance / (1 - chance))
    return float(np.mean(growth >= 0))


def _draw_groups(
    measurement: Measurement, steps: np.ndarray, draws: Draws, shares: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """A group for each student, given the answers: draws x students."""
    patterns = ResponsePatterns.from_steps(steps)
    grouped = measurement.grouped(shares)
    groups = np.empty((len(shares), len(steps)), np.int32)
    for draw, proportions in enumerate(grouped):
        probabilities = PosteriorSum(patterns, len(proportions))
        probabilities.add(measurement.success(draws["guess"][draw], draws["slip"][draw]), proportions)
        # Each row sums to 1, so one running total serves all: row r covers the stretch from r to r + 1.
        places = probabilities.totals.cumsum().searchsorted(patterns.index + rng.random(len(steps)))
        groups[draw] = np.clip(places - patterns.index * len(proportions), 0, len(proportions) - 1)
    return groups


class _Booklet(NamedTuple):
    """Some students' answers, without the items that are blank for all of them."""

    items: np.ndarray
    steps: np.ndarray  # students x items


def _booklets(patterns: ResponsePatterns) -> list[_Booklet]:
    """All students, in blocks that answered much the same items."""
    forms = np.packbits(patterns.steps >= 0, axis=1)
    order = np.lexsort(forms.T)
    order = np.repeat(order, patterns.weights[order].astype(np.int64))
    starts = np.r_[0, np.flatnonzero(np.diff(forms[order], axis=0).any(axis=1)) + 1, len(order)]
    is_large = np.diff(starts) >= _LEAST_BOOKLET
    booklets = []
    for start, stop in pairwise(np.unique([0, *starts[:-1][is_large], *starts[1:][is_large], len(order)])):
        for rows in row_blocks(stop - start, _COLUMNS):
            steps = patterns.steps[order[start:stop][rows]]
            items = np.flatnonzero((steps >= 0).any(axis=0))
            booklets.append(_Booklet(items, steps[:, items]))
    return booklets


class _ItemPairs:
    """The pairs of items that enough students answered, and their log odds ratios."""

    def __init__(self, patterns: ResponsePatterns) -> None:
        self.booklets = _booklets(patterns)
        together = np.zeros((patterns.steps.shape[1],) * 2)
        for items, steps in self.booklets:
            answered = (steps >= 0).astype(np.float32)
            together[np.ix_(items, items)] += answered.T @ answered
        self.first, self.second = np.nonzero(np.triu(together, 1) >= _LEAST_TOGETHER)
        self.n_students = together[self.first, self.second]
        self._numbers = np.full(together.shape, -1)
        self._numbers[self.first, self.second] = np.arange(len(self.first))

    def observed(self) -> np.ndarray:
        return self._counted([(booklet.steps == 1)[None] for booklet in self.booklets], 1)[0]

    def expected(self, success: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Those of the expected counts, under one draw's `success` (items x groups) and shares of the groups."""
        weighted = success * shares
        both = (weighted @ success.T)[self.first, self.second]
        right = weighted.sum(axis=1)
        return self._log_odds_ratios(*self.n_students * np.array([both, right[self.first], right[self.second]]))

    def replicated(self, success: np.ndarray, shares: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Those of new answers to the same booklets, under each of several draws: draws x pairs."""
        n_draws, n_groups = shares.shape
        by_group = success.mT.reshape(n_draws * n_groups, -1).astype(np.float32)
        running = shares.cumsum()

        def draw_right(booklet: _Booklet) -> np.ndarray:
            places = np.arange(n_draws)[:, None] + rng.random((n_draws, len(booklet.steps)))
            chances = by_group[:, booklet.items].take(running.searchsorted(places), axis=0, mode="clip")
            return (rng.random(chances.shape, np.float32) < chances) & (booklet.steps >= 0)

        return self._counted(map(draw_right, self.booklets), n_draws)

    def _counted(self, right_answers: Iterable[np.ndarray], n_sets: int) -> np.ndarray:
        """From each booklet's right answers (sets x students x items) to sets x pairs."""
        counts = np.zeros((3, n_sets, len(self.first)))
        for (items, steps), is_right in zip(self.booklets, right_answers, strict=True):
            right = is_right.astype(np.float32)
            both = right.mT @ right
            margin = right.mT @ (steps >= 0).astype(np.float32)  # the row's item right, and the column's answered
            numbers = self._numbers[np.ix_(items, items)]
            first, second = np.nonzero(numbers >= 0)
            counts[..., numbers[first, second]] += [
                both[:, first, second],
                margin[:, first, second],
                margin[:, second, first],
            ]
        return self._log_odds_ratios(*counts)

    def _log_odds_ratios(self, both: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """From the counts of both items right, of the first right, and of the second right."""
        neither = self.n_students - first - second + both
        return np.log((both + 0.5) * (neither + 0.5) / ((first - both + 0.5) * (second - both + 0.5)))


def check_item_pairs(
    measurement: Measurement, draws: Draws, shares: np.ndarray, items: pd.Index, rng: np.random.Generator
) -> tuple[pd.DataFrame, float | None]:
    """Each pair's log odds ratio against its replicates, worst first; and one PPP for all pairs together."""
    pairs = _ItemPairs(measurement.patterns)
    observed = pairs.observed()
    grouped = measurement.grouped(shares)
    expected, chance_errors = np.empty((2, len(shares), len(observed)), np.float32)
    batches = [slice(start, start + _DRAWS_AT_ONCE) for start in range(0, len(shares), _DRAWS_AT_ONCE)]

    def replicate(task: tuple[slice, np.random.Generator]) -> None:
        some, rng = task
        success = measurement.success(draws["guess"][some], draws["slip"][some])
        expected[some] = list(map(pairs.expected, success, grouped[some]))
        chance_errors[some] = pairs.replicated(success, grouped[some], rng) - expected[some]

    list(map_blocks(replicate, zip(batches, rng.spawn(len(batches)), strict=True)))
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
            "item_1": items[pairs.first],
            "item_2": items[pairs.second],
            "n_students": pairs.n_students.astype(int),
            "log_odds_ratio": observed,
            "expected": typical,
            "z": z,
            "p_value": p_values,
            "p_adjusted": adjusted(p_values),
        }
    )
    table = table.iloc[np.argsort(-np.abs(z), kind="stable")].reset_index(drop=True)
    return table, overall if len(table) else None
