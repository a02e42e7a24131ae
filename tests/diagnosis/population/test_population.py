import numpy as np
import pandas as pd
import pytest

import mixdiag as md
from tests.irt.simulated_surveys import Q, diagnostic_answers, jackknife_weights, schools, true_mastery

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")

DINA = md.LCDM(Q, model="dina", method="ml", starts=1, tolerance=1e-8)


@pytest.fixture(scope="module")
def students():
    return schools(np.random.default_rng(0), 24, 40)


@pytest.fixture(scope="module")
def answers(students):
    return diagnostic_answers(np.random.default_rng(1), students, slope=0.5)


def assert_covers(table, column, truth):
    assert (np.abs(table[column] - truth) < 3 * table["se"]).all()
    assert (table["se"] < 0.06).all()


def test_differences_between_groups_are_recovered_and_named(students, answers):
    fit = DINA.fit(answers, groups="group", students=students)
    table = fit.tables()["group_differences"]
    assert_covers(table, "difference", true_mastery(slope=0.5)[1])
    assert set(zip(table["variable"], table["group"], table["reference"], strict=True)) == {("group", "b", "a")}
    assert 'Differences in mastery by "group"' in fit.summary()


def test_marginal_effects_are_right_where_coefficients_separate():
    rng = np.random.default_rng(2)
    students = schools(rng, 40, 40, share=0)
    answers = diagnostic_answers(rng, students, slope=0.5, own=0.02)
    tables = DINA.fit(answers, covariates=students[["group", "x"]]).tables()
    _, differences, slopes = true_mastery(slope=0.5, own=0.02)
    assert_covers(tables["covariate_effects"], "estimate", np.append(differences, slopes))


def test_a_group_where_nobody_masters_has_an_effect_and_no_coefficient(students):
    answers = diagnostic_answers(
        np.random.default_rng(3), students.assign(x=(students["group"] == "a") * 1.0), slope=-30
    )
    tables = DINA.fit(answers, covariates=students[["group"]]).tables()
    assert "separated" in set(tables["structure"]["status"])
    by_group = DINA.fit(answers, groups=students["group"]).tables()["group_differences"]
    np.testing.assert_allclose(tables["covariate_effects"]["estimate"], by_group["difference"], atol=0.01)
    np.testing.assert_allclose(tables["covariate_effects"]["se"], by_group["se"], rtol=0.15)


@pytest.mark.parametrize("terms", [{"groups": "group"}, {"formula": "group + x"}])
def test_replicate_errors_are_those_of_a_loop_over_fits_and_near_the_sandwich(students, answers, terms):
    def numbers(fit, *, errors=False):
        tables = fit.tables()
        contrasts = tables.get("group_differences", tables.get("covariate_effects")).rename(
            columns={"difference": "estimate"}
        )
        pairs = [(contrasts, "estimate", "se"), (fit.attributes, "mastery_rate", "se"), (fit.items, "slip", "slip_se")]
        pairs.append((fit.parameters, "estimate", "se"))
        return np.concatenate([table[names[errors]] for table, *names in pairs])

    replicates = jackknife_weights(students)
    given = {"students": students.join(replicates), **terms}
    fit = DINA.fit(answers, weights="weight", replicate_weights="rep_*", replicate_method="jk2", **given)
    again = np.array([numbers(DINA.fit(answers, weights=name, **given)) for name in replicates])
    np.testing.assert_allclose(numbers(fit, errors=True), np.linalg.norm(again - numbers(fit), axis=0), rtol=0.02)
    sandwich = DINA.fit(answers, weights="weight", cluster="school", strata="zone", **given)
    np.testing.assert_allclose(numbers(sandwich, errors=True), numbers(fit, errors=True), rtol=0.15)


def test_a_group_in_one_school_gets_no_interval(students, answers):
    groups = pd.Series(np.where(students["school"] == 1, "one school", "all others"), students.index)
    tables = DINA.fit(answers, groups=groups, students=students).tables()
    assert tables["group_differences"]["se"].isna().all()
    assert tables["groups"]["se"].isna().tolist() == [False] * 3 + [True] * 3
