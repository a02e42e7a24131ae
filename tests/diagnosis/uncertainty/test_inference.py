import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp
from scipy.stats import multivariate_normal, norm

import mixdiag as md
from mixdiag.diagnosis.estimation.item_models import to_probability
from mixdiag.diagnosis.estimation.structures import Parametric, softmax
from mixdiag.stats.tetrachoric import tetrachoric
from tests.diagnosis.simulated import PATTERNS, PROPORTIONS, QMATRIX, answers, responses, success

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.core.errors.MixdiagWarning")


def students_log_likelihoods(fit, move):
    """From the definition, with the free parameters moved."""
    at, problem = fit.inference.derivatives, fit.problem
    terms, cells = at.terms + at.of_terms @ move[: at.n_item_parameters], at.cells.copy()
    for block in problem.items.blocks:
        cells[block.cells] = to_probability(block.regression.design @ terms[block.parameters], block.regression.link)
    structure, rest = problem.structure, move[at.n_item_parameters :]
    if isinstance(structure, Parametric):
        priors = structure.proportions(at.structure_values + rest)
    else:
        priors = softmax(np.log(at.proportions) + at.of_class_logits @ rest)
    steps, chances = fit.model.steps.expand(fit.sample.scores), cells[problem.items.cells]
    joint = (steps == 1) @ np.log(chances) + (steps == 0) @ np.log1p(-chances)
    return logsumexp(joint + np.log(priors[0 if fit.sample.rows is None else fit.sample.rows]), axis=1)


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    scores = responses(700)
    scores["q0"] += scores["q0"] * responses(700, seed=9)["q3"]
    scores = scores.mask(rng.random(scores.shape) < 0.1)
    return scores.assign(x=rng.normal(size=700), group=rng.integers(2, size=700), w=rng.uniform(0.2, 3, 700))


@pytest.mark.parametrize(
    ("specification", "data"),
    [
        ({}, {}),
        ({"model": {"*": "nida", "q12": "rrum", "q11": "crum", "q0": "dina"}}, {"groups": "group"}),
        ({"model": "dino", "structure": "higher-order"}, {"weights": "w"}),
        ({"order": 2}, {"formula": "x + group"}),
        ({"model": "rrum", "structure": "independent"}, {"groups": "group"}),
    ],
)
def test_scores_and_observed_information_equal_numerical_derivatives(table, specification, data):
    fit = md.LCDM(QMATRIX, starts=1, **specification).fit(table, **data)
    information, weights, rng = fit.inference.information, fit.sample.student_weights(), np.random.default_rng(1)
    for direction in rng.normal(size=(4, fit.inference.derivatives.n_parameters)):
        down, here, up = (students_log_likelihoods(fit, h * direction) for h in (-1e-4, 0, 1e-4))
        scores = (up - down) / 2e-4
        assert weights @ here == pytest.approx(fit.log_likelihood)
        assert abs(weights @ scores) < 0.05
        np.testing.assert_allclose(information.scores_along(direction)[fit.problem.patterns.index], scores, 1e-4, 1e-4)
        assert direction @ information.outer_product @ direction == pytest.approx(weights @ scores**2, rel=1e-4)
        curvature = weights @ (2 * here - up - down) / 1e-8
        assert direction @ information.observed @ direction == pytest.approx(curvature, rel=1e-4)


def test_item_influence_equals_refitting_with_perturbed_weights(table):
    rng = np.random.default_rng(2)
    model = md.LCDM(QMATRIX, method="ml", starts=1, tolerance=1e-11)
    sensitivity, change = rng.normal(size=(700, 8)), rng.normal(size=700)

    def statistic(h):
        refit = model.fit(table.assign(w=table["w"] * (1 + h * change)), weights="w")
        return (sensitivity * refit.mastery.log_likelihoods).sum()

    influence = model.fit(table, weights="w").mastery.item_influence(sensitivity)
    assert influence @ change == pytest.approx((statistic(0.002) - statistic(-0.002)) / 0.004, rel=0.005)


def test_copying_students_within_clusters_gains_no_precision():
    scores = responses(600, "dina")
    once = md.LCDM(QMATRIX, model="dina", errors="robust").fit(scores)
    copies = pd.concat([scores.assign(school=scores.index)] * 3, ignore_index=True)
    clustered = md.LCDM(QMATRIX, model="dina").fit(copies, cluster="school")
    np.testing.assert_allclose(clustered.parameters["se"], once.parameters["se"] * np.sqrt(600 / 599), rtol=1e-3)
    np.testing.assert_allclose(clustered.attributes["se"], once.attributes["se"], rtol=2e-3)


def test_standard_errors_match_the_spread_over_samples():
    fits = [md.LCDM(QMATRIX, model="dina", starts=1).fit(responses(600, "dina", seed)) for seed in range(60)]
    guesses = [(fit.items["guess"] - 0.15) / fit.items["guess_se"] for fit in fits]
    shares = [(fit.classes["proportion"] - PROPORTIONS) / fit.classes["se"] for fit in fits]
    assert np.std(guesses) == pytest.approx(1, abs=0.1)
    assert np.std(shares) == pytest.approx(1, abs=0.12)


def test_a_parameter_on_a_boundary_is_named_and_not_tested():
    scores = responses()
    scores["q0"] = 1 - scores["q0"]
    fit = md.LCDM(QMATRIX).fit(scores)
    effect = fit.parameters.set_index(["item", "term"]).loc["q0", "a"]
    assert (effect["estimate"], effect["status"]) == (0, "boundary")
    assert effect[["se", "p_value"]].isna().all()
    assert fit.identifiability == "identified"


def test_accuracy_and_consistency_match_what_happens_to_simulated_students():
    rng = np.random.default_rng(3)
    classes = rng.choice(8, 20_000, p=PROPORTIONS)
    fit = md.LCDM(QMATRIX, starts=1).fit(answers(success(), classes, rng))
    first, again = fit.profiles, fit.classify(answers(success(), classes, rng))
    abc, facts = ["a", "b", "c"], fit.facts()
    np.testing.assert_allclose(fit.attributes["accuracy"], (first[abc] == PATTERNS[classes]).mean(), atol=0.006)
    np.testing.assert_allclose(fit.attributes["consistency"], (first[abc] == again[abc]).mean(), atol=0.008)
    assert facts["profile_accuracy"] == pytest.approx(
        np.mean(first["profile"] == [f"[{c:03b}]" for c in classes]), abs=0.01
    )
    assert facts["profile_consistency"] == pytest.approx((first["profile"] == again["profile"]).mean(), abs=0.012)


@pytest.mark.parametrize("correlation", [-0.8, 0, 0.3, 0.97])
def test_the_tetrachoric_correlation_inverts_the_bivariate_normal(correlation):
    both = multivariate_normal.cdf([0.4, -0.1], cov=[[1, correlation], [correlation, 1]])
    assert tetrachoric(norm.cdf([0.4]), norm.cdf([-0.1]), np.array([both])) == pytest.approx(correlation, abs=1e-3)


def test_overall_rates_allow_for_the_sampling_of_groups():
    rng = np.random.default_rng(4)
    school = np.arange(2000) % 40
    classes = (rng.random((2000, 3)) < np.where(school < 20, 0.2, 0.8)[:, None]) @ [4, 2, 1]
    scores = answers(success(), classes, rng).assign(school=school, sector=school < 20)
    plain, grouped = (md.LCDM(QMATRIX, starts=1).fit(scores, cluster="school", groups=g) for g in (None, "sector"))
    np.testing.assert_allclose(grouped.attributes["se"], plain.attributes["se"], rtol=0.12)
