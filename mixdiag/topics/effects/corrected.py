"""The corrected effects: a regression on calibrated mastery, with errors that carry every estimated part."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from mixdiag.core.privacy import FEWEST_STUDENTS
from mixdiag.diagnosis import Mastery
from mixdiag.stats.grouping import summing_matrix
from mixdiag.stats.regression import Regression
from mixdiag.stats.survey import SurveyDesign
from mixdiag.topics.covariates.prevalence import Covariates
from mixdiag.topics.effects.calibration import Calibration, calibrate, with_skipped_answers
from mixdiag.topics.effects.class_logits import Features, row_sums
from mixdiag.topics.effects.estimates import Estimates
from mixdiag.topics.effects.omitted import Omitted

LEAST_INFORMATION = 0.1
"""A mastery term is withheld when the test keeps less than this share of what true mastery would tell about it."""

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Corrected:
    """The part of the analysis that is the same for every outcome."""

    covariates: Covariates

    @cached_property
    def _writers(self) -> tuple[np.ndarray, np.ndarray]:
        """The writers' rows in the diagnosis, and each document's writer among them."""
        return np.unique(self.covariates.mastery_rows, return_inverse=True)

    @cached_property
    def _answers(self) -> tuple[Mastery, np.ndarray]:
        """The diagnosis with rows for skipped answers, and each row's student."""
        assert self.covariates.mastery is not None
        return with_skipped_answers(self.covariates.mastery, self._writers[0], np.bincount(self._writers[1]))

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
        weights = np.bincount(writer_of, covariates.weights)
        return calibrate(self._answers[0], writers, by_writer[:, 1:], weights / weights.mean())

    @cached_property
    def of_students(self) -> Calibration | None:
        """The calibration in which a student counts once, however many answers they wrote."""
        mastery = self.covariates.mastery
        if mastery is None or self._answers[0] is mastery:
            return self.calibration
        writers = self._writers[0]
        return calibrate(mastery, writers, np.empty((len(writers), 0)), mastery.weights[writers])

    @cached_property
    def _posterior(self) -> np.ndarray:
        """Documents x classes."""
        assert self.calibration is not None
        return self.calibration.posterior[self._writers[1]]

    @cached_property
    def _omitted(self) -> Omitted:
        covariates = self.covariates
        mastery = self.covariates.mastery
        assert mastery is not None
        observed = covariates.observed
        passed_over = {*covariates.prevalence.attributes, *mastery.undetermined}
        terms = Features(covariates.of_classes, observed, np.arange(observed.shape[1]))
        patterns = mastery.patterns[:, [name not in passed_over for name in mastery.attributes]].astype(float)
        return Omitted.learn(terms, patterns, self._posterior, covariates.weights)

    @cached_property
    def regression(self) -> Regression:
        """Its first columns are the formula's terms; the others, such as omitted attributes, are held fixed."""
        design = self.covariates.observed
        if self.calibration:
            design = np.hstack([self._omitted.terms.per_student(self._posterior), self._omitted.columns])
        return Regression(design, self.covariates.weights, self.covariates.clusters)

    @cached_property
    def information(self) -> np.ndarray:
        """For each term, its precision as a share of what it would be with mastery known."""
        n_terms = len(self.covariates.prevalence.columns)
        if not self.calibration:
            return np.ones(n_terms)
        return np.diag(self._omitted.inverse_gram)[:n_terms] / np.diag(self.regression.inverse_gram)[:n_terms]

    @cached_property
    def too_few(self) -> np.ndarray:
        """The terms whose masters, or whose non-masters, are too few to be described."""
        covariates = self.covariates
        n_terms = len(covariates.prevalence.columns)
        if covariates.mastery is None:
            return np.zeros(n_terms, bool)
        of_classes = covariates.of_classes[:, :n_terms]
        concerned = summing_matrix(self._writers[1]) @ (covariates.observed[:, :n_terms] != 0) > 0
        masters = (covariates.mastery.posterior[self._writers[0]] @ of_classes * concerned).sum(axis=0)
        fewest = np.minimum(masters, concerned.sum(axis=0) - masters)
        return (of_classes.min(axis=0) == 0) & (fewest.round() < FEWEST_STUDENTS)

    @cached_property
    def _units(self) -> SurveyDesign:
        """The sampling design with a row for each cluster."""
        sampling = self.covariates.sampling.take(np.unique(self.covariates.clusters, return_index=True)[1])
        return replace(sampling, clusters=None)

    def variance(self, errors: np.ndarray) -> np.ndarray:
        """The covariance of estimates, from each cluster's influence on them and then each other tested student's."""
        units = self._units
        # Leaving a cluster out already makes up for the fitted mean, which the survey variance would do again.
        scale = 1 if units.replicates else 1 - 1 / units.n_rows
        others = errors[units.n_rows :]
        return scale * units.variance(errors[: units.n_rows]) + others.T @ others

    @cached_property
    def not_identified(self) -> str:
        """Why no effect can be given, or nothing."""
        mastery = self.covariates.mastery
        used = self.covariates.prevalence.attributes
        if mastery is None or not (names := [name for name in used if name in mastery.undetermined]):
            return ""
        return f"the diagnosis is not identified: the test does not determine mastery of {', '.join(names)}"

    def estimate(self, outcomes: np.ndarray, mixing: np.ndarray | None = None) -> tuple[Estimates, np.ndarray]:
        """Regress `outcomes` (documents x outcomes), whose own definition has the errors `mixing`.

        Also returns each cluster's influence (clusters x terms x outcomes). It leaves `mixing` out, as a test that a
        term has no effect at all should: no mixture of zeros differs from zero.
        """
        n_terms = len(self.covariates.prevalence.columns)
        n_outcomes = outcomes.shape[1]
        if self.not_identified:
            return Estimates.withheld(n_terms, n_outcomes, self.not_identified), np.zeros((0, n_terms, n_outcomes))
        regression = self.regression
        means = outcomes.mean(axis=0)
        outcomes = (outcomes - means) * (np.ptp(outcomes, axis=0) > _ROUNDING)  # rounding errors are not to be tested
        coefficients = regression.coefficients(outcomes)
        residuals = outcomes - regression.design @ coefficients
        errors = regression.influence(residuals)[:, :n_terms]
        if self.calibration:
            errors = self._with_mastery_errors(errors, coefficients, residuals)
        coefficients = coefficients[:n_terms]
        covariances = np.array([self.variance(own) for own in np.moveaxis(errors, 2, 0)])
        coefficients[0] += means
        if mixing is not None:
            changes = coefficients @ mixing
            covariances += np.einsum("rto,ruo->otu", changes, changes) / len(mixing)
        too_weak = self.information < LEAST_INFORMATION
        coefficients[too_weak] = np.nan
        notes = map(_note, self.information, regression.rests_on_one_cluster)
        freedom = np.minimum(regression.degrees_of_freedom[:n_terms], self._units.degrees_of_freedom)
        return Estimates(coefficients, covariances, freedom, tuple(notes)).without(self.too_few), errors

    def _with_mastery_errors(self, errors: np.ndarray, coefficients: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        """Add each tested student's influence through the calibration. Those without an essay stand alone."""
        assert self.calibration is not None
        covariates = self.covariates
        omitted = self._omitted
        students = self._answers[1]
        units = np.full(students.max() + 1, -1)
        units[covariates.mastery_rows] = covariates.clusters
        n_alone = int((units < 0).sum())
        units[units < 0] = len(errors) + np.arange(n_alone)
        errors = np.concatenate([errors, np.zeros((n_alone, *errors.shape[1:]))])
        by_writer = summing_matrix(self._writers[1])
        for term, outcome in np.ndindex(errors.shape[1:]):
            by_design = self.regression.by_design(coefficients[:, outcome], residuals[:, outcome], term)
            by_posterior = omitted.by_posterior(by_design)
            if len(of_omitted := coefficients[covariates.observed.shape[1] :, outcome]):
                by_slopes = covariates.weights[:, None] * omitted.by_mass(of_omitted, term)
                by_posterior += by_slopes
                direct = row_sums(by_slopes * self._posterior)
                errors[:, term, outcome] += np.bincount(covariates.clusters, direct, len(errors))
            through_mastery = self.calibration.influence(by_writer @ by_posterior)
            errors[:, term, outcome] += np.bincount(units[students], through_mastery)
        return errors


def _note(information: float, rests_on_one_cluster: bool) -> str:
    if information < LEAST_INFORMATION:
        return (
            f"mastery is measured too weakly to correct for: the test keeps {np.floor(100 * information):.0f}% of the "
            f"information on this term, and {LEAST_INFORMATION:.0%} is needed"
        )
    return "one student or cluster alone determines this term, so it has no error" if rests_on_one_cluster else ""


def joint_test(
    corrected: Corrected, estimates: Estimates, errors: np.ndarray, terms: np.ndarray
) -> dict[str, float | str]:
    """Hotelling's test that the `terms` (a mask) are zero for every topic. The last topic follows from the others."""
    coefficients = estimates.coefficients[terms, :-1].ravel()
    n_tested = len(coefficients)
    n_outcomes = estimates.coefficients.shape[1] - 1
    freedom = corrected.regression.joint_freedom(np.flatnonzero(terms).tolist(), n_outcomes)
    freedom = min(freedom, corrected.covariates.sampling.degrees_of_freedom)
    left = freedom - n_tested + 1
    # The term with the fewest students behind it has the heaviest tail, which decides when the test rejects.
    df2 = min(left, estimates.degrees_of_freedom[terms].min() - n_outcomes + 1)
    note = next((note for note, tested in zip(estimates.notes, terms, strict=True) if tested and note), "")
    note = note or ("" if df2 >= 1 else "too few students or clusters stand behind a term to test it on all topics")
    if note:
        return {"f": np.nan, "df1": n_tested, "df2": np.nan, "p_value": np.nan, "note": note}
    own = errors[:, terms, :-1].reshape(-1, n_tested)
    se = np.maximum(np.linalg.norm(own, axis=0), np.finfo(float).tiny)  # so that the terms' units do not matter
    wald = (coefficients / se) @ np.linalg.pinv(corrected.variance(own / se), hermitian=True) @ (coefficients / se)
    statistic = wald * left / (freedom * n_tested)
    return {"f": statistic, "df1": n_tested, "df2": df2, "p_value": fdtrc(n_tested, df2, statistic), "note": ""}
