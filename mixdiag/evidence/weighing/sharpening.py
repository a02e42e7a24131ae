"""Letting writing say which items tell most, where a short test leaves its own parameters in doubt.

EM goes on from the items' estimates with the writing in the model. It only chooses among values that the items allow:
it stops before a mastery rate would leave its confidence interval, or the responses alone would fit worse than they
are expected to under the true parameters.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit

from mixdiag.diagnosis import LCDMResult
from mixdiag.diagnosis.classification import Classification
from mixdiag.evidence.weighing.odds import Calibration, Odds, refit_odds, with_evidence

_MOST_STEPS = 12
_SETTLED = 0.02  # the change in any log-odds
_PRIOR_COUNT = 1.0
_SURE = 1e-4


@dataclass(frozen=True)
class _SimpleSteps:
    """The steps that need one attribute, and one on which writing is used."""

    rows: np.ndarray  # (steps,) among the model's
    needs: np.ndarray  # (steps, attributes)
    outcomes: np.ndarray  # (2, students, steps) failed and passed

    @classmethod
    def of(cls, students: Classification, is_used: np.ndarray) -> "_SimpleSteps":
        needs = students.model.steps.needs(students.model.qmatrix)
        rows = np.flatnonzero((needs.sum(axis=1) == 1) & needs[:, is_used].any(axis=1))
        steps = students.model.steps.expand(students.sample.scores)[:, rows]
        return cls(rows, needs[rows].astype(float), np.stack([steps == 0, steps == 1]).astype(float))

    def log_chances(self, mastery: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """One M step: (non-masters and masters, failed and passed, steps). Masters do no worse than others."""
        masters = mastery @ self.needs.T
        counts = np.einsum("gij,oij,i->goj", np.stack([1 - masters, masters]), self.outcomes, weights) + _PRIOR_COUNT
        success = counts[:, 1] / counts.sum(axis=1)
        counts = np.where(success[1] >= success[0], counts, counts.sum(axis=0))
        return np.log(counts / counts.sum(axis=1, keepdims=True))


def sharpened(odds: Odds, diagnosis: LCDMResult, data: Calibration, writers: np.ndarray, prior: np.ndarray) -> Odds:
    """`odds` with a correction to the weight of each simple step.

    `writers` are the students in `data`, and `prior` holds everyone's class probabilities before any response.
    """
    lower, upper = diagnosis.attributes[["lower", "upper"]].to_numpy(float).T
    for later, rates in _em_steps(odds, diagnosis.students, data, writers, prior):
        if not ((lower <= rates) & (rates <= upper))[odds.is_used].all():
            break
        odds = later
    return odds


def _em_steps(
    odds: Odds, students: Classification, data: Calibration, writers: np.ndarray, prior: np.ndarray
) -> Iterator[tuple[Odds, np.ndarray]]:
    """The odds and the mastery rates after each step, for as long as the responses alone fit well enough."""
    steps, patterns = _SimpleSteps.of(students, odds.is_used), data.patterns
    posterior, weights = students.posterior(), students.sample.student_weights()
    weights = weights * weights.sum() / (weights @ weights)

    def mastery_under(odds: Odds, correction: np.ndarray) -> np.ndarray:
        evidence = correction.copy()
        evidence[writers] += odds.evidence(data.predictors)
        return with_evidence(posterior, evidence, patterns) @ patterns

    def rates_of(mastery: np.ndarray) -> np.ndarray:
        return np.average(mastery, axis=0, weights=weights).clip(_SURE, 1 - _SURE)

    most_lost = (2 * len(steps.rows) + odds.is_used.sum()) / 2
    by_items = steps.log_chances(posterior @ patterns, weights)  # what the posterior implies, even if it is an average
    shift = np.zeros(patterns.shape[1])
    correction = np.zeros((len(weights), len(shift)))
    mastery = mastery_under(odds, correction)
    for _ in range(_MOST_STEPS if len(steps.rows) else 0):
        expected = rates_of(with_evidence(prior, shift[None], patterns) @ patterns)
        shift = shift + odds.is_used * (logit(rates_of(mastery)) - logit(expected))
        of_others, of_masters = steps.log_chances(mastery, weights) - by_items
        by_outcome = np.zeros((2, len(students.model.steps), len(shift)))
        by_outcome[:, steps.rows] = (of_masters - of_others)[:, :, None] * steps.needs
        earlier = correction
        correction = shift + (steps.outcomes @ by_outcome[:, steps.rows]).sum(axis=0)
        gains = np.einsum("oij,oj->i", steps.outcomes, of_others) - np.log(prior @ np.exp(patterns @ shift))
        gains += np.log((posterior * np.exp(correction @ patterns.T)).sum(axis=1))
        if -weights @ gains > most_lost or np.abs(correction - earlier).max() < _SETTLED:
            return
        corrected = replace(
            data,
            posterior=with_evidence(data.posterior, correction[writers], patterns),
            prior=with_evidence(data.prior, shift[None], patterns),
        )
        odds = replace(refit_odds(corrected, odds), shift=shift, by_outcome=by_outcome)
        mastery = mastery_under(odds, correction)
        yield odds, rates_of(mastery)
