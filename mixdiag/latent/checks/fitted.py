"""What every check sees of a model: score probabilities by latent class, their gradients, and the students.

Mastery profiles and quadrature nodes are both classes, so diagnostic and IRT models share all checks.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from mixdiag.core.parallel import map_blocks
from mixdiag.latent import likelihood
from mixdiag.stats.survey import SurveyDesign

Value = TypeVar("Value")

_SMALLEST_PROBABILITY = 1e-100


@dataclass(frozen=True, eq=False)
class Block:
    """Some of the students."""

    rows: slice
    scores: np.ndarray  # (students, items), -1 is blank
    weights: np.ndarray  # (students,)
    chosen: np.ndarray  # (students, categories), 1 at each score obtained
    log_likelihoods: np.ndarray  # (students, classes)
    posterior: np.ndarray  # (students, classes)

    @cached_property
    def given(self) -> np.ndarray:
        """1 at each item that a student answered: (students, items), or one row for all if there is no blank."""
        return (self.scores[: 1 if self.scores.min() >= 0 else None] >= 0).astype(float)


@dataclass(frozen=True, kw_only=True, eq=False)
class ClassFit:
    """A fitted latent-class model with its data. A category is one score of one item."""

    items: tuple[str, ...]
    probabilities: tuple[np.ndarray, ...]  # per item: (its categories, classes)
    gradient: Callable[[int], tuple[np.ndarray, np.ndarray]]
    """For an item: the numbers of its free parameters, and d `probabilities` as (parameters, categories, classes)."""
    proportions: np.ndarray  # (classes,), over all students
    proportion_gradient: np.ndarray | None  # (parameters, classes); None when every proportion is free
    traits: np.ndarray  # (classes, features): the ways in which groups of students may differ
    scores: np.ndarray  # (students, items), -1 is blank
    weights: np.ndarray  # (students,), mean 1
    survey: SurveyDesign | None = None  # None for independent students
    directions: np.ndarray | None = None  # (classes, features) on which an item may depend; by default the traits
    remedy: str = ""  # what to try if the model misfits
    prior: Callable[[slice | np.ndarray], np.ndarray] | None = None
    """For some rows: their class probabilities (students, classes), where those are not `proportions`."""

    @property
    def design(self) -> SurveyDesign:
        """How the students were sampled."""
        return self.survey or SurveyDesign(len(self.scores))

    @cached_property
    def table(self) -> np.ndarray:
        """All items' probabilities, stacked: (categories, classes)."""
        return np.maximum(np.concatenate(self.probabilities), _SMALLEST_PROBABILITY)

    @cached_property
    def log_table(self) -> np.ndarray:
        return np.log(self.table)

    @cached_property
    def n_categories(self) -> np.ndarray:
        return np.array([len(item) for item in self.probabilities])

    @cached_property
    def first_category(self) -> np.ndarray:
        return np.cumsum(self.n_categories) - self.n_categories

    @cached_property
    def category_item(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.items)), self.n_categories)

    @cached_property
    def category_score(self) -> np.ndarray:
        return np.arange(len(self.table)) - self.first_category[self.category_item]

    @cached_property
    def means(self) -> np.ndarray:
        """Expected scores: (items, classes)."""
        return self.expectation(self.category_score[:, None])

    @cached_property
    def variances(self) -> np.ndarray:
        """Variances of the scores within a class: (items, classes)."""
        return self.expectation((self.category_score[:, None] - self.means[self.category_item]) ** 2)

    @cached_property
    def own_gradients(self) -> list[np.ndarray]:
        """Each item's `gradient` in the parameters that it shares with no other item."""
        numbers, gradients = zip(*map(self.gradient, range(len(self.items))), strict=True)
        uses = np.bincount(np.concatenate(numbers).astype(int))
        return [gradient[uses[own] == 1] for own, gradient in zip(numbers, gradients, strict=True)]

    def expectation(self, values: np.ndarray) -> np.ndarray:
        """The mean over each item's scores of `values` (categories, classes or 1): (items, classes)."""
        return np.add.reduceat(self.table * values, self.first_category)

    def take(self, rows: np.ndarray) -> "ClassFit":
        """The same model with the students at the positions `rows`, taken as independent."""
        prior = self.prior
        own_prior = None if prior is None else lambda part: prior(rows[part])
        return replace(self, scores=self.scores[rows], weights=self.weights[rows], survey=None, prior=own_prior)

    def priors(self, rows: slice | np.ndarray) -> np.ndarray:
        """The class probabilities of these students before their scores are seen: (students, classes) or (classes,)."""
        return self.prior(rows) if self.prior else self.proportions

    def block(self, rows: slice) -> Block:
        scores = self.scores[rows]
        chosen = (scores[:, self.category_item] == self.category_score.astype(scores.dtype)).astype(float)
        log_likelihoods = chosen @ self.log_table
        posterior = likelihood.posterior(log_likelihoods, self.priors(rows))[0]
        return Block(rows, scores, self.weights[rows], chosen, log_likelihoods, posterior)

    def each_block(self, function: Callable[[Block], Value]) -> Iterator[Value]:
        """Yield `function` of each block of students, in order."""
        blocks = likelihood.row_blocks(len(self.scores), max(self.table.shape), at_least=64)
        return map_blocks(lambda rows: function(self.block(rows)), blocks)

    def total(self, function: Callable[[Block], tuple[np.ndarray, ...]]) -> list[np.ndarray]:
        """The sums over all blocks of the arrays that `function` returns."""
        parts = self.each_block(function)
        totals = [np.array(part, dtype=float) for part in next(parts)]
        for more in parts:
            for total, part in zip(totals, more, strict=True):
                total += part
        return totals


def picked(values: np.ndarray, first: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """`values[..., i, first[j] + scores[i, j]]` for every i and j. A blank picks the value of score 0."""
    places = np.arange(len(scores))[:, None] * values.shape[-1] + first
    places += np.maximum(scores, 0)
    return values.reshape(*values.shape[:-2], -1).take(places, axis=-1, mode="clip")
