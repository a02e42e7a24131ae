"""Refitting under each replicate weight, and how the estimates then change."""

from functools import cached_property, partial

import numpy as np

from mixdiag.core.parallel import map_tasks
from mixdiag.diagnosis.estimation.em import Problem, climb
from mixdiag.diagnosis.estimation.structures import softmax
from mixdiag.diagnosis.uncertainty.derivatives import Derivatives, term_values
from mixdiag.stats.survey import TRACE_WEIGHT, Replicates


def _refit(problem: Problem, start: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, bool]:
    solution = climb(problem.with_patterns(problem.patterns.reweighted(weights + TRACE_WEIGHT)), start)
    return solution.parameters, solution.converged


class Changes(Derivatives):
    """`Derivatives` with a column for each row of `solutions`, in place of each free parameter.

    A column holds how much a quantity differs at that solution from what it is `at` the estimates. So whatever gives
    the gradients of some quantities gives, from this, their changes.
    """

    def __init__(self, at: Derivatives, solutions: np.ndarray) -> None:
        vars(self).update({name: value for name, value in vars(at).items() if not hasattr(type(self), name)})
        self._items, self._structures = at.problem.split(solutions.T)

    @cached_property
    def of_cells(self) -> np.ndarray:
        cells = [self.problem.items.cell_probabilities(np.ascontiguousarray(values)) for values in self._items.T]
        return (np.array(cells) - self.cells).T

    @cached_property
    def of_cell_logits(self) -> np.ndarray:
        return self.of_cells / np.maximum(self.cells * (1 - self.cells), 1e-300)[:, None]

    @cached_property
    def of_terms(self) -> np.ndarray:
        terms = np.empty(self._items.shape)
        cells = self.cells[:, None] + self.of_cells
        for block in self.problem.items.blocks:
            terms[block.parameters] = term_values(block.regression, self._items[block.parameters], cells[block.cells])
        return terms - self.terms[:, None]

    @property
    def of_structure_values(self) -> np.ndarray:
        return self._structures - self.structure_values[:, None]

    def of_proportions(self, shares: np.ndarray | None = None) -> np.ndarray:
        shares = self.problem.sizes / self.problem.sizes.sum() if shares is None else shares
        mixed = np.array([shares @ self.problem.structure.proportions(values) for values in self._structures.T])
        return (mixed - shares @ self.proportions).T

    def of_mastery_rates(self, design: np.ndarray, shares: np.ndarray) -> np.ndarray:
        structure = self.problem.structure
        every = [self.structure_values, *self._structures.T]
        rates = np.array([shares @ softmax(design @ structure.logits(values)) @ structure.patterns for values in every])
        return (rates[1:] - rates[0]).T

    def padded(self, *, items: np.ndarray | None = None, structure: np.ndarray | None = None) -> np.ndarray:
        return np.asarray(structure if items is None else items)


class ReplicateChanges(Changes):
    """The `Changes` when the model is fitted again with each replicate's weights, starting from the estimates."""

    def __init__(self, at: Derivatives, weights: np.ndarray, replicates: Replicates) -> None:
        refit = partial(_refit, at.problem, np.append(at.item_values, at.structure_values))
        fits = list(map_tasks(refit, replicates.factors.T * weights, label="Replicate weights"))
        super().__init__(at, np.array([parameters for parameters, _ in fits]))
        self.n_unconverged = sum(not converged for _, converged in fits)
