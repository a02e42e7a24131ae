"""By how much a fit overstates the accuracy of its own classification.

Accuracy read off the posterior takes the estimates for true, and in a small sample they fit the noise. In samples drawn
from the fit the truth is known, so the accuracy that a refit claims can be set against the accuracy that it has.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mixdiag.core.parallel import single_threaded_blas
from mixdiag.diagnosis.checks.resampling import refitted, simulated_scores
from mixdiag.diagnosis.classification import Classification
from mixdiag.diagnosis.estimation.assembly import class_model, polished
from mixdiag.diagnosis.fitted import LCDMFit

_AMPLE, _AMPLE_IF_WEAK = 30, 150  # students per parameter
_WEAK = 0.8  # an attribute's uncorrected accuracy
_SIMULATED_STUDENTS, _SIMULATED_CELLS, _DRAWS = 12_000, 2**20, (2, 40)
_MOST_CELLS = 2**21  # students x classes


class Optimism(NamedTuple):
    """What to take off each kind of accuracy: 0 in an ample sample, and NaN where it would take too long to find."""

    accuracy: np.ndarray  # (attributes,)
    accuracy_in_profile: np.ndarray
    profile_accuracy: float


def optimism(fit: LCDMFit) -> Optimism:
    """No more than brings an accuracy down to chance: refits of a model that tells nothing claim far more than it."""
    n_classes, n_attributes = fit.model.patterns.shape
    quality, n_cells = fit.students.attribute_quality, fit.n_students * n_classes
    if fit.students_per_parameter >= (_AMPLE_IF_WEAK if quality["accuracy"].min() < _WEAK else _AMPLE):
        excess = np.zeros(2 * n_attributes + 1)
    elif n_cells > _MOST_CELLS:
        excess = np.full(2 * n_attributes + 1, np.nan)
    else:
        n_draws = np.clip(min(_SIMULATED_STUDENTS // fit.n_students, _SIMULATED_CELLS // n_cells), *_DRAWS)
        with single_threaded_blas():
            excess = np.mean([_excess(fit, np.random.default_rng(draw)) for draw in range(n_draws)], axis=0)
        of_profile = fit.students.profile_quality()["profile_accuracy"] - 1 / (fit.model.twins.max() + 1)
        above_chance = np.hstack([quality["accuracy"] - 0.5, quality["accuracy_in_profile"] - 0.5, of_profile])
        excess = np.minimum(excess, above_chance).clip(0)
    return Optimism(excess[:n_attributes], excess[n_attributes:-1], float(excess[-1]))


def _excess(fit: LCDMFit, rng: np.random.Generator) -> np.ndarray:
    """Claimed less real accuracy in one sample. The true posterior stands in for the true classes, with less noise."""
    truth, sample = fit.model, replace(fit.students.sample, scores=simulated_scores(fit, rng))
    problem, solution = refitted(fit, sample)
    estimates, twins, _ = polished(problem, solution)
    model = class_model(truth.qmatrix, truth.steps, problem, estimates, twins, sample, truth.population)
    claimed, real = (Classification(each, sample).posterior() for each in (model, truth))
    best, surplus = (claimed * np.bincount(twins)[twins]).argmax(axis=1), claimed - real
    verdicts = np.hstack([claimed @ model.patterns > 0.5, model.patterns[best]])
    by_attribute = np.tile(surplus @ model.patterns, 2) * np.where(verdicts, 1, -1)
    by_profile = (surplus * (twins == twins[best, None])).sum(axis=1)
    return np.average(np.column_stack([by_attribute, by_profile]), axis=0, weights=sample.weights)
