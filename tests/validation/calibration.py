"""Simulation-based calibration of the joint IE-HO-DINA model: python -m tests.validation.calibration

Parameters are drawn from the prior, data from the parameters, and the model is fitted as a user would fit it. If the
density and the sampler are right, each true value's rank among the posterior draws is uniform.
"""

import warnings
from functools import partial

import click
import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import chisquare

from mixdiag import IEHODINA, MixdiagWarning, parallel
from mixdiag.core.parallel import map_tasks
from mixdiag.explanation.estimation.priors import PRIORS
from mixdiag.explanation.simulation import simulate_items, simulate_students
from mixdiag.stats.significance import adjusted

N_STUDENTS, N_FEATURES, N_RANKS, N_BINS = 300, 2, 100, 10
QMATRIX = pd.DataFrame(
    np.vstack([np.tile(np.eye(3, dtype=int), (4, 1)), 1 - np.eye(3, dtype=int)]),
    index=[f"item_{number}" for number in range(1, 16)],
    columns=["a", "b", "c"],
)
FEATURES = pd.DataFrame(np.random.default_rng(1).standard_normal((15, N_FEATURES)), QMATRIX.index, ["x", "y"])
FEATURES = (FEATURES - FEATURES.mean()) / FEATURES.std()


def draw_from_prior(priors, rng):
    """True values by the names of the result's draws, and the scores that they give."""
    truth, coefficients = {}, []
    for name in ("guess", "slip"):
        sd = priors.coefficient_sd
        if sd is None:
            sd = truth[f"coefficient_sd_{name}"] = abs(rng.normal(0, priors.explained_sd / np.sqrt(N_FEATURES)))
        coefficients.append([rng.normal(priors.intercept_mean, priors.intercept_sd), *rng.normal(0, sd, N_FEATURES)])
        for term, value in zip(["intercept", *FEATURES], coefficients[-1], strict=True):
            truth[f"coefficients_{name}[{term}]"] = value
    sds, correlation = abs(rng.normal(0, priors.residual_sd, 2)), 2 * rng.beta(2, 2) - 1
    truth |= {"residual_sd_guess": sds[0], "residual_sd_slip": sds[1], "residual_correlation": correlation}
    means = np.array(coefficients) @ np.column_stack([np.ones(len(FEATURES)), FEATURES]).T
    items = simulate_items(means, sds, correlation, rng)
    slopes, intercepts = (
        abs(rng.normal(0, priors.attribute_slope_sd, 3)),
        rng.normal(0, priors.attribute_intercept_sd, 3),
    )
    named = {"guess": items[0], "slip": items[1], "slope": slopes, "attribute_intercept": intercepts}
    for kind, values in named.items():
        names = QMATRIX.index if len(values) == len(QMATRIX) else QMATRIX.columns
        truth |= {f"{kind}[{name}]": value for name, value in zip(names, values, strict=True)}
    _, scores = simulate_students(
        QMATRIX.to_numpy(), items, slopes=slopes, intercepts=intercepts, n_students=N_STUDENTS, rng=rng
    )
    return pd.Series(truth), scores


def log_likelihood(values, scores):
    """The rank of the likelihood shows faults that no single parameter does (Modrak et al., 2023)."""
    guess, slip, slopes, intercepts = (
        np.array([values[f"{kind}[{name}]"] for name in names])
        for kind, names in [
            ("guess", QMATRIX.index),
            ("slip", QMATRIX.index),
            ("slope", "abc"),
            ("attribute_intercept", "abc"),
        ]
    )
    profiles, ability = np.array(list(np.ndindex(2, 2, 2))), np.linspace(-6, 6, 121)
    mastery = expit(ability[:, None, None] * slopes + intercepts)
    shares = np.average(
        np.where(profiles, mastery, 1 - mastery).prod(axis=2), axis=0, weights=np.exp(-(ability**2) / 2)
    )
    success = np.where(profiles @ QMATRIX.to_numpy().T == QMATRIX.to_numpy().sum(axis=1), 1 - slip, guess)
    given_profile = scores @ np.log(success).T + (1 - scores) @ np.log1p(-success).T
    return np.log(np.exp(given_profile) @ shares).sum()


def ranks(priors, seed, run):
    rng = np.random.default_rng([seed, run])
    truth, scores = draw_from_prior(PRIORS[priors], rng)
    while (scores.min(axis=0) == scores.max(axis=0)).any():  # choosing by the data alone leaves ranks uniform
        truth, scores = draw_from_prior(PRIORS[priors], rng)
    model = IEHODINA(QMATRIX, priors=priors, checks=False, chains=4, ess=N_RANKS, max_draws=1200, seed=run)
    with warnings.catch_warnings(action="ignore", category=MixdiagWarning):
        result = model.fit(pd.DataFrame(scores, columns=QMATRIX.index), FEATURES)
    draws = result.draws.iloc[np.linspace(0, len(result.draws) - 1, N_RANKS - 1).astype(int)]
    likelihoods = np.array([log_likelihood(row, scores) for row in draws.to_dict("records")])
    found = (draws[truth.index] < truth).sum().to_dict()
    return found | {
        "log_likelihood": (likelihoods < log_likelihood(truth, scores)).sum(),
        **{key: result.statistics[key] for key in ("min_ess", "divergences")},
    }


@click.command(help=__doc__)
@click.option("--runs", default=200, show_default=True)
@click.option("--priors", type=click.Choice(["weak", "shrinkage"]), default="weak", show_default=True)
@click.option("--seed", default=0, show_default=True)
@click.option("--jobs", type=int)
def main(runs, priors, seed, jobs):
    with parallel(jobs):
        table = pd.DataFrame(map_tasks(partial(ranks, priors, seed), range(runs), label="Fitting", processes=True))
    min_ess, divergences = table.pop("min_ess"), table.pop("divergences")
    counts = table.apply(lambda column: np.bincount(column * N_BINS // N_RANKS, minlength=N_BINS))
    report = pd.DataFrame({"p_value": chisquare(counts).pvalue, "in_central_90": table.isin(range(5, 95)).mean()})
    report["p_adjusted"] = adjusted(report["p_value"])
    print(report.round(3).to_string())
    print(
        f"\n{runs} runs; {(min_ess < N_RANKS).sum()} had under {N_RANKS} effective draws and {(divergences > 0).sum()} "
        f"had divergences; all are kept.\n{(report['p_value'] < 0.05).sum()} of {len(report)} quantities have p < .05; "
        f"the central 90% intervals cover {report['in_central_90'].mean():.1%}."
    )
    passed = report["p_adjusted"].min() > 0.05
    print("Calibration passes." if passed else "Calibration FAILS.")
    raise SystemExit(not passed)


if __name__ == "__main__":
    main()
