"""Marginal maximum likelihood: the problem, and the climb from one start by accelerated EM."""

from collections import deque
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mixdiag.core.parallel import is_on_cluster, map_tasks, parallel
from mixdiag.core.progress import advance
from mixdiag.diagnosis.estimation.item_blocks import EDGE, ItemBlocks
from mixdiag.diagnosis.estimation.structures import Saturated, Structure
from mixdiag.latent.likelihood import SAME_MAXIMUM, ResponsePatterns, expected_counts
from mixdiag.numerics.acceleration import FixedPoint
from mixdiag.numerics.quasi_newton import ascent

_THREADS_PAY, _CLUSTER_PAYS = 2**16, 2**18  # patterns x classes
_MANY_CLASSES = 256
_VANISHING = 1e-3  # expected students, below which a shrinking class is emptied
_DEAD = 1e-12  # expected students, below which a class is passed over
_REVIVED = 0.2  # expected students in a class that is tried again
_REVIVALS = (3.0, 0.03)  # the gains at which a sparse climb looks for classes that it emptied too soon
_GROWING = 1.001  # the factor by which EM must raise what is almost 0, to revive it
_PATIENCE = 3  # rises over which the gain is measured
_STRUCTURE_STEPS = 5  # that bring a structure near to given class counts
_LIFTED = 1e-3  # a probability of success or failure


def equivalence_sets(table: np.ndarray) -> np.ndarray:
    """Number the distinct columns of a table of whole numbers (steps x classes), in order of first appearance."""
    multipliers = np.cumprod(np.full(len(table), 0x5851F42D4C957F2D))  # wraps around: a 64-bit hash
    _, first, inverse = np.unique(multipliers @ table.astype(np.int64), return_index=True, return_inverse=True)
    return first.argsort().argsort()[inverse]


class Iterate(NamedTuple):
    """A point of the search, with its E-step and M-step."""

    parameters: np.ndarray
    objective: float  # the (penalised) log-likelihood
    next_items: np.ndarray  # the items' parameters after the M-step
    attempts: np.ndarray  # by cell
    classes: np.ndarray  # the expected students, by row and class
    position: np.ndarray  # the parameters in the coordinates of the search, as are the next two
    step: np.ndarray
    gradient: np.ndarray


class Problem:
    """Response patterns, item models and a structure. Parameters are one vector: the items', then the structure's.

    `prior` adds that many imaginary responses, half of them right, to each cell, and as many imaginary students for
    each attribute, spread evenly over the classes.
    """

    def __init__(self, patterns: ResponsePatterns, items: ItemBlocks, structure: Structure, prior: float = 0) -> None:
        self.patterns = patterns
        self.items = items
        self.structure = structure
        self.prior = prior
        self.sizes = np.bincount(patterns.groups, patterns.weights, len(structure.design))
        n_classes, n_attributes = structure.patterns.shape
        self.imaginary = prior * n_attributes / n_classes * self.sizes[:, None] / self.sizes.sum()
        # Classes that no item tells apart go through the E-step as one.
        self.equivalents = equivalence_sets(items.cells)
        self._order = np.argsort(self.equivalents, kind="stable")
        self._firsts = np.flatnonzero(np.diff(self.equivalents[self._order], prepend=-1))
        self._cells = items.cells.take(self._order[self._firsts], axis=1)
        self.has_equivalents = len(self._firsts) < n_classes
        self.n_cells = len(patterns.weights) * n_classes  # the size of an E-step
        # Of very many free classes most soon empty, and EM then passes them over.
        self.is_sparse = len(self._firsts) > _MANY_CLASSES and isinstance(structure, Saturated) and not prior
        self._vanishing = np.minimum(_VANISHING, 0.02 * self.sizes[:, None] / n_classes)

    def with_patterns(self, patterns: ResponsePatterns) -> "Problem":
        """The same model for other responses, such as `patterns.reweighted(weights)`. Parameters carry over."""
        return Problem(patterns, self.items, self.structure, self.prior)

    def start_from(self, success: np.ndarray, proportions: np.ndarray) -> np.ndarray:
        """Parameters near the solution of another model, whatever its Q-matrix, item models and structure.

        `success` is (steps x classes), and `proportions` (classes,) or (rows x classes), over this problem's steps and
        classes. They are moved a little off the boundary, which EM is slow to leave.
        """
        shares = np.broadcast_to(proportions, (len(self.sizes), success.shape[1])) + _LIFTED / success.shape[1]
        counts = expected_counts(self.patterns, success.clip(_LIFTED, 1 - _LIFTED), shares)
        cells = self.items.cells.ravel()
        n_steps = len(success)
        successes = np.bincount(cells, counts.successes.ravel()) + _LIFTED
        failures = np.bincount(cells, counts.failures.ravel()) + _LIFTED
        of_items = self.items.maximize(
            successes, failures, self.items.start(np.full(n_steps, 0.3), np.full(n_steps, 0.7))
        )
        of_structure = self.structure.start(np.zeros(self.structure.patterns.shape[1]))
        for _ in range(_STRUCTURE_STEPS):
            of_structure = self.structure.maximize(counts.classes + self.imaginary, of_structure)
        return np.append(of_items, of_structure)

    def split(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return parameters[: self.items.n_parameters], parameters[self.items.n_parameters :]

    def probabilities(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The chances of success (steps x classes), and the class proportions (rows x classes)."""
        of_items, of_structure = self.split(parameters)
        return self.items.cell_probabilities(of_items)[self.items.cells], self.structure.proportions(of_structure)

    def counts(
        self, cells: np.ndarray, proportions: np.ndarray, *, skip_empty: bool = False
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
        """The E-step: successes and failures by cell, students by row and class, and the log-likelihood."""
        merged = (
            np.add.reduceat(proportions[:, self._order], self._firsts, axis=1) if self.has_equivalents else proportions
        )
        alive = np.flatnonzero(self.sizes @ merged > _DEAD) if skip_empty else slice(None)
        cell_of = self._cells.take(alive, axis=1) if skip_empty else self._cells
        counts = expected_counts(self.patterns, cells.take(cell_of), merged[:, alive])
        classes = counts.classes
        if skip_empty:
            classes = self.sizes[:, None] * merged
            classes[:, alive] = counts.classes
        if self.has_equivalents:
            classes = proportions * (classes / (merged + 1e-300))[:, self.equivalents]
        successes = np.bincount(cell_of.ravel(), counts.successes.ravel(), len(cells))
        failures = np.bincount(cell_of.ravel(), counts.failures.ravel(), len(cells))
        return successes, failures, classes, counts.log_likelihood

    def revived(self, parameters: np.ndarray) -> np.ndarray | None:
        """The parameters with those probabilities lifted that are almost 0 but growing; None if there are none.

        Their growth gains so little at first that EM seems to have converged.
        """
        of_items, of_structure = self.split(parameters)
        proportions = self.structure.proportions(of_structure)
        expected = self.sizes[:, None] * proportions
        is_empty = (expected < _REVIVED / 10) & isinstance(self.structure, Saturated)
        margins = np.minimum(of_items, 1 - of_items).clip(EDGE)
        is_extreme = self.items.is_probability & (margins < _LIFTED / 10)
        if not is_empty.any() and not is_extreme.any():
            return None
        successes, failures, classes, _ = self.counts(self.items.cell_probabilities(of_items), proportions)
        following = self.items.maximize(successes, failures, of_items)
        is_empty &= classes > _GROWING * expected
        is_extreme &= np.minimum(following, 1 - following) > _GROWING * margins
        if is_empty.any():
            of_structure = self.structure.maximize(np.where(is_empty, _REVIVED, expected), of_structure)
        elif not is_extreme.any():
            return None
        return np.append(np.where(is_extreme, of_items.clip(_LIFTED, 1 - _LIFTED), of_items), of_structure)

    def evaluate(self, parameters: np.ndarray) -> Iterate:
        """One E-step and M-step."""
        of_items, of_structure = self.split(parameters)
        cells = self.items.cell_probabilities(of_items)
        proportions = self.structure.proportions(of_structure)
        successes, failures, classes, objective = self.counts(cells, proportions, skip_empty=self.is_sparse)
        if self.prior:
            successes = successes + self.prior / 2
            failures = failures + self.prior / 2
            classes = classes + self.imaginary
            free = cells[: self.items.n_free_cells]
            objective += self.prior / 2 * np.log(free * (1 - free)).sum() + (self.imaginary * np.log(proportions)).sum()
        attempts = successes + failures
        next_items = self.items.maximize(successes, failures, of_items)
        item_position = self.items.position(of_items)
        item_step = self.items.position(next_items) - item_position
        structure_step, structure_gradient = self.structure.direction(classes, of_structure)
        return Iterate(
            parameters,
            objective,
            next_items,
            attempts,
            classes,
            position=np.concatenate([item_position, self.structure.position(of_structure)]),
            step=np.concatenate([item_step, structure_step]),
            gradient=np.concatenate([self.items.gradient(attempts, cells, next_items, item_step), structure_gradient]),
        )

    def move(self, point: Iterate, change: np.ndarray | None) -> Iterate:
        """Evaluate the feasible point nearest to `point.position + change`; for None, the one that EM goes to."""
        earlier = self.split(point.parameters)[1]
        if change is None:
            of_items = point.next_items
            of_structure = self.structure.maximize(point.classes, earlier)
        else:
            to_items, to_structure = self.split(point.position + change)
            of_items = self.items.values_at(to_items, point.next_items, point.attempts)
            of_structure = self.structure.values_at(to_structure, earlier)
        if self.is_sparse:
            is_shrinking = self.split(point.step)[1] < 1e-12
            stays = (point.classes > self._vanishing) | ~is_shrinking.reshape(point.classes.shape)
            of_structure = self.structure.maximize(self.structure.proportions(of_structure) * stays, earlier)
        return self.evaluate(np.concatenate([of_items, of_structure]))

    def starts(
        self, n_starts: int, step_ranks: np.ndarray, attribute_ranks: np.ndarray, seed: int, *, first: int = 0
    ) -> list[np.ndarray]:
        """The starts numbered from `first` up to `n_starts`. Number 0 is from the steps' success rates alone.

        Random numbers go to steps and attributes by rank of name, so that their order in the input does not matter.
        """
        return [self._start(number, step_ranks, attribute_ranks, seed) for number in range(first, n_starts)]

    @cached_property
    def _success_rates(self) -> np.ndarray:
        counts = expected_counts(self.patterns, np.full((len(self.items.forms), 1), 0.5), np.ones((len(self.sizes), 1)))
        return ((counts.successes + 1) / (counts.attempts + 2))[:, 0]

    def _start(self, number: int, step_ranks: np.ndarray, attribute_ranks: np.ndarray, seed: int) -> np.ndarray:
        rates = self._success_rates
        if number == 0:
            of_items = self.items.start(rates / 2, (1 + rates) / 2)
            return np.append(of_items, self.structure.start(np.zeros(len(attribute_ranks))))
        rng = np.random.default_rng([seed, number])
        # Items that hardly discriminate leave the most open. Without monotonicity, mastery could turn into its lack.
        spread = (0.02, 0.2) if self.items.monotone and number % 3 != 1 else (0.1, 0.9)
        below, above = rng.uniform(*spread, (2, len(rates)))[:, step_ranks]
        log_odds = rng.normal(0, 0.7, len(attribute_ranks))[attribute_ranks]
        angles = rng.uniform(0, 100, (len(rates), len(log_odds)))[step_ranks][:, attribute_ranks]
        cells = self.items.cells.ravel()
        by_cell = np.bincount(cells, (angles @ (self.structure.patterns.T + 1)).ravel()) / np.bincount(cells)
        of_items = self.items.start(rates * (1 - below), rates + above * (1 - rates), 0.08 * np.sin(by_cell))
        return np.append(of_items, self.structure.start(log_odds))


def for_each_start(
    problem: Problem, work: Callable[[np.ndarray], FixedPoint], starts: list[np.ndarray]
) -> list[FixedPoint]:
    """`work` on each start: on several cores or a cluster if the problem is large enough to gain."""
    is_large = problem.n_cells > (_CLUSTER_PAYS if is_on_cluster() else _THREADS_PAY)
    with nullcontext() if is_large else parallel(1):
        return list(map_tasks(work, starts, label="LCDM starts"))


def climb(problem: Problem, start: np.ndarray, *, tolerance: float = 1e-5, max_iterations: int = 10_000) -> FixedPoint:
    """The maximum that EM reaches from `start`.

    To refit the same model to other responses or weights, start `problem.with_patterns(...)` from the earlier
    parameters. To fit another model, start from its `problem.start_from(success, proportions)`.
    """
    return Climb(problem, start, max_iterations).finish(tolerance)


class Climb:
    """The way up from one start, which can be taken in stages."""

    def __init__(self, problem: Problem, start: np.ndarray, max_iterations: int) -> None:
        self.problem = problem
        self.max_iterations = max_iterations
        self.iterations = 0
        self._revivals = list(_REVIVALS) if problem.is_sparse else []
        self._begin(start)

    def _begin(self, start: np.ndarray) -> None:
        self.iterations += 1
        self.point = self.problem.evaluate(start)
        self._ascent = ascent(self.point, self.problem.move)
        self._heights = deque([-np.inf, self.point.objective], _PATIENCE + 1)

    def rise(self, tolerance: float) -> bool:
        """Go on until the last few rises together gain less than `tolerance`; False if the iterations run out."""
        while self._revivals and self._revivals[0] >= tolerance and self._rise(self._revivals.pop(0)):
            if (revived := self.problem.revived(self.point.parameters)) is not None:
                self._begin(revived)
        return self._rise(tolerance)

    def _rise(self, tolerance: float) -> bool:
        while not self._heights[-1] - self._heights[0] < tolerance:
            if self.iterations >= self.max_iterations:
                return False
            self.iterations += 1
            advance("LCDM iterations", self.iterations)
            if (point := next(self._ascent)) is not self.point:
                self.point = point
                self._heights.append(point.objective)
        return True

    def settle(self, tolerance: float) -> bool:
        """Rise, and again while it pays to revive what was emptied on the way."""
        converged = self.rise(tolerance)
        while converged and not self.problem.prior:
            before = self.point, self._ascent, self._heights
            if (revived := self.problem.revived(self.point.parameters)) is None:
                break
            self._begin(revived)
            converged = self.rise(tolerance)
            if (gain := self.point.objective - before[0].objective) < 0:
                self.point, self._ascent, self._heights = before
                return True
            if gain < max(tolerance, SAME_MAXIMUM / 10):
                break
        return converged

    def finish(self, tolerance: float) -> FixedPoint:
        """The maximum. A last plain step puts it exactly on the constraints that bind."""
        converged = self.settle(tolerance)
        point = self.problem.move(self.point, None) if converged else self.point
        return FixedPoint(point.parameters, point.objective, self.iterations, converged)


def by_height(ends: Iterable[FixedPoint], apart: float) -> list[list[FixedPoint]]:
    """The `ends` of starts in groups, the highest first. Each holds those within `apart` of its own highest."""
    groups: list[list[FixedPoint]] = []
    for end in sorted(ends, key=lambda end: -end.objective):
        if not groups or end.objective < groups[-1][0].objective - apart:
            groups.append([])
        groups[-1].append(end)
    return groups


def best_of(solutions: list[FixedPoint]) -> FixedPoint:
    """The first solution that reaches the highest maximum, so that the seed does not choose among equals."""
    highest = max(solution.objective for solution in solutions)
    near = [solution for solution in solutions if solution.objective >= highest - SAME_MAXIMUM]
    return next((solution for solution in near if solution.converged), near[0])
