import numpy as np
import pandas as pd
import pytest
from scipy.special import chdtrc
from statsmodels.stats.contingency_tables import StratifiedTable

import mixdiag as md
from mixdiag.latent.checks.dif import DIFFindings
from tests.simulated_tests import diagnostic_scores, irt_scores, qmatrix, with_booklets

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")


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
    is_focal = np.arange(3000) % 2 == 1
    scores = irt_scores(rng, 3000, tops=[1] * 12, shift=0.6 * np.outer(is_focal, np.arange(12) == 0))[0]
    focal = pd.Series(is_focal, scores.index)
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
    assert table["df"].tolist() == [0] * 2 + [2] * 30
    assert not (table["p_adjusted"] < 0.05).any()


@pytest.mark.parametrize(
    ("groups", "message"), [(["a"] * 3000, "two groups"), (["a"] * 2990 + ["b"] * 10, 'only "a" of that size')]
)
def test_groups_that_cannot_be_compared_are_refused(with_dif, groups, message):
    with pytest.raises(md.InputError, match=message):
        md.IRT().fit(with_dif[0]).dif(pd.Series(groups, with_dif[0].index))


def test_order_of_students_and_items_changes_no_check(with_dif):
    scores, q, groups = with_dif
    one, other = md.LCDM(q, starts=1).fit(scores), md.LCDM(q.iloc[::-1, ::-1], starts=1).fit(scores.iloc[::-1, ::-1])
    assert one.checks.statistics == pytest.approx(other.checks.statistics, rel=1e-3, abs=1e-6)
    np.testing.assert_allclose(one.dif(groups)["statistic"], other.dif(groups)["statistic"][::-1], rtol=1e-2)
    np.testing.assert_allclose(one.checks.items["fit_statistic"], other.checks.items["fit_statistic"][::-1], rtol=1e-2)


def test_a_small_group_on_an_easy_test_is_not_flagged_for_one_students_answer():
    tables = []
    for seed in range(20):
        scores, _ = irt_scores(np.random.default_rng(seed), 400, tops=[1] * 18, mean=2.3)
        tables.append(
            md.LCDM(qmatrix(18), method="ml", starts=1).fit(scores).dif(pd.Series(np.arange(400) < 60, scores.index))
        )
    assert pd.concat(tables)["df"].max() == 1
    assert sum(table["p_adjusted"].min() < 0.05 for table in tables) <= 3  # 1 is expected


def test_a_third_of_the_items_shifted_are_all_found_at_their_size():
    focal, is_shifted = np.arange(2000) < 1000, np.arange(45) % 3 == 0
    design = {"mean": -0.5 * focal, "shift": -np.outer(focal, is_shifted).astype(float)}
    scores = irt_scores(np.random.default_rng(6), 2000, tops=[1] * 45, equal_slopes=True, **design)[0]
    table = md.IRT().fit(scores).dif(pd.Series(focal, scores.index))
    assert ((table["p_adjusted"] < 0.05) == is_shifted).all()
    assert table.loc[is_shifted, "log_odds"].mean() == pytest.approx(-1, abs=0.1)
    sound = table[~is_shifted]
    assert (sound["difference"] / sound["se"]).std() == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("model", [md.IRT(), md.IRT("2pl"), md.LCDM(qmatrix(12, 2), starts=1)])
def test_an_item_miskeyed_in_one_group_is_found(model):
    scores = irt_scores(np.random.default_rng(7), 900, tops=[1] * 12)[0]
    pilot = pd.Series(np.arange(900) < 100, scores.index)
    item = (scores.mean() - 0.5).abs().idxmin()
    scores.loc[pilot, item] = 1 - scores.loc[pilot, item]
    table = model.fit(scores).dif(pilot).dropna(subset="kind")
    assert table[["item", "kind"]].to_numpy().tolist() == [[item, "non-uniform"]]


def test_a_difference_in_one_attribute_is_not_taken_for_dif():
    q, rng = qmatrix(18), np.random.default_rng(8)
    focal = np.arange(3000) < 1500
    mastery = rng.random((3000, 3)) < np.where(focal[:, None], [0.2, 0.5, 0.5], [0.7, 0.5, 0.5])
    is_master = mastery @ q.to_numpy().T == q.to_numpy().sum(axis=1)
    scores = pd.DataFrame((rng.random(is_master.shape) < 0.2 + 0.6 * is_master).astype(int), columns=q.index)
    table = md.LCDM(q, starts=1).fit(scores.assign(group=np.where(focal, "x", "y"))).dif("group")
    assert not (table["p_adjusted"] < 0.05).any()
    assert table["mh_p_value"].min() < 1e-6  # which matches on the total score


def test_mantel_haenszel_is_that_of_statsmodels(with_dif):
    scores, _, groups = with_dif
    row = md.IRT().fit(scores).dif(groups).iloc[0]
    by_total = scores.assign(group=groups).groupby(scores.sum(axis=1))
    tables = [pd.crosstab(rows["group"], rows["item_1"]).to_numpy() for _, rows in by_total]
    theirs = StratifiedTable([table for table in tables if table.shape == (2, 2)])
    assert row["mh_delta"] == pytest.approx(-2.35 * theirs.logodds_pooled)
    assert row["mh_p_value"] == pytest.approx(chdtrc(1, theirs.test_null_odds(correction=True).statistic), rel=1e-6)
    assert row["ets_class"] == "C"


def test_schools_that_differ_by_item_are_not_taken_for_dif():
    rng, school = np.random.default_rng(9), np.arange(1500) // 50
    shift = rng.normal(0, 0.6, (30, 20))[school] + 1.5 * np.outer(school < 12, np.arange(20) == 0)
    scores = irt_scores(rng, 1500, tops=[1, 2] * 10, shift=shift)[0]
    focal, cluster = (pd.Series(values, scores.index) for values in (school < 12, school))
    naive, table = (md.IRT("gpcm").fit(scores, **design).dif(focal) for design in ({}, {"cluster": cluster}))
    assert table.dropna(subset="kind")["item"].tolist() == ["item_1"]
    assert naive["kind"].count() > 3


def test_small_groups_are_left_out_and_not_named(with_dif):
    scores, _, groups = with_dif
    groups, scores = groups.copy(), scores.copy()
    groups.iloc[:3] = "Quintessa"
    scores.loc[groups.index[groups == "focal"][5:], "item_3"] = np.nan
    fit = md.IRT().fit(scores)
    with pytest.warns(md.MixdiagWarning, match="under 30 students are left out") as said:
        table = fit.dif(groups).set_index("item")
    assert "Quintessa" not in table.to_csv() + str(said[0].message)
    assert table.loc["item_3", ["n_students", "difference", "log_odds", "mh_delta"]].isna().all()


def test_the_known_dif_of_spisa_is_found(data):
    folder = data / "spisa"
    gender = pd.read_csv(folder / "students.csv", index_col=0)["gender"]
    rasch = DIFFindings(md.IRT().fit(folder / "responses.csv").dif(gender))
    assert "q19" in rasch.facts()["dif_items"][:3]
    lcdm = DIFFindings(md.LCDM(folder / "qmatrix.csv", starts=2).fit(folder / "responses.csv").dif(gender))
    assert len(lcdm.facts()["dif_items"]) >= 6
    assert '"q19"' in " ".join(lcdm.cautions)


def test_a_gap_in_one_skill_can_look_like_spisas_q19_without_any_dif(data):
    """So the LCDM's test may not flag q19, and leaves it to the caution on DIF by total score."""
    folder = data / "spisa"
    gender = pd.read_csv(folder / "students.csv", index_col=0)["gender"]
    model = md.LCDM(folder / "qmatrix.csv", method="ml", starts=1, tolerance=1e-2)
    fit = model.fit(folder / "responses.csv", groups=gender)
    chances = fit.students.priors() @ fit.model.success[fit.model.qmatrix.items.index("q19")]
    assert pd.Series(chances, gender.index).groupby(gender).mean().tolist() == pytest.approx([0.07, 0.32], abs=0.01)
