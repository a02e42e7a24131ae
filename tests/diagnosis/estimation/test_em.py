import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit

import mixdiag as md
from mixdiag.diagnosis import ClassModel
from mixdiag.diagnosis.estimation.em import climb
from mixdiag.diagnosis.estimation.item_blocks import Form, ItemBlocks
from mixdiag.diagnosis.estimation.item_models import ITEM_MODELS, required_by
from tests.diagnosis.simulated import PATTERNS, PROPORTIONS, QMATRIX, answers, responses, success


@pytest.mark.parametrize(("model", "order"), [("lcdm", 3), ("lcdm", 2), ("crum", 1), ("rrum", 1), ("dino", 1)])
def test_the_m_step_finds_the_monotone_maximum_that_a_general_optimiser_finds(model, order):
    terms = ITEM_MODELS[model].terms(required_by([True] * 3, "abc"), order)
    items = ItemBlocks([Form.of(model, terms, np.arange(8))], np.ones(1), monotone=True)
    design = np.array([term.applies(np.arange(8)) for term in terms], float).T
    rises = np.array([design[c | bit] - design[c] for c in range(8) for bit in (1, 2, 4) if not c & bit])
    inverse = (lambda x: np.exp(np.minimum(x, -1e-9))) if model == "rrum" else expit
    rng = np.random.default_rng(0)
    for _ in range(15):
        right, wrong = rng.lognormal(2, 1.5, (2, 8))
        by_cell = [np.bincount(items.cells[0], counts) for counts in (right, wrong)]
        values = items.start(np.array([0.2]), np.array([0.8]))
        for _ in range(3):
            values = items.maximize(*by_cell, values)
        ours = items.cell_probabilities(values)[items.cells[0]]

        def loss(p, right=right, wrong=wrong):
            return -(right @ np.log(p + 1e-99) + wrong @ np.log(1 - p + 1e-99)) / (right + wrong).sum()

        constraints = {"type": "ineq", "fun": np.unique(rises, axis=0).__matmul__}
        best = minimize(lambda x: loss(inverse(design @ x)), -np.eye(len(terms))[0], constraints=constraints, tol=1e-12)
        assert all(ours[c | bit] >= ours[c] - 1e-8 for c in range(8) for bit in (1, 2, 4))
        assert loss(ours) == pytest.approx(best.fun, abs=1e-7)


@pytest.mark.parametrize("model", ["lcdm", "dina", "dino", "crum", "rrum"])
def test_each_item_model_recovers_its_probabilities(model):
    fit = md.LCDM(QMATRIX, model=model, starts=1).fit(responses(20_000, model))
    np.testing.assert_allclose(fit.model.success, success(model), atol=0.04)
    np.testing.assert_allclose(fit.model.proportions, PROPORTIONS, atol=0.012)
    rebuilt = ClassModel.from_parameters(QMATRIX, fit.parameters)
    np.testing.assert_allclose(rebuilt.success, fit.model.success, atol=1e-6)


def test_nida_recovers_the_guess_and_slip_of_each_skill():
    guess, slip, rng = np.array([0.1, 0.2, 0.3]), np.array([0.15, 0.1, 0.05]), np.random.default_rng(1)
    chances = (np.where(PATTERNS, 1 - slip, guess)[None] ** QMATRIX.to_numpy()[:, None]).prod(axis=2)
    fit = md.LCDM(QMATRIX, model="nida").fit(answers(chances, rng.choice(8, 10_000, p=PROPORTIONS), rng))
    assert fit.n_parameters == 6 + 7
    np.testing.assert_allclose(fit.attributes[["guess", "slip"]].T, [guess, slip], atol=0.015)


def test_models_by_item_order_and_dropped_terms_choose_the_terms():
    model = md.LCDM(QMATRIX, model={"q9": "dina", "Q10": "DINO"}, order=2, drop={"q11": "c:b", "q12": ["a:c"]})
    fit = model.fit(responses())
    terms = fit.parameters.groupby("item")["term"].agg(" ".join)
    assert terms[["q9", "q10", "q11", "q12"]].tolist() == [
        "intercept a:b",
        "intercept a|c",
        "intercept b c",
        "intercept a b c a:b b:c",
    ]
    assert fit.n_parameters == len(fit.parameters) + 7


def test_a_hierarchy_recovers_its_classes_and_counts_only_their_parameters():
    proportions = np.array([0.3, 0, 0, 0, 0.2, 0, 0.2, 0.3])
    fit = md.LCDM(QMATRIX, hierarchy="a > b > c").fit(responses(10_000, proportions=proportions))
    assert fit.classes["profile"].tolist() == ["[000]", "[100]", "[110]", "[111]"]
    assert fit.n_parameters == 9 * 2 + 3 * 3 + 4 + 3
    np.testing.assert_allclose(fit.model.proportions, proportions[proportions > 0], atol=0.015)
    np.testing.assert_allclose(fit.model.success, success()[:, proportions > 0], atol=0.04)
    assert np.isfinite(fit.parameters["se"]).all()


def mastery_of(logits, rng):
    return (rng.random(logits.shape) < expit(logits)) @ [4, 2, 1]


def assert_near_truth(table, truth):
    assert (np.abs(table["estimate"] - truth) < 3 * table["se"]).all()
    assert (table["se"] < 0.25).all()


def test_the_higher_order_structure_recovers_slopes_and_intercepts():
    slopes, intercepts, rng = [1.0, 1.5, 2.0], [0.5, 0.0, -0.7], np.random.default_rng(2)
    population = mastery_of(rng.normal(size=(1_000_000, 1)) * slopes + intercepts, rng)
    classes = np.sort(population)[::50]
    fit = md.LCDM(QMATRIX, structure="higher-order", starts=2).fit(answers(success(), classes, rng))
    assert_near_truth(fit.tables()["structure"], slopes + intercepts)


@pytest.mark.parametrize("structure", ["independent", "saturated"])
def test_the_regression_on_covariates_recovers_coefficients_per_unit_as_given(structure):
    rng = np.random.default_rng(3)
    age, effects = rng.normal(1000, 50, 3000).round(), np.array([0.02, 0, -0.01])
    scores = answers(success(), mastery_of((age[:, None] - 1000) * effects, rng), rng)
    covariates = pd.DataFrame({"age": age}, scores.index).iloc[::-1]
    fit = md.LCDM(QMATRIX, structure=structure, starts=1).fit(scores, covariates=covariates)
    assert_near_truth(fit.tables()["structure"].query("term == 'age'"), effects)
    pd.testing.assert_frame_equal(fit.classify(scores.head(9), students=covariates), fit.profiles.head(9))


def test_groups_get_their_own_mastery_rates():
    rng = np.random.default_rng(4)
    later = rng.random(6000) < 0.3
    scores = answers(success(), mastery_of(np.outer(later, [1.5, 0, -1]), rng), rng)
    fit = md.LCDM(QMATRIX, starts=1).fit(scores.assign(year=np.where(later, 10, 9)), groups="year")
    rates = fit.tables()["groups"].set_index("group").rename(columns={"mastery_rate": "estimate"})
    assert_near_truth(rates.loc["9"], 0.5)
    assert_near_truth(rates.loc["10"], expit([1.5, 0, -1]))
    assert fit.n_parameters == len(fit.parameters) + 2 * 7


def test_partial_credit_is_modelled_step_by_step():
    rng = np.random.default_rng(5)
    classes = rng.choice(8, 15_000, p=PROPORTIONS)
    first, second = success(low=0.4, high=0.9), success(low=0.1, high=0.7)
    scores = answers(first, classes, rng) * (1 + answers(second, classes, rng))
    fit = md.LCDM(QMATRIX, starts=1).fit(scores)
    np.testing.assert_allclose(fit.model.success[::2], first, atol=0.05)
    np.testing.assert_allclose(fit.model.success[1::2], second, atol=0.05)
    np.testing.assert_allclose(fit.items["slip"], 1 - 0.9 * 0.7, atol=0.03)
    drawn = fit.model.draw(15_000, rng)[0]
    np.testing.assert_allclose(
        [(drawn == s).mean(axis=0) for s in (1, 2)], [(scores == s).mean() for s in (1, 2)], atol=0.02
    )


def test_whole_weights_equal_repeated_students():
    scores = responses(800)
    counts = np.random.default_rng(6).integers(0, 4, len(scores))
    weighted = md.LCDM(QMATRIX, model="crum").fit(scores, weights=pd.Series(counts, scores.index))
    repeated = md.LCDM(QMATRIX, model="crum").fit(scores.to_numpy().repeat(counts, axis=0))
    np.testing.assert_allclose(weighted.model.success, repeated.model.success, atol=1e-4)
    assert weighted.log_likelihood * counts[counts > 0].mean() == pytest.approx(repeated.log_likelihood)


def test_fixed_items_stay_and_the_rest_is_estimated():
    earlier = md.LCDM(QMATRIX.drop("q12"), model="rrum").fit(responses(5000, "rrum").drop(columns="q12"))
    later = responses(3000, "rrum", seed=1, proportions=np.array([1, 1, 1, 1, 1, 1, 2, 12]) / 20)
    fit = md.LCDM(QMATRIX, fixed=earlier).fit(later)
    np.testing.assert_allclose(fit.model.success[:12], earlier.model.success, atol=1e-9)
    assert fit.n_parameters == 8 + 7
    assert fit.model.proportions[-1] == pytest.approx(0.6, abs=0.04)
    assert (fit.parameters["status"] == "fixed").tolist() == (fit.parameters["item"] != "q12").tolist()

    only_fixed = md.LCDM(QMATRIX.drop("q12"), fixed=earlier.parameters).fit(later.drop(columns="q12").assign(q0=1))
    assert (only_fixed.items["status"] == "fixed").all()
    assert not only_fixed.mastery.item_influence(only_fixed.mastery.posterior).any()


@pytest.mark.filterwarnings("ignore::mixdiag.core.errors.MixdiagWarning")
def test_a_weak_prior_keeps_a_small_sample_off_zero_and_one_and_nearer_the_truth():
    errors = {0: [], 1: []}
    for seed in range(8):
        for prior, found in errors.items():
            fit = md.LCDM(QMATRIX, method="ml", prior=prior, starts=1).fit(responses(80, seed=seed))
            found.append(np.mean((fit.model.success - success()) ** 2))
        assert 0.005 < fit.model.success.min() <= fit.model.success.max() < 0.995
    assert np.mean(errors[1]) < 0.85 * np.mean(errors[0])
    assert fit.log_likelihood == pytest.approx(
        np.log(np.exp(fit.mastery.log_likelihoods) @ fit.model.proportions).sum()
    )


def test_an_emptied_class_or_cell_is_revived():
    fit = md.LCDM(QMATRIX, starts=1).fit(responses())
    stuck = fit.estimates.copy()
    stuck[0], stuck[-1], stuck[-2] = 0, stuck[-1] + stuck[-2], 1e-40
    solution = climb(fit.problem, stuck, tolerance=1e-5, max_iterations=1000)
    assert solution.objective == pytest.approx(fit.log_likelihood, abs=1e-3)


@pytest.mark.filterwarnings("ignore::mixdiag.core.errors.MixdiagWarning")
def test_many_classes_on_threads_give_the_same_bits_and_a_maximum():
    qmatrix = pd.DataFrame(np.tile(np.eye(10, dtype=int), (4, 1))).rename("q{}".format).add_prefix("a")
    rng = np.random.default_rng(0)
    scores = answers(success("dina", qmatrix), rng.integers(1024, size=300), rng, qmatrix)
    fits = []
    for jobs in (1, 2):
        with md.parallel(jobs):
            fits.append(md.LCDM(qmatrix, method="ml", starts=2).fit(scores))
    np.testing.assert_array_equal(fits[0].estimates, fits[1].estimates)
    gradient = np.exp(fits[0].mastery.log_likelihoods)
    gradient /= gradient @ fits[0].model.proportions[:, None]
    assert gradient.mean(axis=0).max() < 1.02  # no class would gain from a larger share


def test_order_names_and_seed_change_no_result():
    scores = responses(600)
    usual = md.LCDM(QMATRIX, method="ml").fit(scores)
    with md.parallel(1):
        other = md.LCDM(QMATRIX.iloc[::-1, ::-1], method="ml").fit(scores.iloc[::-1, ::-1].rename("x{}".format), seed=7)
    columns = ["p_a", "a", "p_b", "b", "p_c", "c"]
    np.testing.assert_allclose(other.profiles[columns].iloc[::-1], usual.profiles[columns], atol=1e-6)
