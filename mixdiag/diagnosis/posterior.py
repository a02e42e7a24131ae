"""From students' answers to the probabilities of their classes."""

from functools import cached_property

import numpy as np

from mixdiag.diagnosis.parameters import ClassModel, Draws
from mixdiag.diagnosis.profiles import shared_evenly
from mixdiag.diagnosis.verdicts import has_evidence
from mixdiag.latent.likelihood import ResponsePatterns, expected_counts
from mixdiag.latent.sample import Sample

_COLUMNS_AT_ONCE = 1024  # classes x draws
_POOLING_STEPS = 200
_TINY = 1e-300
_NEGLIGIBLE = -300.0  # a log probability; below it, exponentials are slow


class ClassPosterior:
    """Bayes's rule under a model's estimates, or its average over `draws` of them."""

    def __init__(self, model: ClassModel, draws: Draws | None) -> None:
        self.model = model
        self.draws = draws
        n_classes = len(model.patterns)
        self._at_once = 1 if draws is None else max(_COLUMNS_AT_ONCE // n_classes, 1)
        self.width = n_classes * self._at_once  # of the widest array, for each student
        self._of_estimates = _log_chances(model.success[:, :, None])

    @cached_property
    def prior(self) -> np.ndarray:
        """The class probabilities of a student who answered nothing."""
        return self(np.full((1, len(self.model.steps)), -1), None)[0]

    def __call__(self, steps: np.ndarray, design: np.ndarray | None) -> np.ndarray:
        """Students x classes, from their outcomes on the steps and, if it is to be used, their rows of the design."""
        model, draws = self.model, self.draws
        outcomes = np.hstack([steps == 0, steps == 1]).astype(float)
        share = 0.0 if draws is None else draws.share
        if share < 1:
            log_prior = _log(model.common_prior) if design is None else design @ model.logits
            posterior = _normalised(outcomes, self._of_estimates, log_prior[..., None])[:, :, 0]
        if draws is None:
            return posterior
        averaged = shared_evenly(self._averaged(draws, outcomes, design), model.twins)
        return averaged if share == 1 else share * averaged + (1 - share) * posterior

    def _averaged(self, draws: Draws, outcomes: np.ndarray, design: np.ndarray | None) -> np.ndarray:
        total = np.zeros((len(outcomes), len(self.model.patterns)))
        cells = np.vstack([draws.cells, draws.cells + draws.success.shape[1]])
        for start in range(0, len(draws.success), self._at_once):
            some = slice(start, start + self._at_once)
            if design is None or draws.logits is None:
                log_prior = _log(draws.proportions[some].T)
            else:
                log_prior = np.einsum("sm,dmc->scd", design, draws.logits[some])
            total += _normalised(outcomes, _log_chances(draws.success[some].T)[cells], log_prior).sum(axis=2)
        return total / len(draws.success)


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
    """Those of failure, and below them those of success."""
    return _log(np.concatenate([1 - success, success]))


def _normalised(outcomes: np.ndarray, log_chances: np.ndarray, log_prior: np.ndarray) -> np.ndarray:
    """Students x classes x draws, from `log_chances` as outcomes x classes x draws."""
    joint = (outcomes @ log_chances.reshape(len(log_chances), -1)).reshape(len(outcomes), *log_chances.shape[1:])
    joint += log_prior
    joint -= joint.max(axis=1, keepdims=True)
    np.exp(np.maximum(joint, _NEGLIGIBLE, out=joint), out=joint)
    joint /= joint.sum(axis=1, keepdims=True)
    return joint
