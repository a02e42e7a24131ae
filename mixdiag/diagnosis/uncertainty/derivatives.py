"""The directions in which a fitted model can move, and how its probabilities change along them.

The free parameters are the items', then the structure's. A parameter on a boundary is held there, and is not among
them; nor is the arbitrary division of a proportion among classes that cannot be told apart.
"""

from functools import cached_property

import numpy as np

from mixdiag.diagnosis.estimation.em import Problem
from mixdiag.diagnosis.estimation.item_blocks import Regression
from mixdiag.diagnosis.estimation.item_models import to_predictor
from mixdiag.diagnosis.estimation.structures import Parametric, mean_derivative, softmax
from mixdiag.latent.likelihood import row_blocks

EMPTY = 0.02  # expected students, below which a class, or the right or wrong answers of a cell, count as none
_TIGHT = 1e-5  # a constraint with less slack is active
MAX_FREE_CLASSES = 2048


def term_values(regression: Regression, values: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """A block's terms on the scale of its link, from its working parameters and its cells' probabilities."""
    return (
        np.linalg.solve(regression.design, to_predictor(cells, regression.link)) if regression.is_saturated else values
    )


def _split_space(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Orthonormal columns that span the rows, and those that span the rest."""
    if not rows.size:
        return np.zeros((rows.shape[1], 0)), np.eye(rows.shape[1])
    sizes, vectors = np.linalg.eigh(rows.T @ rows)
    return vectors[:, sizes > 1e-9], vectors[:, sizes <= 1e-9]


def _directions(regression: Regression, terms: np.ndarray, is_inside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The free directions of a block (terms x directions), and which terms are on a boundary."""
    rises = regression.monotonicity()
    logarithms = regression.log_probabilities()
    flat = rises[rises @ terms < _TIGHT]
    certain = logarithms[(logarithms @ terms > -_TIGHT) & (not regression.is_saturated)]
    on_boundary = np.zeros(len(terms), bool)
    if is_inside.all() and not len(flat) + len(certain):
        return np.eye(len(terms)), on_boundary
    allowed = _split_space(np.vstack([flat, certain]))[1]
    # A direction that moves only cells at probability 0 or 1 leads to infinity.
    finite, infinite = _split_space(regression.design[is_inside] @ allowed)
    on_boundary[[np.flatnonzero(row)[-1] for row in flat]] = True
    on_boundary |= (np.abs(allowed @ infinite).sum(axis=1) > 1e-6) | (np.abs(allowed).sum(axis=1) < 1e-6)
    return allowed @ finite, on_boundary


class Derivatives:
    """With `hold`, parameters on a boundary are held. `equivalents` numbers the sets of classes that move as one."""

    def __init__(self, problem: Problem, parameters: np.ndarray, equivalents: np.ndarray, *, hold: bool = True) -> None:
        self.problem = problem
        self.equivalents = equivalents
        self.hold = hold
        self.item_values, self.structure_values = problem.split(parameters)
        self.cells = problem.items.cell_probabilities(self.item_values)
        self.success = self.cells[problem.items.cells]
        self.proportions = problem.structure.proportions(self.structure_values)  # (rows, classes)
        successes, failures, classes, _ = problem.counts(self.cells, self.proportions)
        self.attempts = successes + failures
        self.successes = successes + problem.prior / 2
        self.failures = failures + problem.prior / 2
        self.classes = classes + problem.imaginary

        self.terms = np.zeros(problem.items.n_parameters)
        self.on_boundary = np.zeros(len(self.terms), bool)
        self.is_inside = np.zeros(len(self.cells), bool)  # cells whose probability is estimated, and not 0 or 1
        self._directions = []
        for _, regression, cells, terms in problem.items.blocks:
            self.terms[terms] = term_values(regression, self.item_values[terms], self.cells[cells])
            self.is_inside[cells] = (np.minimum(self.successes[cells], self.failures[cells]) > EMPTY) | (not hold)
            directions = np.eye(len(regression.names))
            if hold:
                directions, self.on_boundary[terms] = _directions(regression, self.terms[terms], self.is_inside[cells])
            self._directions.append(directions)
        self.n_item_parameters = sum(directions.shape[1] for directions in self._directions)
        self.holds_proportions = False
        self.of_class_logits, self.free_structure = self._structure()  # (columns, classes, structure's parameters)
        self.n_parameters = self.n_item_parameters + self.of_class_logits.shape[2]

    def _structure(self) -> tuple[np.ndarray, np.ndarray]:
        structure = self.problem.structure
        if isinstance(structure, Parametric):
            free = np.abs(self.structure_values) < structure.bounds
            return structure.linearize(self.structure_values)[1][:, :, free], free
        of_sets = np.array([np.bincount(self.equivalents, row) for row in self.classes])
        free = (of_sets > EMPTY) | (not self.hold)
        free[np.arange(len(free)), of_sets.argmax(axis=1)] = False  # the reference
        groups, sets = np.nonzero(free)
        if len(sets) > MAX_FREE_CLASSES or len(sets) * self.classes.size > 2**24:
            self.holds_proportions = True
            groups = groups[:0]
            sets = sets[:0]
        in_group = np.arange(len(free))[:, None, None] == groups
        return (in_group & (self.equivalents[:, None] == sets)).astype(float), free

    @cached_property
    def of_terms(self) -> np.ndarray:
        """Terms x the items' free parameters."""
        jacobian = np.zeros((len(self.terms), self.n_item_parameters))
        column = 0
        for block, directions in zip(self.problem.items.blocks, self._directions, strict=True):
            jacobian[block.parameters, column : (column := column + directions.shape[1])] = directions
        return jacobian

    @cached_property
    def has_log_link(self) -> np.ndarray:
        """By cell."""
        has_log_link = np.zeros(len(self.cells), bool)
        for block in self.problem.items.blocks:
            has_log_link[block.cells] = block.regression.link == "log"
        return has_log_link

    @cached_property
    def of_cell_logits(self) -> np.ndarray:
        """Cells x the items' free parameters."""
        jacobian = np.zeros((len(self.cells), self.n_item_parameters))
        for block in self.problem.items.blocks:
            jacobian[block.cells] = block.regression.design @ self.of_terms[block.parameters]
        moves = self.is_inside | (self.attempts <= 2 * EMPTY) & (np.minimum(self.cells, 1 - self.cells) > 1e-4)
        jacobian[np.abs(jacobian) < 1e-12] = 0
        return jacobian * (moves / np.where(self.has_log_link, 1 - self.cells, 1))[:, None]

    @property
    def of_cells(self) -> np.ndarray:
        """Cells' probabilities x the items' free parameters."""
        return self.of_cell_logits * (self.cells * (1 - self.cells))[:, None]

    def of_proportions(self, shares: np.ndarray | None = None) -> np.ndarray:
        """Classes x the structure's free parameters, for a mixture of the design's rows: by default, the sample."""
        shares = self.problem.sizes / self.problem.sizes.sum() if shares is None else shares
        design = self.problem.structure.design
        jacobian = np.zeros(self.of_class_logits.shape[1:])
        for rows in row_blocks(len(design), self.classes.shape[1] * design.shape[1]):
            mass = shares[rows, None] * self.proportions[rows]
            jacobian += np.einsum("mc,mcp->cp", design[rows].T @ mass, self.of_class_logits)
            jacobian -= mass.T @ mean_derivative(design[rows], self.proportions[rows], self.of_class_logits)
        return jacobian

    def of_mastery_rates(self, design: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Attributes x the structure's free parameters, for a mixture of any rows of covariates, seen or not."""
        structure = self.problem.structure
        proportions = softmax(design @ structure.logits(self.structure_values))
        rates = proportions @ structure.patterns
        weighted = design.T * shares
        in_logits = [
            (weighted @ proportions * mastered - weighted * rate @ proportions).ravel()
            for mastered, rate in zip(structure.patterns.T, rates.T, strict=True)
        ]
        return np.array(in_logits) @ self.of_class_logits.reshape(len(in_logits[0]), -1)

    @property
    def of_structure_values(self) -> np.ndarray:
        """The parameters of a parametric structure x those that are free."""
        return np.eye(len(self.free_structure))[:, self.free_structure]

    def padded(self, *, items: np.ndarray | None = None, structure: np.ndarray | None = None) -> np.ndarray:
        """Gradients in the items' or in the structure's parameters, as gradients in all."""
        if items is not None:
            return np.pad(items, [(0, 0), (0, self.n_parameters - self.n_item_parameters)])
        return np.pad(np.asarray(structure), [(0, 0), (self.n_item_parameters, 0)])
