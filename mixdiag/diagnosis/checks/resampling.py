"""The two steps of a parametric bootstrap: drawing new scores from a fit, and fitting its model to them."""

from dataclasses import replace

import numpy as np

from mixdiag.diagnosis.estimation.em import climb
from mixdiag.diagnosis.fitted import LCDMFit
from mixdiag.latent.likelihood import ResponsePatterns

_TOLERANCE = 1e-2  # in the log-likelihood of a simulated sample


def simulated_scores(fit: LCDMFit, rng: np.random.Generator, strata: np.ndarray | None = None) -> np.ndarray:
    """New scores for the same students and blanks.

    Random numbers go by name, design and `strata`, not by order of input.
    """
    model, sample = fit.model, fit.students.sample
    items, attributes = np.argsort(model.qmatrix.items), np.argsort(model.qmatrix.attributes)
    is_blank = sample.scores < 0
    keys = [key for key in (sample.weights, sample.rows, strata) if key is not None]
    students = np.lexsort([*is_blank.T[items], *keys])
    classes = np.lexsort(model.patterns.T[attributes])
    steps = np.argsort(items.argsort()[model.steps.items], kind="stable")

    thresholds = fit.students.priors()[:, classes].cumsum(axis=1)[:, :-1]
    drawn = classes[(rng.random(len(students))[students.argsort(), None] > thresholds).sum(axis=1)]
    by_name = replace(model.steps, items=model.steps.items[steps], levels=model.steps.levels[steps])
    scores = by_name.draw(model.success[steps], drawn[students], rng)[students.argsort()]
    scores[is_blank] = -1
    return scores


def highest_objective(fit: LCDMFit, scores: np.ndarray) -> float:
    """The model's log-likelihood for other `scores`: the better of a climb from its estimates and a fresh one."""
    model, sample = fit.model, fit.students.sample
    patterns = ResponsePatterns.from_steps(model.steps.expand(scores), weights=sample.weights, groups=sample.rows)
    problem = fit.problem.with_patterns(patterns)
    fresh = problem.starts(1, np.arange(len(model.steps)), np.arange(len(model.qmatrix.attributes)), 0)
    return max(
        climb(problem, start, tolerance=_TOLERANCE, max_iterations=fit.specification.max_iterations).objective
        for start in [fit.estimates, *fresh]
    )
