import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import mixdiag as md
from tests.explanation.against_jags import beside_jags

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.core.errors.MixdiagWarning")


def quick(exam, *, responses=None, features=None, **options):
    model = md.IEHODINA(exam.qmatrix, method="mode", **options)
    return model.fit(
        exam.responses if responses is None else responses, exam.features if features is None else features
    )


def test_true_values_are_recovered(exam, explained):
    assert explained.converged
    assert explained.cautions == ()
    table = explained.coefficients.set_index(["parameter", "term"])
    terms = pd.MultiIndex.from_product([["guess", "slip"], ["intercept", *exam.features]])
    table, truth = table.loc[terms], np.array([-3.8, 0.1, 0, 0, -2, 0, 0.6, 0])
    assert (np.abs(table["estimate"] - truth) < 3 * table["sd"]).all()
    assert (table.loc[[("guess", "length"), ("slip", "jargon")], "lower"] > 0).all()
    for name in ("guess", "slip"):
        assert (
            exam.items[name].between(explained.items[f"{name}_lower"], explained.items[f"{name}_upper"]).mean() > 0.85
        )
    assert (explained.profiles[list(exam.profiles)].astype(bool) == exam.profiles).to_numpy().mean() > 0.92
    rates = explained.tables()["attributes"].set_index("attribute")["mastery_rate"]
    assert rates.to_dict() == pytest.approx(exam.profiles.mean().to_dict(), abs=0.03)


def test_posterior_agrees_with_jags_within_monte_carlo_error(data, reference):
    result, gaps, errors, ratios = beside_jags(data, reference)
    assert result.statistics["n_parameters"] == 53
    assert (gaps.abs() / errors).max() < 3.5
    assert ((ratios - 1).abs() / errors).max() < 3.5


def test_a_residual_sd_of_zero_makes_no_funnel(simulator):
    exam = simulator(residual_sd=1e-4, seed=1)
    result = md.IEHODINA(exam.qmatrix, checks=False, ess=400).fit(exam.responses, exam.features)
    assert result.converged
    assert result.statistics["divergences"] == 0
    assert result.draws["residual_sd_guess"].quantile(0.025) < 0.02


def test_the_mode_is_close_to_the_posterior(exam, explained):
    approximate, exact = quick(exam).coefficients, explained.coefficients
    assert ((approximate["estimate"] - exact["estimate"]).abs() < 0.15 * exact["sd"]).all()
    assert approximate["sd"].to_numpy() == pytest.approx(exact["sd"].to_numpy(), rel=0.15)


def test_order_names_and_jobs_change_nothing(exam):
    options = {"chains": 2, "max_draws": 100}
    with md.parallel(1):
        first = md.IEHODINA(exam.qmatrix, **options).fit(exam.responses, exam.features)
    responses = exam.responses.sample(frac=1, random_state=0).iloc[:, ::-1].rename(index=str.upper)
    with md.parallel(2):
        second = md.IEHODINA(exam.qmatrix.iloc[::-1, ::-1], **options).fit(responses, exam.features.iloc[::-1, ::-1])
    pd.testing.assert_frame_equal(second.draws[first.draws.columns], first.draws)
    pd.testing.assert_frame_equal(second.items.iloc[::-1], first.items)
    profiles = second.profiles.rename(index=str.lower).loc[first.profiles.index, ["p_add", "p_borrow"]]
    pd.testing.assert_frame_equal(profiles, first.profiles[["p_add", "p_borrow"]])
    assert {**second.statistics, "fit_seconds": 0} == {**first.statistics, "fit_seconds": 0}
    assert not first.converged
    assert "have not converged" in first.cautions[0]


def test_coefficients_are_per_unit_of_the_feature_as_given(exam):
    plain = quick(exam).coefficients.set_index(["parameter", "term"])
    scaled = quick(exam, features=exam.features * 1000).coefficients.set_index(["parameter", "term"])
    assert 1000 * scaled.loc[("guess", "length"), "estimate"] == pytest.approx(
        plain.loc[("guess", "length"), "estimate"], rel=0.01
    )


def test_an_item_is_told_which_feature_costs_it_most(exam, explained):
    worst = exam.features["jargon"].idxmax()
    assert list(explained.items.loc[worst, ["main_feature", "main_feature_level"]]) == ["jargon", "high"]
    guess, slip, quality = explained.items.loc[worst, ["guess", "slip", "quality"]]
    row = explained.contributions.set_index(["item", "feature"]).loc[(worst, "jargon")]
    if_average = 1 - expit(logit(guess) - row["guess_effect"]) - expit(logit(slip) - row["slip_effect"])
    assert row["quality_effect"] == pytest.approx(quality - if_average, abs=0.01)


def test_noise_is_rarely_blamed(exam):
    rng, blamed = np.random.default_rng(0), []
    for _ in range(10):
        noise = pd.DataFrame(rng.standard_normal((24, 6)), exam.features.index).add_prefix("z")
        blamed.append(quick(exam, features=noise).items["main_feature"].notna().any())
    assert sum(blamed) <= 2


def test_no_residual_gives_narrow_intervals_and_says_so(exam, explained):
    result = quick(exam, residual=False)
    assert (result.coefficients["sd"] < 0.8 * explained.coefficients["sd"]).all()
    assert "too narrow" in result.cautions[0]


@pytest.mark.parametrize("options", [{}, {"explain": "guess"}, {"residual": False}])
def test_a_miskeyed_item_obeys_the_constraint(exam, options):
    result = quick(exam, responses=exam.responses.assign(item_3=1 - exam.responses["item_3"]), **options)
    assert result.converged
    assert (result.draws["guess[item_3]"] < 1 - result.draws["slip[item_3]"]).all()
    assert not result.residual or any('"item_3"' in caution for caution in result.cautions)


def test_more_features_than_items_are_shrunk_or_refused(exam):
    noise = np.random.default_rng(0).standard_normal((24, 30))
    features = exam.features.join(pd.DataFrame(noise, exam.features.index).add_prefix("z"))
    result = quick(exam, features=features)
    assert result.priors == "shrinkage"
    assert result.two_step.empty
    assert result.coefficients.query("term != 'intercept'").nlargest(1, "estimate_per_sd")["term"].item() in (
        "jargon",
        "length",
    )
    with pytest.raises(md.InputError, match="33 features are too many for 24 items"):
        quick(exam, features=features, priors="paper")


def test_shrinkage_shares_an_effect_between_equal_features(exam):
    features = exam.features.assign(twin=exam.features["jargon"])
    slips = quick(exam, features=features).coefficients.query("parameter == 'slip'").set_index("term")["estimate"]
    assert slips["twin"] == pytest.approx(slips["jargon"], abs=0.01)
    assert slips["twin"] + slips["jargon"] == pytest.approx(0.6, abs=0.2)
    with pytest.raises(md.InputError, match="follows exactly from"):
        quick(exam, features=features, priors="weak")


@pytest.mark.parametrize(
    ("column", "fault"), [(2.0, "is the same for every item"), ([np.nan, *range(23)], 'is blank for "item_0"')]
)
def test_an_unusable_feature_is_named(exam, column, fault):
    features = exam.features.assign(odd=column)
    with pytest.warns(md.MixdiagWarning, match=f'"odd" is left out: it {fault}'):
        assert "odd" not in quick(exam, features=features).features
    with pytest.raises(md.InputError, match=f'"odd" {fault}'):
        md.IEHODINA(exam.qmatrix, features=["odd", "length"]).fit(exam.responses, features)


def test_an_item_without_features_is_refused(exam):
    with pytest.raises(md.InputError, match='no stem or features for "item_5"'):
        quick(exam, features=exam.features.drop("item_5"))
    with pytest.raises(md.InputError, match="23 rows and no item names"):
        quick(exam, features=exam.features.to_numpy()[1:])


def test_partial_credit_is_dichotomised_only_as_asked(exam):
    doubled = exam.responses.assign(item_0=exam.responses["item_0"] + exam.responses["item_9"].fillna(0))
    with pytest.raises(md.InputError, match=r'"item_0".*dichotomize='):
        quick(exam, responses=doubled)
    for rule, least in [("full", 2), ("any", 1)]:
        by_hand = doubled.assign(item_0=(doubled["item_0"] >= least).astype(float).mask(doubled["item_0"].isna()))
        pd.testing.assert_frame_equal(
            quick(exam, responses=doubled, dichotomize=rule).items, quick(exam, responses=by_hand).items
        )


def test_constant_items_and_absent_students_are_set_aside(exam):
    responses = exam.responses.assign(item_2=1.0)
    responses.loc["s0000"] = np.nan
    responses.loc["s0001", responses.columns != "item_2"] = np.nan
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = quick(exam, responses=responses)
    assert '"item_2"' in str(caught[0].message)
    assert "item_2" not in result.items.index
    assert list(result.excluded["student"]) == ["s0000", "s0001"]
    assert list(result.profiles.index) == list(responses.index[2:])


@pytest.mark.parametrize("options", [{"explain": "gs"}, {"priors": "flat"}, {"chains": 1}, {"method": "em"}])
def test_unknown_settings_are_refused(exam, options):
    with pytest.raises(md.InputError, match=next(iter(options))):
        md.IEHODINA(exam.qmatrix, **options)
