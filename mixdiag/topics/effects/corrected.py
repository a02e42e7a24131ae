"""Our default inference: a regression on calibrated mastery, with errors that carry every estimated part."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from mixdiag.topics.covariates import Covariates
from mixdiag.topics.effects.calibration import Calibration, calibrate
from mixdiag.topics.effects.class_logits import Features
from mixdiag.topics.effects.estimates import Estimates
from mixdiag.topics.effects.regression import Regression

LEAST_INFORMATION = 0.1
"""A mastery term is withheld when the test keeps less than this share of what true mastery would tell about it."""


@dataclass(frozen=True)
class Corrected:
    """The part of the analysis that is the same for every outcome."""

    covariates: Covariates

    @cached_property
    def _writers(self) -> tuple[np.ndarray, np.ndarray]:
        """The writers' rows in the diagnosis, and each document's writer among them."""
        return np.unique(self.covariates.mastery_rows, return_inverse=True)

    @cached_property
    def calibration(self) -> Calibration | None:
        covariates = self.covariates
        if covariates.mastery is None:
            return None
        writers, writer_of = self._writers
        # A covariate recurs in its interactions with attributes, and is wanted once.
        varying = {column.tobytes(): column for column in covariates.observed.T if np.ptp(column) > 0}
        columns = np.column_stack([covariates.weights, *varying.values()])
        by_writer = pd.DataFrame(columns).groupby(writer_of).mean().to_numpy()
        return calibrate(covariates.mastery, writers, by_writer[:, 1:], by_writer[:, 0])

    @cached_property
    def _of_classes(self) -> np.ndarray:
        assert self.covariates.mastery is not None
        return self.covariates.prevalence.of_classes(self.covariates.mastery)

    @cached_property
    def regression(self) -> Regression:
        design = self.covariates.observed
        if self.calibration:
            design = design * (self.calibration.posterior @ self._of_classes)[self._writers[1]]
        return Regression(design, self.covariates.weights, self.covariates.clusters)

    @cached_property
    def information(self) -> np.ndarray:
        """For each term, its precision as a share of what it would be with mastery known."""
        observed = self.covariates.observed
        if not self.calibration:
            return np.ones(observed.shape[1])
        mass = self.calibration.posterior[self._writers[1]] * self.covariates.weights[:, None]
        gram = Features(self._of_classes, observed, np.arange(observed.shape[1])).cross_products(mass)
        return np.diag(np.linalg.pinv(gram, hermitian=True)) / np.diag(self.regression.inverse_gram)

    @cached_property
    def not_identified(self) -> str:
        """Why no effect can be given, or nothing."""
        mastery, used = self.covariates.mastery, self.covariates.prevalence.attributes
        if mastery is None or not (names := [name for name in used if name in mastery.undetermined]):
            return ""
        return f"the diagnosis is not identified: the test does not determine mastery of {', '.join(names)}"

    def estimate(self, outcomes: np.ndarray, mixing: np.ndarray | None = None) -> tuple[Estimates, np.ndarray]:
        """Regress `outcomes` (documents x outcomes), whose own definition has the errors `mixing`.

        Also returns each cluster's influence (clusters x terms x outcomes). It leaves `mixing` out, as a test that a
        term has no effect at all should: no mixture of zeros differs from zero.
        """
        n_terms, n_outcomes = self.covariates.observed.shape[1], outcomes.shape[1]
        if self.not_identified:
            return Estimates.withheld(n_terms, n_outcomes, self.not_identified), np.zeros((0, n_terms, n_outcomes))
        regression = self.regression
        coefficients = regression.coefficients(outcomes)
        residuals = outcomes - regression.design @ coefficients
        errors = regression.influence(residuals)
        if self.calibration:
            errors = self._with_mastery_errors(errors, coefficients, residuals)
        covariances = _cross_products(errors)
        if mixing is not None:
            covariances += _cross_products(coefficients @ mixing) / len(mixing)
        too_weak = self.information < LEAST_INFORMATION
        coefficients[too_weak] = np.nan
        notes = map(_note, self.information, regression.rests_on_one_cluster)
        return Estimates(coefficients, covariances, regression.degrees_of_freedom, tuple(notes)), errors

    def _with_mastery_errors(self, errors: np.ndarray, coefficients: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        """Add each tested student's influence through the calibration. Those without an essay stand alone."""
        assert self.calibration is not None
        covariates, writer_of = self.covariates, self._writers[1]
        units = np.full(len(self.calibration.mastery.ids), -1)
        units[covariates.mastery_rows] = covariates.clusters
        n_alone = int((units < 0).sum())
        units[units < 0] = len(errors) + np.arange(n_alone)
        errors = np.concatenate([errors, np.zeros((n_alone, *errors.shape[1:]))])
        for term, outcome in np.ndindex(coefficients.shape):
            by_design = self.regression.by_design(coefficients[:, outcome], residuals[:, outcome], term)
            by_writer = np.column_stack([np.bincount(writer_of, each) for each in (by_design * covariates.observed).T])
            errors[:, term, outcome] += np.bincount(units, self.calibration.influence(by_writer @ self._of_classes.T))
        return errors


def _cross_products(errors: np.ndarray) -> np.ndarray:
    return np.array([own.T @ own for own in np.moveaxis(errors, 2, 0)])


def _note(information: float, rests_on_one_cluster: bool) -> str:
    if information < LEAST_INFORMATION:
        return (
            f"mastery is measured too weakly to correct for: the test keeps {information:.0%} of the information on "
            f"this term, and {LEAST_INFORMATION:.0%} is needed"
        )
    return "one student or cluster alone determines this term, so it has no error" if rests_on_one_cluster else ""


def joint_test(estimates: Estimates, errors: np.ndarray, terms: np.ndarray) -> dict[str, float | str]:
    """Hotelling's test that the `terms` (a mask) are zero for every topic. The last topic follows from the others."""
    coefficients = estimates.coefficients[terms, :-1].ravel()
    n_tested, left = len(coefficients), estimates.degrees_of_freedom - len(coefficients) + 1
    note = next((note for note, tested in zip(estimates.notes, terms, strict=True) if tested and note), "")
    note = note or ("" if left > 0 else "there are fewer clusters than coefficients to test")
    statistic = np.nan
    if not note:
        own = errors[:, terms, :-1].reshape(-1, n_tested)
        wald = coefficients @ np.linalg.pinv(own.T @ own, hermitian=True) @ coefficients
        statistic = wald * left / (estimates.degrees_of_freedom * n_tested)
    left = max(left, 0)
    return {"f": statistic, "df1": n_tested, "df2": left, "p_value": fdtrc(n_tested, left, statistic), "note": note}
