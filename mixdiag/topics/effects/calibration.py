"""Each writer's class probabilities, given the items, having an essay, and the other covariates.

An outcome regressed on these probabilities has the coefficients that it would have on true mastery. The essays
themselves never enter, so they cannot change what mastery means.
"""

from dataclasses import dataclass, replace
from itertools import combinations
from math import comb

import numpy as np

from mixdiag.diagnosis import Mastery
from mixdiag.topics.effects.class_logits import ClassLogit, Features, centred, fit_event, fit_prior, normalised

_MAX_CLASS_TERMS = 63  # saturated up to six attributes
_SHARES_SD = 1.0  # with a wider one, a small sample's class shares would lose the diagnosis's prior
_SELECTION_SD = 2.5
_COVARIATE_SD = 2.5
_TINY = 1e-12


@dataclass(frozen=True)
class Calibration:
    """Three models in a row: the class shares, who has an essay, and mastery given the covariates."""

    mastery: Mastery
    writers: np.ndarray  # their rows in `mastery`
    shares: ClassLogit
    selection: ClassLogit | None
    covariates: ClassLogit | None

    @property
    def of_everyone(self) -> np.ndarray:
        """Class probabilities of all who took the test, given whether they have an essay."""
        return (self.selection or self.shares).point.posterior

    @property
    def posterior(self) -> np.ndarray:
        """Writers x classes."""
        return self.covariates.point.posterior if self.covariates else self.of_everyone[self.writers]

    def influence(self, by_posterior: np.ndarray) -> np.ndarray:
        """Each tested student's influence on a statistic, through the item parameters and the three models."""
        influence = np.zeros(len(self.mastery.ids))
        of_writers = centred(by_posterior, self.posterior)
        if self.covariates:
            back = self.covariates.backward(of_writers)
            before = self.of_everyone[self.writers]
            weights = self.shares.weights[self.writers]
            by_shares = back.by_log_shares / np.maximum(weights @ before, _TINY)
            influence[self.writers] = back.influence + weights * (before @ by_shares)
            of_writers = back.by_log_posterior + weights[:, None] * centred(by_shares[None], before)
        sensitivity = np.zeros_like(self.of_everyone)
        sensitivity[self.writers] = of_writers
        for model in filter(None, (self.selection, self.shares)):
            back = model.backward(sensitivity)
            influence = influence + back.influence
            sensitivity = back.by_log_posterior
        return influence + self.mastery.item_influence(sensitivity)


def calibrate(mastery: Mastery, writers: np.ndarray, covariates: np.ndarray, weights: np.ndarray) -> Calibration:
    """`covariates` (writers x variables, no intercept) and `weights` are those of the regression to come."""
    n_students = len(mastery.ids)
    patterns = mastery.patterns.astype(float)
    tested_weights = mastery.weights
    class_terms = _class_terms(patterns)

    log_shares = np.log(np.maximum(mastery.class_proportions, _TINY))
    log_posterior, _ = normalised(mastery.log_likelihoods + log_shares)
    intercepts = _features(class_terms, patterns, np.empty((n_students, 0)))
    shares = fit_prior(log_posterior, log_shares, intercepts, tested_weights, _SHARES_SD)

    selection = None
    wrote = np.isin(np.arange(n_students), writers)
    if tested_weights[~wrote].sum() > 0:
        features = _selection_features(patterns, mastery.scores)
        selection = fit_event(shares.log_posterior, wrote, features, tested_weights, _SELECTION_SD)

    given_covariates = None
    if covariates.shape[1] or not np.allclose(_relative(weights), _relative(tested_weights[writers])):
        log_posterior = (selection or shares).log_posterior[writers]
        among_writers = np.average(np.exp(log_posterior), axis=0, weights=tested_weights[writers])
        features = _features(class_terms, patterns, _standardised(covariates))
        log_shares = np.log(np.maximum(among_writers, _TINY))
        given_covariates = fit_prior(log_posterior, log_shares, features, weights, _COVARIATE_SD)
    return Calibration(mastery, writers, shares, selection, given_covariates)


def with_skipped_answers(mastery: Mastery, writers: np.ndarray, answers: np.ndarray) -> tuple[Mastery, np.ndarray]:
    """Split each writer with fewer `answers` than the most in two: a part that wrote, and a further row that did not.

    A skipped answer is then a missing essay like any other. Also returns each row's student.
    """
    n_students = len(mastery.ids)
    written = answers / answers.max()
    students = np.concatenate([np.arange(n_students), writers[written < 1]])
    if len(students) == n_students:
        return mastery, students
    parts = np.concatenate([np.ones(n_students), 1 - written[written < 1]])
    parts[writers] = written

    def item_influence(sensitivity: np.ndarray) -> np.ndarray:
        by_student = sensitivity[:n_students].copy()
        by_student[students[n_students:]] += sensitivity[n_students:]
        return np.pad(mastery.item_influence(by_student), (0, len(students) - n_students))

    split = replace(
        mastery,
        ids=mastery.ids[students],
        posterior=mastery.posterior[students],
        log_likelihoods=mastery.log_likelihoods[students],
        scores=mastery.scores[students],
        weights=mastery.weights[students] * parts / written.mean(),  # the writers keep their total against the priors
        item_influence=item_influence,
    )
    return split, students


def _relative(weights: np.ndarray) -> np.ndarray:
    return weights / weights.mean()


def _class_terms(patterns: np.ndarray) -> np.ndarray:
    """Products of attributes up to the highest order that stays small: classes x terms."""
    n_attributes = patterns.shape[1]
    sizes = np.cumsum([comb(n_attributes, order) for order in range(1, n_attributes + 1)])
    orders = range(1, max(1, int((sizes <= _MAX_CLASS_TERMS).sum())) + 1)
    subsets = [list(subset) for order in orders for subset in combinations(range(n_attributes), order)]
    return np.column_stack([(patterns[:, subset] - 0.5).prod(axis=1) for subset in subsets])


def _features(class_terms: np.ndarray, patterns: np.ndarray, covariates: np.ndarray) -> Features:
    """The class terms, and a slope for each covariate on each attribute."""
    n_covariates = covariates.shape[1]
    return Features(
        of_classes=np.hstack([class_terms, np.tile(patterns - 0.5, n_covariates)]),
        of_students=np.column_stack([np.ones(len(covariates)), covariates]),
        source=np.repeat(np.arange(n_covariates + 1), [class_terms.shape[1]] + [patterns.shape[1]] * n_covariates),
    )


def _selection_features(patterns: np.ndarray, scores: np.ndarray) -> Features:
    """Each attribute, and a cubic in the score, which can also follow a cut-off."""
    score = _standardised(scores[:, None])
    powers = np.column_stack([np.ones(len(score)), _standardised(score ** np.arange(1, 4))])
    return Features(
        of_classes=np.hstack([patterns - 0.5, np.ones((len(patterns), 4))]),
        of_students=powers,
        source=np.concatenate([np.zeros(patterns.shape[1], int), np.arange(4)]),
    )


def _standardised(columns: np.ndarray) -> np.ndarray:
    spread = columns.std(axis=0)
    return (columns - columns.mean(axis=0)) / np.where(spread > _TINY, spread, 1)
