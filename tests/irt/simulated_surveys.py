"""Simulated students in schools, with known population values, drawn without any of the code under test."""

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

from tests.simulated_tests import qmatrix

Q = qmatrix(15)
DIFFICULTIES = np.linspace(-1.5, 1.5, 12)
THRESHOLDS = np.array([-0.3, 0.0, 0.4])
GAP, SLOPE, SPREAD = 0.4, 0.5, 1.2  # the second group's lead; the effect of x; the second group's spread in IRT


def schools(rng, n_schools, size, *, share=0.2, by_school=False):
    """Students with a `group`, a covariate `x` and a standard normal `level`; `share` of those is the school's."""
    school = np.repeat(np.arange(n_schools), size)
    n = len(school)

    def partly_shared(share):
        return np.sqrt(share) * rng.normal(size=n_schools)[school] + np.sqrt(1 - share) * rng.normal(size=n)

    columns = {
        "school": school + 1,
        "zone": school // 2 + 1,
        "group": np.where(school % 2 if by_school else rng.random(n) < 0.5, "b", "a"),
        "x": partly_shared(share).round(2),
        "level": partly_shared(share),
        "weight": rng.uniform(0.5, 2, n).round(2),
    }
    return pd.DataFrame(columns, pd.Index([f"s{i}" for i in range(n)], name="student"))


def irt_answers(rng, students, *, slope=0.0, spread=SPREAD, discriminations=1.0):
    second = students["group"] == "b"
    ability = (students["level"] * np.where(second, spread, 1) + GAP * second + slope * students["x"]).to_numpy()
    success = expit(discriminations * (ability[:, None] - DIFFICULTIES))
    return pd.DataFrame(rng.binomial(1, success), students.index, [f"item_{j + 1}" for j in range(12)])


def diagnostic_answers(rng, students, *, slope=0.0, own=0.8):
    """Mastery is a probit in the level. A small `own` part makes attributes nearly equal, and coefficients separate."""
    mean = (students["level"] + GAP * (students["group"] == "b") + slope * students["x"]).to_numpy()
    mastery = mean[:, None] + own * rng.normal(size=(len(students), 3)) > THRESHOLDS
    has_all = mastery @ Q.to_numpy().T == Q.to_numpy().sum(axis=1)
    return pd.DataFrame(rng.binomial(1, np.where(has_all, 0.85, 0.2)), students.index, Q.index)


def true_mastery(*, slope=0.0, own=0.8):
    """By attribute: the rate, the difference between the groups, and the average marginal effect of x."""
    sd = np.sqrt(1 + own**2 + slope**2)
    standard = (np.array([[0], [GAP]]) - THRESHOLDS) / sd
    rates, densities = ndtr(standard), np.exp(-(standard**2) / 2) / np.sqrt(2 * np.pi)
    return rates.mean(axis=0), rates[1] - rates[0], densities.mean(axis=0) * slope / sd


def jackknife_weights(students):
    """One replicate for each zone, in which one school counts twice and the other not at all."""
    factors = {
        f"rep_{zone}": np.where(students["zone"] == zone, 2 * (students["school"] % 2), 1)
        for zone in students["zone"].unique()
    }
    return pd.DataFrame(factors, students.index).mul(students["weight"], axis=0)
