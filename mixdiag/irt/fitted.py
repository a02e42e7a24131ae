"""The estimates of an item response model with its students: what tables, checks and abilities are worked out from."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from mixdiag.core.parallel import single_threaded_blas
from mixdiag.core.results import students_needed
from mixdiag.core.saving import confidential
from mixdiag.irt.classes import AsClasses
from mixdiag.irt.distribution import AbilityModel, Distribution
from mixdiag.irt.estimation.free_parameters import Parameters
from mixdiag.irt.estimation.marginal import Estimate
from mixdiag.irt.estimation.replicates import refit_replicates
from mixdiag.irt.parameters import Curves, nodes_for
from mixdiag.irt.uncertainty import parameter_covariance
from mixdiag.latent.sample import Population, Sample
from mixdiag.latent.survey_forms import Forms


@dataclass(frozen=True, kw_only=True, eq=False)
class IRTFit:
    """The part of `IRTResult`, which describes the fields, that knows of no table."""

    model: str
    method: str
    item_names: tuple[str, ...]
    set_aside: tuple[str, ...]
    curves: Curves
    mean: float
    sd: float
    log_likelihood: float
    n_parameters: int
    n_students: int
    n_excluded: int
    n_nodes: int
    iterations: int
    converged: bool
    fit_seconds: float
    estimation_cautions: tuple[str, ...]
    conditional_covariance: np.ndarray | None
    fixed_items: tuple[str, ...] = ()
    half_points: tuple[str, ...] = ()
    population: Population = field(default_factory=Population)
    forms: Forms | None = None
    distribution: Distribution | None = None
    n_clusters: int | None = None
    used_background: bool = False
    sample: Sample | None = confidential()  # its scores are those of `item_names`, then of `set_aside`

    @property
    def students(self) -> Sample:
        """`sample`, or an error that says why a saved model has none."""
        return students_needed(self.sample, "responses or abilities")

    @cached_property
    def free_parameters(self) -> Parameters:
        """Which entries of the curves were estimated."""
        held = np.isin(self.item_names, self.fixed_items) if self.fixed_items else None
        return Parameters(self.model, self.curves.possible, held, unit_slope=True)

    def modelled(self, sample: Sample) -> Sample:
        """`sample` without the items that were set aside."""
        return replace(sample, scores=np.ascontiguousarray(sample.scores[:, : len(self.item_names)]))

    def classes_of(
        self, sample: Sample, parameters: Parameters, abilities: AbilityModel, values: np.ndarray
    ) -> AsClasses:
        """The curves as a latent-class model for a `sample`, under any distribution of ability."""
        longest_form = int((sample.scores >= 0).sum(axis=1).max())
        return AsClasses(
            items=self.item_names,
            curves=self.curves,
            parameters=parameters,
            abilities=abilities,
            values=values,
            nodes=nodes_for(self.curves, *abilities.moments(values), longest_form),
            scores=sample.scores,
            weights=sample.student_weights(),
            survey=sample.survey,
        )

    @cached_property
    def latent_classes(self) -> AsClasses:
        """The fitted model and its own students as a latent-class model."""
        sample = self.modelled(self.students)
        abilities = AbilityModel.of(sample, self.population, self.forms, anchored=bool(self.fixed_items))
        assert self.distribution is not None  # only a model without students can lack it
        return self.classes_of(sample, self.free_parameters, abilities, abilities.values_of(self.distribution))

    @cached_property
    def covariance(self) -> np.ndarray:
        """Of the numbered item parameters, then of the ability's values."""
        if self.conditional_covariance is not None:
            return np.pad(self.conditional_covariance, (0, len(self.latent_classes.values)), constant_values=np.nan)
        with single_threaded_blas():
            return parameter_covariance(self.latent_classes, sandwich=self.population.is_complex)

    @cached_property
    def _replicates(self) -> list[Estimate]:
        """The estimate under each replicate weight."""
        at = self.latent_classes
        if at.survey.replicates is None:
            return []
        weights = at.survey.replicates.factors.T * at.weights
        parameters = replace(at.parameters, unit_slope=False)
        with single_threaded_blas():
            return refit_replicates(at.scores, weights, parameters, at.abilities, at.curves, at.values)
