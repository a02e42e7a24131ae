import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

import mixdiag as md
from mixdiag.latent.survey_forms import find_forms
from tests.irt.simulated_surveys import DIFFICULTIES, GAP, irt_answers, jackknife_weights, schools

pytestmark = [
    pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning"),
    pytest.mark.filterwarnings("error::RuntimeWarning"),
]


@pytest.fixture(scope="module")
def students():
    return schools(np.random.default_rng(1), 20, 40)


@pytest.fixture(scope="module")
def answers(students):
    return irt_answers(np.random.default_rng(2), students, slope=0.5)


def grades(rng, step, *, blanks=0.0, size=400):
    """Four forms of 12 items, each sharing 4 with the next, for grades that are `step` apart."""
    grade = np.repeat(np.arange(4), size)
    difficulties = np.linspace(-2, 2, 36)
    ability = (grade - 1.5) * step + rng.normal(size=len(grade))
    scores = pd.DataFrame(rng.binomial(1, expit(ability[:, None] - difficulties))).add_prefix("item_")
    position = np.arange(36) - 8 * grade[:, None]
    return scores.where((position >= 0) & (position < 12) & (rng.random(scores.shape) >= blanks)), difficulties, grade


@pytest.mark.parametrize(
    ("model", "method", "blanks"),
    [("rasch", "marginal", 0), ("rasch", "marginal", 0.15), ("2pl", "marginal", 0), ("rasch", "conditional", 0)],
)
def test_linked_grades_get_their_own_distributions(model, method, blanks):
    scores, difficulties, grade = grades(np.random.default_rng(0), 0.8, blanks=blanks)
    fit = md.IRT(model, method=method).fit(scores)
    unit = np.sqrt(1.8) if model == "2pl" else 1
    assert np.sqrt(np.mean((fit.parameters["difficulty"] * unit - difficulties) ** 2)) < 0.25
    assert np.ptp(fit.tables()["groups"]["mean"]) * unit == pytest.approx(2.4, abs=0.35)
    assert np.ptp(fit.abilities["ability"].groupby(grade).mean()) * unit == pytest.approx(2.4, abs=0.35)


def test_a_cohort_like_the_linked_calibration_shows_no_drift(tmp_path):
    md.IRT().fit(grades(np.random.default_rng(2), 0.8)[0]).save(tmp_path)
    model, cohort = md.load(tmp_path), grades(np.random.default_rng(3), 0.8)[0]
    assert model.check_cohort(model.read(cohort)).facts()["drifting_items"] == []
    cohort["item_5"] = 1 - cohort["item_5"]
    assert model.check_cohort(model.read(cohort)).facts()["drifting_items"] == ["item_5"]


def test_equally_able_forms_share_one_distribution():
    assert md.IRT().fit(grades(np.random.default_rng(0), 0.0)[0]).forms is None


def test_a_difference_between_groups_holds_across_forms():
    rng = np.random.default_rng(3)
    scores, difficulties, grade = grades(rng, 0.8)
    fit = md.IRT().fit(scores, groups=pd.Series(np.where(grade < 2, "lower", "upper"), scores.index))
    assert np.corrcoef(fit.parameters["difficulty"], difficulties)[0, 1] > 0.98
    assert fit.tables()["group_differences"]["difference"][0] == pytest.approx(1.6, abs=0.3)


def test_routing_by_answers_and_scattered_blanks_make_no_forms(answers):
    rng, scores = np.random.default_rng(4), answers.to_numpy(np.int8)
    is_strong = scores[:, 4:8].sum(axis=1, keepdims=True) > 2
    routed = np.where(np.where(is_strong, np.arange(12) < 4, np.arange(12) >= 8), -1, scores)
    assert find_forms(routed) is None
    assert find_forms(np.where(rng.random(scores.shape) < 0.3, -1, scores)) is None
    assert find_forms(np.where(np.arange(12) >= rng.choice([10, 11, 12], (800, 1)), -1, scores)) is None


@pytest.mark.parametrize("model", ["rasch", "2pl", "3pl"])
def test_errors_of_groups_are_the_curvature_of_the_likelihood(students, answers, model):
    from statsmodels.tools.numdiff import approx_fprime, approx_hess3

    scores = answers.iloc[:, ::3]
    fit = md.IRT(model, tolerance=1e-9).fit(scores, groups=students["group"])
    groups, items = fit.tables()["groups"], fit.parameters
    patterns = scores.join(students["group"] == "b").value_counts().reset_index().to_numpy(int)
    nodes = np.linspace(-7, 7, 71)
    names = ["difficulty", "discrimination", "guessing"][: {"rasch": 1, "2pl": 2, "3pl": 3}[model]]

    def objective(point):
        given = dict(zip(names, point[: 4 * len(names)].reshape(-1, 4, 1), strict=True))
        a, c = given.get("discrimination", 1), given.get("guessing", 0)
        success = c + (1 - c) * expit(a * (nodes - given["difficulty"]))
        mean, sd, first_sd = [*point[4 * len(names) :], 1][:3]
        priors = softmax(-(np.array([nodes / first_sd, (nodes - mean) / sd]) ** 2) / 2, axis=1)
        likelihoods = np.exp(patterns[:, :4] @ np.log(success) + (1 - patterns[:, :4]) @ np.log1p(-success))
        prior = np.sum((np.log(c / (1 - c) * 4)) ** 2 / 2 + (a - 1) ** 2 / 8) if model == "3pl" else 0
        return patterns[:, 5] @ np.log((likelihoods * priors[patterns[:, 4]]).sum(axis=1)) - prior

    point = np.concatenate(
        [*items[names].to_numpy().T, groups.loc[1, ["mean", "sd"]], groups["sd"][: int(model == "rasch")]]
    )
    point = point.astype(float)
    assert np.abs(approx_fprime(point, objective, centered=True)).max() < 0.02
    errors = np.sqrt(np.diag(np.linalg.inv(-approx_hess3(point, objective))))
    ours = [*items[[f"{name}_se" for name in names]].to_numpy().T.ravel(), *groups.loc[1, ["se", "sd_se"]]]
    np.testing.assert_allclose(ours, errors[: len(ours)], rtol=0.02)


def test_the_same_answers_give_the_same_ability_unless_background_is_asked_for(students, answers, tmp_path):
    fit = md.IRT().fit(answers, groups=students["group"])
    assert (fit.abilities.groupby("score")["ability"].std().dropna() < 1e-12).all()
    fit.save(tmp_path)
    loaded = md.load(tmp_path)
    pd.testing.assert_frame_equal(loaded.score(answers), fit.abilities)
    pd.testing.assert_frame_equal(loaded.tables()["groups"], fit.tables()["groups"])
    informed = md.IRT().fit(answers, groups=students["group"], use_background=True).abilities
    pd.testing.assert_frame_equal(loaded.score(answers, use_background=True, students=students), informed)
    means = informed["ability"].groupby(students["group"]).mean()
    np.testing.assert_allclose(means, fit.tables()["groups"]["mean"], atol=1e-3)


def test_plausible_values_keep_the_spread_and_the_effects_that_point_estimates_lose(students, answers):
    fit = md.IRT().fit(answers, formula="group + x", students=students)
    draws = fit.plausible_values(20)
    design = np.column_stack([np.ones(800), students["group"] == "b", students["x"]])
    effects = np.linalg.lstsq(design, draws.mean(axis=1))[0][1:]
    np.testing.assert_allclose(effects, fit.tables()["covariate_effects"]["estimate"], atol=0.03)
    assert draws.std().mean() == pytest.approx(fit.sd, abs=0.03)
    assert fit.abilities["ability"].std() < fit.sd - 0.1
    pd.testing.assert_frame_equal(fit.plausible_values(2), draws.iloc[:, :2])


@pytest.mark.parametrize("model", ["rasch", "2pl"])
def test_fixed_items_put_a_new_cohort_on_the_old_scale(model, tmp_path):
    rng = np.random.default_rng(5)
    earlier, later = (schools(rng, 40, 50, share=0).assign(group=group) for group in "ab")
    old = md.IRT(model).fit(irt_answers(rng, earlier).iloc[:, :8])
    old.save(tmp_path)
    answers = irt_answers(rng, later).iloc[:, 2:]
    new = md.IRT(model, fixed=tmp_path).fit(answers)
    assert (new.mean, new.sd) == pytest.approx((GAP, 1.2), abs=0.15)
    assert new.parameters["status"].tolist() == ["fixed"] * 6 + ["estimated"] * 4
    assert new.parameters["difficulty_se"].isna().tolist() == [True] * 6 + [False] * 4
    np.testing.assert_allclose(new.parameters["difficulty"][:6], old.parameters["difficulty"][2:])
    np.testing.assert_allclose(new.parameters["difficulty"][6:], DIFFICULTIES[8:], atol=0.3)
    from_table = md.IRT(model, fixed=old.tables()["items"]).fit(answers)
    assert from_table.log_likelihood == pytest.approx(new.log_likelihood)
    assert md.IRT(model, fixed=old).fit(answers.iloc[:, :6]).summary()  # no item is left to estimate


def test_fixed_items_that_do_not_suit_are_refused(answers):
    old = md.IRT("2pl").fit(answers)
    with pytest.raises(md.InputError, match='model="2pl"'):
        md.IRT(fixed=old).fit(answers)
    with pytest.raises(md.InputError, match="None of the fixed items"):
        md.IRT("2pl", fixed=old).fit(answers.add_prefix("other_"))
    with pytest.raises(md.InputError, match="has the score 2"):
        md.IRT("2pl", fixed=old).fit(answers.assign(item_1=answers["item_1"] + answers["item_2"]))


@pytest.mark.parametrize("model", ["rasch", "2pl"])
def test_replicate_errors_are_those_of_a_loop_over_fits(students, answers, model):
    replicates = jackknife_weights(students)

    def estimates(fit, kind=""):
        groups = fit.tables()["groups"]
        return np.append(fit.parameters[f"difficulty{kind}"], groups.loc[1, ["se" if kind else "mean", f"sd{kind}"]])

    design = {"weights": "weight", "replicate_weights": "rep_*", "replicate_method": "jk2"}
    fit = md.IRT(model).fit(answers, groups="group", students=students.join(replicates), **design)
    again = [estimates(md.IRT(model).fit(answers, groups=students["group"], weights=replicates[r])) for r in replicates]
    expected = np.linalg.norm((np.array(again) - estimates(fit)).astype(float), axis=0)
    np.testing.assert_allclose(estimates(fit, "_se").astype(float), expected, rtol=0.005)


@pytest.mark.parametrize("method", ["marginal", "conditional"])
def test_a_school_column_is_the_cluster_unless_turned_off(answers, method):
    doubled = pd.concat([answers.assign(school=answers.index)] * 2, ignore_index=True)
    single, default = md.IRT(method=method).fit(answers), md.IRT(method=method).fit(doubled)
    naive = md.IRT(method=method).fit(doubled, cluster="none")
    assert (default.facts()["cluster"], naive.facts()["cluster"]) == ("school", None)
    np.testing.assert_allclose(default.parameters["difficulty_se"], single.parameters["difficulty_se"], rtol=0.08)
    np.testing.assert_allclose(
        naive.parameters["difficulty_se"] * 2**0.5, single.parameters["difficulty_se"], rtol=0.01
    )


def test_counts_stand_for_students_and_are_recognised_among_weights(answers):
    scores = answers.iloc[:, 3:8]
    patterns = scores.value_counts().rename("Freq").reset_index()
    counted = md.IRT().fit(patterns, counts="Freq")
    assert counted.n_students == 800
    pd.testing.assert_frame_equal(counted.items, md.IRT().fit(scores).items)
    assert any('counts="Freq"' in caution for caution in md.IRT().fit(patterns, weights="Freq").cautions)


def test_half_points_are_scored_as_in_the_fit(answers):
    halves = answers.assign(item_1=(answers["item_1"] + answers["item_2"]) / 2).drop(columns="item_2")
    fit, whole = md.IRT().fit(halves), halves[halves["item_1"] != 0.5]
    np.testing.assert_allclose(fit.score(whole), fit.abilities.loc[whole.index], atol=1e-6)
    np.testing.assert_array_equal(fit.abilities["score"], halves.sum(axis=1))


def test_a_small_first_group_does_not_set_the_scale(answers):
    fit = md.IRT("2pl").fit(answers, groups=pd.Series(np.where(np.arange(800) % 60, "b", "a"), answers.index))
    assert (fit.mean, fit.sd) == pytest.approx((0, 1))
    assert fit.tables()["groups"]["se"].notna().all()
    assert fit.parameters["difficulty_se"].max() < 0.2


def test_a_common_test_routes_with_a_part_left_to_chance_or_links_grades():
    rng = np.random.default_rng(6)
    difficulties = np.concatenate([np.linspace(-1, 1, 8), np.linspace(-2, 0, 8), np.linspace(0, 2, 8)])
    for is_routed in (True, False):
        upper = rng.random(2000) < 0.5
        ability = rng.normal(size=2000) + (0 if is_routed else upper - 0.5)
        scores = pd.DataFrame(rng.binomial(1, expit(ability[:, None] - difficulties))).add_prefix("item_")
        if is_routed:
            upper = (scores.iloc[:, :8].sum(axis=1) > 4).to_numpy() ^ (rng.random(2000) < 0.1)
        fit = md.IRT().fit(scores.mask(np.arange(24) // 8 == np.where(upper, 1, 2)[:, None]))
        assert (fit.forms is None) == is_routed
        assert np.sqrt(np.mean((fit.parameters["difficulty"] - difficulties) ** 2)) < 0.12


def test_a_narrow_group_is_not_left_at_the_bound_of_its_spread():
    rng = np.random.default_rng(4)
    students = schools(rng, 20, 40, share=0)
    ability = 0.3 * students["level"].to_numpy() + 1.5 * (students["group"] == "a").to_numpy()
    scores = (ability[:, None] + rng.logistic(size=(800, 25)) > rng.normal(0, 1.3, 25)).astype(int)
    groups = md.IRT().fit(scores, groups=students["group"].to_numpy()).population_tables["groups"]
    assert list(groups["sd"]) == pytest.approx([0.3, 0.3], abs=0.1)


def test_errors_are_the_same_when_booklets_are_worked_through_in_sets(monkeypatch):
    rng = np.random.default_rng(0)
    students = schools(rng, 20, 40)
    answers = irt_answers(rng, students)
    scores = answers.where((np.arange(12) - 3 * rng.integers(4, size=(800, 1))) % 12 < 5)

    def errors():
        fit = md.IRT("2pl").fit(scores, groups=students["group"])
        return [*fit.parameters["difficulty_se"], *fit.population_tables["group_differences"]["se"]]

    in_sets = errors()
    monkeypatch.setattr("mixdiag.irt.uncertainty._MOST_SETS", 1)
    assert in_sets == pytest.approx(errors(), rel=1e-8)
