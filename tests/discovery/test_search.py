import numpy as np
import pytest

from mixdiag.diagnosis.profiles import class_patterns
from mixdiag.discovery.search.fitting import Answers
from mixdiag.discovery.search.moves import Rules, _scores
from mixdiag.discovery.search.one_ability import fit_one_ability
from mixdiag.discovery.search.sizes import _with_mixed_items, best_of, fit_given, search
from mixdiag.discovery.search.step_models import ADDITIVE, DINA, DINO, SATURATED, StepModels
from mixdiag.irt import IRT
from mixdiag.latent.likelihood import log_likelihoods, posterior
from tests.discovery.truths import matched, rasch, simulate


def answers_of(responses):
    passes = np.ascontiguousarray(responses.to_numpy(np.int8))
    return Answers.of(passes, np.arange(passes.shape[1])), passes


def open_rules(n_items):
    return Rules(np.zeros((n_items, 0), bool), np.zeros((n_items, 0), bool), 3)


def test_each_item_model_gives_back_its_own_probabilities():
    first, _, third = class_patterns(3).T
    truths = {
        DINA: np.where(first & third, 0.9, 0.2),
        DINO: np.where(first | third, 0.8, 0.1),
        ADDITIVE: 1 / (1 + np.exp(1.5 - first - 2.0 * third)),
        SATURATED: 0.1 + 0.1 * first + 0.3 * third + 0.4 * (first & third),
    }
    success = np.array(list(truths.values()))
    steps = StepModels(np.tile([True, False, True], (4, 1)), np.array(list(truths)))
    assert steps.success(steps.maximize(100 * success, 100 * (1 - success))) == pytest.approx(success, abs=1e-3)


@pytest.mark.parametrize("truth", ["dina", "additive", "mixed"])
def test_the_search_finds_the_attributes_and_their_items(truth):
    responses, qmatrix, _ = simulate(4, truth, np.random.default_rng(1))
    best = best_of(search(answers_of(responses)[0], open_rules(20), range(2, 7)).values())
    assert best.n_attributes == 4
    assert best.is_additive == (truth == "additive")
    assert matched(best.needs, qmatrix)[1] >= 0.95


def test_additive_items_predict_continuous_abilities_better():
    rng = np.random.default_rng(3)
    abilities = rng.normal(size=(4800, 1)) + rng.normal(size=(4800, 3))
    leads = 0.8 * abilities[:, np.arange(30) % 3] + rng.logistic(size=(4800, 30))
    passes = (leads > rng.normal(size=30)).astype(np.int8)
    answers = Answers.of(passes[:800], np.arange(30))
    found = search(answers, open_rules(30), [3])[3]
    mixed = _with_mixed_items(answers, open_rules(30), [3])[3]
    assert found.is_additive
    assert found.read(passes[800:])[1].sum() > mixed.read(passes[800:])[1].sum() + 50


def test_a_candidate_is_judged_by_the_likelihood_itself():
    responses, qmatrix, _ = simulate(2, "dina", np.random.default_rng(2), n_students=300)
    answers, passes = answers_of(responses)
    solution = fit_given(answers, qmatrix.to_numpy(bool))
    rows = np.ones((10, 1, 2), bool)
    is_tried = np.zeros((10, 1, 4), bool)
    is_tried[0, 0, DINA] = True

    counts = answers.counts(solution.success, solution.proportions)
    candidate = StepModels(rows[0], np.array([DINA]))
    success = solution.success.copy()
    success[:1] = candidate.success(candidate.maximize(counts.successes[:1], counts.failures[:1]))
    gain = posterior(log_likelihoods(passes, success), solution.proportions)[1].sum() - solution.read(passes)[1].sum()
    assert _scores(answers, solution, rows, is_tried)[0, 0, DINA] == pytest.approx(gain - np.log(300), abs=1e-3)


def test_putting_attributes_in_order_leaves_the_model_as_it_is():
    responses, qmatrix, _ = simulate(3, "mixed", np.random.default_rng(3), n_students=300)
    answers, passes = answers_of(responses)
    solution = fit_given(answers, qmatrix.to_numpy(bool)[:, [1, 2, 0]])
    ordered = solution.in_order(0)
    assert (ordered.needs == qmatrix.to_numpy(bool)).all()
    assert ordered.read(passes)[1] == pytest.approx(solution.read(passes)[1])
    mastery = solution.read(passes)[0] @ class_patterns(3)
    assert ordered.read(passes)[0] @ class_patterns(3) == pytest.approx(mastery[:, [2, 0, 1]])


def test_one_ability_fits_as_well_as_the_two_parameter_model():
    responses = rasch(12, np.random.default_rng(4))
    answers, passes = answers_of(responses)
    gain = fit_one_ability(answers).read(passes)[1].sum() - IRT("2pl").fit(responses).log_likelihood
    assert -0.5 < gain < 5


def test_two_attributes_never_get_the_same_items():
    responses = rasch(9, np.random.default_rng(5), n_students=1000, sd=2.0)
    needs = search(answers_of(responses)[0], open_rules(9), [2])[2].needs
    assert (needs[:, 0] != needs[:, 1]).any()
