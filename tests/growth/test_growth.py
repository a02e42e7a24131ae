import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

from mixdiag import InputError, MixdiagWarning, load
from mixdiag.growth import TDCM
from tests.growth.simulated import followed

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")


def fitted(data, responses=None, *, model=None, **options):
    return TDCM(data.qmatrix, starts=1, **model or {}).fit(
        data.responses if responses is None else responses, **options
    )


def blanked(data, time, items, rows=True):
    responses = data.responses.astype(dict.fromkeys(data.qmatrix.index, float))
    responses.loc[(responses["time"] == time) & rows, items] = np.nan
    return responses


def items_of(data, attribute):
    return list(data.qmatrix.index[data.qmatrix[attribute] == 1])


@pytest.fixture(scope="module")
def trial():
    return followed(0, 1200, 3, effect=1.0)


@pytest.fixture(scope="module")
def small():
    return followed(1, 120)


def test_rates_transitions_paths_and_the_treatment_effect_are_recovered(trial):
    fit, truth = fitted(trial, groups="arm"), trial.mastery
    assert fit.mastery["mastery_rate"].to_numpy() == pytest.approx(truth.mean(axis=1).T.ravel(), abs=0.03)
    gains = fit.transitions.query("`from` == 0 and to == 1")["probability"]
    assert list(gains) == pytest.approx(
        [truth[t + 1, ~truth[t, :, k], k].mean() for k in (0, 1) for t in (0, 1)], abs=0.05
    )
    change = truth[-1] * 1.0 - truth[0]
    whole = fit.tables()["group_differences"].query("from_time == '1' and to_time == '3'")
    assert list(whole["difference"]) == pytest.approx(
        change[trial.treated].mean(0) - change[~trial.treated].mean(0), abs=0.04
    )
    assert (whole["p_adjusted"] < 0.05).all()
    assert (fit.profiles[["a1", "a2"]].to_numpy() == truth.swapaxes(0, 1).reshape(-1, 2)).mean() > 0.94
    changes = fit.students.changes.query("attribute == 'a1' and to_time == '2'")
    assert ((changes["change"] == "gained") == (truth[1, :, 0] & ~truth[0, :, 0])).mean() > 0.92
    assert fit.facts()["cautions"] == []


def test_groups_enter_a_students_path_only_on_request(small):
    plain = fitted(small).profiles
    pd.testing.assert_frame_equal(fitted(small, groups="arm").profiles, plain)
    informed = fitted(small, groups="arm", use_background=True)
    assert (informed.profiles["p_a1"] - plain["p_a1"]).abs().max() > 0.02
    pd.testing.assert_frame_equal(informed.classify(small.responses).profiles, informed.profiles)


def test_dropout_of_weak_students_is_not_growth():
    data = followed(2, 1500, absent=0.4)
    stayed = data.responses.query("time == 2")["student"].str[1:].astype(int)
    truth = data.mastery[1].mean(axis=0)
    assert (data.mastery[1, stayed].mean(axis=0) - truth > 0.08).all()
    fit = fitted(data)
    assert list(fit.mastery.query("time == '2'")["mastery_rate"]) == pytest.approx(truth, abs=0.04)
    assert fit.profiles["p_a1"].count() == fit.profiles["a1"].count() == len(data.responses)


@pytest.mark.parametrize("structure", ["saturated", "pairwise"])
def test_an_attribute_has_no_number_where_it_was_not_tested(trial, structure):
    fit = fitted(trial, blanked(trial, 2, items_of(trial, "a2")), model={"structure": structure})
    assert list(fit.mastery["mastery_rate"].isna()) == [False] * 4 + [True, False]
    assert fit.profiles.query("time == '2'")[["p_a2", "a2"]].isna().all(axis=None)
    losing = fit.transitions.query("attribute == 'a2' and `from` == 1 and to == 0").squeeze()
    assert (losing["from_time"], losing["to_time"]) == ("1", "3")
    assert losing["probability"] == pytest.approx(1 - trial.mastery[2, trial.mastery[0, :, 1], 1].mean(), abs=0.04)


def test_a_few_students_who_alone_were_tested_are_not_described(small):
    is_other = ~small.responses["student"].isin(["s0", "s1", "s2"])
    with pytest.warns(MixdiagWarning, match='Too few students were tested on "a2" at "2"'):
        fit = fitted(small, blanked(small, 2, items_of(small, "a2"), is_other))
    assert fit.mastery["status"].iloc[-1] == "not tested"
    with pytest.raises(InputError, match='Fewer than 10 students were tested on "2"'):
        fitted(small, small.responses[(small.responses["time"] == 1) | ~is_other])


def test_small_groups_are_pooled_or_withheld(small):
    number = small.responses["student"].str[1:].astype(int)
    responses = small.responses.assign(
        arm=np.select([number < 6, number < 12, number < 30], ["Ada", "Bo", "left"], "rest")
    )
    fit = fitted(small, responses[(responses["time"] == 1) | ~number.between(12, 25)], groups="arm")
    rates = fit.tables()["group_mastery"]
    assert list(rates["group"].unique()) == ["left", "rest", "(small groups)"]
    assert rates.query("group == 'left' and time == '2'")[["mastery_rate", "n_tested"]].isna().all(axis=None)
    assert "left" not in set(fit.tables()["group_changes"]["group"])


def test_change_between_forms_without_common_items_is_not_tested(trial):
    first, second = trial.responses.query("time == 1"), trial.responses.query("time == 2")
    qmatrix = pd.concat([trial.qmatrix, trial.qmatrix.add_suffix("b", axis=0)])
    responses = pd.concat([first, second.rename(columns={item: f"{item}b" for item in trial.qmatrix.index})])
    with pytest.warns(MixdiagWarning, match="No common items"):
        fit = TDCM(qmatrix, starts=1).fit(responses, groups="arm")
    assert list(fit.changes["change"]) == pytest.approx((trial.mastery[1] * 1.0 - trial.mastery[0]).mean(0), abs=0.05)
    assert set(fit.changes["status"]) == {"no common items"}
    assert fit.changes["p_value"].isna().all()
    assert fit.invariance.empty
    assert (fit.tables()["group_differences"]["p_value"] < 0.01).all()


def test_an_item_that_changed_is_found_alone_and_can_be_set_free():
    data = followed(5, 1500, drift={0: 2.0})
    truth = (data.mastery[1] * 1.0 - data.mastery[0]).mean(axis=0)[0]
    with pytest.warns(MixdiagWarning, match='"q1" did not work alike'):
        fit = fitted(data)
    assert fit.facts()["changed_items"] == ["q1"]
    freed = fitted(data, model={"free": "q1"})
    assert freed.facts()["changed_items"] == []
    assert list(freed.changes["change"]) == pytest.approx(list(fit.changes["change_if_freed"]))
    assert abs(freed.changes["change"][0] - truth) < 0.025 < fit.changes["change"][0] - truth


@pytest.mark.parametrize("structure", ["saturated", "pairwise"])
def test_a_chance_of_zero_lies_in_an_interval_with_width(structure):
    fit = fitted(followed(4, 1000, loss=-30), model={"structure": structure})
    losing = fit.transitions.query("`from` == 1 and to == 0")
    assert (losing["lower"] == 0).all()
    assert losing["upper"].between(0.01, 0.1).all()


def test_a_small_class_is_not_overconfident():
    claimed, right = [], []
    for seed in range(8):
        data = followed(seed, 25, 2, 3, errors=(0.2, 0.35))
        chances = fitted(data).profiles.filter(like="p_").to_numpy()
        claimed.append(np.maximum(chances, 1 - chances).mean())
        right.append(((chances > 0.5) == data.mastery.swapaxes(0, 1).reshape(chances.shape)).mean())
    assert np.mean(claimed) == pytest.approx(np.mean(right), abs=0.03)


def test_partial_credit_and_other_item_models(trial):
    responses = trial.responses.assign(q1=trial.responses["q1"] * (1 + trial.responses["q3"])).drop(columns="q3")
    for model in ("lcdm", "crum", "dina"):
        fit = TDCM(trial.qmatrix.drop("q3"), model=model, starts=1).fit(responses)
        assert list(fit.mastery["mastery_rate"]) == pytest.approx(trial.mastery.mean(axis=1).T.ravel(), abs=0.05)
        assert fit.mastery["se"].between(0.012, 0.025).all()


def test_weights_move_the_rates(trial):
    weights = pd.Series(np.where(trial.treated, 3.0, 1.0), trial.responses["student"].unique())
    truth = np.average(trial.mastery, axis=1, weights=weights).T.ravel()
    assert list(fitted(trial, weights=weights).mastery["mastery_rate"]) == pytest.approx(truth, abs=0.03)


def test_the_order_of_rows_and_columns_does_not_matter(small):
    shuffled = small._replace(responses=small.responses.sample(frac=1, random_state=0), qmatrix=small.qmatrix[::-1])
    pd.testing.assert_frame_equal(fitted(shuffled).changes, fitted(small).changes, atol=1e-3)


def test_ids_are_followed_across_letter_case(small):
    ids = small.responses["student"]
    fit = fitted(small, small.responses.assign(student=ids.where(small.responses["time"] == 1, ids.str.upper())))
    assert fit.facts()["n_students"] == fit.facts()["n_complete"] == 120


def test_attributes_that_no_item_tells_apart_get_no_rates_and_no_verdicts(small):
    fit = fitted(small._replace(qmatrix=small.qmatrix.assign(a3=small.qmatrix["a2"])))
    assert list(fit.mastery["status"]) == ["estimated"] * 2 + ["undetermined"] * 4
    assert list(fit.profiles[["a1", "a2", "a3"]].count()) == [240, 0, 0]
    assert "transitions" in fit.figures()


def test_post_before_pre_needs_the_order(small):
    responses = small.responses.assign(time=small.responses["time"].map({1: "pre", 2: "post"})).sort_values("time")
    with pytest.raises(InputError, match='times="pre,post"'):
        fitted(small, responses)
    assert (fitted(small, responses, times="pre, post").changes["change"] > 0).all()


@pytest.mark.parametrize(
    "names", [("pre_test", "post_test"), ("Pre-assessment", "Post-assessment"), ("October", "April")]
)
def test_two_occasions_in_alphabetical_order_need_the_order(small, names):
    responses = small.responses.assign(time=small.responses["time"].map(dict(enumerate(names, 1))))
    with pytest.raises(InputError, match="Give their order"):
        fitted(small, responses.sort_values(["student", "time"]))


def test_one_class_in_each_group_gives_no_test_of_their_difference(trial):
    fit = fitted(trial, trial.responses.assign(room=trial.responses["arm"] + " room"), groups="arm", cluster="room")
    assert fit.tables()["group_differences"][["se", "p_value"]].isna().all(axis=None)
    assert any("within one cluster" in caution for caution in fit.facts()["cautions"])


def test_words_in_an_accidental_order_are_not_taken_for_time(trial):
    terms = trial.responses.assign(time=trial.responses["time"].map({1: "fall", 2: "winter", 3: "spring"}))
    first_was_absent = terms.sort_values("student", kind="stable")[1:]
    for responses in (terms.sort_values("time"), first_was_absent):
        with pytest.raises(InputError, match="Give their order"):
            fitted(trial, responses)
    assert fitted(trial, terms).facts()["times"] == ["fall", "winter", "spring"]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda table: table.query("time == 1"), {}, "two or more"),
        (lambda table: table.assign(arm=table["time"]), {"groups": "arm"}, "same on every occasion"),
        (lambda table: table, {"times": "1,3"}, "each occasion once"),
        (lambda table: table, {"use_background": True}, "needs groups"),
        (lambda table: table, {"model": {"free": "q99"}}, 'no item "q99"'),
        (lambda table: table, {"model": {"model": "nida"}}, "Choose from"),
    ],
)
def test_bad_input_is_explained(small, change, options, message):
    with pytest.raises(InputError, match=message):
        fitted(small, change(small.responses), **options)


def test_a_saved_model_scores_students_whose_later_tests_are_yet_to_come(small, tmp_path):
    fit = fitted(small)
    fit.save(tmp_path)
    saved = load(tmp_path)
    assert saved.summary() == fit.summary()
    pd.testing.assert_frame_equal(saved.classify(small.responses).profiles, fit.profiles)
    early = saved.classify(small.responses.head(3)).profiles
    assert list(early["a1"].isna()) == [False, True] * 3
    with pytest.raises(InputError, match='occasion "3"'):
        saved.classify(small.responses.assign(time=small.responses["time"] + 1))


def plain_em(qmatrix, scores, *, averaged):
    """The log-likelihood and the rates of two occasions. Items are pooled, or `averaged` in their log odds."""
    profiles = (np.arange(16)[:, None] >> np.arange(4)) & 1
    cells = (qmatrix[:, None] * profiles) @ 2 ** np.arange(4)
    same = (cells[:, :, None] == cells[:, None]).astype(float)
    success = 0.2 + 0.6 * (qmatrix @ profiles.T) / qmatrix.sum(axis=1)[:, None]
    paths = np.full((16, 16), 1 / 256)
    for _ in range(300):
        first, second = np.exp(scores @ np.log(success) + (1 - scores) @ np.log(1 - success))
        likelihoods = ((first @ paths) * second).sum(axis=1, keepdims=True)
        posteriors = np.array([first * (second @ paths.T), second * (first @ paths)]) / likelihoods
        paths = paths * ((first / likelihoods).T @ second) / len(first)
        right = np.einsum("tjc,jcd->tjd", scores.mT @ posteriors, same)
        tried = np.einsum("tc,jcd->tjd", posteriors.sum(axis=1), same)
        success = expit(logit(right / tried).mean(axis=0)) if averaged else right.sum(axis=0) / tried.sum(axis=0)
    return np.log(likelihoods).sum(), (np.array([paths.sum(axis=1), paths.sum(axis=0)]) @ profiles).T.ravel()


def test_agrees_with_r_tdcm_but_for_its_averaging_of_items(data, reference):
    theirs = json.loads((reference / "designs.json").read_text())["tdcm_sim"]
    qmatrix = pd.read_csv(data / "tdcm_sim/qmatrix.csv", index_col=0)
    responses = pd.read_csv(data / "tdcm_sim/responses.csv")
    fit = TDCM(qmatrix).fit(responses)
    assert fit.facts()["n_parameters"] == theirs["n_parameters"]
    assert list(fit.transitions["probability"]) == pytest.approx(
        np.ravel(theirs["transitions_from_by_to_by_attribute"]), abs=0.01
    )
    scores = np.array([rows[qmatrix.index] for _, rows in responses.groupby("time")], float)
    log_likelihood, rates = plain_em(qmatrix.to_numpy(), scores, averaged=False)
    assert fit.log_likelihood == pytest.approx(log_likelihood, abs=0.01)
    assert list(fit.mastery["mastery_rate"]) == pytest.approx(rates, abs=0.001)
    log_likelihood, rates = plain_em(qmatrix.to_numpy(), scores, averaged=True)
    assert theirs["log_likelihood"] == pytest.approx(log_likelihood, abs=0.2)
    assert np.ravel(theirs["mastery_by_time"]) == pytest.approx(rates, abs=0.005)


def test_a_learning_pathway_with_retests(data):
    fit = TDCM(data / "pie/qmatrix.csv").fit(data / "pie/responses.csv")
    assert list(fit.mastery["mastery_rate"].notna()) == [True, True, False, False, True, True, False, False, True]
    assert (fit.tables()["retested"]["change"] > 0.1).all()
