"""The estimates of a diagnostic model with its students: what the tables, checks and cautions are worked out from."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import cast

import numpy as np

from mixdiag.core.parallel import single_threaded_blas
from mixdiag.core.results import DEFAULT_SEED, students_needed
from mixdiag.core.saving import confidential
from mixdiag.diagnosis.bayes.estimates import PosteriorInference
from mixdiag.diagnosis.bayes.sampling import sample_posterior
from mixdiag.diagnosis.classification import Classification
from mixdiag.diagnosis.estimation.assembly import assemble, carried_over, class_model, polished
from mixdiag.diagnosis.estimation.em import Problem
from mixdiag.diagnosis.estimation.starts import search
from mixdiag.diagnosis.parameters import ClassModel, Draws
from mixdiag.diagnosis.specification import Specification
from mixdiag.diagnosis.uncertainty.derivatives import Derivatives
from mixdiag.diagnosis.uncertainty.identifiability import NOT_IDENTIFIED, Identification
from mixdiag.diagnosis.uncertainty.inference import Inference
from mixdiag.latent.likelihood import SAME_MAXIMUM
from mixdiag.latent.sample import Sample
from mixdiag.numerics.acceleration import FixedPoint


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LCDMFit:
    """The part of `LCDMResult`, which describes the fields, that knows of no table or check."""

    specification: Specification
    model: ClassModel
    estimates: np.ndarray  # by block of items its cells' probabilities or its terms, then the structure's parameters
    method: str = "ml"
    averaged: float = 0.0
    other_qmatrices: Draws | None = None
    log_likelihood: float
    n_parameters: int
    n_students: int
    converged: bool
    iterations: int
    start_objectives: tuple[float, ...]
    rivals: tuple[tuple[float, int, float], ...] = ()  # the fields of each `Rival`
    fit_seconds: float
    use_background: bool = False
    seed: int = DEFAULT_SEED
    sample: Sample | None = confidential()
    ends: tuple[FixedPoint, ...] | None = confidential()

    @cached_property
    def students(self) -> Classification:
        """The students under the model."""
        sample = students_needed(self.sample, "students' profiles or responses")
        return Classification(self.model, sample, self, self.use_background)

    @cached_property
    def draws(self) -> Draws | None:
        """The posterior draws over which students' probabilities are averaged; None if they are not."""
        if not self.averaged:
            return None
        with single_threaded_blas():
            return sample_posterior(
                self.problem,
                self.model,
                self.students.sample,
                monotone=self.specification.monotone,
                seed=self.seed,
                share=self.averaged,
            )

    def at_maximum(self) -> "LCDMFit":
        """The same fit under maximum likelihood: no posterior means, no averaging, and none of the cached tables."""
        own = {field.name: getattr(self, field.name) for field in fields(LCDMFit)}
        fit = replace(LCDMFit(**own), method="ml", averaged=0.0)
        if self.method == "ml":
            return fit
        model, problem = self.model, self.problem
        with single_threaded_blas():
            found = search(
                problem,
                model.qmatrix,
                model.steps,
                starts=1,
                seed=self.seed,
                tolerance=self.specification.tolerance,
                max_iterations=self.specification.max_iterations,
                earlier=[carried_over(problem, model)],
            )
            estimates, twins, _ = polished(problem, found.best)
        sample = self.students.sample
        fitted = class_model(model.qmatrix, model.steps, problem, estimates, twins, sample, model.population)
        return replace(fit, estimates=estimates, model=replace(fitted, pooled=model.pooled))

    @cached_property
    def arbitrary(self) -> tuple[str, ...]:
        """The attributes on which other parameters that fit equally well would give other verdicts.

        Those on which profiles respond alike are not among them for that, since their probabilities have bounds.
        """
        if self.identification.verdict[0] != NOT_IDENTIFIED:
            return ()
        model, inference = self.model, self.inference
        is_known = np.broadcast_to(
            inference.is_identified(lambda d: d.padded(items=d.of_cells)), self.problem.items.n_cells
        )
        known_steps = is_known[self.problem.items.cells].all(axis=1)
        is_arbitrary = ~model.steps.needs(model.qmatrix)[known_steps].any(axis=0)
        is_arbitrary[list(self.identification.exchangeable)] = True
        if model.pooled is None:
            has_rate = inference.is_identified(lambda d: d.padded(structure=model.patterns.T @ d.of_proportions()))
            is_arbitrary |= ~has_rate & ~self.students.reader.is_open.any(axis=0)
        return tuple(name for name, chosen in zip(model.qmatrix.attributes, is_arbitrary, strict=True) if chosen)

    @cached_property
    def problem(self) -> Problem:
        """The likelihood of the students' responses."""
        return assemble(self.specification, self.model.steps, self.students.sample, self.model.population)

    @cached_property
    def identification(self) -> Identification:
        """What the design determines."""
        steps, qmatrix = self.model.steps, self.model.qmatrix
        return Identification(self.problem, steps.needs(qmatrix), steps, self.students.sample, qmatrix.attributes)

    @cached_property
    def inference(self) -> Inference:
        """The uncertainty of the estimates."""
        errors = str(self.specification.errors)
        derivatives = Derivatives(self.problem, self.estimates, self.model.twins, hold=self.method == "ml")
        if self.method == "ml":
            return Inference(derivatives, self.identification, errors, ends=self.ends or ())
        return PosteriorInference(derivatives, self.identification, errors, cast(Draws, self.draws))

    @property
    def item_models(self) -> dict[str, str]:
        """The name of each item's model."""
        return dict(cast(dict[str, str], self.specification.model))

    @property
    def students_per_parameter(self) -> float:
        """Classes that cannot be told apart count as one."""
        twins = self.model.twins
        n_groups = len(self.model.population.group_names) or 1
        return self.n_students / max(self.n_parameters - n_groups * (len(twins) - int(twins.max()) - 1), 1)

    @property
    def starts_at_best(self) -> int:
        """How many starts reached the highest maximum."""
        return sum(objective >= max(self.start_objectives) - SAME_MAXIMUM for objective in self.start_objectives)
