"""Posterior means and standard deviations, in the form that the tables take estimates and their errors."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import betaincinv, ndtri, stdtrit

from mixdiag.core.parallel import single_threaded_blas
from mixdiag.diagnosis.estimation.em import Problem
from mixdiag.diagnosis.estimation.structures import Saturated, fisher_information, softmax
from mixdiag.diagnosis.parameters import Draws, alike_classes
from mixdiag.diagnosis.profiles import shared_evenly
from mixdiag.diagnosis.uncertainty.inference import Gradients, Inference
from mixdiag.latent.sample import Sample

_STRUCTURE_STEPS = 12
_LEAST_WEIGHT = 0.5  # of a beta distribution, in students


def _chances(problem: Problem, draws: Draws) -> np.ndarray:
    """Draws x the problem's cells."""
    columns = np.empty(problem.items.n_cells, int)
    columns[problem.items.cells] = draws.cells
    return draws.success[:, columns]


def _proportions(sample: Sample, draws: Draws) -> Iterator[np.ndarray]:
    """For each draw, rows of the design x classes."""
    if draws.logits is None:
        return iter(draws.proportions[:, None])
    return (softmax(sample.design @ logits) for logits in draws.logits)


def posterior_mean(problem: Problem, sample: Sample, draws: Draws) -> tuple[np.ndarray, np.ndarray]:
    """The parameters that come nearest to the mean chances and proportions, and the sets of classes that are alike."""
    items, structure = problem.items, problem.structure
    chances = _chances(problem, draws).mean(axis=0)
    by_class = chances[items.cells]
    of_items = items.maximize(chances, 1 - chances, items.start(by_class[:, 0], by_class[:, -1]))

    proportions = sum(_proportions(sample, draws), np.zeros(())) / len(draws.success)
    twins = np.arange(proportions.shape[1])
    if isinstance(structure, Saturated):
        twins = alike_classes(by_class)
        proportions = shared_evenly(proportions, twins)
    of_structure = structure.start(np.zeros(structure.patterns.shape[1]))
    for _ in range(_STRUCTURE_STEPS):
        of_structure = structure.maximize(problem.sizes[:, None] * proportions, of_structure)
    return np.append(of_items, of_structure), twins


def share_interval(means: np.ndarray, errors: np.ndarray, freedom: float) -> dict[str, np.ndarray]:
    """The middle 95% of beta distributions with these posterior means and errors, widened for few clusters.

    The posterior of a share near 0 or 1 has a long tail towards the middle, and its bulk lies beyond its mean.
    """
    errors = errors * stdtrit(min(freedom, 1e9), 0.975) / ndtri(0.975)
    weights = np.maximum(means * (1 - means) / errors**2 - 1, _LEAST_WEIGHT)
    shapes = means * weights, (1 - means) * weights
    return {
        "lower": np.minimum(betaincinv(*shapes, 0.025), means),
        "upper": np.maximum(betaincinv(*shapes, 0.975), means),
    }


@dataclass(frozen=True, eq=False)
class PosteriorInference(Inference):
    """The posterior covariance in place of the inverse information. `derivatives` hold nothing on a boundary.

    The draws are carried to the free parameters linearly. So the error of a chance or a share is its posterior standard
    deviation, and that of a term follows from those by the delta method.
    """

    draws: Draws

    @cached_property
    def _bread(self) -> tuple[np.ndarray, bool]:
        at, problem = self.derivatives, self.derivatives.problem
        design, jacobian = problem.structure.design, at.of_class_logits
        with single_threaded_blas():
            of_items = np.linalg.lstsq(at.of_cells, _chances(problem, self.draws).T)[0]
            totals = [(design.T * problem.sizes @ shares).ravel() for shares in _proportions(self.sample, self.draws)]
            scores = np.array(totals) @ jacobian.reshape(len(totals[0]), jacobian.shape[2])
            information = fisher_information(design, problem.sizes, at.proportions, jacobian)
            of_structure = np.linalg.solve(information + 1e-9 * np.eye(len(information)), scores.T)
            return np.atleast_2d(np.cov(np.vstack([of_items, of_structure]))), False

    def standard_errors(
        self,
        gradients: Gradients,
        *,
        on_boundary: np.ndarray,
        about: np.ndarray | None = None,
        by_row: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """As for a maximum. But no mean is on a boundary, and only the design can leave a quantity undetermined."""
        errors = np.full(len(on_boundary), np.nan)
        determined = np.broadcast_to(self.is_identified(gradients), errors.shape)
        if about is not None:
            determined = determined & ~self.identification.is_swapped(about)
        if self.information is not None:
            with single_threaded_blas():
                rows = gradients(self.derivatives)
                variances = self._linearized_variances(rows, by_row)
                if self.errors == "robust":
                    # The sandwich has the sampling of students alone, and not what the prior leaves open.
                    directions = rows @ self._bread[0]
                    variances += (directions * (rows - directions @ self.information.outer_product)).sum(axis=1).clip(0)
                errors = np.sqrt(variances)
        return np.where(determined & (errors > 0), errors, np.nan), np.where(determined, "estimated", "undetermined")

    def cautions(self) -> list[str]:
        """None but that there are no errors: the others concern the information at a maximum."""
        return super().cautions() if self.information is None else []
