from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import mixdiag as md
from mixdiag.topics.covariates.prevalence import gather_covariates
from mixdiag.topics.effects.corrected import Corrected, joint_test
from pipelines.replication.studies.topic_effects import Condition, draw_students, draw_test

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")


@pytest.fixture(scope="module")
def tested():
    rng = np.random.default_rng(0)
    students, _ = draw_students(Condition(), 8000, rng)
    responses, qmatrix = draw_test(students, 9, rng)
    return students, md.LCDM(qmatrix).fit(responses).mastery


def gathered(n_students, sources, formula=None, answers=1):
    corpus = md.Corpus.from_counts(sparse.csr_array(np.ones((n_students, 2))), ["a", "b"], ids=range(n_students))
    covariates, rows = gather_covariates(corpus, sources, formula=formula), np.repeat(np.arange(n_students), answers)
    return replace(covariates, table=covariates.table.iloc[rows], mastery_rows=covariates.mastery_rows[rows])


def test_an_attribute_alone_has_the_effect_that_its_true_mastery_alone_would_have(tested):
    students, mastery = tested
    estimates, _ = Corrected(gathered(8000, mastery, "idea")).estimate(students[["integration"]].to_numpy())
    true_slope = np.polyfit(students["idea"], students["integration"], 1)[0]
    assert estimates.coefficients[1, 0] == pytest.approx(true_slope, abs=0.07)


def test_answers_that_non_masters_skip_do_not_bias_effects(tested):
    students, mastery = tested
    answers = 1 + np.random.default_rng(0).binomial(3, 0.1 + 0.8 * students["integration"])
    outcome = np.repeat(students["integration"].to_numpy(), answers)[:, None]
    estimates, _ = Corrected(gathered(8000, mastery, answers=answers)).estimate(outcome)
    assert estimates.coefficients[:, 0] == pytest.approx([0, 0, 0, 1], abs=0.07)


def test_influence_is_the_derivative_by_a_students_weight_with_omitted_attributes_and_skipped_answers(tested):
    students, mastery = tested
    rng = np.random.default_rng(1)
    answers = 1 + rng.binomial(2, 0.3 + 0.4 * students["integration"])
    outcome = np.repeat(students["integration"].to_numpy(), answers)[:, None]
    direction = 0.02 * rng.standard_normal(8000).clip(-3, 3)

    def estimated(step):
        moved = replace(mastery, weights=1 + step * direction, item_influence=lambda each: np.zeros(len(each)))
        sources = [moved, students[["background"]]]
        return Corrected(gathered(8000, sources, "idea * background", answers)).estimate(outcome)

    change = (estimated(1)[0].coefficients - estimated(-1)[0].coefficients) / 2
    assert direction @ estimated(0)[1][:, :, 0] == pytest.approx(change[:, 0], abs=0.01 * np.abs(change).max())


def test_the_units_of_a_covariate_change_no_test(tested):
    students, mastery = tested
    outcomes, found = np.random.default_rng(0).dirichlet(np.ones(3), 8000), []
    for unit in (1, 1e6):
        sources = [mastery, unit * np.exp(students[["background"]] / 2)]
        corrected = Corrected(gathered(8000, sources, "idea + poly(background, 3)"))
        test = joint_test(corrected, *corrected.estimate(outcomes), np.arange(5) > 1)
        found.append([*corrected.information, test["p_value"]])
    assert found[1] == pytest.approx(found[0], rel=1e-4)


@pytest.mark.parametrize("size", [10, 14])
def test_a_level_with_few_students_is_not_significant_by_chance(size):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"group": ["rare"] * size + ["a", "b"] * 100})
    corrected, single, joint = Corrected(gathered(len(table), table)), [], []
    for _ in range(100):
        estimates, errors = corrected.estimate(rng.dirichlet(np.full(4, 3), len(table)))
        single += list(estimates.combinations(np.array([[0, 0, 1]]))["p_value"])
        joint.append(joint_test(corrected, estimates, errors, np.arange(3) > 0)["p_value"])
    assert np.mean(np.array(single) < 0.05) < 0.08
    assert np.mean(np.array(joint) < 0.05) < 0.08


def test_an_outcome_that_is_the_same_for_everyone_is_not_tested():
    corrected = Corrected(gathered(40, pd.DataFrame({"x": np.arange(40) % 2})))
    table = corrected.estimate(0.3 + 1e-16 * (np.arange(40) % 2)[:, None])[0].combinations(np.eye(2))
    assert table["estimate"].tolist() == pytest.approx([0.3, 0])
    assert np.isnan(table["p_value"][1])


def test_replicate_weights_and_strata_give_the_errors_of_refitting():
    rng = np.random.default_rng(0)
    school = np.arange(1200) // 20
    table = pd.DataFrame({"x": rng.normal(size=1200), "w": rng.uniform(1, 3, 1200)})
    outcome = (table["x"] * (school // 2 % 2 + rng.normal(0, 0.3, 60)[school]) + rng.normal(size=1200)).to_numpy()
    factors = np.where(school[:, None] // 2 == np.arange(30), 2 * (school[:, None] % 2), 1)
    replicates = pd.DataFrame(factors * table[["w"]].to_numpy()).add_prefix("rep")
    slopes = np.array([np.polyfit(table["x"], outcome, 1, w=np.sqrt(w))[0] for w in (table["w"], *replicates.T.values)])
    corpus = md.Corpus.from_counts(np.ones((1200, 2), int), ["a", "b"], ids=range(1200))

    def error(table, **design):
        estimates, _ = Corrected(gather_covariates(corpus, table, weights="w", **design)).estimate(outcome[:, None])
        assert estimates.coefficients[1:, 0] == pytest.approx(slopes[:1])
        return np.sqrt(estimates.covariances[0, 1, 1])

    refitted = np.linalg.norm(slopes[1:] - slopes[0])
    assert error(table.join(replicates), replicate_weights="rep*", replicate_method="jk2") == pytest.approx(
        refitted, 0.02
    )
    assert error(table.assign(school=school, pair=school // 2), strata="pair") == pytest.approx(refitted, 0.04)
    assert error(table.assign(school=school)) > 1.3 * refitted
