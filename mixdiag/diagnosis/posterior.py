"""From students' answers to the probabilities of their classes."""

from functools import cached_property

import numpy as np

from mixdiag.diagnosis.parameters import ClassModel, Draws
from mixdiag.diagnosis.profiles import shared_evenly
from mixdiag.diagnosis.verdicts import has_evidence
from mixdiag.latent.likelihood import ResponsePatterns, expected_counts
from mixdiag.latent.sample import Sample

_COLUMNS_AT_ONCE = 1024  # classes x draws
_EMPTY = 1e-12  # a class's proportion
_POOLING_STEPS = 200
_TINY = 1e-300
_NEGLIGIBLE = -300.0  # a log probability; below it, exponentials are slow


class ClassPosterior:
    """Bayes's rule under a model's estimates, or its average over `draws` of them.

    Of very many classes, maximum likelihood leaves most empty. Probabilities are then given for `classes` alone.
    """

    def __init__(self, model: ClassModel, draws: Draws | None, *, use_background: bool) -> None:
        self.model = model
        self.draws = draws and draws.in_batches()
        n_classes = len(model.patterns)
        self.classes = np.arange(n_classes)
        if draws is None and n_classes > _COLUMNS_AT_ONCE and not use_background:
            self.classes = np.flatnonzero(model.common_prior > _EMPTY)
        self._at_once = 1 if draws is None else max(_COLUMNS_AT_ONCE // n_classes, 1)
        if draws is not None:
            self._columns = np.hstack([draws.cells.T, draws.cells.T + draws.success.shape[1]])  # in `_log_chances`
        self.width = len(self.classes) * self._at_once  # of the widest array, for each student

    @cached_property
    def _of_estimates(self) -> np.ndarray:
        return _log_chances(self.model.success[:, self.classes].T)

    @cached_property
    def prior(self) -> np.ndarray:
        """The class probabilities of a student who answered nothing."""
        return self(np.full((1, len(self.model.steps)), -1), None)[0]

    def __call__(self, steps: np.ndarray, design: np.ndarray | None) -> np.ndarray:
        """Students x classes, from their outcomes on the steps and, if it is to be used, their rows of the design."""
        model, draws = self.model, self.draws
        outcomes = np.hstack([steps == 0, steps == 1]).astype(float).T
        share = 0.0 if draws is None else draws.share
        if share < 1:
            log_prior = _log(model.common_prior[self.classes, None]) if design is None else (design @ model.logits).T
            posterior = _normalised(self._of_estimates @ outcomes, log_prior).T
        if draws is None:
            return posterior
        averaged = shared_evenly(self._averaged(draws, outcomes, design), model.twins)
        return averaged if share == 1 else share * averaged + (1 - share) * posterior

    def _averaged(self, draws: Draws, outcomes: np.ndarray, design: np.ndarray | None) -> np.ndarray:
        n_draws, n_classes = draws.proportions.shape
        total = np.zeros((n_classes, outcomes.shape[1]))
        for start in range(0, n_draws, self._at_once):
            some = slice(start, start + self._at_once)
            if design is None or draws.logits is None:
                log_prior = _log(draws.proportions[some, :, None])
            else:
                log_prior = draws.logits[some].mT @ design.T
            log_chances = _log_chances(draws.success[some]).take(self._columns, axis=1)
            joint = log_chances.reshape(-1, len(outcomes)) @ outcomes
            total += _normalised(joint.reshape(-1, *total.shape), log_prior).sum(axis=0)
        return total.T / n_draws


def pooled_proportions(model: ClassModel, sample: Sample) -> np.ndarray | None:
    """The class proportions without groups, if a group answered no item on some attribute; else None.

    That group's own proportions are partly arbitrary, and so is their mean with the others'. No verdict may rest on it.
    """
    if sample.rows is None or model.population.groups is None or sample.scores.min() >= 0:
        return None
    steps = model.steps.expand(sample.scores)
    evidence = has_evidence(steps >= 0, model.steps.needs(model.qmatrix))
    if all(np.bincount(sample.rows, column).all() for column in evidence.T):
        return None
    patterns = ResponsePatterns.from_steps(steps, weights=sample.weights)
    proportions = np.full(len(model.patterns), 1 / len(model.patterns))
    for _ in range(_POOLING_STEPS):
        proportions = expected_counts(patterns, model.success, proportions).classes / patterns.weights.sum()
    return proportions


def _log(probabilities: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(probabilities, _TINY))


def _log_chances(success: np.ndarray) -> np.ndarray:
    """Those of failure, and beside them those of success."""
    return _log(np.hstack([1 - success, success]))


def _normalised(joint: np.ndarray, log_prior: np.ndarray) -> np.ndarray:
    """Turn log-likelihoods (..., classes, students) into probabilities, in place. This order is the quickest to sum."""
    joint += log_prior
    joint -= joint.max(axis=-2, keepdims=True)
    np.exp(np.maximum(joint, _NEGLIGIBLE, out=joint), out=joint)
    joint *= 1 / joint.sum(axis=-2, keepdims=True)
    return joint
