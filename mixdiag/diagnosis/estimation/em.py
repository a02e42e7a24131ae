"""Marginal maximum likelihood by accelerated EM, from several starts."""

from contextlib import nullcontext
from functools import partial

import numpy as np

from mixdiag.core.parallel import map_tasks, parallel
from mixdiag.core.progress import advance
from mixdiag.diagnosis.estimation.item_blocks import EDGE, ItemBlocks
from mixdiag.diagnosis.estimation.structures import Saturated, Structure
from mixdiag.latent.likelihood import SAME_MAXIMUM, ResponsePatterns, expected_counts
from mixdiag.numerics.acceleration import FixedPoint, accelerate

_LARGE = 2**18  # patterns x classes, above which threads pay
_MANY_CLASSES = 512
_DEAD, _REVIVED = 1e-6, 0.01  # expected students in a class
_STRUCTURE_STEPS = 5  # that bring a structure near to given class counts
_LIFTED = 1e-3  # a probability of success or failure


def equivalence_sets(table: np.ndarray) -> np.ndarray:
    """Number the distinct columns of a table of whole numbers (steps x classes), in order of first appearance."""
    multipliers = np.cumprod(np.full(len(table), 0x5851F42D4C957F2D))  # wraps around: a 64-bit hash
    _, first, inverse = np.unique(multipliers @ table.astype(np.int64), return_index=True, return_inverse=True)
    return first.argsort().argsort()[inverse]


twin_sets = equivalence_sets


class Problem:
    """Response patterns, item models and a structure. Parameters are one vector: the items', then the structure's.

    `prior` adds that many imaginary responses, half of them right, to each cell, and as many imaginary students for
    each attribute, spread evenly over the classes.
    """

    def __init__(self, patterns: ResponsePatterns, items: ItemBlocks, structure: Structure, prior: float = 0) -> None:
        self.patterns, self.items, self.structure, self.prior = patterns, items, structure, prior
        self.sizes = np.bincount(patterns.groups, patterns.weights, len(structure.design))
        n_classes, n_attributes = structure.patterns.shape
        self.imaginary = prior * n_attributes / n_classes * self.sizes[:, None] / self.sizes.sum()
        # Classes that no item tells apart go through the E-step as one.
        self.equivalents = equivalence_sets(items.cells)
        self._order = np.argsort(self.equivalents, kind="stable")
        self._firsts = np.flatnonzero(np.diff(self.equivalents[self._order], prepend=-1))
        self._cells = items.cells.take(self._order[self._firsts], axis=1)
        self.has_equivalents = len(self._firsts) < n_classes
        self.twins, self.has_twins = self.equivalents, self.has_equivalents
        # Of very many free classes most soon empty, and EM then passes them over.
        self.is_sparse = len(self._firsts) > _MANY_CLASSES and isinstance(structure, Saturated) and not prior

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
        cells, n_steps = self.items.cells.ravel(), len(success)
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
        is_empty &= classes > 1.01 * expected
        is_extreme &= np.minimum(following, 1 - following) > 1.01 * margins
        if is_empty.any():
            of_structure = self.structure.maximize(np.where(is_empty, _REVIVED, expected), of_structure)
        elif not is_extreme.any():
            return None
        return np.append(np.where(is_extreme, of_items.clip(_LIFTED, 1 - _LIFTED), of_items), of_structure)

    def em_step(self, parameters: np.ndarray) -> tuple[np.ndarray, float]:
        """The next parameters, and the (penalised) log-likelihood of the current ones."""
        of_items, of_structure = self.split(parameters)
        cells, proportions = self.items.cell_probabilities(of_items), self.structure.proportions(of_structure)
        successes, failures, classes, objective = self.counts(cells, proportions, skip_empty=self.is_sparse)
        if self.prior:
            successes, failures, classes = (
                successes + self.prior / 2,
                failures + self.prior / 2,
                classes + self.imaginary,
            )
            free = cells[: self.items.n_free_cells]
            objective += self.prior / 2 * np.log(free * (1 - free)).sum() + (self.imaginary * np.log(proportions)).sum()
        of_items = self.items.maximize(successes, failures, of_items)
        return np.concatenate([of_items, self.structure.maximize(classes, of_structure)]), objective

    def repair(self, proposal: np.ndarray, plain: np.ndarray) -> np.ndarray:
        (of_items, of_structure), (plain_items, plain_structure) = self.split(proposal), self.split(plain)
        return np.concatenate(
            [self.items.repair(of_items, plain_items), self.structure.repair(of_structure, plain_structure)]
        )

    def starts(self, n_starts: int, step_ranks: np.ndarray, attribute_ranks: np.ndarray, seed: int) -> list[np.ndarray]:
        """One start from the steps' success rates, then random ones.

        Random numbers go to steps and attributes by rank of name, so that their order in the input does not matter.
        """
        counts = expected_counts(self.patterns, np.full((len(step_ranks), 1), 0.5), np.ones((len(self.sizes), 1)))
        rates = ((counts.successes + 1) / (counts.attempts + 2))[:, 0]
        of_items = self.items.start(rates / 2, (1 + rates) / 2)
        found = [np.append(of_items, self.structure.start(np.zeros(len(attribute_ranks))))]
        for number in range(1, n_starts):
            rng = np.random.default_rng([seed, number])
            below, above = rng.uniform(0.1, 0.9, (2, len(step_ranks)))[:, step_ranks]
            log_odds = rng.normal(0, 0.7, len(attribute_ranks))[attribute_ranks]
            effects = rng.uniform(-0.15, 0.15, (len(step_ranks), len(log_odds)))[step_ranks][:, attribute_ranks]
            # Every second start gives the attributes of an item unequal effects.
            cells, by_class = self.items.cells.ravel(), number % 2 * effects @ (self.structure.patterns.T - 0.5)
            jitter = np.bincount(cells, by_class.ravel()) / np.bincount(cells)
            of_items = self.items.start(rates * (1 - below), rates + above * (1 - rates), jitter)
            found.append(np.append(of_items, self.structure.start(log_odds)))
        return found


def estimate(problem: Problem, starts: list[np.ndarray], *, tolerance: float, max_iterations: int) -> list[FixedPoint]:
    """Climb from each start."""
    is_large = len(problem.patterns.weights) * len(problem.structure.patterns) > _LARGE
    from_start = partial(climb, problem, tolerance=tolerance, max_iterations=max_iterations)
    with nullcontext() if is_large else parallel(1):
        return list(map_tasks(from_start, starts, label="LCDM starts"))


def climb(problem: Problem, start: np.ndarray, *, tolerance: float = 1e-5, max_iterations: int = 10_000) -> FixedPoint:
    """The maximum that EM reaches from `start`.

    To refit the same model to other responses or weights, start `problem.with_patterns(...)` from the earlier
    parameters. To fit another model, start from its `problem.start_from(success, proportions)`.
    """
    iterations = 0

    def update(parameters: np.ndarray) -> tuple[np.ndarray, float]:
        nonlocal iterations
        advance("LCDM iterations", iterations := iterations + 1)
        return problem.em_step(parameters)

    ascend = partial(accelerate, update, tolerance=tolerance, repair=problem.repair)
    solution = ascend(start, max_iterations=max_iterations)
    while not problem.prior and solution.converged and (revived := problem.revived(solution.parameters)) is not None:
        solution, last = ascend(revived, max_iterations=max_iterations - iterations), solution
        if solution.objective < last.objective + SAME_MAXIMUM / 10:
            solution = solution if solution.converged and solution.objective > last.objective else last
            break
    return solution._replace(iterations=iterations)


def best_of(solutions: list[FixedPoint]) -> FixedPoint:
    """The first solution that reaches the highest maximum, so that the seed does not choose among equals."""
    highest = max(solution.objective for solution in solutions)
    return next(solution for solution in solutions if solution.objective >= highest - SAME_MAXIMUM)
