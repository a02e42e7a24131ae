"""The entries of a diagnosis's `summary.json`."""

from typing import TypedDict

import numpy as np

from mixdiag.data import losses
from mixdiag.diagnosis.estimation.starts import Rival
from mixdiag.diagnosis.fitted import LCDMFit
from mixdiag.diagnosis.reporting.cautions import has_few_students
from mixdiag.latent.checks import CheckFacts
from mixdiag.latent.sample import Sample
from mixdiag.stats.criteria import information_criteria


class RivalFacts(TypedDict):
    """A lower maximum: how far below the best, how many starts ended there, and the share of profiles that differ."""

    gap: float
    n_starts: int
    profiles_changed: float


class ModelFacts(TypedDict):
    """What was fitted, and how the fit went."""

    model: str
    method: str
    averaged: float
    structure: str
    hierarchy: list[str]
    monotone: bool
    prior: float
    standard_errors: str | None
    weights: str | None
    cluster: str | None
    strata: str | None
    replicate_method: str | None
    n_replicate_weights: int
    groups: str | None
    covariates: list[str]
    use_background: bool
    attributes: list[str]
    n_students: int
    n_items: int
    n_partial_credit_items: int
    n_classes: int
    n_distinguishable_classes: int
    n_parameters: int
    log_likelihood: float
    aic: float
    bic: float
    converged: bool
    iterations: int
    starts: int
    start_objectives: list[float]
    starts_at_best: int
    rivals: list[RivalFacts]
    fit_seconds: float


class ExclusionFacts(TypedDict):
    """Who was left out. `losses` has a sentence for each reason that cost over 5% of the students."""

    n_excluded: int
    excluded_by_reason: dict[str, int]
    losses: list[str]


class Diagnostics(ExclusionFacts):
    """The facts that need the students, and so are saved."""

    identifiability: str
    identifiability_reason: str
    profile_accuracy: float
    profile_consistency: float
    n_clusters: int | None
    few_students: bool
    cautions: list[str]


class LCDMFacts(ModelFacts, Diagnostics, CheckFacts):
    """All of them, with the statistics of fit."""

    undetermined: dict[str, str]


def model_facts(fit: LCDMFit) -> ModelFacts:
    """Those that need no students."""
    model, specification, population = fit.model, fit.specification, fit.model.population
    models = set(fit.item_models.values())
    criteria = information_criteria(fit.log_likelihood, fit.n_parameters, fit.n_students)
    is_posterior = fit.method == "bayes" and specification.errors != "robust"
    return {
        "model": models.pop() if len(models) == 1 else "mixed",
        "method": fit.method,
        "averaged": fit.averaged,
        "structure": specification.structure,
        "hierarchy": [" > ".join(pair) for pair in specification.hierarchy],
        "monotone": specification.monotone,
        "prior": specification.prior,
        "standard_errors": "posterior" if is_posterior else specification.errors,
        "weights": population.weights,
        "cluster": population.cluster,
        "strata": population.strata,
        "replicate_method": population.replicate_method,
        "n_replicate_weights": len(population.replicate_weights),
        "groups": population.groups,
        "covariates": list(population.covariates),
        "use_background": fit.use_background,
        "attributes": list(model.qmatrix.attributes),
        "n_students": fit.n_students,
        "n_items": len(np.unique(model.steps.items)),
        "n_partial_credit_items": 0 if model.qmatrix.option_labels else int((np.bincount(model.steps.items) > 1).sum()),
        "n_classes": len(model.patterns),
        "n_distinguishable_classes": int(model.twins.max()) + 1,
        "n_parameters": fit.n_parameters,
        "log_likelihood": fit.log_likelihood,
        "aic": criteria["aic"],
        "bic": criteria["bic"],
        "converged": fit.converged,
        "iterations": fit.iterations,
        "starts": len(fit.start_objectives),
        "start_objectives": list(fit.start_objectives),
        "starts_at_best": fit.starts_at_best,
        "rivals": [
            {"gap": rival.gap, "n_starts": rival.n_starts, "profiles_changed": rival.profiles_changed}
            for rival in map(Rival._make, fit.rivals)
        ],
        "fit_seconds": fit.fit_seconds,
    }


def exclusion_facts(sample: Sample) -> ExclusionFacts:
    """How many of the students in the inputs are not in `sample`, and why."""
    excluded = sample.excluded
    return {
        "n_excluded": len(excluded),
        "excluded_by_reason": {str(reason): int(count) for reason, count in excluded["reason"].value_counts().items()},
        "losses": losses(excluded, len(sample.ids)),
    }


def diagnostics(fit: LCDMFit, undetermined: dict[str, str], cautions: list[str]) -> Diagnostics:
    """`undetermined` names the attributes that the design does not determine."""
    sample, exclusions = fit.students.sample, exclusion_facts(fit.students.sample)
    accuracy, consistency = fit.students.profile_quality()
    # Sets of twins have known probabilities; other undetermined attributes leave the profiles arbitrary.
    is_arbitrary = undetermined and not fit.students.reader.is_open.any()
    return {
        "identifiability": fit.identification.verdict[0],
        "identifiability_reason": fit.identification.verdict[1],
        "profile_accuracy": np.nan if is_arbitrary else accuracy,
        "profile_consistency": np.nan if is_arbitrary else consistency,
        "n_clusters": None if sample.clusters is None else int(sample.clusters.max()) + 1,
        "few_students": has_few_students(fit),
        **exclusions,
        "cautions": [*exclusions["losses"], *cautions],
    }
