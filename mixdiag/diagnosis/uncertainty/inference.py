"""Standard errors. A quantity that the design or the data do not determine gets none."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from mixdiag.core.cautions import Caution, Concern
from mixdiag.core.errors import option
from mixdiag.core.parallel import single_threaded_blas
from mixdiag.diagnosis.uncertainty.derivatives import Derivatives
from mixdiag.diagnosis.uncertainty.identifiability import NOT_IDENTIFIED, Identification
from mixdiag.diagnosis.uncertainty.information import MAX_CELLS, Information
from mixdiag.diagnosis.uncertainty.replicates import ReplicateChanges
from mixdiag.diagnosis.uncertainty.rivals import Rivals, find_rivals
from mixdiag.latent.likelihood import row_blocks
from mixdiag.latent.sample import Sample
from mixdiag.numerics.acceleration import FixedPoint
from mixdiag.stats.significance import t_test

Gradients = Callable[[Derivatives], np.ndarray]  # of some quantities, in all free parameters


@dataclass(frozen=True, eq=False)
class Inference:
    """The uncertainty about a maximum. `errors` is the option of `LCDM`, as it was resolved."""

    derivatives: Derivatives
    identification: Identification
    errors: str
    ends: tuple[FixedPoint, ...] = field(default=(), kw_only=True)  # of the starts

    @property
    def sample(self) -> Sample:
        return self.identification.sample

    @cached_property
    def replicate_changes(self) -> ReplicateChanges | None:
        """The refits under replicate weights, if there are any."""
        if self.sample.replicates is None:
            return None
        with single_threaded_blas():
            return ReplicateChanges(self.derivatives, self.sample.student_weights(), self.sample.replicates)

    @cached_property
    def rivals(self) -> Rivals | None:
        """Other solutions that could well be the best in another sample."""
        with single_threaded_blas():
            return find_rivals(self.derivatives, self.ends, self.sample)

    @cached_property
    def information(self) -> Information | None:
        return Information(self.derivatives) if len(self.derivatives.cells) <= MAX_CELLS else None

    @cached_property
    def _bread(self) -> tuple[np.ndarray, bool]:
        """The inverse information, and whether the outer product had to stand in for the observed."""
        assert self.information is not None
        with single_threaded_blas():
            inverse = None if self.errors == "outer-product" else self.information.inverse(self.information.observed)
            if inverse is not None:
                return inverse, False
            return np.asarray(self.information.inverse(self.information.outer_product)), self.errors != "outer-product"

    @cached_property
    def covariance(self) -> np.ndarray | None:
        """Of the free parameters of `derivatives`; None if the model is too large."""
        if self.information is None:
            return None
        bread = self._bread[0]
        sample = self.sample
        if self.errors != "robust":
            return bread
        with single_threaded_blas():
            return bread @ self.information.score_variance(sample.student_weights(), sample.survey) @ bread

    def is_identified(self, gradients: Gradients) -> np.ndarray:
        """For each quantity, whether the design could determine it; one True for all, if nothing speaks against it."""
        generic = self.identification.generic if self.identification.verdict[0] == NOT_IDENTIFIED else None
        with single_threaded_blas():
            return np.array(True) if generic is None else generic.determines(gradients(generic.at))

    def standard_errors(
        self,
        gradients: Gradients,
        *,
        on_boundary: np.ndarray,
        about: np.ndarray | None = None,
        by_row: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each quantity's standard error, and its status: estimated, boundary or undetermined.

        `about` (quantities x attributes) marks the attributes that each is about: no gradient shows a swap of names.
        `by_row` (rows of the design x quantities) is for means over the students' groups or covariates, which are
        sampled too: each row's value less the mean.
        """
        errors = np.full(len(on_boundary), np.nan)
        determined = self.is_identified(gradients)
        if about is not None:
            determined = determined & ~self.identification.is_swapped(about)
        with single_threaded_blas():
            if self.information is not None:
                rows = gradients(self.derivatives)
                determined = determined & (self.information.determines(rows) | on_boundary)
            if self.replicate_changes is not None:
                errors = np.sqrt(self._replicate_variances(gradients(self.replicate_changes), by_row))
            elif self.information is not None:
                errors = np.sqrt(self._linearized_variances(rows, by_row))
        status = np.where(determined, np.where(on_boundary, "boundary", "estimated"), "undetermined")
        return np.where((status == "estimated") & (errors > 0), errors, np.nan), status

    def _replicate_variances(self, changes: np.ndarray, by_row: np.ndarray | None) -> np.ndarray:
        sample = self.sample
        replicates = sample.replicates
        assert replicates is not None
        if by_row is not None:
            weights = replicates.factors.T * sample.student_weights()
            mixtures = np.array([np.bincount(np.asarray(sample.rows), each) / each.sum() for each in weights])
            changes = changes + (mixtures @ by_row).T
        return replicates.scale * (changes**2).sum(axis=1)

    def _linearized_variances(self, rows: np.ndarray, by_row: np.ndarray | None) -> np.ndarray:
        sample = self.sample
        shares = sample.student_weights() / len(sample.ids)
        if by_row is not None and self.errors == "robust" and self.information is not None:
            # A school's mix of covariates may go with its residuals, so the two parts are not independent.
            directions = self._bread[0] @ rows.T * len(sample.ids)
            return self.information.influence_variances(directions, by_row, shares, sample.survey)
        variances = np.einsum("qp,qp->q", rows @ self.covariance, rows).clip(0)
        if by_row is None:
            return variances
        totals = sample.survey.totals(shares, sample.rows, diagonal=True)
        return variances + totals.variance([totals.part(by_row)])

    @property
    def degrees_of_freedom(self) -> float:
        return self.sample.survey.degrees_of_freedom

    def wald(self, estimates: np.ndarray, errors: np.ndarray) -> dict[str, np.ndarray]:
        """Two-sided p-values against zero, and 95% intervals."""
        return t_test(estimates, errors, self.degrees_of_freedom)

    def cautions(self) -> list[str]:
        if self.information is None:
            if self.sample.replicates is not None:
                return []
            return [f"There are no standard errors: the items have more than {MAX_CELLS:,} mastery patterns in all."]
        found = []
        if self.derivatives.holds_proportions:
            found.append(
                "There are too many profiles to allow for the uncertainty of their proportions, so the items' standard "
                "errors are somewhat small. "
                f"{option('structure', 'higher-order')} needs far fewer parameters."
            )
        if self._bread[1]:
            found.append(
                "The observed information is not positive definite, so standard errors use the outer product of the "
                f"scores. The model may be too rich for these data: try {option('prior', 1)}, a lower "
                f"{option('order')} or a simpler {option('model')}."
            )
        flat = self.derivatives.n_parameters - self.information.rank
        if flat and self.identification.verdict[0] != NOT_IDENTIFIED:
            found.append(
                Caution(
                    Concern.IDENTIFICATION,
                    f"These responses leave {flat} combinations of parameters undetermined; estimates that depend "
                    f"on them have no standard error. Use more students or a simpler {option('model')}.",
                )
            )
        if self.replicate_changes is not None and (count := self.replicate_changes.n_unconverged):
            found.append(f"The fit did not converge under {count} replicate weights, so standard errors are rough.")
        return found

    def item_influence(self, sensitivity: np.ndarray) -> np.ndarray:
        """Each student's influence on `sum(sensitivity * log_likelihoods)` through the estimated item parameters."""
        at = self.derivatives
        sample = self.sample
        if self.information is None or not at.n_item_parameters:
            return np.zeros(len(sample.ids))
        with single_threaded_blas():
            in_logits = np.zeros_like(at.success)
            for rows in row_blocks(*sample.scores.shape):
                steps = self.identification.steps.expand(sample.scores[rows])
                in_logits += (steps == 1).T @ sensitivity[rows] - at.success * ((steps >= 0).T @ sensitivity[rows])
            in_cells = np.bincount(at.problem.items.cells.ravel(), in_logits.ravel(), len(at.cells))
            direction = self._bread[0][:, : at.n_item_parameters] @ (in_cells @ at.of_cell_logits)
            return sample.student_weights() * self.information.scores_along(direction)[at.problem.patterns.index]
