"""The findings of a fit: as the entries of `summary.json`, and as text."""

from collections.abc import Sequence

import pandas as pd

from mixdiag.irt.fitted import IRTFit
from mixdiag.irt.reporting.population import population_lines
from mixdiag.irt.scoring.students import Reliability
from mixdiag.latent.checks import CheckFacts
from mixdiag.stats.criteria import information_criteria

TITLES = {"rasch": "Rasch", "2pl": "2PL", "3pl": "3PL", "pcm": "Partial-credit", "gpcm": "Generalised partial-credit"}


class IRTFacts(Reliability, CheckFacts):
    """The entries of `summary.json`."""

    model: str
    method: str
    converged: bool
    fit_seconds: float
    iterations: int
    log_likelihood: float
    n_parameters: int
    aic: float | None
    bic: float | None
    n_students: int
    n_excluded: int
    n_items: int
    n_fixed_items: int
    items_set_aside: list[str]
    n_nodes: int
    mean: float
    variance: float
    weights: str | None
    cluster: str | None
    n_clusters: int | None
    strata: str | None
    replicate_method: str | None
    groups: str | None
    covariates: list[str]
    forms_differ: bool
    ability_estimate: str
    cautions: list[str]


def irt_facts(fit: IRTFit, reliability: Reliability, checks: CheckFacts, cautions: Sequence[str]) -> IRTFacts:
    """Those of the `fit` itself, with the others that are given."""
    criteria = information_criteria(fit.log_likelihood, fit.n_parameters, fit.n_students)
    is_marginal = fit.method == "marginal"  # a conditional likelihood is of other data, and must not be ranked
    population = fit.population
    return {
        "model": fit.model,
        "method": fit.method,
        "converged": fit.converged,
        "fit_seconds": fit.fit_seconds,
        "iterations": fit.iterations,
        "log_likelihood": fit.log_likelihood,
        "n_parameters": fit.n_parameters,
        "aic": criteria["aic"] if is_marginal else None,
        "bic": criteria["bic"] if is_marginal else None,
        "n_students": fit.n_students,
        "n_excluded": fit.n_excluded,
        "n_items": len(fit.item_names),
        "n_fixed_items": len(fit.fixed_items),
        "items_set_aside": list(fit.set_aside),
        "n_nodes": fit.n_nodes,
        "mean": fit.mean,
        "variance": fit.sd**2,
        "weights": population.weights,
        "cluster": population.cluster,
        "n_clusters": fit.n_clusters,
        "strata": population.strata,
        "replicate_method": population.replicate_method,
        "groups": population.groups,
        "covariates": list(population.covariates),
        "forms_differ": fit.forms is not None,
        "ability_estimate": "eap" if fit.forms is None or fit.used_background else "wle",
        **reliability,
        **checks,
        "cautions": list(cautions),
    }


def summary_text(facts: IRTFacts, difficulty: pd.Series, checks: str, population: dict[str, pd.DataFrame]) -> str:
    """The `facts`, each item's `difficulty`, the `checks` and the `population` tables, for a terminal."""
    left_out = f" ({facts['n_excluded']:,} left out)" if facts["n_excluded"] else ""
    criteria = f"; AIC {facts['aic']:,.1f}, BIC {facts['bic']:,.1f}" if facts["method"] == "marginal" else ""
    fixed = f" ({facts['n_fixed_items']:,} fixed)" if facts["n_fixed_items"] else ""
    lines = [
        f"{TITLES[facts['model']]} model by {facts['method']} likelihood: {facts['n_students']:,} students{left_out}, "
        f"{facts['n_items']:,} items{fixed}.",
        f"Log-likelihood {facts['log_likelihood']:,.2f} with {facts['n_parameters']:,} parameters{criteria}.",
        f"Ability has mean {facts['mean']:z.2f} and standard deviation {facts['variance'] ** 0.5:.2f}; "
        f"reliability is {facts['eap_reliability']:.2f}.",
        f"Difficulty runs from {difficulty.min():.2f} ({difficulty.idxmin()}) "
        f"to {difficulty.max():.2f} ({difficulty.idxmax()}).",
        checks,
    ]
    if facts["forms_differ"]:
        estimate = (
            "" if facts["ability_estimate"] == "eap" else " A student's ability is the WLE, which uses none of them."
        )
        lines.append(f"The students of each form have their own distribution of ability.{estimate}")
    lines += population_lines(population)
    return "\n".join(line for line in lines if line)
