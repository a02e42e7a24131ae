"""The power and false alarms of the tests of DIF, beside logistic regression: python -m tests.validation.dif"""

import warnings
from functools import partial
from itertools import product

import click
import numpy as np
import pandas as pd
from scipy.special import chdtrc, expit

import mixdiag as md
from mixdiag.core.parallel import map_tasks
from mixdiag.stats.significance import adjusted
from tests.simulated_tests import diagnostic_scores, irt_scores, qmatrix

N_ITEMS = 45
IMPACT = 0.5  # the focal group is weaker by this many standard deviations
SKILL_GAP = 1.5  # and under "one-skill" by this many more, on the first attribute alone


def logistic_regression(scores, focal):
    """The p-values of the likelihood-ratio test of the group, given the total score, for each item."""
    total = scores.sum(axis=1)
    design = np.column_stack([np.ones(len(total)), (total - total.mean()) / total.std(), focal])

    def log_likelihoods(columns):
        coefficients = np.zeros((scores.shape[1], columns.shape[1]))
        products = (columns[:, :, None] * columns[:, None]).reshape(len(columns), -1)
        for _ in range(8):
            fitted = expit(columns @ coefficients.T)
            information = ((fitted * (1 - fitted)).T @ products).reshape(*coefficients.shape, -1)
            gradient = (scores - fitted).T @ columns
            coefficients += np.linalg.solve(information + 1e-6 * np.eye(columns.shape[1]), gradient[..., None])[..., 0]
        logits = columns @ coefficients.T
        return np.sum(scores * logits - np.logaddexp(0, logits), axis=0)

    return chdtrc(1, 2 * (log_likelihoods(design) - log_likelihoods(design[:, :2])).clip(0))


def with_one_weak_skill(rng, focal, shift):
    """Additive items of mixed quality, since weak anchors say least about the groups' gap in a skill."""
    q = qmatrix(N_ITEMS)
    gaps = np.outer(0.5 - focal, [IMPACT + SKILL_GAP, IMPACT, IMPACT])
    mastery = gaps + rng.normal(size=(len(focal), 1)) + rng.normal(size=gaps.shape) > 0
    share = mastery @ q.to_numpy().T / q.to_numpy().sum(axis=1)
    success = expit(rng.uniform(-1.8, -0.4, N_ITEMS) + rng.uniform(0.8, 3.2, N_ITEMS) * share + shift)
    return pd.DataFrame(rng.random(success.shape) < success, columns=q.index, dtype=int)


def one_data_set(model, group_size, n_shifted, number):
    """Items are shifted by a logit, or by half of one in groups so large that every method would find them all."""
    rng = np.random.default_rng([group_size, n_shifted, number])
    focal = np.arange(2 * group_size) < group_size
    is_shifted = rng.permutation(N_ITEMS) < n_shifted
    size = 1.0 if group_size < 1000 else 0.5
    design = {"mean": IMPACT * (0.5 - focal), "shift": rng.choice([-size, size]) * np.outer(focal, is_shifted)}
    with warnings.catch_warnings(action="ignore", category=md.MixdiagWarning):
        if model in ("lcdm", "one-skill"):
            if model == "lcdm":
                scores = diagnostic_scores(rng, len(focal), qmatrix(N_ITEMS), **design)
            else:
                scores = with_one_weak_skill(rng, focal, design["shift"])
            fit = md.LCDM(qmatrix(N_ITEMS), method="ml", starts=1, tolerance=1e-2).fit(scores)
        else:
            scores = irt_scores(rng, len(focal), tops=[1] * N_ITEMS, equal_slopes=model == "rasch", **design)[0]
            fit = md.IRT(model).fit(scores)
        ours = fit.dif(pd.Series(focal, scores.index))["p_adjusted"].to_numpy() < 0.05
    theirs = adjusted(logistic_regression(scores.to_numpy(), focal)) < 0.05
    return {
        "found": ours[is_shifted].mean() if n_shifted else np.nan,
        "found by regression": theirs[is_shifted].mean() if n_shifted else np.nan,
        "any false flag": ours[~is_shifted].any(),
        "any by regression": theirs[~is_shifted].any(),
    }


@click.command(help=__doc__)
@click.option("--models", default="rasch,lcdm,one-skill", show_default=True)
@click.option("--sizes", default="60,300,2000", show_default=True, help="Students in each of two groups.")
@click.option("--shifted", default="0,1,4,10,15", show_default=True, help="How many of the 45 items have DIF.")
@click.option("--runs", default=200, show_default=True, help="Data sets per condition.")
@click.option("--jobs", type=int)
def main(models, sizes, shifted, runs, jobs):
    conditions = product(models.split(","), map(int, sizes.split(",")), map(int, shifted.split(",")))
    with md.parallel(jobs):
        rates = {
            condition: pd.DataFrame(
                map_tasks(partial(one_data_set, *condition), range(runs), label=str(condition), processes=True)
            ).mean()
            for condition in conditions
        }
    table = pd.DataFrame(rates).T.rename_axis(["model", "group size", "shifted"])
    print(f"Per cent, of {runs} simulated data sets\n{(100 * table).round(1).to_string()}")


if __name__ == "__main__":
    main()
