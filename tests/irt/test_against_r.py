"""Against the stored results of R's TAM and CDM on simulated students. `stored/` has the inputs and the script."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mixdiag as md
from tests.irt.simulated_surveys import jackknife_weights

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")

STORED = Path(__file__).parent / "stored"
STUDENTS, ANSWERS = (pd.read_csv(STORED / name, index_col=0) for name in ("students.csv", "irt.csv"))


def assert_as_stored(case, ours, *, atol=0.002):
    rows = pd.read_csv(STORED / "results.csv").query("case == @case")
    assert len(rows)
    for name, values in rows.groupby("quantity")["value"]:
        np.testing.assert_allclose(ours[name], values, atol=atol, err_msg=name)


def numbers_of(fit):
    return {"log_likelihood": fit.log_likelihood, **fit.parameters}


@pytest.mark.parametrize("model", ["rasch", "2pl"])
def test_groups_match_tam(model):
    fit = md.IRT(model).fit(ANSWERS, groups=STUDENTS["group"])
    assert_as_stored(f"{model} groups", {**numbers_of(fit), **fit.tables()["groups"]})


def test_linked_forms_match_tam_with_no_option():
    linked = ANSWERS.astype(float)
    linked.loc[STUDENTS["group"] == "a", "item_9":] = linked.loc[STUDENTS["group"] == "b", :"item_4"] = np.nan
    fit = md.IRT().fit(linked)
    forms = fit.tables()["groups"]
    origin = forms["mean"][0]  # TAM's is the first form, and ours all students
    ours = {"difficulty": fit.parameters["difficulty"] - origin, "mean": forms["mean"] - origin, "sd": forms["sd"]}
    assert_as_stored("rasch linked", numbers_of(fit) | ours)


def test_a_weighted_regression_matches_tam():
    fit = md.IRT().fit(ANSWERS, formula="group + x", weights="weight", students=STUDENTS)
    effects = fit.tables()["covariate_effects"]["estimate"].to_numpy()
    covariates = np.column_stack([STUDENTS["group"] == "b", STUDENTS["x"]])
    origin = -np.average(covariates, axis=0, weights=STUDENTS["weight"]) @ effects  # TAM's intercept is 0
    ours = {"coefficients": effects, "difficulty": fit.parameters["difficulty"] - origin}
    assert_as_stored("rasch regression", numbers_of(fit) | ours)


def test_fixed_items_match_tam():
    fixed = pd.DataFrame({"item": ANSWERS.columns[:4], "difficulty": [-1, -0.5, -0.5, 0]})
    fit = md.IRT(fixed=fixed).fit(ANSWERS)
    assert_as_stored("rasch fixed", numbers_of(fit) | {"mean": fit.mean, "sd": fit.sd})


def test_jackknife_errors_of_a_diagnosis_match_cdm():
    design = {"weights": "weight", "replicate_weights": "rep_*", "replicate_method": "jk2"}
    students = STUDENTS.join(jackknife_weights(STUDENTS))
    model = md.LCDM(STORED / "qmatrix.csv", model="dina", method="ml")
    fit = model.fit(STORED / "diagnosis.csv", students=students, **design)
    assert_as_stored("dina jackknife", {**fit.attributes, **fit.items, "rate_se": fit.attributes["se"]}, atol=2e-4)
