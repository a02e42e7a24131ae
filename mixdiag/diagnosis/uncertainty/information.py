"""Students' scores (gradients of their log-likelihoods), and the information matrices made from them."""

from dataclasses import replace
from functools import cached_property, reduce

import numpy as np

from mixdiag.core.parallel import map_blocks
from mixdiag.diagnosis.estimation.structures import Parametric, fisher_information, mean_derivative, second_moment
from mixdiag.diagnosis.uncertainty.derivatives import Derivatives
from mixdiag.diagnosis.uncertainty.residuals import MANY_STUDENTS, NEGLIGIBLE, products_by_class, products_by_tables
from mixdiag.latent.likelihood import expected_counts, pattern_posterior, row_blocks
from mixdiag.numerics.inverse import ScaledSpectrum
from mixdiag.stats.survey import Part, SurveyDesign

MAX_CELLS = 4096  # in all items together; information matrices are square in them
_TINY = 1e-300  # a proportion
_TILE_CELLS = 2**21  # in the arrays for some of the classes


class Information:
    def __init__(self, derivatives: Derivatives) -> None:
        self.at = derivatives
        self.problem = derivatives.problem
        self.patterns = derivatives.problem.patterns
        self.design = self.problem.structure.design
        self.cells = self.problem.items.cells
        self.marginal = np.empty(len(self.patterns.weights))  # filled by `_scores`

    def _blocks(self) -> list[slice]:
        widest = max(len(self.at.cells), self.cells.shape[1] * self.design.shape[1])
        return row_blocks(len(self.marginal), widest, at_least=128 if self.cells.shape[1] > 4096 else 1024)

    @cached_property
    def _membership(self) -> np.ndarray:
        """Classes x cells."""
        membership = np.zeros((self.cells.shape[1], len(self.at.cells)))
        membership[np.arange(self.cells.shape[1]), self.cells] = 1
        return membership

    def _scores(self, rows: slice, factors: np.ndarray | float = 1.0) -> tuple[np.ndarray, np.ndarray]:
        """By pattern, times `factors`: its score in the cells' logits, then in the structure's parameters.

        The latter is a posterior mean less a prior mean. The prior mean is returned too, for each row of the design.
        """
        at = self.at
        steps = self.patterns.steps[rows]
        groups = self.patterns.groups[rows]
        present = slice(groups[0], groups[-1] + 1)
        classes, self.marginal[rows] = pattern_posterior(self.patterns, rows, at.success, at.proportions)
        means = mean_derivative(self.design[present], at.proportions[present], at.of_class_logits)
        classes *= factors
        outcomes = steps.take(self.problem.items.step_of_cell, axis=1)
        residuals = outcomes - at.cells
        if steps.min() < 0:
            residuals *= outcomes >= 0
        scores = np.empty((len(steps), len(at.cells) + means.shape[1]))
        np.multiply(classes @ self._membership, residuals, out=scores[:, : len(at.cells)])
        posterior_means = mean_derivative(self.design[groups], classes, at.of_class_logits)
        np.subtract(posterior_means, means[groups - groups[0]] * factors, out=scores[:, len(at.cells) :])
        return scores, means

    @cached_property
    def _to_free(self) -> np.ndarray:
        """The matrix that takes `_scores` to scores in the free parameters."""
        structure = self.at.padded(structure=np.eye(self.at.of_class_logits.shape[2]))
        return np.vstack([self.at.padded(items=self.at.of_cell_logits), structure])

    @cached_property
    def _sums(self) -> list[np.ndarray]:
        """Weighted sums of outer products: of `_scores` with themselves, with the prior means, and of those."""

        def sums(rows: slice) -> list[np.ndarray]:
            groups = self.patterns.groups[rows]
            weights = self.patterns.weights[rows]
            roots = np.sqrt(weights)[:, None]
            scores, means = self._scores(rows, roots)
            if len(means) == 1:
                return [scores.T @ scores, scores.T @ roots @ means, weights.sum() * means.T @ means]
            means = means[groups - groups[0]] * roots
            return [scores.T @ scores, scores.T @ means, means.T @ means]

        parts = map_blocks(sums, self._blocks())
        return reduce(lambda totals, more: list(map(np.add, totals, more)), parts)

    @cached_property
    def outer_product(self) -> np.ndarray:
        """The weighted sum of the scores' outer products."""
        return self._to_free.T @ self._sums[0] @ self._to_free

    def score_variance(self, weights: np.ndarray, survey: SurveyDesign) -> np.ndarray:
        """The variance of the weighted sum of scores under the design: the sandwich's meat."""
        totals = survey.totals(weights, self.patterns.index)
        parts = map_blocks(lambda rows: totals.part(self._scores(rows)[0], rows), self._blocks())
        return self._to_free.T @ totals.variance(parts) @ self._to_free

    def influence_variances(
        self, directions: np.ndarray, by_row: np.ndarray, weights: np.ndarray, survey: SurveyDesign
    ) -> np.ndarray:
        """The variances of totals to which a student adds `score @ directions`, and their design row of `by_row`."""
        totals = survey.totals(weights, self.patterns.index, diagonal=True)
        to_values = self._to_free @ directions

        def part(rows: slice) -> Part:
            return totals.part(self._scores(rows)[0] @ to_values + by_row[self.patterns.groups[rows]], rows)

        return totals.variance(map_blocks(part, self._blocks()))

    def scores_along(self, direction: np.ndarray) -> np.ndarray:
        """Each pattern's score times `direction`."""
        at = self.at
        n_items = at.n_item_parameters
        in_logits = (at.of_cell_logits @ direction[:n_items])[self.cells]
        in_classes = at.of_class_logits @ direction[n_items:]

        def along(rows: slice) -> np.ndarray:
            steps = self.patterns.steps[rows]
            groups = self.patterns.groups[rows]
            priors = at.proportions[groups]
            classes = pattern_posterior(self.patterns, rows, at.success, at.proportions)[0]
            of_items = (steps == 1) @ in_logits - (steps >= 0) @ (in_logits * at.success)
            return (classes * of_items + (classes - priors) * (self.design[groups] @ in_classes)).sum(axis=1)

        return np.concatenate(list(map_blocks(along, self._blocks())))

    @cached_property
    def observed(self) -> np.ndarray:
        """Minus the Hessian, by Louis (1982): the information were the classes seen, less the posterior variance."""
        at = self.at
        _, with_means, of_means = self._sums
        crossed = at.padded(structure=self._to_free.T @ with_means)
        of_means = at.padded(structure=at.padded(structure=of_means).T)
        posterior_mean_squares = self.outer_product + crossed + crossed.T + of_means
        return self._complete() + posterior_mean_squares - self._complete_score_squares()

    def _complete(self) -> np.ndarray:
        at = self.at
        structure = self.problem.structure
        n_items = at.n_item_parameters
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
        at = self.at
        logits = at.of_cell_logits
        blocks = row_blocks(len(self.marginal), 2**18, at_least=2 * MANY_STUDENTS)
        products = sum(map_blocks(self._residual_products, blocks), np.zeros(()))
        crossed = logits.T @ sum(map(self._residual_totals, range(self.design.shape[1])))
        structure = second_moment(self.design, at.classes - self.problem.imaginary, at.of_class_logits)
        return np.block([[logits.T @ products @ logits, crossed], [crossed.T, structure]])

    @cached_property
    def _possible(self) -> np.ndarray:
        """The classes in which anyone may be."""
        return np.flatnonzero(self.at.classes.sum(axis=0) > NEGLIGIBLE)

    def _residual_products(self, rows: slice) -> np.ndarray:
        """Cells x cells."""
        at = self.at
        patterns, present = self.patterns.part(rows)
        n_students, n_steps = patterns.steps.shape
        n_cells = len(at.cells)
        products = np.zeros(n_cells**2)
        products_of = products_by_tables if n_students >= MANY_STUDENTS else products_by_class
        n_tiles = -(-len(self._possible) * max(n_students, n_steps**2) // _TILE_CELLS)
        for tile in np.array_split(self._possible, min(n_tiles, len(self._possible))):
            success = at.success[:, tile]
            priors = np.maximum(at.proportions[present, tile], _TINY)
            shares, of_tile = pattern_posterior(patterns, slice(0, n_students), success, priors)
            shares *= (patterns.weights * np.exp(of_tile - self.marginal[rows]))[:, None]
            cells = self.cells[:, tile].T
            pairs = cells[:, :, None] * n_cells + cells[:, None]
            np.add.at(products, pairs.ravel(), products_of(patterns.steps, success, shares).ravel())
        return products.reshape(n_cells, n_cells)

    def _residual_totals(self, column: int) -> np.ndarray:
        """Cells x the structure's parameters, for one column of the design."""
        at, possible = self.at, self._possible
        success = at.success[:, possible]
        weighted = replace(self.patterns, weights=self.patterns.weights * self.design[self.patterns.groups, column])
        counts = expected_counts(weighted, success, np.maximum(at.proportions[:, possible], _TINY))
        by_cell = np.zeros((len(at.cells), len(possible)))
        by_cell[self.cells[:, possible], np.arange(len(possible))] = counts.successes - success * counts.attempts
        return by_cell @ at.of_class_logits[column, possible]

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
