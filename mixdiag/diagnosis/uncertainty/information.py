"""Students' scores (gradients of their log-likelihoods), and the information matrices made from them."""

from functools import cached_property

import numpy as np

from mixdiag.core.parallel import map_blocks
from mixdiag.diagnosis.estimation.structures import Parametric, fisher_information, mean_derivative, second_moment
from mixdiag.diagnosis.uncertainty.derivatives import Derivatives
from mixdiag.latent.likelihood import log_likelihoods, posterior, row_blocks
from mixdiag.numerics.inverse import ScaledSpectrum
from mixdiag.stats.survey import Part, SurveyDesign

MAX_CELLS = 4096  # in all items together; information matrices are square in them
_NEGLIGIBLE = 1e-9  # a posterior probability


class Information:
    def __init__(self, derivatives: Derivatives) -> None:
        self.at, self.problem, self.patterns = derivatives, derivatives.problem, derivatives.problem.patterns
        self.design, self.cells = self.problem.structure.design, self.problem.items.cells
        self.marginal = np.empty(len(self.patterns.weights))  # filled by `_score_parts`

    def _blocks(self) -> list[slice]:
        widest = max(len(self.at.cells), self.cells.shape[1] * self.design.shape[1])
        return row_blocks(len(self.marginal), widest, at_least=128 if self.cells.shape[1] > 4096 else 1024)

    @cached_property
    def _membership(self) -> np.ndarray:
        """Classes x cells."""
        membership = np.zeros((self.cells.shape[1], len(self.at.cells)))
        membership[np.arange(self.cells.shape[1]), self.cells] = 1
        return membership

    def _score_parts(self, rows: slice) -> np.ndarray:
        """By pattern: its score in the cells' logits, its score in the structure, and the prior mean of the latter."""
        at, steps, groups = self.at, self.patterns.steps[rows], self.patterns.groups[rows]
        priors, design = at.proportions[groups], self.design[groups]
        classes, self.marginal[rows] = posterior(log_likelihoods(steps, at.success), priors)
        outcomes = steps.take(self.problem.items.step_of_cell, axis=1)
        in_cells = classes @ self._membership
        in_cells *= outcomes - at.cells
        in_cells *= outcomes >= 0
        present, inverse = np.unique(groups, return_inverse=True)
        means = mean_derivative(self.design[present], at.proportions[present], at.of_class_logits)[inverse]
        return np.hstack([in_cells, mean_derivative(design, classes, at.of_class_logits) - means, means])

    def _to_free(self, *, centred: bool = True) -> np.ndarray:
        """The matrix that takes `_score_parts` to scores in the free parameters, or to posterior mean derivatives."""
        structure = self.at.padded(structure=np.eye(self.at.of_class_logits.shape[2]))
        return np.vstack([self.at.padded(items=self.at.of_cell_logits), structure, structure * (not centred)])

    def _gram(self, weights: np.ndarray) -> np.ndarray:
        def gram(rows: slice) -> np.ndarray:
            parts = self._score_parts(rows)
            parts *= np.sqrt(weights[rows, None])
            return parts.T @ parts

        return sum(map_blocks(gram, self._blocks()), np.zeros(()))

    @cached_property
    def _weighted_gram(self) -> np.ndarray:
        return self._gram(self.patterns.weights)

    @cached_property
    def outer_product(self) -> np.ndarray:
        """The weighted sum of the scores' outer products."""
        return self._to_free().T @ self._weighted_gram @ self._to_free()

    def score_variance(self, weights: np.ndarray, survey: SurveyDesign) -> np.ndarray:
        """The variance of the weighted sum of scores under the design: the sandwich's meat."""
        totals, to_free = survey.totals(weights, self.patterns.index), self._to_free()
        parts = map_blocks(lambda rows: totals.part(self._score_parts(rows) @ to_free, rows), self._blocks())
        return totals.variance(parts)

    def influence_variances(
        self, directions: np.ndarray, by_row: np.ndarray, weights: np.ndarray, survey: SurveyDesign
    ) -> np.ndarray:
        """The variances of totals to which a student adds `score @ directions`, and their design row of `by_row`."""
        totals, to_values = survey.totals(weights, self.patterns.index, diagonal=True), self._to_free() @ directions

        def part(rows: slice) -> Part:
            return totals.part(self._score_parts(rows) @ to_values + by_row[self.patterns.groups[rows]], rows)

        return totals.variance(map_blocks(part, self._blocks()))

    def scores_along(self, direction: np.ndarray) -> np.ndarray:
        """Each pattern's score times `direction`."""
        at, n_items = self.at, self.at.n_item_parameters
        in_logits = (at.of_cell_logits @ direction[:n_items])[self.cells]
        in_classes = at.of_class_logits @ direction[n_items:]

        def along(rows: slice) -> np.ndarray:
            steps, groups = self.patterns.steps[rows], self.patterns.groups[rows]
            priors = at.proportions[groups]
            classes = posterior(log_likelihoods(steps, at.success), priors)[0]
            of_items = (steps == 1) @ in_logits - (steps >= 0) @ (in_logits * at.success)
            return (classes * of_items + (classes - priors) * (self.design[groups] @ in_classes)).sum(axis=1)

        return np.concatenate(list(map_blocks(along, self._blocks())))

    @cached_property
    def observed(self) -> np.ndarray:
        """Minus the Hessian, by Louis (1982): the information were the classes seen, less the posterior variance."""
        means = self._to_free(centred=False)
        return self._complete() + means.T @ self._weighted_gram @ means - self._complete_score_squares()

    def _complete(self) -> np.ndarray:
        at, structure, n_items = self.at, self.problem.structure, self.at.n_item_parameters
        weights = np.where(at.has_log_link, at.failures, (at.successes + at.failures) * (1 - at.cells)) * at.cells
        complete = np.zeros((at.n_parameters, at.n_parameters))
        complete[:n_items, :n_items] = at.of_cell_logits.T * weights @ at.of_cell_logits
        sizes = at.classes.sum(axis=1)
        complete[n_items:, n_items:] = fisher_information(self.design, sizes, at.proportions, at.of_class_logits)
        if isinstance(structure, Parametric):
            residuals = self.design.T @ (at.classes - sizes[:, None] * at.proportions)
            curvature = structure.curvature(residuals, at.structure_values)
            complete[n_items:, n_items:] -= curvature[np.ix_(at.free_structure, at.free_structure)]
        return complete

    def _complete_score_squares(self) -> np.ndarray:
        """The posterior mean of u u', summed over students, where u is the score of a student whose class is seen."""
        at, logits = self.at, self.at.of_cell_logits
        blocks = row_blocks(len(self.marginal), 2**18, at_least=4096)
        products = sum(map_blocks(self._residual_products, blocks), np.zeros(()))
        crossed = logits.T @ products[:, len(logits) :]
        structure = second_moment(self.design, at.classes - self.problem.imaginary, at.of_class_logits)
        return np.block([[logits.T @ products[:, : len(logits)] @ logits, crossed], [crossed.T, structure]])

    def _residual_products(self, rows: slice) -> np.ndarray:
        """Cells x (cells, then the structure's parameters). Class by class, over those who may be in it."""
        at, steps, groups = self.at, self.patterns.steps[rows], self.patterns.groups[rows]
        weights, design, n_cells = self.patterns.weights[rows], self.design[groups], len(self.at.cells)
        products, crossed = np.zeros(n_cells**2), np.zeros((n_cells, at.of_class_logits.shape[2]))
        has_blanks = steps.min() < 0
        possible = np.flatnonzero(at.classes.sum(axis=0) > _NEGLIGIBLE)
        for tile in np.array_split(possible, -(-len(possible) // 256)):
            likelihoods = np.exp(log_likelihoods(steps, at.success[:, tile]) - self.marginal[rows, None])
            priors = at.proportions[groups[0] : groups[-1] + 1, tile][groups - groups[0]]
            for c, shares in zip(tile, np.ascontiguousarray((likelihoods * priors).T), strict=True):
                if len(members := np.flatnonzero(shares > _NEGLIGIBLE)):
                    outcomes, roots = steps[members], np.sqrt(shares[members] * weights[members])[:, None]
                    residuals = outcomes - at.success[:, c]
                    residuals *= roots * (outcomes >= 0) if has_blanks else roots
                    cells = self.cells[:, c]
                    products[(cells[:, None] * n_cells + cells).ravel()] += (residuals.T @ residuals).ravel()
                    crossed[cells] += residuals.T @ (design[members] * roots) @ at.of_class_logits[:, c]
        return np.hstack([products.reshape(n_cells, n_cells), crossed])

    @cached_property
    def _spectrum(self) -> ScaledSpectrum:
        return ScaledSpectrum(self.outer_product, least_diagonal=1e-6)

    @property
    def rank(self) -> int:
        """The number of directions in which the probability of some student's responses changes."""
        return self._spectrum.rank

    def determines(self, gradients: np.ndarray) -> np.ndarray:
        """For quantities with these gradients, whether they stay as they are in all other directions."""
        return self._spectrum.determines(gradients)

    def inverse(self, information: np.ndarray) -> np.ndarray | None:
        """The inverse within the determined directions; None unless `information` is positive definite there."""
        return self._spectrum.inverse_of(information)
