"""How often the LCDM's 95% intervals cover simulated truth: python -m tests.validation.diagnosis [RUNS]"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import norm

import mixdiag as md
from mixdiag.diagnosis.estimation.higher_order import higher_order_proportions
from tests.diagnosis.simulated import PATTERNS, QMATRIX, answers, success

SLOPES, INTERCEPTS = np.array([1.0, 1.5, 2.0]), np.array([0.5, 0.0, -0.7])
RATES = higher_order_proportions(PATTERNS, SLOPES, INTERCEPTS)[0] @ PATTERNS
N_STUDENTS, N_SCHOOLS = 3000, 60


def students(rng, ability, model="lcdm"):
    mastered = rng.random((len(ability), 3)) < expit(ability[:, None] * SLOPES + INTERCEPTS)
    return answers(success(model), mastered @ [4, 2, 1], rng)


def fitted(design, rng):
    ability, school = rng.normal(size=N_STUDENTS), np.arange(N_STUDENTS) % N_SCHOOLS
    if design.startswith("schools"):
        ability = 0.8 * ability + 0.6 * rng.normal(size=N_SCHOOLS)[school]
        cluster = "school" if "robust" in design else "none"
        return md.LCDM(QMATRIX, starts=1).fit(students(rng, ability).assign(school=school), cluster=cluster)
    if design == "weighted":
        scores = students(rng, ability)
        chance = 0.2 + 0.8 * scores.mean(axis=1)
        return md.LCDM(QMATRIX, starts=1).fit(scores.assign(w=1 / chance)[rng.random(N_STUDENTS) < chance], weights="w")
    if design == "higher-order":
        return md.LCDM(QMATRIX, structure=design, starts=1).fit(students(rng, ability))
    return md.LCDM(QMATRIX, model=design, starts=1).fit(students(rng, ability, design))


def covered(table, estimate, se, truth):
    return (np.abs(table[estimate] - truth) < norm.ppf(0.975) * table[se]).mean()


def coverage(fit):
    structure = fit.structure_tables.get("structure")
    return {
        "guess": covered(fit.items, "guess", "guess_se", 0.15),
        "slip": covered(fit.items, "slip", "slip_se", 0.12),
        "mastery rate": covered(fit.attributes, "mastery_rate", "se", RATES),
        "structure": np.nan if structure is None else covered(structure, "estimate", "se", [*SLOPES, *INTERCEPTS]),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", md.MixdiagWarning)
    n_runs = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    designs = ["lcdm", "rrum", "higher-order", "weighted", "schools, robust", "schools, ignored"]
    shares = {
        design: pd.DataFrame([coverage(fitted(design, np.random.default_rng(run))) for run in range(n_runs)]).mean()
        for design in designs
    }
    print(pd.DataFrame(shares).T.round(3))
