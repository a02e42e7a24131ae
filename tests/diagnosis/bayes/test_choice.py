import numpy as np
import pandas as pd
import pytest

import mixdiag as md
from mixdiag.diagnosis.bayes.choice import MOST_FOR_POSTERIOR_MEANS, averaged_share
from tests.diagnosis.simulated import QMATRIX, responses
from tests.validation.accuracy import condition

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")


def test_a_class_claims_the_accuracy_that_it_has():
    bayes, ml = (condition(30, "strong", "dina", 10, method=method, starts=1) for method in ("auto", "ml"))
    assert abs(bayes["gap"]) < 0.025 < 0.05 < ml["gap"]
    assert bayes["wrong if sure"] < 0.015
    assert bayes["brier"] < 0.7 * ml["brier"]


@pytest.mark.parametrize("n_parameters", [9, 45, 600, 33_000])
def test_one_more_student_hardly_changes_the_averaging(n_parameters):
    shares = np.array([averaged_share("auto", n, n_parameters) for n in range(10, 10_001)])
    assert (shares[:MOST_FOR_POSTERIOR_MEANS] == 1).all()
    assert shares[-1] == 0
    assert np.abs(np.diff(shares)).max() < 0.0031


def test_students_results_do_not_depend_on_which_estimates_are_reported():
    scores = responses(MOST_FOR_POSTERIOR_MEANS + 1)
    auto, bayes = (md.LCDM(QMATRIX, method=method, starts=1).fit(scores) for method in ("auto", "bayes"))
    assert (auto.method, bayes.method) == ("ml", "bayes")
    pd.testing.assert_frame_equal(auto.profiles, bayes.profiles)


@pytest.mark.parametrize("weights", [None, "w"])
def test_a_saved_model_scores_with_the_same_uncertainty_and_holds_nobodys_answers(weights, tmp_path):
    scores = responses(12)
    fit = md.LCDM(QMATRIX).fit(scores.assign(w=[0.8, 1.2] * 6), weights=weights)
    fit.save(tmp_path)
    loaded = md.load(tmp_path)
    pd.testing.assert_frame_equal(loaded.classify(scores), fit.profiles)
    assert 0.02 < loaded.model.success.min() < loaded.model.success.max() < 0.98
    with pytest.raises(md.InputError, match="9 students, and a fit needs 10"):
        md.LCDM(QMATRIX).fit(scores.head(9))


def test_mastery_has_the_likelihoods_that_give_its_averaged_posterior():
    mastery = md.LCDM(QMATRIX).fit(responses(30)).mastery
    np.testing.assert_allclose(np.exp(mastery.log_likelihoods) * mastery.class_proportions, mastery.posterior)


def test_schools_widen_the_errors_of_a_bayesian_fit():
    scores = responses(300)
    by_score = scores.sum(axis=1).rank(method="first") // 15
    alone = md.LCDM(QMATRIX, starts=1).fit(scores)
    clustered = md.LCDM(QMATRIX, starts=1).fit(scores.assign(school=by_score))
    assert clustered.method == "bayes"
    assert (clustered.attributes["se"] > 1.8 * alone.attributes["se"]).all()


@pytest.mark.parametrize(("n_students", "method"), [(450, "bayes"), (700, "ml")])
def test_effects_rest_on_the_maximum_when_there_are_students_enough(n_students, method):
    rng = np.random.default_rng(0)
    needs = pd.DataFrame(np.tile(np.eye(2, dtype=int), (5, 1)), [f"q{j}" for j in range(10)], ["a", "b"])
    able = (rng.random((n_students, 2)) < 0.5) @ needs.to_numpy().T
    scores = pd.DataFrame(rng.binomial(1, np.where(able, 0.8, 0.25)), columns=needs.index)
    default, at_maximum = (md.LCDM(needs, method=name).fit(scores) for name in ("auto", "ml"))
    assert (default.method, default.averaged > 0) == (method, True)
    assert default.mastery.log_likelihoods == pytest.approx(at_maximum.mastery.log_likelihoods, abs=0.02)
