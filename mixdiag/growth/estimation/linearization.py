"""How each student moves the estimates, and with them any sum of posterior probabilities.

Each free parameter is nudged once, on the scale of log odds. One pass over the students then gives its column of the
observed information, every student's score, and the derivatives of the sums. Parameters on a boundary are held there.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space
from scipy.special import expit, logit

from mixdiag.core.parallel import map_tasks
from mixdiag.growth.estimation.em import Iterate, Problem
from mixdiag.growth.estimation.likelihood import Block, Emissions, Paths
from mixdiag.growth.estimation.transitions import EMPTY
from mixdiag.numerics.inverse import ScaledSpectrum, symmetric_root

# From the paths of a block, and its successes less their expectation (occasions x steps x classes), to weighted sums.
Sums = Callable[[Paths, np.ndarray], np.ndarray]

_NUDGE = 1e-6
_ACCURACY = 1e-5  # of the information
_TIED = 1e-7  # between probabilities whose order binds


class _Slopes(NamedTuple):
    """One block's derivatives by the items' parameters and by those of its group."""

    scores: np.ndarray  # (parameters, students)
    information: np.ndarray  # (parameters, parameters)
    of_sums: np.ndarray  # (parameters, sums)


class Linearization:
    """The derivatives of `problem` at the maximum `point`.

    Attributes
    ----------
    success : ndarray, (steps, classes)
        The chances of success.
    directions : ndarray, (cells, item parameters)
        How the free item parameters change the cells' log odds. They come first among the parameters.
    prior, covariance : ndarray, (parameters, parameters)
        The precision of the prior, and the inverse of that plus the observed information.
    slopes : ndarray, (groups, sums, parameters)
        The derivatives of each group's `sums`.
    """

    def __init__(self, problem: Problem, point: Iterate, sums: Sums) -> None:
        self.problem = problem
        self._sums = sums
        of_items, self.of_groups = problem.split(point.parameters)
        self.cells = problem.items.cell_probabilities(of_items)
        self.success = self.cells[problem.items.cells]
        self.directions = self._item_directions(point.attempts)
        self._interior = [problem.transitions.interior(moves) for moves in point.moves]
        n_of_items = self.directions.shape[1]
        starts = np.cumsum([n_of_items, *map(len, self._interior)])
        self._places = [np.r_[:n_of_items, starts[group] : starts[group + 1]] for group in range(problem.n_groups)]

        precisions = [problem.transitions.precision[interior] for interior in self._interior]
        self.prior = np.diag(np.concatenate([np.zeros(n_of_items), *precisions]))
        curvatures = problem.imaginary.sum(axis=0) * self.cells * (1 - self.cells)
        self.prior[:n_of_items, :n_of_items] = self.directions.T * curvatures @ self.directions

        by_block = list(map_tasks(self._differentiate, problem.blocks, label="Growth errors"))
        self._scores = [slopes.scores for slopes in by_block]
        self.slopes = np.zeros((problem.n_groups, by_block[0].of_sums.shape[1], starts[-1]))
        information = self.prior.copy()
        for block, slopes in zip(problem.blocks, by_block, strict=True):
            places = self._places[block.group]
            information[np.ix_(places, places)] += slopes.information
            self.slopes[block.group][:, places] += slopes.of_sums.T
        self.spectrum = ScaledSpectrum((information + information.T) / 2, least_diagonal=1e-3, accuracy=_ACCURACY)
        self.covariance = self.spectrum.inverse()

    @property
    def is_determined(self) -> bool:
        """Whether the information has full rank."""
        return self.spectrum.rank == len(self.covariance)

    def paths(self, block: Block) -> Paths:
        """The posterior of a block's paths at the estimates."""
        return Paths(block, block.emissions(self.success), self.problem.transitions.tables(self.of_groups[block.group]))

    def influence(self, gradients: np.ndarray) -> np.ndarray:
        """Students x quantities: what a unit of each student's weight adds to quantities with these `gradients`."""
        loadings = self.covariance @ gradients.T
        influence = np.empty((sum(len(block.rows) for block in self.problem.blocks), len(gradients)))
        for block, scores in zip(self.problem.blocks, self._scores, strict=True):
            influence[block.rows] = scores.T @ loadings[self._places[block.group]]
        return influence

    def left_to_prior(self, gradients: np.ndarray) -> np.ndarray:
        """The covariance of those quantities that the answers do not remove, and no student's influence shows."""
        loadings = self.covariance @ gradients.T
        return loadings.T @ self.prior @ loadings

    def transition_draws(self, n_draws: int, rng: np.random.Generator) -> np.ndarray:
        """Draws x groups x parameters of the transitions: antithetic, from the posterior's normal approximation."""
        n_of_items = self.directions.shape[1]
        root = symmetric_root(self.covariance[n_of_items:, n_of_items:])
        half = rng.standard_normal((-(-n_draws // 2), len(root))) @ root
        draws = [
            [
                self._shifted(group, change[places[n_of_items:] - n_of_items])
                for group, places in enumerate(self._places)
            ]
            for change in np.vstack([half, -half])[:n_draws]
        ]
        return np.array(draws)

    def _shifted(self, group: int, change: np.ndarray) -> np.ndarray:
        of_all = np.zeros(self.of_groups.shape[1])
        of_all[self._interior[group]] = change
        return self.problem.transitions.shifted(self.of_groups[group], of_all)

    def _item_directions(self, attempts: np.ndarray) -> np.ndarray:
        is_extreme = attempts * np.minimum(self.cells, 1 - self.cells) < EMPTY
        columns = []
        for block in self.problem.items.blocks:
            cells, design = self.cells[block.cells], block.regression.working[1]
            lower, higher = block.regression.orderings.T
            ties = (design[higher] - design[lower])[cells[higher] - cells[lower] < _TIED]
            held = np.vstack([ties, design[is_extreme[block.cells]]])
            free = design @ null_space(held) if len(held) else design
            columns.append(np.zeros((len(self.cells), free.shape[1])))
            columns[-1][block.cells] = free
        return np.hstack(columns)

    def _differentiate(self, block: Block) -> _Slopes:
        problem, transitions = self.problem, self.problem.transitions
        own, interior = self.of_groups[block.group], self._interior[block.group]

        def measure(success: np.ndarray, emissions: Emissions, values: np.ndarray) -> np.ndarray:
            paths = Paths(block, emissions, transitions.tables(values))
            failures, successes = paths.answers(len(success)).swapaxes(0, 1)
            residuals = successes - (successes + failures) * success
            of_items = problem.by_cell(residuals.sum(axis=0)) @ self.directions
            of_moves = transitions.score(paths.moves(), paths.tables)[interior]
            return np.concatenate([paths.log_likelihoods, of_items, of_moves, self._sums(paths, residuals)])

        emissions = block.emissions(self.success)
        measures = []
        for direction in self.directions.T:
            success = expit(logit(self.cells) + _NUDGE * direction)[problem.items.cells]
            measures.append(measure(success, block.emissions(success), own))
        for change in _NUDGE * np.eye(len(interior)):
            measures.append(measure(self.success, emissions, self._shifted(block.group, change)))
        central = measure(self.success, emissions, own)
        slopes = (np.reshape(measures, (-1, len(central))) - central) / _NUDGE
        scores, hessian, of_sums = np.split(slopes, np.cumsum([len(block.rows), len(slopes)]), axis=1)
        return _Slopes(scores, -hessian, of_sums)
