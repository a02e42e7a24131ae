"""When a fit is Bayesian, and how much its students' probabilities are averaged."""

import numpy as np

from mixdiag.diagnosis.specification import Specification
from mixdiag.latent.sample import Population

MOST_FOR_POSTERIOR_MEANS = 500  # students
_FEWEST_FOR_DESIGN = 100  # below it, a class's chances at the maximum are often one student's answers

# Averaging ends where it no longer changes the claimed accuracy by more than about .01, or takes too long.
_AMPLE_STUDENTS = 1_000
_AMPLE_PER_PARAMETER = 20
_MOST_STUDENTS = 10_000
_FADE = 1 / 3  # of that number of students


def averaged_share(method: str, n_students: int, n_parameters: int) -> float:
    """The weight of the posterior average in students' probabilities. It falls gradually, so that no verdict jumps."""
    if method != "auto":
        return float(method == "bayes")
    ample = max(_AMPLE_STUDENTS, _AMPLE_PER_PARAMETER * n_parameters)
    end = min(ample, _MOST_STUDENTS)
    return float(np.clip((1 - n_students / end) / _FADE, 0, 1))


def estimation_method(specification: Specification, population: Population, n_students: int, share: float) -> str:
    """`bayes` if the parameters are reported as posterior means, and `ml` if at the maximum.

    The students' probabilities do not depend on this, since they are then averaged entirely.
    """
    if specification.method != "auto":
        return specification.method
    has_design = population.is_complex and (population.weights is not None or not population.cluster_is_default)
    has_design = has_design and n_students >= _FEWEST_FOR_DESIGN
    asks_for_maximum = has_design or specification.prior > 0 or specification.errors is not None
    return "bayes" if share == 1 and n_students <= MOST_FOR_POSTERIOR_MEANS and not asks_for_maximum else "ml"
