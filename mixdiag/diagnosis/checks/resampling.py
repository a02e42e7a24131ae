"""The two steps of a parametric bootstrap: drawing new scores from a fit, and fitting its model to them."""

from dataclasses import replace

import numpy as np

from mixdiag.diagnosis.estimation.assembly import assemble, class_model, polished
from mixdiag.diagnosis.estimation.em import FixedPoint, Problem, best_of, estimate
from mixdiag.diagnosis.fitted import LCDMFit
from mixdiag.latent.sample import Sample

_TOLERANCE = 1e-3  # in the log-likelihood of a simulated sample


def at_maximum(fit: LCDMFit) -> LCDMFit:
    """A copy without cached tables, whose estimates are the maximum even if the fit reports posterior means."""
    if fit.method == "ml":
        return replace(fit)
    model, sample = fit.model, fit.students.sample
    problem, solution = refitted(fit, sample)
    estimates, twins, _ = polished(problem, solution)
    model = class_model(model.qmatrix, model.steps, problem, estimates, twins, sample, model.population)
    return replace(fit, model=model, estimates=estimates, method="ml", averaged=0.0)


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


def refitted(fit: LCDMFit, sample: Sample) -> tuple[Problem, FixedPoint]:
    """The better of the maxima reached from the fit's own estimates and from a fresh start."""
    model, specification = fit.model, fit.specification
    problem = assemble(specification, model.steps, sample, model.population)
    fresh = problem.starts(1, np.arange(len(model.steps)), np.arange(len(model.qmatrix.attributes)), 0)
    starts = [fit.estimates, *fresh]
    return problem, best_of(
        estimate(problem, starts, tolerance=_TOLERANCE, max_iterations=specification.max_iterations)
    )
