from itertools import product

import numpy as np
import pandas as pd
import pytest

import mixdiag as md
from mixdiag.diagnosis.bayes.choice import MOST_FOR_POSTERIOR_MEANS, averaged_share
from mixdiag.latent.likelihood import posterior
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
    np.testing.assert_allclose(auto.mastery.log_likelihoods, bayes.mastery.log_likelihoods, atol=1e-3)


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


def test_schools_widen_the_errors_of_a_bayesian_fit():
    scores = responses(300)
    by_score = scores.sum(axis=1).rank(method="first") // 15
    alone = md.LCDM(QMATRIX, starts=1).fit(scores)
    clustered = md.LCDM(QMATRIX, starts=1).fit(scores.assign(school=by_score))
    assert clustered.method == "bayes"
    assert (clustered.attributes["se"] > 1.8 * alone.attributes["se"]).all()


def test_an_outcome_regressed_on_mastery_gets_its_true_effect_in_small_samples():
    """The outcome is true mastery itself, so the slope should be 1."""
    needs = pd.DataFrame(np.tile(np.eye(2, dtype=int), (3, 1)), [f"q{j}" for j in range(6)], ["a", "b"])
    slopes = {"auto": [], "ml": []}
    for run, (method, found) in product(range(8), slopes.items()):
        rng = np.random.default_rng(run)
        mastered = rng.normal(size=(150, 1)) + rng.normal(size=(150, 2)) > 0
        scores = pd.DataFrame(rng.binomial(1, np.where(mastered @ needs.to_numpy().T, 0.8, 0.25)), columns=needs.index)
        mastery = md.LCDM(needs, method=method, starts=1).fit(scores).mastery
        chances = posterior(mastery.log_likelihoods, mastery.class_proportions)[0] @ mastery.patterns
        found += np.linalg.lstsq(chances - chances.mean(axis=0), mastered)[0].diagonal().tolist()
    assert np.mean(slopes["auto"]) == pytest.approx(1, abs=0.07)
    assert np.mean(slopes["ml"]) < np.mean(slopes["auto"]) - 0.05
