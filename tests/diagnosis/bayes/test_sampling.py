from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import mixdiag as md
from mixdiag.diagnosis.bayes import class_prior, item_prior, sampling
from tests.diagnosis.simulated import QMATRIX, responses, success

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")

CHANCES = ["p_a", "p_b", "p_c"]


@pytest.mark.parametrize("structure", ["saturated", "independent"])
def test_the_posterior_is_the_prior_weighted_by_the_likelihood(structure, monkeypatch):
    rng, n = np.random.default_rng(0), 400_000
    scores = np.array([[1, 1, 1]] * 4 + [[0, 0, 0]] * 2 + [[1, 0, 1], [1, 0, 0], [0, 1, 0], [1, 1, 0]])
    level, level_spread, gain, gain_spread, _ = (c + s * rng.standard_t(df, (n, 1)) for c, s, df in item_prior._SHARED)
    levels = level + level_spread * rng.standard_t(4, (n, 3))
    gains = np.abs(gain * (1 + gain_spread * rng.standard_t(4, (n, 3))))

    def drawn(*parts):
        return sum(t.scale * rng.standard_t(t.freedom, n) for t in parts)

    if structure == "saturated":
        further = 2 * class_prior._IMAGINARY * np.exp(drawn(class_prior._LOG_IMAGINARY))
        imaginary = class_prior._FEWEST_PER_STUDENT * len(scores) + further
        mean = expit(drawn(class_prior._SHIFT, class_prior._ATTRIBUTE)).clip(1e-9, 1 - 1e-9)
        rate = rng.beta(imaginary * mean, imaginary * (1 - mean))
    else:
        rate = expit(drawn(class_prior._RATE_SHIFT, class_prior._RATE))
    low, high = expit(levels - gains / 2).clip(1e-9, 1 - 1e-9), expit(levels + gains / 2).clip(1e-9, 1 - 1e-9)
    others, masters = (
        share[:, None] * np.exp(np.log(p) @ scores.T + np.log1p(-p) @ (1 - scores.T))
        for share, p in [(1 - rate, low), (rate, high)]
    )
    weights = (others + masters).prod(axis=1)
    weights /= weights.sum()

    monkeypatch.setattr(sampling, "_SWEEPS", (15_000, 15_000))
    monkeypatch.setattr(sampling, "_SWEEPS_PER_TURN", (3, 3))
    monkeypatch.setattr(sampling, "_ROOM", (3_000, 3_000))
    qmatrix = pd.DataFrame({"a": 1}, ["x", "y", "z"])
    fit = md.LCDM(qmatrix, structure=structure).fit(pd.DataFrame(scores, columns=qmatrix.index))
    np.testing.assert_allclose(fit.profiles["p_a"], weights @ (masters / (others + masters)), atol=0.025)
    np.testing.assert_allclose(fit.items["guess"], weights @ low, atol=0.02)
    np.testing.assert_allclose(fit.items["guess_se"], np.sqrt(weights @ (low - weights @ low) ** 2), atol=0.015)
    assert fit.attributes["se"][0] == pytest.approx(np.sqrt(weights @ (rate - weights @ rate) ** 2), abs=0.015)


@pytest.mark.parametrize(
    ("truth", "options"),
    [
        ("lcdm", {}),
        ("lcdm", {"monotone": False}),
        ("dino", {"model": "dino", "structure": "higher-order"}),
        ("crum", {"model": "crum"}),
        ("rrum", {"model": "rrum"}),
        ("dina", {"model": "nida"}),
    ],
)
def test_with_many_students_the_posterior_sits_at_the_maximum(truth, options):
    scores = responses(1500, truth)
    bayes, ml = (md.LCDM(QMATRIX, method=method, starts=1, **options).fit(scores) for method in ("bayes", "ml"))
    assert np.abs(bayes.model.success - ml.model.success).mean() < 0.015
    assert np.abs(bayes.profiles[CHANCES] - ml.profiles[CHANCES]).mean(axis=None) < 0.01
    assert bayes.log_likelihood == ml.log_likelihood
    assert (bayes.attributes["se"] / ml.attributes["se"]).between(0.7, 1.3).all()


def test_the_order_of_students_items_and_attributes_changes_no_draw():
    scores = responses(30)
    models = {"*": "lcdm", "q12": "crum", "q9": "nida", "q10": "nida", "q11": "rrum"}
    usual = md.LCDM(QMATRIX, model=models).fit(scores)
    other = md.LCDM(QMATRIX.iloc[::-1, ::-1], model=models).fit(scores.iloc[::-1, ::-1])
    np.testing.assert_allclose(other.profiles[CHANCES].iloc[::-1], usual.profiles[CHANCES], atol=1e-9)


def test_chains_that_disagree_are_joined_by_more_and_then_reported(monkeypatch):
    rates = np.random.default_rng(0).normal(0.5, 0.05, 200)
    for drift, error in [(0, 0.05 / np.sqrt(200)), (0.1, 0.05 / np.sqrt(7))]:
        masters = rates + np.repeat([0, drift], 100)
        draws = np.full((200, 1), 0.5), np.zeros((1, 2), int), np.column_stack([1 - masters, masters])
        found = sampling._monte_carlo_error(np.ones((1, 1), np.int8), *draws, np.array([[0], [1]]))
        assert found == pytest.approx(error, rel=0.3)  # the item tells nothing, so the probability is the rate
    tried = []
    monkeypatch.setattr(sampling, "_SWEEPS", (200, 200))
    monkeypatch.setattr(sampling, "_MOST_SWEEPS", 3_200)
    monkeypatch.setattr(sampling, "_monte_carlo_error", lambda answers, success, *_: tried.append(success) or 1.0)
    assert "did not agree" in " ".join(md.LCDM(QMATRIX, starts=1).fit(responses(15)).facts()["cautions"])
    assert [len(np.unique(success, axis=0)) for success in tried] == [60, 120, 240, 240]


def test_the_seed_changes_few_verdicts_where_the_likelihood_has_many_maxima(data):
    folder = data / "pisa2000"
    fit = md.LCDM(folder / "qmatrix.csv", starts=1).fit(folder / "responses.csv", weights="W_FSTUWT", groups="female")
    first, second = (replace(fit, seed=seed).profiles.filter(like="p_A").to_numpy() for seed in (0, 1))
    assert np.abs(first - second).mean() < 0.01
    assert ((first > 0.5) != (second > 0.5)).mean() < 0.01


def test_fixed_items_stay_as_they_are_given():
    calibration = md.LCDM(QMATRIX, starts=1).fit(responses(1500))
    fit = md.LCDM(QMATRIX, fixed=calibration).fit(responses(25, seed=1))
    assert fit.method == "bayes"
    np.testing.assert_allclose(fit.draws.success[-1][fit.draws.cells], calibration.model.success, atol=1e-6)
    assert np.abs(fit.model.success - success()).mean() < 0.04
    assert fit.attributes["se"].between(0.05, 0.13).all()


def test_on_a_very_long_test_the_first_answers_do_not_decide_a_students_class():
    """Their likelihood ratio passes the largest float before the other answers outweigh them."""
    rng = np.random.default_rng(0)
    is_master = np.arange(100) >= 50
    scores = rng.binomial(1, np.where(is_master, 0.92, 0.08)[:, None], (100, 1000))
    scores[:3] = np.arange(1000) < 380
    items = [f"q{item:03}" for item in range(1000)]
    fit = md.LCDM(pd.DataFrame({"a": 1}, items), starts=1).fit(pd.DataFrame(scores, columns=items))
    assert fit.items["slip"][-300:].mean() == pytest.approx(1 - scores[is_master, -300:].mean(), abs=0.015)
