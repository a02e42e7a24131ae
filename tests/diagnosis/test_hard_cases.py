import numpy as np
import pandas as pd
import pytest

import mixdiag as md
from tests.diagnosis.simulated import QMATRIX, answers, responses, success

SCORES = responses(400)
EXTRA = SCORES.assign(school=np.arange(400) % 25, w=1.0, x=np.arange(400) % 7, same=3)


@pytest.mark.parametrize("score", [0, 1, np.nan])
def test_an_item_without_variation_is_named_and_set_aside(score):
    scores = SCORES.assign(q12=score).astype(float)
    scores.iloc[0, :12] = np.nan
    with pytest.warns(md.MixdiagWarning, match='Set aside.*"q12"'):
        fit = md.LCDM(QMATRIX).fit(scores)
    assert fit.log_likelihood == pytest.approx(md.LCDM(QMATRIX.drop("q12")).fit(SCORES.iloc[1:, :12]).log_likelihood)
    assert fit.items["status"].iloc[-1] == "set aside"
    assert fit.excluded["id"].tolist() == ["s0"]
    assert "s0" not in fit.profiles.index


def test_students_without_a_covariate_are_listed_and_absent_from_every_table():
    covariates = EXTRA[["x"]].astype(float).drop("s1").rename({"s2": "stranger"})
    covariates.loc["s3"] = np.nan
    fit = md.LCDM(QMATRIX, starts=1).fit(SCORES, covariates=covariates)
    reasons = fit.excluded.set_index("id")["reason"]
    assert set(reasons.index) == {"s1", "s2", "s3", "stranger"}
    assert reasons["s3"] == 'blank in "x"'
    assert reasons["s1"].startswith("not in")
    assert {len(fit.profiles), len(fit.posterior), len(fit.student_tables()["scores"]), fit.n_students} == {397}
    assert fit.facts()["n_excluded"] == 4


@pytest.mark.parametrize(
    ("specification", "data", "message"),
    [
        ({"model": "rasch"}, {}, "Choose from lcdm, dina"),
        ({"model": {"q99": "dina"}}, {}, 'no item "q99"'),
        ({"drop": {"q0": "a:b"}}, {}, 'no term "a:b" to drop. It has "a"'),
        ({"hierarchy": "a > z"}, {}, 'no attribute "z"'),
        ({"hierarchy": "a > b > c, c > a"}, {}, "circular"),
        ({"hierarchy": "a > b", "structure": "independent"}, {}, "cannot be combined"),
        ({"structure": "free"}, {}, "Choose from"),
        ({"order": 0}, {}, "1 or more"),
        ({"prior": float("nan")}, {}, "0 or more"),
        ({"errors": "observed"}, {"cluster": "school"}, "only robust"),
        ({}, {"weights": "weight"}, 'No column "weight".*"school"'),
        ({}, {"weights": EXTRA["x"].rename("v") - 1}, 'student "s0": found "-1"'),
        ({}, {"cluster": "same"}, "one cluster"),
        ({}, {"formula": "same"}, "same"),
        ({}, {"formula": "x", "groups": "school"}, "cannot be combined"),
        ({"fixed": pd.DataFrame({"item": ["q0"], "term": ["b"], "estimate": [1]})}, {}, 'term "b"'),
    ],
)
def test_a_faulty_specification_is_refused_with_a_remedy(specification, data, message):
    with pytest.raises(md.InputError, match=message):
        md.LCDM(QMATRIX, **specification).fit(EXTRA, **data)


@pytest.mark.parametrize(("n_attributes", "message"), [(30, "limit of 16"), (12, "limit of 256")])
def test_a_model_past_a_limit_is_refused(n_attributes, message):
    with pytest.raises(md.InputError, match=message):
        md.LCDM(np.ones((13, n_attributes), int)).fit(SCORES.to_numpy())


@pytest.mark.filterwarnings("ignore::mixdiag.core.errors.MixdiagWarning")
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(18))
def test_tiny_and_sparse_samples_give_whole_results(seed):
    rng = np.random.default_rng(seed)
    scores = responses(rng.choice([10, 15, 40]), seed=seed)
    scores = scores.mask(rng.random(scores.shape) < rng.choice([0, 0.3]))
    model = ["lcdm", "dina", "dino", "crum", "rrum", "nida"][seed % 6]
    structure = ["saturated", "independent", "higher-order"][seed // 6]
    fit = md.LCDM(QMATRIX, model=model, structure=structure, starts=1, max_iterations=300).fit(scores)
    assert np.isfinite(fit.log_likelihood)
    assert np.isfinite(fit.parameters["estimate"]).all()
    assert fit.profiles[["p_a", "p_b", "p_c"]].stack().between(0, 1).all()
    assert fit.attributes["mastery_rate"].between(0, 1 + 1e-9).all()
    assert fit.parameters.loc[fit.parameters["status"] != "estimated", "se"].isna().all()


def test_new_students_are_classified_by_item_name_and_unknown_scores_are_refused():
    fit = md.LCDM(QMATRIX, starts=1).fit(SCORES)
    pd.testing.assert_frame_equal(fit.classify(SCORES.iloc[:5, ::-1]), fit.profiles.head())
    with pytest.raises(md.InputError, match='column "q1": found 2'):
        fit.classify(SCORES.assign(q1=2 * SCORES["q1"]))


@pytest.mark.filterwarnings("ignore::mixdiag.core.errors.MixdiagWarning")
def test_with_many_classes_the_posterior_lists_the_likeliest():
    qmatrix = pd.DataFrame(np.tile(np.eye(9, dtype=int), (3, 1))).rename("q{}".format).add_prefix("a")
    rng = np.random.default_rng(0)
    scores = answers(success("dina", qmatrix), rng.integers(512, size=200), rng, qmatrix)
    fit = md.LCDM(qmatrix, structure="independent", starts=1).fit(scores)
    listed = fit.students.posterior_table().groupby("id", sort=False).first()
    assert listed["profile"].tolist() == fit.profiles["profile"].tolist()
    np.testing.assert_allclose(listed["probability"], fit.posterior.max(axis=1))


@pytest.mark.filterwarnings("ignore::mixdiag.core.errors.MixdiagWarning")
def test_a_score_below_those_of_the_fit_is_a_failure_and_not_a_blank():
    fit = md.LCDM(QMATRIX, starts=1).fit(SCORES.assign(q0=SCORES["q0"] + 1))
    pd.testing.assert_frame_equal(fit.classify(SCORES.assign(q0=0)), fit.classify(SCORES.assign(q0=1)))


def test_a_miskeyed_item_a_small_sample_and_an_unmeasured_attribute_get_cautions():
    with pytest.warns(md.MixdiagWarning) as caught:
        fit = md.LCDM(QMATRIX, method="ml", starts=1).fit(SCORES.assign(q0=1 - SCORES["q0"]).head(200))
    cautions = " ".join(str(warning.message) for warning in caught)
    assert 'no better than others on "q0"' in cautions
    assert "overstates" in cautions
    with pytest.warns(md.MixdiagWarning, match='No item that requires "c" was answered'):
        fit.classify(SCORES.mask(np.tile(QMATRIX["c"] == 1, (400, 1))))


def test_an_item_whose_full_credit_is_rare_is_not_called_miskeyed():
    scores = SCORES.copy()
    scores.loc[scores.index[scores["q0"] == 1][:1], "q0"] = 2
    assert not any("no better" in caution for caution in md.LCDM(QMATRIX, starts=1).fit(scores).facts()["cautions"])


@pytest.mark.filterwarnings("ignore::mixdiag.core.errors.MixdiagWarning")
def test_an_attribute_that_its_items_hardly_measure_gets_a_caution_even_when_it_looks_reliable():
    qmatrix = pd.DataFrame({"a": [1] * 6 + [0] * 4, "b": [0] * 6 + [1] * 4}).rename("q{}".format)
    chances, reliabilities = np.repeat([[0.15, 0.85], [0.47, 0.53]], [6, 4], axis=0), []
    for rng in map(np.random.default_rng, range(5)):
        fit = md.LCDM(qmatrix).fit(answers(chances, rng.integers(2, size=4000), rng, qmatrix))
        reliabilities.append(fit.attributes["reliability"].iloc[1])
        assert any('"b"' in caution for caution in fit.facts()["cautions"])
    assert max(reliabilities) > 0.9


def test_fixed_items_are_found_however_their_names_are_capitalised():
    parameters = md.LCDM(QMATRIX, starts=1).fit(SCORES).parameters.replace({"item": {"q0": "Q0"}})
    assert (md.LCDM(QMATRIX, fixed=parameters, starts=1).fit(SCORES).items["status"] == "fixed").all()
