import numpy as np
import pandas as pd
import pytest

import mixdiag as md
from tests.simulated_tests import irt_scores, with_booklets

pytestmark = [
    pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning"),
    pytest.mark.filterwarnings("error::RuntimeWarning"),
]


@pytest.fixture(scope="module")
def scores():
    return irt_scores(np.random.default_rng(0), 500, tops=[1, 1, 2] * 4)[0]


@pytest.mark.parametrize(("asked", "fitted"), [("rasch", "pcm"), ("2pl", "gpcm"), ("3pl", "3pl")])
def test_partial_credit_is_kept(scores, asked, fitted):
    fit = md.IRT(asked).fit(scores)
    assert fit.model == fitted
    assert fit.parameters["threshold_2"].notna().tolist() == [False, False, True] * 4
    np.testing.assert_array_equal(fit.abilities["score"], scores.sum(axis=1))


def test_constant_items_and_absent_students_are_set_aside(scores):
    given = scores.assign(item_13=1.0)
    given.iloc[0], given.iloc[1, :-1] = np.nan, np.nan
    with pytest.warns(md.MixdiagWarning, match="item_13"):
        fit = md.IRT().fit(given)
    assert fit.student_tables()["excluded"]["student"].tolist() == ["s0", "s1"]
    assert fit.log_likelihood == pytest.approx(md.IRT().fit(scores[2:]).log_likelihood)
    pd.testing.assert_frame_equal(fit.score(given), fit.abilities)


@pytest.mark.parametrize(("model", "method"), [("pcm", "marginal"), ("pcm", "conditional"), ("gpcm", "marginal")])
def test_a_score_that_nobody_obtains_keeps_the_spacing_of_the_others(scores, model, method):
    fit = md.IRT(model, method=method).fit(scores.assign(item_1=2 * scores["item_1"], item_2=scores["item_2"] + 1))
    assert fit.n_parameters == md.IRT(model, method=method).fit(scores).n_parameters
    assert fit.parameters.loc["item_1", ["threshold_1", "threshold_2"]].isna().all()
    assert np.isfinite(fit.items[["difficulty", "difficulty_se", "infit"]]).all(axis=None)
    assert np.isfinite(fit.checks.statistics["m2"])
    assert any("obtained by nobody" in caution for caution in fit.cautions)
    assert np.isfinite(fit.score(scores)["ability"]).all()


def test_a_miskeyed_and_a_repeated_item_are_named(scores):
    assert any('worse on "item_1"' in c for c in md.IRT("2pl").fit(scores.assign(item_1=1 - scores["item_1"])).cautions)
    repeated = md.IRT("2pl").fit(scores.assign(item_13=scores["item_1"], item_14=scores["item_1"]))
    assert any("no finite estimate" in caution for caution in repeated.cautions)
    assert np.isnan(repeated.parameters.loc["item_1", "discrimination_se"])


@pytest.mark.parametrize("model", ["rasch", "2pl", "3pl"])
@pytest.mark.parametrize("kind", ["noise", "perfect order", "ten students"])
def test_hopeless_data_give_a_caution_and_no_crash(model, kind):
    rng = np.random.default_rng(1)
    given = {
        "noise": rng.integers(2, size=(200, 8)),
        "perfect order": rng.integers(9, size=(200, 1)) > np.arange(8),
        "ten students": np.eye(10, 11) + np.eye(10, 11, 1),
    }[kind]
    fit = md.IRT(model).fit(given.astype(int))
    assert fit.cautions
    assert np.isfinite(fit.abilities["ability"]).all()
    assert fit.summary()


def test_weights_act_like_repeated_students_and_clusters_widen_errors(scores):
    weights = pd.Series(np.arange(500) % 3, scores.index)
    repeated = scores.loc[scores.index.repeat(weights)]
    origin = pd.Series(repeated.index, name="origin")
    weighted = md.IRT("2pl").fit(scores, weights=weights)
    clustered = md.IRT("2pl").fit(repeated.set_axis(origin.index), cluster=origin.rename_axis("row"))
    pd.testing.assert_frame_equal(weighted.parameters, clustered.parameters, rtol=2e-3, atol=1e-3)
    assert weighted.n_excluded == 167


def test_order_of_rows_and_columns_changes_nothing(scores):
    one, other = md.IRT("3pl").fit(scores), md.IRT("3pl").fit(scores.iloc[::-1, ::-1])
    pd.testing.assert_frame_equal(one.items, other.items.loc[one.items.index], atol=1e-5)
    pd.testing.assert_frame_equal(one.abilities, other.abilities[::-1], atol=1e-5)


def test_a_saved_model_scores_alike_and_holds_no_student(scores, tmp_path):
    fit = md.IRT("gpcm").fit(scores)
    fit.save(tmp_path)
    loaded = md.load(tmp_path)
    assert loaded.summary() == fit.summary()
    assert loaded.tables().keys() == fit.tables().keys()
    assert loaded.student_tables() == {}
    pd.testing.assert_frame_equal(loaded.score(scores.iloc[:, ::-1]), fit.abilities)
    assert (loaded.score(scores.iloc[:, :6])["se"] > fit.abilities["se"]).mean() > 0.95
    with pytest.raises(md.InputError, match="knows scores up to 1"):
        loaded.score(scores.assign(item_1=scores["item_3"]))


def test_what_cannot_be_fitted_is_refused(scores):
    with pytest.raises(md.InputError, match="needs 3 items"):
        md.IRT("2pl").fit(scores.iloc[:, :2])
    with pytest.raises(md.InputError, match="conditional likelihood"):
        md.IRT("2pl", method="conditional")
    unlinked = scores.where((np.arange(500)[:, None] % 2) == (np.arange(12) < 6))
    with pytest.raises(md.InputError, match="No common item"):
        md.IRT(method="conditional").fit(unlinked)


def test_forms_that_nothing_links_share_a_scale_only_on_request(scores):
    booklets = with_booklets(scores, 6)[::2]  # every other booklet shares no block
    with pytest.raises(md.InputError, match="equivalent_forms"):
        md.IRT().fit(booklets)
    assert md.IRT(equivalent_forms=True).fit(booklets).parameters["difficulty_se"].notna().all()


@pytest.mark.parametrize("wrong", [{"tolerance": "x"}, {"tolerance": 0}, {"max_iterations": 0}, {"model": "4pl"}])
def test_the_constructor_checks_its_arguments(wrong):
    with pytest.raises(md.InputError, match=next(iter(wrong))):
        md.IRT(**wrong)


def test_the_total_score_counts_items_that_everyone_passed(scores):
    fit = md.IRT().fit(scores.assign(item_0=1.0)[["item_0", *scores]])
    np.testing.assert_array_equal(fit.abilities["score"], scores.sum(axis=1) + 1)
    assert (fit.abilities["n_answered"] == 13).all()
