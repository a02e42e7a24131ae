import itertools
import json

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special

import mixdiag as md
from tests.simulated_tests import irt_scores, with_booklets

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")

NODES = np.linspace(-8, 8, 161)


def score_probabilities(item, abilities):
    """From the reported parameters, by the textbook formula: (scores, abilities)."""
    thresholds = (
        item.filter(regex=r"^threshold_\d+$").dropna().to_numpy() if item["max_score"] > 1 else [item["difficulty"]]
    )
    logits = np.cumsum([0 * abilities, *(item["discrimination"] * (abilities - b) for b in thresholds)], axis=0)
    shares, guessing = special.softmax(logits, axis=0), item.get("guessing", 0.0)
    return (1 - guessing) * shares + guessing * (np.arange(len(shares)) == 1)[:, None]


def joint(items, sd, scores):
    """Likelihood times prior on a fine grid: (students, nodes)."""
    density = np.tile(special.softmax(-(NODES**2) / 2), (len(scores), 1))
    for (_, item), column in zip(items.iterrows(), scores.to_numpy().T, strict=True):
        given = ~np.isnan(column)
        density[given] *= score_probabilities(item, sd * NODES)[column[given].astype(int)]
    return density


@pytest.fixture(scope="module")
def small():
    rng = np.random.default_rng(1)
    scores, _ = irt_scores(rng, 400, tops=[1, 2, 1, 3, 1])
    return scores.mask(rng.random(scores.shape) < 0.15).dropna(how="all")


@pytest.mark.parametrize("model", ["pcm", "gpcm", "3pl"])
def test_likelihood_and_abilities_match_brute_force(small, model):
    fit = md.IRT(model).fit(small)
    density = joint(fit.parameters, fit.sd, small)
    assert fit.log_likelihood == pytest.approx(np.log(density.sum(axis=1)).sum(), abs=1e-3)
    np.testing.assert_allclose(fit.abilities["ability"], density @ NODES * fit.sd / density.sum(axis=1), atol=1e-4)


@pytest.mark.parametrize("model", ["pcm", "gpcm", "3pl"])
def test_estimate_is_the_maximum_and_errors_are_its_curvature(small, model):
    from statsmodels.tools.numdiff import approx_fprime, approx_hess3

    scores = small.iloc[:, :4].dropna(how="all")
    fit = md.IRT(model, tolerance=1e-9).fit(scores)
    table = fit.parameters
    names = [c for c in table if f"{c}_se" in table]
    free = table[[f"{c}_se" for c in names]].notna().to_numpy(copy=True)
    partial_credit = (table["max_score"] > 1).to_numpy()
    free[partial_credit, 0] = free[~partial_credit, names.index("threshold_1")] = False
    patterns = scores.value_counts(dropna=False).reset_index()

    def objective(point):
        values = table[names].to_numpy(copy=True)
        values[free] = point[: free.sum()]
        items = pd.DataFrame(values, columns=names).assign(max_score=table["max_score"].to_numpy())
        value = patterns["count"] @ np.log(
            joint(items, point[-1] if model == "pcm" else 1, patterns.iloc[:, :-1]).sum(1)
        )
        if model == "3pl":
            binary = items[~partial_credit]
            value -= ((special.logit(binary["guessing"] / 1) - special.logit(0.2)) ** 2).sum() / 2
            value -= ((binary["discrimination"] - 1) ** 2).sum() / 8
        return value

    point = np.append(table[names].to_numpy()[free], [fit.sd] if model == "pcm" else [])
    assert np.abs(approx_fprime(point, objective, centered=True)).max() < 0.01
    errors = np.sqrt(np.diag(np.linalg.inv(-approx_hess3(point, objective))))[: free.sum()]
    np.testing.assert_allclose(table[[f"{c}_se" for c in names]].to_numpy()[free], errors, rtol=0.01)


@pytest.mark.parametrize("model", ["gpcm", "3pl"])
def test_wle_solves_warms_equation(small, model):
    fit = md.IRT(model).fit(small)
    for student in small.index[:6]:
        answered = small.loc[student].dropna()

        def terms(ability, answered=answered):
            total = np.zeros(3)
            for name, score in answered.items():
                below, at, above = score_probabilities(fit.parameters.loc[name], ability + np.array([-1e-3, 0, 1e-3])).T
                first, second = (above - below) / 2e-3, (above - 2 * at + below) / 1e-6
                total += (first / at)[int(score)], (first * second / at).sum(), (first**2 / at).sum()
            return total

        ours = fit.abilities.loc[student]
        root = optimize.brentq(lambda x: terms(x) @ [1, 0.5 / terms(x)[2], 0], ours["wle"] - 0.2, ours["wle"] + 0.2)
        assert ours["wle"] == pytest.approx(root, abs=1e-3)
        assert ours["wle_se"] == pytest.approx(terms(root)[2] ** -0.5, rel=1e-3)


def test_conditional_likelihood_matches_enumeration(small):
    fit = md.IRT("pcm", method="conditional").fit(small)
    thresholds = fit.parameters.filter(regex=r"^threshold_\d+$").to_numpy()
    patterns = small.value_counts(dropna=False)

    def log_likelihood(thresholds):
        logits, total = np.column_stack([np.zeros(5), -np.cumsum(thresholds, axis=1)]), 0.0
        for row, count in patterns.items():
            given = np.flatnonzero(~np.isnan(row))
            seen = np.array(row)[given].astype(int)
            every = np.array(list(itertools.product(*(range(fit.curves.top[j] + 1) for j in given))))
            rivals = logits[given, every[every.sum(axis=1) == seen.sum()]].sum(axis=1)
            total += count * (logits[given, seen].sum() - np.logaddexp.reduce(rivals))
        return total

    assert fit.log_likelihood == pytest.approx(log_likelihood(thresholds))
    nudge = 0.01 * np.random.default_rng(0).normal(size=thresholds.shape)
    assert log_likelihood(thresholds + nudge) == pytest.approx(log_likelihood(thresholds - nudge), abs=1e-3)
    assert fit.parameters["difficulty"].sum() == pytest.approx(0, abs=1e-9)
    assert fit.facts()["aic"] is None


@pytest.mark.parametrize(
    ("model", "method", "tops"),
    [
        ("rasch", "marginal", [1]),
        ("pcm", "conditional", [1, 2]),
        ("2pl", "marginal", [1]),
        ("gpcm", "marginal", [1, 3]),
        ("3pl", "marginal", [1]),
    ],
)
def test_simulated_parameters_are_recovered_from_booklets(model, method, tops):
    rng = np.random.default_rng(2)
    options = {"equal_slopes": model in ("rasch", "pcm"), "guessing": 0.2 * (model == "3pl")}
    scores, truth = irt_scores(rng, 6000, tops=np.resize(tops, 24), **options)
    table = md.IRT(model, method=method).fit(with_booklets(scores)).parameters
    z = (table["difficulty"] - truth["difficulty"]) / table["difficulty_se"]
    assert z.abs().max() < 3.5
    assert 0.4 < np.sqrt((z**2).mean()) < 1.6
    assert (table["discrimination"] - truth["discrimination"]).abs().mean() < 0.15


def test_a_long_test_gets_the_nodes_that_it_needs():
    scores, truth = irt_scores(np.random.default_rng(3), 1000, tops=[1] * 300)
    fit = md.IRT("2pl").fit(scores)
    assert fit.converged
    assert fit.parameters["discrimination"].mean() == pytest.approx(truth["discrimination"].mean(), rel=0.06)
    assert fit.abilities["se"].min() > 0.08


def test_the_higher_of_several_maxima_is_found_and_flagged():
    rng = np.random.default_rng(4)
    weak, strong = irt_scores(rng, 1000, tops=[1] * 12)[0], irt_scores(rng, 1000, tops=[3] * 5)[0]
    fit = md.IRT("gpcm").fit(weak.join(strong.add_suffix("b")))
    assert any("several maxima" in caution for caution in fit.cautions)


@pytest.mark.parametrize(
    ("entry", "model", "method"),
    [
        ("ecpe_rasch", "rasch", "marginal"),
        ("ecpe_rasch_conditional", "rasch", "conditional"),
        ("ecpe_2pl", "2pl", "marginal"),
    ],
)
def test_ecpe_matches_tam_and_psychotools(data, reference, entry, model, method):
    theirs = json.loads((reference / "irt.json").read_text())[entry]
    fit = md.IRT(model, method=method).fit(data / "ecpe" / "responses.csv")
    ours = {
        **fit.facts(),
        **fit.parameters,
        "first_5_eap": fit.abilities["ability"][:5],
        "first_5_wle": fit.abilities["wle"][:5],
    }
    for name, value in theirs.items():
        np.testing.assert_allclose(ours[name], value, atol=0.001, err_msg=name)


def test_partial_credit_matches_tam(data):
    """The numbers are from R's TAM 4.3.25, with 61 nodes."""
    pcm, gpcm = (md.IRT(model).fit(data / "mindca" / "responses_partial_credit.csv") for model in ("pcm", "gpcm"))
    assert (pcm.log_likelihood, gpcm.log_likelihood) == pytest.approx((-7131.9356, -7122.1375), abs=1e-3)
    thresholds = pcm.parameters[["threshold_1", "threshold_2"]].to_numpy().ravel()
    np.testing.assert_allclose(thresholds[:6], [1.1804, 1.3306, 0.0245, -1.1952, 1.2285, -1.7300], atol=1e-3)
    np.testing.assert_allclose(pcm.abilities["wle"][:3], [0.7976, -0.1259, 0.2952], atol=1e-3)
    np.testing.assert_allclose(gpcm.parameters["discrimination"][:4], [0.2914, 0.2268, 0.5416, 0.4964], atol=1e-3)
    np.testing.assert_allclose(gpcm.abilities["ability"][:3], [0.6867, -0.1001, 0.3106], atol=1e-3)


def test_the_3pl_reaches_its_maximum_where_scoring_steps_overshoot(data):
    """Full steps swing between two points here, 20 below the maximum, and each pair of them seems to gain nothing."""
    assert md.IRT("3pl").fit(data / "spisa" / "responses.csv").log_likelihood > -27_655
