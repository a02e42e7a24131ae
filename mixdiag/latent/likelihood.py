"""The latent-class likelihood, for binary steps with blanks. Classes are mastery profiles or quadrature nodes.

Throughout, `steps` is int8 (students x steps) with -1 for a blank, and `success` is (steps x classes).
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mixdiag.core.parallel import map_blocks
from mixdiag.latent.fragments import SMALLEST_LIKELIHOOD, Lists, count_block, cut, encode, gathered, scratch_size
from mixdiag.numerics.class_vectors import WIDTH

SAME_MAXIMUM = 0.01  # starts that end this near in log-likelihood have found the same solution
_TINY = 1e-300
_NO_POSTERIORS = np.empty(0)
_BLOCK_CELLS = 2**18  # students x classes in one block of work


@dataclass(frozen=True)
class ResponsePatterns:
    """The distinct rows of a response matrix, in an order that does not depend on the order of the students."""

    steps: np.ndarray  # (patterns, steps)
    weights: np.ndarray  # (patterns,) the summed weight of the students who gave it
    groups: np.ndarray  # (patterns,) ascending; the row of the class proportions that applies
    index: np.ndarray  # (students,) each student's pattern
    by_pattern: Lists
    by_fragment: Lists

    @classmethod
    def from_steps(
        cls, steps: np.ndarray, *, weights: np.ndarray | None = None, groups: np.ndarray | None = None
    ) -> "ResponsePatterns":
        """Collapse equal rows. `groups` numbers the students' groups from 0."""
        # Wider fragments mean fewer per pattern, but more distinct ones.
        width = min(max(len(steps).bit_length() - 5, 3), 6)
        codes, hashes = encode(steps, width)
        order = np.argsort(hashes) if groups is None else np.lexsort((hashes, groups))
        groups = np.zeros(len(steps), np.uint32) if groups is None else groups[order].astype(np.uint32)
        hashes = gathered(hashes, order)
        is_new = np.ones(len(steps), bool)
        alike = np.flatnonzero((hashes[1:] == hashes[:-1]) & (groups[1:] == groups[:-1]))
        is_new[alike + 1] = (codes[order[alike + 1]] != codes[order[alike]]).any(axis=1)
        index = np.empty(len(steps), np.intp)
        index[order] = np.cumsum(is_new) - 1
        examples = order[is_new]
        return cls(
            gathered(steps, examples),
            np.bincount(index, weights).astype(float),
            groups[is_new],
            index,
            *cut(gathered(codes, examples), width),
        )

    def reweighted(self, weights: np.ndarray) -> "ResponsePatterns":
        """The same responses under other weights, one for each student. Zero leaves a student out."""
        return replace(self, weights=np.bincount(self.index, weights, len(self.weights)))

    def part(self, rows: slice) -> tuple["ResponsePatterns", slice]:
        """The patterns in `rows`, without their students, and their groups, which they number from 0."""
        groups = self.groups[rows]
        by_pattern = Lists(self.by_pattern.starts[rows.start : rows.stop + 1], self.by_pattern.members)
        part = ResponsePatterns(
            self.steps[rows], self.weights[rows], groups - groups[0], self.index[:0], by_pattern, self.by_fragment
        )
        return part, slice(int(groups[0]), int(groups[-1]) + 1)


class ExpectedCounts(NamedTuple):
    """The weighted, posterior-expected sufficient statistics."""

    successes: np.ndarray  # (steps, classes)
    failures: np.ndarray  # (steps, classes)
    classes: np.ndarray  # shaped like the class proportions
    log_likelihood: float

    @property
    def attempts(self) -> np.ndarray:
        return self.successes + self.failures


def expected_counts(patterns: ResponsePatterns, success: np.ndarray, proportions: np.ndarray) -> ExpectedCounts:
    """The E-step. `proportions` is (classes,), or (groups, classes).

    The gradient of the log-likelihood is `successes - attempts * success` in the logits of `success`, and `classes`
    in the logarithms of `proportions`.
    """
    success = np.ascontiguousarray(success)
    by_group = np.ascontiguousarray(proportions).reshape(-1, success.shape[1])
    if len(patterns.weights) * success.shape[1] <= _BLOCK_CELLS:
        counts, log_likelihood = _count(patterns, success, by_group)
        classes = counts[: len(by_group)]
        outcomes = counts[len(by_group) :]
    else:

        def count(rows: slice) -> tuple[slice, np.ndarray, float]:
            part, present = patterns.part(rows)
            return present, *_count(part, success, by_group[present])

        n_outcomes = 2 * len(success)
        classes = np.zeros_like(by_group)
        outcomes = np.zeros((n_outcomes, success.shape[1]))
        log_likelihood = 0.0
        at_least = max(1024, 3 * len(patterns.by_fragment.starts))  # each block works out all fragments anew
        blocks = row_blocks(len(patterns.weights), success.shape[1], at_least=at_least)
        for present, counts, part in map_blocks(count, blocks):
            classes[present] += counts[:-n_outcomes]
            outcomes += counts[-n_outcomes:]
            log_likelihood += part
    return ExpectedCounts(outcomes[1::2], outcomes[::2], classes.reshape(proportions.shape), log_likelihood)


def _run_kernel(
    patterns: ResponsePatterns, success: np.ndarray, proportions: np.ndarray, posteriors: np.ndarray = _NO_POSTERIORS
) -> tuple[np.ndarray, np.ndarray]:
    """The counts and likelihoods of `count_block`."""
    weights = patterns.weights
    counts = np.empty((len(proportions) + 2 * len(success), success.shape[1]))
    likelihoods = np.empty(len(weights))
    scratch = np.empty(scratch_size(len(weights), len(patterns.by_fragment.starts), len(success), len(proportions)))
    lists = *patterns.by_pattern, *patterns.by_fragment
    count_block(*lists, weights, patterns.groups, success, proportions, scratch, counts, likelihoods, posteriors)
    return counts, likelihoods


def _count(patterns: ResponsePatterns, success: np.ndarray, proportions: np.ndarray) -> tuple[np.ndarray, float]:
    weights, groups = patterns.weights, patterns.groups
    n_groups = len(proportions)
    counts, likelihoods = _run_kernel(patterns, success, proportions)
    if likelihoods.min() >= SMALLEST_LIKELIHOOD:
        return counts, float(weights @ np.log(likelihoods))

    unlikely = ~(likelihoods >= SMALLEST_LIKELIHOOD)
    steps = patterns.steps[unlikely]
    logarithms = np.log(np.maximum(likelihoods, _TINY))
    expected, logarithms[unlikely] = posterior(log_likelihoods(steps, success), proportions[groups[unlikely]])
    expected *= weights[unlikely, None]
    np.add.at(counts, groups[unlikely], expected)
    counts[n_groups::2] += (steps == 0).T @ expected
    counts[n_groups + 1 :: 2] += (steps == 1).T @ expected
    return counts, float(weights @ logarithms)


class PosteriorSum:
    """The class probabilities of some patterns, summed over several models. No exponential is taken."""

    def __init__(self, patterns: ResponsePatterns, n_classes: int) -> None:
        self.patterns = replace(patterns, weights=np.ones(len(patterns.weights)))
        self._padded = np.zeros((len(patterns.weights), n_classes + -n_classes % WIDTH))
        self.totals = self._padded[:, :n_classes]

    def add(self, success: np.ndarray, proportions: np.ndarray) -> np.ndarray:
        """Add those under one model, and return each pattern's log-likelihood. Arguments are as for the E-step."""
        patterns = self.patterns
        success = np.ascontiguousarray(success)
        by_group = np.ascontiguousarray(proportions).reshape(-1, success.shape[1])
        likelihoods = _run_kernel(patterns, success, by_group, self._padded.ravel())[1]
        logarithms = np.log(np.maximum(likelihoods, _TINY))
        if (unlikely := ~(likelihoods >= SMALLEST_LIKELIHOOD)).any():
            given_class = log_likelihoods(patterns.steps[unlikely], success)
            probabilities, logarithms[unlikely] = posterior(given_class, by_group[patterns.groups[unlikely]])
            self.totals[unlikely] += probabilities
        return logarithms


def pattern_posterior(
    patterns: ResponsePatterns, rows: slice, success: np.ndarray, proportions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The class probabilities of the patterns in `rows`, and their log-likelihoods. `proportions` is by group."""
    part, present = patterns.part(rows)
    summed = PosteriorSum(part, success.shape[1])
    return summed.totals, summed.add(success, proportions[present])


def mean_posterior(steps: np.ndarray, models: Iterable[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """Class probabilities (students x classes), averaged over `models`.

    A model is its `success`, and its class proportions: (classes,), or (students x classes).
    """
    summed: PosteriorSum | None = None
    n_models = 0
    for success, proportions in models:
        if summed is None:
            groups = np.arange(len(steps)) if proportions.ndim == 2 else None
            summed = PosteriorSum(ResponsePatterns.from_steps(steps, groups=groups), success.shape[1])
        summed.add(success, proportions)
        n_models += 1
    if summed is None:
        raise ValueError("There is no model to average over.")
    summed.totals /= n_models
    return summed.totals[summed.patterns.index]


def row_blocks(n_rows: int, n_columns: int, *, at_least: int = 16) -> list[slice]:
    """Equal slices of the rows, each small enough for the cache, and an even number of them if more than one."""
    n_blocks = -(-n_rows // max(_BLOCK_CELLS // max(n_columns, 1), at_least))
    if n_blocks > 1:
        n_blocks += n_blocks % 2
    return [slice(*ends) for ends in pairwise(n_rows * k // max(n_blocks, 1) for k in range(n_blocks + 1))]


def log_likelihoods(steps: np.ndarray, success: np.ndarray) -> np.ndarray:
    """log P(responses | class), (students x classes)."""
    log_success = np.log(np.maximum(success, _TINY))
    log_failure = np.log(np.maximum(1 - success, _TINY))
    result = np.empty((len(steps), success.shape[1]))
    for rows in row_blocks(len(steps), len(success)):
        np.matmul((steps[rows] == 1).astype(float), log_success, out=result[rows])
        result[rows] += (steps[rows] == 0).astype(float) @ log_failure
    return result


def posterior(log_likelihoods: np.ndarray, proportions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Class probabilities (students x classes), and each student's marginal log-likelihood.

    `proportions` is (classes,) or (students, classes).
    """
    with np.errstate(divide="ignore"):
        joint = log_likelihoods + np.log(proportions)
    largest = joint.max(axis=1, keepdims=True)
    joint -= largest
    np.exp(joint, out=joint)
    totals = joint.sum(axis=1, keepdims=True)
    joint /= totals
    return joint, (largest + np.log(totals))[:, 0]
