"""Q-matrices by step and by option, and half points."""

import numpy as np
import pandas as pd
import pytest

import mixdiag as md
from mixdiag.core.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.core.errors.MixdiagWarning")

ATTRIBUTES = ["a", "b", "c"]
PAIRS = [(0, 1), (1, 2), (2, 0)] * 3
UNIT = np.eye(3, dtype=int)


def by_step(n_students, seed=0):
    """Each item's first step needs one attribute, and its second another."""
    rng = np.random.default_rng(seed)
    mastery = rng.random((n_students, 3)) < 0.55
    passes = rng.random((2, n_students, 9)) < np.where(mastery[:, np.transpose(PAIRS)], 0.85, 0.2).swapaxes(0, 1)
    rows = [(f"q{j}", step + 1, *UNIT[k]) for j, pair in enumerate(PAIRS) for step, k in enumerate(pair)]
    scores = pd.DataFrame(passes[0] * (1 + passes[1])).add_prefix("q")
    return scores, pd.DataFrame(rows, columns=["item", "step", *ATTRIBUTES])


def by_option(n_students, seed=0):
    """Option B is the key. A and D show one of its two attributes, and C neither. A student's own has chance .7."""
    rng = np.random.default_rng(seed)
    mastery = rng.random((n_students, 3)) < 0.5
    chosen, rows = {}, []
    for j, (first, second) in enumerate(PAIRS):
        own = np.array(list("CADB"))[mastery[:, first] + 2 * mastery[:, second]]
        chosen[f"q{j}"] = np.where(rng.random(n_students) < 0.6, own, rng.choice(list("ABCD"), n_students))
        needs = {"A": UNIT[first], "B": UNIT[first] + UNIT[second], "C": 0 * UNIT[0], "D": UNIT[second]}
        rows += [(f"q{j}", option, *row) for option, row in needs.items()]
    return pd.DataFrame(chosen), pd.DataFrame(rows, columns=["item", "option", *ATTRIBUTES]), mastery


def test_each_step_has_its_own_attributes():
    scores, qmatrix = by_step(4000)
    fit = md.LCDM(qmatrix, method="ml").fit(scores)
    assert fit.n_parameters == 18 * 2 + 7
    assert fit.parameters.query("item == 'q0'")["term"].tolist() == ["intercept", "a", "intercept", "b"]
    table = fit.probabilities
    assert (np.abs(table["probability"] - np.where(table["n_mastered"], 0.85, 0.2)) < 4 * table["se"]).all()
    assert fit.checks.facts()["m2_p_value"] > 0.01
    again = md.LCDM(qmatrix, fixed=fit, method="ml").fit(scores)
    assert again.log_likelihood == pytest.approx(fit.log_likelihood, abs=1e-3)


def test_a_step_that_was_never_reached_gives_no_verdict():
    scores, qmatrix = by_step(500)
    fit = md.LCDM(qmatrix, method="ml").fit(scores)
    assert fit.classify(pd.DataFrame({"q0": [0, 1]}))["b"].isna().tolist() == [True, False]


def test_a_term_is_dropped_from_the_step_that_has_it():
    scores, qmatrix = by_step(500)
    fit = md.LCDM(qmatrix, drop={"q0": "b"}, method="ml", starts=1).fit(scores)
    assert fit.parameters.query("item == 'q0'")["term"].tolist() == ["intercept", "a", "intercept"]


def test_half_points_are_ordered_steps_also_for_a_cohort_without_any():
    scores, qmatrix = by_step(500)
    whole, halves = (md.LCDM(qmatrix, method="ml").fit(given) for given in (scores, scores / 2))
    assert halves.log_likelihood == pytest.approx(whole.log_likelihood)
    assert halves.items["mean_score"].tolist() == pytest.approx((scores / 2).mean().tolist())
    perfect = pd.DataFrame([[2] * 9], columns=scores.columns)
    pd.testing.assert_frame_equal(halves.classify(perfect // 2), whole.classify(perfect))


def test_the_multiple_choice_dina_model_has_the_likelihood_of_its_table():
    chosen, qmatrix, _ = by_option(3000)
    fit = md.LCDM(qmatrix, model="dina", method="ml").fit(chosen)
    assert fit.n_parameters == 9 * 4 * 3 + 7
    table = fit.probabilities.set_index(["item", "pattern", "option"]).sort_index()
    likelihood = np.ones((len(chosen), 8))
    for j, pair in enumerate(PAIRS):
        for c, pattern in enumerate(fit.model.patterns[:, sorted(pair)].astype(int)):
            likelihood[:, c] *= chosen[f"q{j}"].map(table.loc[f"q{j}", "[{}{}]".format(*pattern)]["probability"])
    assert np.log(likelihood @ fit.model.proportions).sum() == pytest.approx(fit.log_likelihood)

    truth = np.where(table["probability"] > 0.4, 0.7, 0.1)
    assert ((table["probability"] - truth) / table["se"]).std() == pytest.approx(1, abs=0.2)
    assert table.loc["q0", "[10]", "A"]["probability"] > 0.6
    assert fit.items["mean_score"].tolist() == pytest.approx((chosen == "B").mean().tolist())
    np.testing.assert_allclose(fit.items[["guess", "slip"]].mean(), [0.1, 0.3], atol=0.02)
    assert fit.checks.facts()["m2_p_value"] > 0.01


@pytest.mark.parametrize("n_students", [60, 1000])
def test_options_classify_better_than_right_or_wrong_and_claim_no_more(n_students):
    chosen, qmatrix, mastery = by_option(n_students)
    keys = qmatrix.query("option == 'B'").drop(columns="option")
    fit = md.LCDM(qmatrix, model="dina").fit(chosen)
    plain = md.LCDM(keys, model="dina").fit((chosen == "B").astype(int))
    right, right_if_plain = (
        ((each.profiles[["p_a", "p_b", "p_c"]].to_numpy() > 0.5) == mastery).mean() for each in (fit, plain)
    )
    assert right > right_if_plain + 0.08
    assert fit.attributes["accuracy"].mean() == pytest.approx(right, abs=0.04)


def test_a_saved_model_scores_options_whatever_their_order(tmp_path):
    chosen, qmatrix, _ = by_option(400)
    fit = md.LCDM(qmatrix, method="ml").fit(chosen)
    assert md.LCDM(qmatrix.iloc[::-1], method="ml").fit(chosen).log_likelihood == pytest.approx(fit.log_likelihood)
    fit.save(tmp_path / "model.npz")
    pd.testing.assert_frame_equal(md.load(tmp_path / "model.npz").classify(chosen.head(3)), fit.profiles.head(3))


def test_an_option_that_nobody_chose_does_not_pass_for_the_key():
    chosen, qmatrix, _ = by_option(600)
    chosen["q0"] = chosen["q0"].replace("D", "C")
    fit = md.LCDM(qmatrix, model="dina", method="ml").fit(chosen)
    unseen, blank = fit.classify(pd.DataFrame({"q0": ["D", None], "q1": "B"}))["p_a"]
    assert unseen == pytest.approx(blank)


def test_other_item_models_and_a_key_that_needs_less_are_refused():
    chosen, qmatrix, _ = by_option(50)
    with pytest.raises(InputError, match="by option needs"):
        md.LCDM(qmatrix, model="rrum").fit(chosen)
    with pytest.raises(InputError, match='The key of "q0" is "A"'):
        md.LCDM(qmatrix).fit(chosen, layout=md.Layout(key=dict.fromkeys(chosen, "A")))


@pytest.mark.parametrize(
    ("name", "options", "log_likelihood", "n_parameters"),
    [("steps_sim", {"monotone": False}, -24887.85, 121), ("options_sim", {"model": "dina"}, -76404.3718, 104)],
)
def test_the_sequential_model_of_gdina_and_mcdina_of_cdm_are_met(data, name, options, log_likelihood, n_parameters):
    fit = md.LCDM(data / name / "qmatrix.csv", method="ml", **options).fit(data / name / "responses.csv")
    assert fit.n_parameters == n_parameters
    assert fit.log_likelihood == pytest.approx(log_likelihood, abs=0.05)
