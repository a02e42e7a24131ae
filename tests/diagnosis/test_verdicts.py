import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

import mixdiag as md
from mixdiag.diagnosis.verdicts import verdicts
from tests.diagnosis.simulated import QMATRIX, answers, responses, success

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")

ON_C = QMATRIX.index[QMATRIX["c"] == 1]


def two_groups(n_students):
    rng = np.random.default_rng(0)
    is_strong = np.arange(n_students) % 2
    classes = (rng.random((n_students, 3)) < 0.25 + 0.5 * is_strong[:, None]) @ [4, 2, 1]
    return answers(success(), classes, rng).assign(strong=is_strong)


def test_there_is_no_verdict_at_one_half_or_between_bounds_around_it():
    chances = np.array([[0.5 + 1e-12, 0.5 - 1e-12, 0.6, 0.6, 0.3]])
    widths = np.array([0, 0, 0.2, 0.05, 0.1])
    given = verdicts(chances, bounds=(chances - widths, chances + widths))
    np.testing.assert_array_equal(given, [[np.nan, np.nan, np.nan, 1, 0]])


@pytest.mark.parametrize("n_students", [60, 1500])
@pytest.mark.parametrize("background", [{"groups": "strong"}, {"formula": "strong"}])
def test_the_same_answers_get_the_same_result_unless_the_background_is_asked_for(n_students, background):
    table = two_groups(n_students)
    table.iloc[:2, :-1] = np.resize([1, 0], len(QMATRIX))
    fit = md.LCDM(QMATRIX, starts=1).fit(table, **background)
    assert fit.profiles.iloc[0].tolist() == fit.profiles.iloc[1].tolist()
    pd.testing.assert_frame_equal(fit.classify(table.drop(columns="strong")), fit.profiles)
    asked = md.LCDM(QMATRIX, starts=1).fit(table, use_background=True, **background).profiles
    assert logit(asked["p_a"].iloc[1]) > logit(asked["p_a"].iloc[0]) + 1  # the groups' log odds differ by 2.2
    pd.testing.assert_frame_equal(fit.classify(table, use_background=True), asked)


def test_a_student_without_an_answer_on_an_attribute_has_no_verdict_on_it():
    scores = responses(1500).astype(float)
    scores.loc[scores.index[:500], ON_C] = np.nan
    fit = md.LCDM(QMATRIX, starts=1).fit(scores)
    profiles, attributes = fit.profiles, fit.attributes.set_index("attribute")
    assert (
        profiles["c"].isna().tolist()
        == profiles["profile"].str.endswith("?]").tolist()
        == [True] * 500 + [False] * 1000
    )
    of_two = fit.posterior.to_numpy()[:500].reshape(500, 4, 2).sum(axis=2)
    np.testing.assert_allclose(profiles["profile_probability"][:500], of_two.max(axis=1))
    assert attributes["n_no_verdict"].tolist() == [0, 0, 500]
    assert attributes.loc["c", "classified_masters"] == pytest.approx(profiles["c"].mean())
    assert fit.classes["n_classified"].sum() == 1000
    assert fit.classes["n_classified"][0] == (profiles[["a", "b", "c"]].dropna() == 0).all(axis=1).sum()


def test_a_group_that_was_not_tested_on_an_attribute_gets_no_rate_and_moves_no_verdict():
    table = two_groups(1500).astype(float)
    table.loc[table["strong"] == 0, ON_C] = np.nan
    fit = md.LCDM(QMATRIX, starts=1).fit(table, groups="strong")
    rates = fit.tables()["groups"].set_index(["group", "attribute"])["mastery_rate"]
    assert rates.isna().tolist() == [False, False, True, False, False, False]
    assert fit.attributes["mastery_rate"].isna().tolist() == [False, False, True]
    assert f"{rates['1', 'c']:.3f}" in fit.summary()
    assert fit.profiles["c"].notna().sum() == 750
    without = md.LCDM(QMATRIX, starts=1).fit(table)
    assert np.abs(fit.profiles["p_c"] - without.profiles["p_c"]).mean() < 0.015


def test_a_design_that_does_not_determine_an_attribute_gives_no_verdict_on_it(tmp_path):
    items = ["q0", "q3", "q6", "q1", "q4", "q7", "q2"]  # one item on c
    scores = responses(1500)[items]
    fit = md.LCDM(QMATRIX.loc[items], starts=1).fit(scores)
    assert fit.profiles[["a", "b", "c"]].notna().sum().tolist() == [1500, 1500, 0]
    fit.save(tmp_path)
    pd.testing.assert_frame_equal(md.load(tmp_path).classify(scores), fit.profiles)


def test_empty_classes_are_passed_over_without_changing_a_result():
    qmatrix = pd.DataFrame(np.tile(np.eye(11, dtype=int), (3, 1))).rename("q{}".format).add_prefix("a")
    rng = np.random.default_rng(0)
    scores = answers(success("dina", qmatrix), rng.integers(2048, size=60), rng, qmatrix)
    fit = md.LCDM(qmatrix, method="ml", starts=1, tolerance=0.01).fit(scores)
    assert (fit.model.proportions < 1e-12).sum() > 1000
    joint = np.exp(fit.mastery.log_likelihoods) * fit.model.proportions
    joint /= joint.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(fit.posterior, joint, atol=1e-6)
    np.testing.assert_allclose(fit.profiles.filter(like="p_a"), joint @ fit.model.patterns, atol=1e-6)
    listed = fit.student_tables()["posterior"].groupby("id", sort=False).first()
    assert listed["profile"].tolist() == fit.profiles["profile"].tolist() == fit.posterior.idxmax(axis=1).tolist()
