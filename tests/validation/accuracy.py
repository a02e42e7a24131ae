"""The accuracy that the LCDM reports in small samples, beside the real one: python -m tests.validation.accuracy"""

import warnings

import numpy as np
import pandas as pd

import mixdiag as md
from tests.simulated_tests import qmatrix

RUNS = 100


def accuracies(n_students, guess, rng):
    """Of attributes and of whole profiles: as the posterior has it, as reported, and as it is."""
    q = qmatrix(18)
    mastery = rng.normal(size=(n_students, 1)) + rng.normal(size=(n_students, 3)) > 0
    success = guess + (1 - 2 * guess) * (mastery @ q.to_numpy().T / q.to_numpy().sum(axis=1)) ** 1.5
    with warnings.catch_warnings(action="ignore", category=md.MixdiagWarning):
        fit = md.LCDM(q).fit(pd.DataFrame(rng.binomial(1, success), columns=q.index))
    reported, profiles = fit.attributes["accuracy"].mean(), fit.profiles
    labels = [f"[{number:03b}]" for number in mastery @ [4, 2, 1]]
    return {
        "uncorrected": reported + fit.attributes["optimism"].mean(),
        "reported": reported,
        "real": (profiles[list(q)].to_numpy(float, na_value=np.nan) == mastery).mean(),
        "profile uncorrected": profiles["profile_probability"].mean(),
        "profile reported": fit.facts()["profile_accuracy"],
        "profile real": (profiles["profile"] == labels).mean(),
    }


def mean_accuracies(n_students, guess, runs=RUNS):
    return pd.DataFrame(accuracies(n_students, guess, np.random.default_rng(run)) for run in range(runs)).mean()


if __name__ == "__main__":
    rows = {(guess, n): mean_accuracies(n, guess) for guess in (0.2, 0.3) for n in (100, 300, 1000, 2000)}
    print(pd.DataFrame(rows).T.rename_axis(["guess and slip", "students"]).round(3).to_string())
