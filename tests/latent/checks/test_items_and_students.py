import numpy as np
import pandas as pd
import pytest

import mixdiag as md
from mixdiag.diagnosis.checks import diagnostic
from mixdiag.latent.checks.item_fit import RestPredictor
from tests.simulated_tests import diagnostic_scores, irt_scores, qmatrix, with_booklets

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")


def test_predictions_are_those_of_the_posterior_without_the_item():
    q = qmatrix(9)
    scores = diagnostic_scores(np.random.default_rng(0), 300, q, top=2)
    result = md.LCDM(q, starts=1, prior=1).fit(scores)
    fit = diagnostic.as_classes(result)
    mean, variance = RestPredictor(fit)(fit.block(slice(None)))
    others = fit.scores.copy()
    others[:, 4] = -1
    without = type(fit)(**{name: getattr(fit, name) for name in fit.__dataclass_fields__} | {"scores": others})
    chances = without.block(slice(None)).posterior @ fit.probabilities[4].T
    np.testing.assert_allclose(mean[:, 4], chances @ [0, 1, 2])
    np.testing.assert_allclose(variance[:, 4], chances @ [0, 1, 4] - mean[:, 4] ** 2)
    np.testing.assert_allclose(fit.block(slice(None)).posterior, result.posterior)


def test_an_item_of_noise_misfits_the_rasch_model():
    rng = np.random.default_rng(1)
    scores = irt_scores(rng, 1500, tops=[1] * 25, equal_slopes=True)[0].assign(item_3=rng.integers(2, size=1500))
    items = md.IRT().fit(scores).items
    assert items["infit"].idxmax() == items["rmsd"].idxmax() == "item_3"
    assert items.loc["item_3", "fit_p_adjusted"] < 1e-6
    assert items["infit"].drop("item_3").between(0.93, 1.05).all()


def test_students_who_answer_at_random_have_low_person_fit():
    rng, q = np.random.default_rng(2), qmatrix(36)
    scores = diagnostic_scores(rng, 1500, q)
    scores.iloc[:40] = rng.integers(2, size=(40, 36))
    scores.iloc[-1, 3:] = np.nan
    flagged = (p_values := md.LCDM(q, starts=1).fit(scores).checks.person_fit["p_value"]) < 0.05
    assert flagged[:40].mean() > 0.7
    assert 0.01 < flagged[40:].mean() < 0.06
    assert np.isnan(p_values.iloc[-1])


@pytest.fixture(scope="module")
def with_dif():
    """The focal group is much stronger, and finds the first two items easier still."""
    rng, q = np.random.default_rng(3), qmatrix(18)
    focal = rng.random(3000) < 0.4
    scores = diagnostic_scores(rng, 3000, q, mean=1.0 * focal, shift=1.2 * np.outer(focal, np.arange(18) < 2))
    return scores, q, pd.Series(np.where(focal, "focal", "others"), scores.index, name="group")


def test_dif_is_found_and_a_difference_in_mastery_is_not_taken_for_it(with_dif):
    scores, q, groups = with_dif
    table = md.LCDM(q, starts=1).fit(scores).dif(groups).set_index("item")
    assert table.index[table["p_adjusted"] < 0.05].tolist() == ["item_1", "item_2"]
    assert (table["difference"][:2] > 0.08).all()
    assert set(table["reference"]) == {"others"}


def test_a_difference_in_continuous_ability_is_not_taken_for_dif_by_a_diagnostic_model():
    focal = np.arange(8000) % 2 == 1
    scores = irt_scores(np.random.default_rng(9), 8000, tops=[1] * 18, mean=0.8 * focal - 0.4)[0]
    table = md.LCDM(qmatrix(18), starts=1, tolerance=1e-3).fit(scores).dif(pd.Series(focal, scores.index))
    assert not (table["p_adjusted"] < 0.05).any()


def test_dif_agrees_with_a_likelihood_ratio_test():
    rng = np.random.default_rng(4)
    scores = irt_scores(rng, 3000, tops=[1] * 12)[0]
    focal = pd.Series(np.arange(3000) % 2 == 1, scores.index)
    scores.loc[focal & (rng.random(3000) < 0.1), "item_1"] = 1
    pooled = md.IRT("2pl").fit(scores)
    split = scores.assign(item_1=scores["item_1"].mask(focal), item_13=scores["item_1"].where(focal))
    ratio = 2 * (md.IRT("2pl").fit(split).log_likelihood - pooled.log_likelihood)
    assert ratio > 8
    assert pooled.dif(focal)["statistic"][0] == pytest.approx(ratio, rel=0.25)


def test_dif_takes_several_groups_and_skips_items_that_only_one_was_given():
    rng = np.random.default_rng(5)
    groups = rng.choice(["x", "y", "z", None], 12_000)
    scores = with_booklets(irt_scores(rng, 12_000, tops=[1, 2] * 8, mean=0.8 * (groups == "x"))[0])
    scores.loc[groups != "x", "item_1"] = np.nan
    table = md.IRT("gpcm").fit(scores).dif(pd.Series(groups, scores.index))
    assert table["df"].tolist() == [0] * 2 + [4] * 30
    assert not (table["p_adjusted"] < 0.05).any()


@pytest.mark.parametrize(
    ("groups", "message"), [(["a"] * 3000, "two groups"), (["a"] * 2990 + ["b"] * 10, '"b" have fewer')]
)
def test_groups_that_cannot_be_compared_are_refused(with_dif, groups, message):
    with pytest.raises(md.InputError, match=message):
        md.IRT().fit(with_dif[0]).dif(pd.Series(groups, with_dif[0].index))


@pytest.mark.parametrize(("model", "top"), [("lcdm", 1), ("dina", 1), ("dino", 1), ("lcdm", 2)])
def test_planted_errors_in_the_qmatrix_are_mended_and_nothing_else(model, top):
    true = qmatrix(27)
    given = true.copy()
    given.iloc[[0, 7, 11]] = [[1, 1, 0], [1, 0, 0], [0, 1, 0]]
    scores = diagnostic_scores(np.random.default_rng(6), 1500, true, model=model, top=top)
    validation = md.LCDM(given, model=model, starts=1).fit(scores).validate_qmatrix()
    np.testing.assert_array_equal(validation.suggested.matrix, true)
    changed = validation.changes[validation.changes["bic_gain"] > 0]
    assert changed[["item", "add", "drop"]].to_numpy().tolist() == [
        ["item_1", "", "b"],
        ["item_8", "c", ""],
        ["item_12", "c", "b"],
    ]


@pytest.mark.parametrize("model", ["dina", "dino", "crum"])
def test_wald_tests_choose_the_true_item_model(model):
    q = qmatrix(27)
    table = md.LCDM(q, starts=1).fit(diagnostic_scores(np.random.default_rng(7), 3000, q, model=model)).compare_items()
    assert table["item"].nunique() == 9
    assert (table.loc[table["chosen"], "model"] == model).sum() >= 7
    assert not table.loc[table["model"] != model, "chosen"].sum() > 1


def test_wald_statistic_is_the_squared_z_of_the_interaction():
    q = qmatrix(18)
    fit = md.LCDM(q, starts=1, errors="outer-product").fit(diagnostic_scores(np.random.default_rng(8), 3000, q))
    terms, table = fit.parameters[fit.parameters["term"].str.contains(":")], fit.compare_items()
    np.testing.assert_allclose(
        table.loc[table["model"] == "crum", "statistic"], (terms["estimate"] / terms["se"]) ** 2, rtol=1e-3
    )


def test_order_of_students_and_items_changes_no_check(with_dif):
    scores, q, groups = with_dif
    one, other = md.LCDM(q, starts=1).fit(scores), md.LCDM(q.iloc[::-1, ::-1], starts=1).fit(scores.iloc[::-1, ::-1])
    assert one.checks.statistics == pytest.approx(other.checks.statistics, rel=1e-3, abs=1e-6)
    np.testing.assert_allclose(one.dif(groups)["statistic"], other.dif(groups)["statistic"][::-1], rtol=1e-2)
    np.testing.assert_allclose(one.checks.items["fit_statistic"], other.checks.items["fit_statistic"][::-1], rtol=1e-2)


@pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")
def test_a_small_group_on_an_easy_test_is_not_flagged_for_one_students_answer():
    tables = []
    for seed in range(60):
        scores, _ = irt_scores(np.random.default_rng(seed), 400, tops=[1] * 18, mean=2.3)
        tables.append(md.LCDM(qmatrix(18), starts=1).fit(scores).dif(pd.Series(np.arange(400) < 60, scores.index)))
    assert pd.concat(tables)["df"].max() == 1
    assert sum(table["p_adjusted"].min() < 0.05 for table in tables) <= 7  # 3 are expected
