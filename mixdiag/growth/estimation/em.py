"""The maximum of the (penalised) likelihood, by accelerated EM."""

from collections import deque
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mixdiag.core.parallel import map_blocks
from mixdiag.core.progress import advance
from mixdiag.diagnosis.estimation.item_blocks import Form, ItemBlocks
from mixdiag.growth.estimation.likelihood import Block, Paths
from mixdiag.growth.estimation.transitions import Tables, Transitions
from mixdiag.latent.likelihood import SAME_MAXIMUM
from mixdiag.numerics.acceleration import FixedPoint
from mixdiag.numerics.quasi_newton import ascent

_PATIENCE = 3  # rises over which the gain is measured
_IMAGINARY_ANSWERS = 5.0  # in each cell, where the transitions have a prior too
_IMAGINARY_SUCCESS = (0.3, 0.7)  # among those with none of an item's attributes, and with all


class Iterate(NamedTuple):
    """A point of the search, with its E-step and M-step."""

    parameters: np.ndarray
    objective: float
    log_likelihood: float
    following: np.ndarray  # the parameters after the M-step
    attempts: np.ndarray  # by cell
    moves: list[Tables]  # by group
    position: np.ndarray  # the parameters in the coordinates of the search, as are the next two
    step: np.ndarray
    gradient: np.ndarray


@dataclass(frozen=True, eq=False)
class Problem:
    """Answers, item models and transitions. Parameters are one vector: the items', then each group's transitions."""

    blocks: list[Block]
    items: ItemBlocks
    transitions: Transitions

    @property
    def n_groups(self) -> int:
        return self.blocks[-1].group + 1

    @property
    def n_parameters(self) -> int:
        return self.items.n_parameters + self.n_groups * self.transitions.n_parameters

    @cached_property
    def levels(self) -> np.ndarray:
        """Steps x classes: how far each class is from having none of the step's attributes (0) towards all (1)."""
        return np.array([form.levels[form.cells] for form in self.items.forms if isinstance(form, Form)])

    @cached_property
    def imaginary(self) -> np.ndarray:
        """The items' prior: (failures, successes) x cells."""
        shares = np.empty(self.items.n_cells)
        shares[self.items.cells] = np.interp(self.levels, [0, 1], _IMAGINARY_SUCCESS)
        return np.array([1 - shares, shares]) * _IMAGINARY_ANSWERS * self.transitions.precision.any()

    def split(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The items' parameters, and a row of transition parameters for each group."""
        return parameters[: self.items.n_parameters], parameters[self.items.n_parameters :].reshape(self.n_groups, -1)

    def by_cell(self, counts: np.ndarray) -> np.ndarray:
        """Sum `counts` (steps x classes) within the items' cells."""
        return np.bincount(self.items.cells.ravel(), counts.ravel(), self.items.n_cells)

    def start_from(self, of_items: np.ndarray) -> np.ndarray:
        """These item parameters, and even transitions."""
        return np.append(of_items, np.tile(self.transitions.start(), self.n_groups))

    def _expected(self, success: np.ndarray, tables: list[list[np.ndarray]]) -> tuple[np.ndarray, list[Tables], float]:
        """The E-step: (failures, successes) x cells, each group's moves, and the log-likelihood."""

        def count(block: Block) -> tuple[np.ndarray, Tables, float]:
            paths = Paths(block, block.emissions(success), tables[block.group])
            return paths.answers(len(success)).sum(axis=0), paths.moves(), block.weights @ paths.log_likelihoods

        answers, log_likelihood = np.zeros((2, *success.shape)), 0.0
        moves: list[Tables] = [[np.zeros_like(table) for table in own] for own in tables]
        for block, counted in zip(self.blocks, map_blocks(count, self.blocks), strict=True):
            answers += counted[0]
            moves[block.group] = list(map(np.add, moves[block.group], counted[1]))
            log_likelihood += counted[2]
        return np.array([self.by_cell(counts) for counts in answers]), moves, float(log_likelihood)

    def evaluate(self, parameters: np.ndarray) -> Iterate:
        """One E-step and M-step."""
        items, transitions = self.items, self.transitions
        of_items, of_groups = self.split(parameters)
        cells = items.cell_probabilities(of_items)
        tables = [transitions.tables(values) for values in of_groups]
        answers, moves, log_likelihood = self._expected(cells[items.cells], tables)
        log_prior = np.vdot(self.imaginary, np.log([1 - cells, cells])) + sum(map(transitions.log_prior, of_groups))

        failures, successes = answers + self.imaginary
        attempts = failures + successes
        next_items = items.maximize(successes, failures, of_items)
        following = np.concatenate([next_items, *map(transitions.maximize, moves, of_groups)])
        position = self._position(parameters)
        step = self._position(following) - position
        item_step, group_steps = self.split(step)
        gradients = map(transitions.search_gradient, moves, tables, of_groups, group_steps)
        gradient = np.concatenate([items.gradient(attempts, cells, next_items, item_step), *gradients])
        objective = float(log_likelihood + log_prior)
        return Iterate(parameters, objective, log_likelihood, following, attempts, moves, position, step, gradient)

    def _position(self, parameters: np.ndarray) -> np.ndarray:
        of_items, of_groups = self.split(parameters)
        return np.append(self.items.position(of_items), self.transitions.position(of_groups))

    def move(self, point: Iterate, change: np.ndarray | None) -> Iterate:
        """Evaluate the feasible point nearest to `point.position + change`; for None, the one that EM goes to."""
        if change is None:
            return self.evaluate(point.following)
        to_items, to_groups = self.split(point.position + change)
        of_items = self.items.values_at(to_items, self.split(point.following)[0], point.attempts)
        return self.evaluate(np.concatenate([of_items, *map(self.transitions.values_at, to_groups)]))

    def revived(self, point: Iterate) -> np.ndarray:
        """The parameters, with the moves lifted that were emptied on the way but are growing again."""
        of_items, of_groups = self.split(point.parameters)
        return np.concatenate([of_items, *map(self.transitions.revived, of_groups, point.moves)])


def _rise(problem: Problem, start: np.ndarray, tolerance: float, max_iterations: int) -> tuple[Iterate, int]:
    point = problem.evaluate(start)
    heights = deque([-np.inf, point.objective], _PATIENCE + 1)
    for iteration, reached in enumerate(ascent(point, problem.move), start=2):
        advance("Growth iterations", iteration)
        if reached is not point:
            point = reached
            heights.append(point.objective)
        if heights[-1] - heights[0] < tolerance or iteration >= max_iterations:
            break
    return point, iteration


def climb(problem: Problem, start: np.ndarray, tolerance: float, max_iterations: int) -> FixedPoint:
    """The maximum that EM reaches from `start`. A last plain step puts it exactly on the constraints that bind."""
    point, iterations = _rise(problem, start, tolerance, max_iterations)
    while iterations < max_iterations and not np.array_equal(revived := problem.revived(point), point.parameters):
        reached, more = _rise(problem, revived, tolerance, max_iterations - iterations)
        iterations += more
        gain = reached.objective - point.objective
        point = reached if gain > 0 else point
        if gain < SAME_MAXIMUM:
            break
    point = problem.move(point, None)
    return FixedPoint(point.parameters, point.objective, iterations, iterations < max_iterations)
