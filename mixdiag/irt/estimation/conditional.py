"""Conditional maximum likelihood for the Rasch and partial-credit models: no assumption about the abilities."""

from dataclasses import dataclass, replace

import numpy as np

from mixdiag.core.errors import InputError, option
from mixdiag.irt.estimation.evidence import Evidence, score_totals
from mixdiag.irt.estimation.marginal import Estimate, climb
from mixdiag.irt.parameters import INTERCEPTS, Curves
from mixdiag.latent.checks.forms import distinct_forms
from mixdiag.stats.survey import SurveyDesign

_MAX_WORK = 2e9  # parameters x forms x items x total scores x scores, for one information matrix
_NUDGE = 1e-6


@dataclass(frozen=True, eq=False)
class _Forms:
    """The sets of items that students were given, and how many had each total score on each."""

    items: np.ndarray  # (forms, positions); a short form is padded with an item, numbered -1, that always scores 0
    students: np.ndarray  # (forms, total scores)
    totals: np.ndarray  # (items, scores)

    @classmethod
    def of(cls, scores: np.ndarray, evidence: Evidence) -> "_Forms":
        given, form_of_student = distinct_forms(scores)
        n_totals = int(np.sort(evidence.parameters.top)[-evidence.longest_form :].sum()) + 1
        work = evidence.parameters.count * len(given) * evidence.longest_form * n_totals * evidence.totals.shape[1]
        if work > _MAX_WORK:
            raise InputError(
                f"Conditional likelihood is too costly for {len(given):,} different sets of up to "
                f"{evidence.longest_form:,} answered items. Use {option('method', 'marginal')}."
            )
        order = np.argsort(~given, axis=1, kind="stable")[:, : evidence.longest_form]
        students = np.zeros((len(given), n_totals))
        np.add.at(students, (form_of_student, np.maximum(scores, 0).sum(axis=1)), 1.0)
        totals = score_totals(scores, np.ones(len(scores)), evidence.totals.shape[1])
        return cls(np.where(np.take_along_axis(given, order, axis=1), order, -1), students, totals)

    def evaluate(self, intercepts: np.ndarray) -> tuple[float, np.ndarray]:
        """The conditional log-likelihood and its gradient (items, scores).

        The distribution of the total score is built item by item (Lord and Wingersky), with probabilities in place of
        symmetric functions so that nothing overflows; the gradient comes from running the recursion backwards.
        """
        n_scores = intercepts.shape[1]
        n_totals = self.students.shape[1]
        logs = intercepts - np.logaddexp.reduce(intercepts, axis=1, keepdims=True)
        by_position = np.vstack([np.exp(logs), np.eye(1, n_scores)])[self.items.T]  # (positions, forms, scores)
        forward = np.zeros((len(by_position) + 1, *self.students.shape))
        forward[0, :, 0] = 1.0
        for position, shares in enumerate(by_position):
            for score in range(n_scores):
                forward[position + 1, :, score:] += shares[:, score, None] * forward[position, :, : n_totals - score]
        final = np.maximum(forward[-1], 1e-300)
        backward = self.students / final
        expected = np.zeros_like(by_position)
        for position in reversed(range(len(by_position))):
            later = backward
            backward = np.zeros_like(backward)
            for score in range(n_scores):
                part = by_position[position, :, score, None] * later[:, score:]
                backward[:, : n_totals - score] += part
                expected[position, :, score] = np.vecdot(part, forward[position, :, : n_totals - score])
        counts = np.zeros((len(intercepts) + 1, n_scores))
        np.add.at(counts, self.items.T, expected)
        return float(np.sum(self.totals * logs) - np.sum(self.students * np.log(final))), self.totals - counts[:-1]

    def information(self, intercepts: np.ndarray, free: np.ndarray) -> np.ndarray:
        gradient = self.evaluate(intercepts)[1]
        rows = []
        for entry in zip(*np.nonzero(free), strict=True):
            nudged = intercepts.copy()
            nudged[entry] += _NUDGE
            rows.append((gradient - self.evaluate(nudged)[1])[free] / _NUDGE)
        return (np.array(rows) + np.array(rows).T) / 2


def fit_conditional(
    scores: np.ndarray, evidence: Evidence, start: Estimate, survey: SurveyDesign
) -> tuple[Estimate, np.ndarray]:
    """Refine the marginal estimate `start`, with the difficulties summing to zero.

    Also returns the covariance of the free intercepts. The distribution of ability is estimated last, items fixed.
    """
    forms = _Forms.of(scores, evidence)
    free = evidence.parameters.free[:, INTERCEPTS]
    intercepts = start.curves.intercepts.copy()
    lowest = start.curves.possible.argmax(axis=1)
    top = start.curves.top
    shift = (start.curves.levels - lowest[:, None])[free].astype(float)  # the direction that no data determine
    centre = ((start.curves.levels == top[:, None]) / (top - lowest)[:, None])[free] / len(top)  # -mean difficulty
    centring = np.eye(len(shift)) - np.outer(shift, centre)

    def covariance() -> np.ndarray:
        information = forms.information(intercepts, free)
        values, vectors = np.linalg.eigh(information + np.outer(shift, shift) / (shift @ shift))
        if values[0] < 1e-3:
            raise InputError(
                "The conditional estimates do not exist: some items are linked to the rest by no student, or by none "
                f"who did better on one set and none who did better on the other. Use {option('method', 'marginal')}."
            )
        return centring @ (vectors / values) @ vectors.T @ centring.T

    inverse = covariance()
    converged = False
    iterations = 0
    while not converged and iterations < 100:
        step = inverse @ forms.evaluate(intercepts)[1][free]
        intercepts[free] += step / max(np.abs(step).max(), 1.0)
        converged = bool(np.abs(step).max() < 1e-7)
        iterations += 1
        if converged or iterations % 10 == 0:
            inverse = covariance()

    if survey.clusters is not None:
        members = np.split(np.argsort(survey.clusters), np.cumsum(np.bincount(survey.clusters))[:-1])
        gradients = [_Forms.of(scores[rows], evidence).evaluate(intercepts)[1][free] for rows in members]
        of_clusters = survey.take(np.array([rows[0] for rows in members]))
        inverse = inverse @ of_clusters.variance(np.array(gradients)) @ inverse

    values = start.curves.values.copy()
    values[:, INTERCEPTS][free] = centring @ intercepts[free]
    curves = Curves(values, top)
    means, sds = evidence.abilities.moments(start.values)
    with_fixed_items = replace(
        evidence,
        parameters=replace(evidence.parameters, held=np.ones(len(top), bool)),
        abilities=replace(evidence.abilities, reference=None),
    )
    shifted = evidence.abilities.values_for(means + centre @ intercepts[free], np.maximum(sds, 0.1))
    estimate = replace(
        climb(with_fixed_items, curves, shifted),
        log_likelihood=forms.evaluate(intercepts)[0],
        n_parameters=len(shift) - 1,
        iterations=iterations,
        converged=converged,
    )
    return estimate, inverse
