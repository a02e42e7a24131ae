"""By how much a fit overstates the accuracy of its own classification.

Accuracy read off the posterior takes the estimates for true, and in a small sample they fit the noise. In samples drawn
from the fit the truth is known, so the accuracy that a refit claims can be set against the accuracy that it has.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mixdiag.core.parallel import single_threaded_blas
from mixdiag.diagnosis.assembly import class_model, polished
from mixdiag.diagnosis.classification import Classification
from mixdiag.diagnosis.resampling import refitted, simulated_scores

if TYPE_CHECKING:
    from mixdiag.diagnosis.result import LCDMResult

_AMPLE = 30  # students per parameter
_SIMULATED_STUDENTS, _MOST_DRAWS = 3000, 40
_MOST_CELLS = 2**21  # students x classes


class Optimism(NamedTuple):
    """What to take off each kind of accuracy: 0 in an ample sample, and NaN where it would take too long to find."""

    accuracy: np.ndarray  # (attributes,)
    accuracy_in_profile: np.ndarray
    profile_accuracy: float


def optimism(fit: "LCDMResult") -> Optimism:
    n_classes, n_attributes = fit.model.patterns.shape
    if fit.students_per_parameter >= _AMPLE:
        excess = np.zeros(2 * n_attributes + 1)
    elif fit.n_students * n_classes > _MOST_CELLS:
        excess = np.full(2 * n_attributes + 1, np.nan)
    else:
        draws = range(min(-(-_SIMULATED_STUDENTS // fit.n_students), _MOST_DRAWS))
        with single_threaded_blas():
            excess = np.mean([_excess(fit, np.random.default_rng(draw)) for draw in draws], axis=0).clip(0)
    return Optimism(excess[:n_attributes], excess[n_attributes:-1], float(excess[-1]))


def _excess(fit: "LCDMResult", rng: np.random.Generator) -> np.ndarray:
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
