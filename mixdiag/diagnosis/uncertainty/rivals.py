"""The doubt between solutions that fit almost equally well, which no error about one of them shows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from mixdiag.core.parallel import map_blocks
from mixdiag.diagnosis.estimation.em import Problem, by_height
from mixdiag.diagnosis.uncertainty.derivatives import Derivatives
from mixdiag.diagnosis.uncertainty.replicates import Changes
from mixdiag.latent.likelihood import SAME_MAXIMUM, pattern_posterior, row_blocks
from mixdiag.latent.sample import Sample
from mixdiag.numerics.acceleration import FixedPoint
from mixdiag.numerics.inverse import symmetric_root

_MOST_SOLUTIONS = 60
_FARTHEST = 2.0  # below the best in log-likelihood, per root of the number of students
_DRAWS = 4_000
_LEAST_CHANCE = 0.05  # of all rivals together; a 95% interval need not allow for less


@dataclass(frozen=True, eq=False)
class Rivals:
    """Other solutions that the starts reached.

    Attributes
    ----------
    changes : Changes
        How each of them differs from the best.
    chances : ndarray
        That each would be the best in another sample.
    """

    changes: Changes
    chances: np.ndarray

    def variances(self, gradients: Callable[[Derivatives], np.ndarray]) -> np.ndarray:
        """What the choice among the solutions adds to the variance of the quantities with these `gradients`."""
        return gradients(self.changes) ** 2 @ self.chances


def find_rivals(at: Derivatives, ends: Sequence[FixedPoint], sample: Sample) -> Rivals | None:
    """The rivals among the `ends` of the starts; None if the best would nearly always win again.

    A gap in log-likelihood is a sum over students, so it is about normal, with a variance that follows from the
    sampling design (Vuong, 1989). Where the model does not fit, a gap of 10 can be well within chance.
    """
    weights = sample.student_weights()
    solutions = _distinct(ends, farthest=_FARTHEST * np.sqrt(weights @ weights))
    if len(solutions) < 2:
        return None
    parameters = np.array([solution.parameters for solution in solutions])
    by_pattern = _log_likelihoods(at.problem, parameters)
    totals = sample.survey.totals(weights, at.problem.patterns.index)
    covariance = totals.variance([totals.part(by_pattern - by_pattern[:, :1])])
    root = symmetric_root(covariance)
    heights = np.array([solution.objective for solution in solutions])
    in_other_samples = heights + np.random.default_rng(0).standard_normal((_DRAWS, len(root))) @ root
    chances = np.bincount(in_other_samples.argmax(axis=1), minlength=len(solutions))[1:] / _DRAWS
    if chances.sum() < _LEAST_CHANCE:
        return None
    return Rivals(Changes(at, parameters[1:][chances > 0]), chances[chances > 0])


def _distinct(ends: Sequence[FixedPoint], farthest: float) -> list[FixedPoint]:
    """One of each height, the highest first."""
    found = [group[0] for group in by_height(ends, 2 * SAME_MAXIMUM)]
    return [end for end in found if end.objective > found[0].objective - farthest][:_MOST_SOLUTIONS]


def _log_likelihoods(problem: Problem, solutions: np.ndarray) -> np.ndarray:
    """Of each response pattern under each row of `solutions`: (patterns, solutions)."""
    patterns = problem.patterns
    n_classes = problem.items.cells.shape[1]
    found = np.empty((len(patterns.weights), len(solutions)))
    blocks = row_blocks(len(found), n_classes, at_least=256)

    def fill(column: int) -> None:
        success, proportions = problem.probabilities(solutions[column])
        for rows in blocks:
            found[rows, column] = pattern_posterior(patterns, rows, success, proportions)[1]

    list(map_blocks(fill, range(len(solutions))))
    return found
