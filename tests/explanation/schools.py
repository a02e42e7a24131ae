"""Coverage of IE-HO-DINA's 95% intervals when students come in schools: python -m tests.explanation.schools

Each run draws new items and new schools. The true values are those of the population of all schools.
"""

import warnings
from functools import partial
from typing import NamedTuple

import click
import numpy as np
import pandas as pd
from scipy.special import expit, logit

from mixdiag import IEHODINA, MixdiagWarning, parallel
from mixdiag.core.parallel import map_tasks
from mixdiag.explanation.simulation import simulate_items
from mixdiag.numerics.quadrature import normal_grid

N_STUDENTS, N_ITEMS = 1200, 24
QMATRIX = pd.DataFrame(np.tile(np.eye(2, dtype=int), (N_ITEMS // 2, 1)), columns=["a", "b"]).rename(index="q{}".format)
COEFFICIENTS = pd.DataFrame({"guess": [-1.5, 0.3, 0], "slip": [-1.8, 0, 0.3]}, ["intercept", "x", "y"])
NODES, WEIGHTS = normal_grid(31)


class Schools(NamedTuple):
    """Their number, and SDs: of the items' residuals, and among schools in ability and in the items' logits."""

    number: int
    residual: float
    ability: float = 0.0  # of a total SD of 1
    by_item: float = 0.0
    by_feature: float = 0.0  # per SD of a feature


CONDITIONS = {
    "schools are alike": Schools(30, 0.3),
    "they differ in ability and on single items": Schools(30, 0.3, 0.5, by_item=0.5),
    "they differ in ability and in the features' effects": Schools(30, 0.3, 0.5, by_feature=0.4),
    "the same, 12 schools": Schools(12, 0.3, 0.5, by_feature=0.4),
}


def simulate(schools, rng):
    """Responses with a column of schools, the features, and the population's guess and slip (2 x items)."""
    features = pd.DataFrame(rng.standard_normal((N_ITEMS, 2)), QMATRIX.index, ["x", "y"])
    means = COEFFICIENTS.to_numpy().T @ np.column_stack([np.ones(N_ITEMS), features]).T
    items = simulate_items(means, np.full(2, schools.residual), 0.0, rng)

    shifts = schools.by_item * rng.standard_normal((schools.number, 2, N_ITEMS))
    shifts += schools.by_feature * rng.standard_normal((schools.number, 2, 2)) @ features.to_numpy().T
    sds = np.sqrt(schools.by_item**2 + schools.by_feature**2 * (features**2).sum(axis=1).to_numpy())
    centres = logit(items)
    for _ in range(20):  # so that the average over all schools is `items`
        centres += logit(items) - logit(expit(centres[..., None] + sds[:, None] * NODES) @ WEIGHTS)

    school = np.arange(N_STUDENTS) % schools.number
    ability = schools.ability * rng.standard_normal(schools.number)[school]
    ability += np.sqrt(1 - schools.ability**2) * rng.standard_normal(N_STUDENTS)
    mastered = rng.random((N_STUDENTS, 2)) < expit(2 * ability[:, None])
    guess, slip = expit(centres + shifts)[school].transpose(1, 0, 2)
    right = rng.random(guess.shape) < np.where(mastered @ QMATRIX.to_numpy().T, 1 - slip, guess)
    responses = pd.DataFrame(right.astype(int), columns=QMATRIX.index).assign(school=[f"s{each}" for each in school])
    return responses, features, items


def covered(method, schools, run):
    responses, features, items = simulate(schools, np.random.default_rng([*map(int, np.array(schools) * 10), run]))
    with warnings.catch_warnings(action="ignore", category=MixdiagWarning):
        result = IEHODINA(QMATRIX, method=method, checks=False, ess=100, seed=run).fit(responses, features)
    effects = COEFFICIENTS.drop("intercept").unstack()
    of_items = pd.DataFrame(items.T, QMATRIX.index, ["guess", "slip"]).unstack()
    shares = {}
    for name, truth, prefix in [("effects", effects, "coefficients_"), ("items", of_items, "")]:
        labels = [f"{prefix}{parameter}[{term}]" for parameter, term in truth.index]
        limits = result.parameters.set_axis(result.draws.columns).loc[labels]
        shares[name] = np.mean((limits["lower"] < truth.to_numpy()) & (truth.to_numpy() < limits["upper"]))
        lower, upper = np.quantile(result.draws[labels], [0.025, 0.975], axis=0)
        shares[f"{name}, as if independent"] = np.mean((lower < truth) & (truth < upper))
    two_step = result.two_step.set_index(["parameter", "term"]).loc[effects.index]
    shares["two-step"] = effects.between(two_step["lower"], two_step["upper"]).mean()
    rates = result.findings["attributes"]
    return shares | {
        "mastery rates": np.mean((rates["mastery_rate_lower"] < 0.5) & (rates["mastery_rate_upper"] > 0.5))
    }


@click.command(help=__doc__)
@click.option("--runs", default=60, show_default=True)
@click.option("--method", type=click.Choice(["mode", "mcmc"]), default="mode", show_default=True)
@click.option("--jobs", type=int)
def main(runs, method, jobs):
    with parallel(jobs):
        for name, schools in CONDITIONS.items():
            rows = map_tasks(partial(covered, method, schools), range(runs), label=name, processes=True)
            print(name, pd.DataFrame(rows).mean().round(3).to_dict(), flush=True)


if __name__ == "__main__":
    main()
