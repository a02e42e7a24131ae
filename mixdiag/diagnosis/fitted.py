"""The estimates of a diagnostic model with its students: what the tables, checks and cautions are worked out from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mixdiag.core.results import DEFAULT_SEED, students_needed
from mixdiag.core.saving import confidential
from mixdiag.diagnosis.classification import Classification
from mixdiag.diagnosis.estimation.assembly import assemble
from mixdiag.diagnosis.estimation.em import Problem
from mixdiag.diagnosis.parameters import ClassModel
from mixdiag.diagnosis.specification import Specification
from mixdiag.diagnosis.uncertainty.derivatives import Derivatives
from mixdiag.diagnosis.uncertainty.identifiability import Identification
from mixdiag.diagnosis.uncertainty.inference import Inference
from mixdiag.latent.likelihood import SAME_MAXIMUM
from mixdiag.latent.sample import Sample


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LCDMFit:
    """The part of `LCDMResult`, which describes the fields, that knows of no table or check."""

    specification: Specification
    model: ClassModel
    estimates: np.ndarray  # by block of items its cells' probabilities or its terms, then the structure's parameters
    log_likelihood: float
    n_parameters: int
    n_students: int
    converged: bool
    iterations: int
    start_objectives: tuple[float, ...]  # the (penalised) log-likelihood at which each start ended
    fit_seconds: float
    rivals: tuple[tuple[float, int, float], ...] = ()  # the fields of each `Rival`
    use_background: bool = False
    seed: int = DEFAULT_SEED
    sample: Sample | None = confidential()

    @cached_property
    def students(self) -> Classification:
        return Classification(self.model, students_needed(self.sample, "students' profiles or responses"))

    @cached_property
    def problem(self) -> Problem:
        return assemble(self.specification, self.model.steps, self.students.sample, self.model.population)

    @cached_property
    def identification(self) -> Identification:
        steps, qmatrix = self.model.steps, self.model.qmatrix
        return Identification(
            self.problem, qmatrix.matrix[steps.items], steps, self.students.sample, qmatrix.attributes
        )

    @cached_property
    def inference(self) -> Inference:
        derivatives = Derivatives(self.problem, self.estimates, self.model.twins)
        return Inference(derivatives, self.identification, str(self.specification.errors))

    @property
    def item_models(self) -> dict[str, str]:
        """The name of each item's model."""
        return dict(self.specification.model)  # type: ignore[arg-type]

    @property
    def students_per_parameter(self) -> float:
        """Classes that cannot be told apart count as one."""
        twins, n_groups = self.model.twins, len(self.model.population.group_names) or 1
        return self.n_students / max(self.n_parameters - n_groups * (len(twins) - int(twins.max()) - 1), 1)

    @property
    def starts_at_best(self) -> int:
        return sum(objective >= max(self.start_objectives) - SAME_MAXIMUM for objective in self.start_objectives)
