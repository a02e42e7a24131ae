import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from arviz_stats.base import array_stats
from scipy import stats
from scipy.special import expit, logit

import mixdiag as md
from mixdiag.explanation import explain_lcdm
from mixdiag.explanation.checks import validation
from mixdiag.explanation.estimation.item_prior import Anchor
from mixdiag.explanation.estimation.priors import PRIORS
from mixdiag.explanation.two_step import two_step

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.core.errors.MixdiagWarning")


def test_profiles_dic_and_loo_match_direct_sums_over_all_draws(exam, explained):
    draws = {kind: explained.draws.filter(regex=rf"^{kind}\[").to_numpy()[::3] for kind in explained.parameters["kind"]}
    profiles, ability = np.array(list(np.ndindex(2, 2, 2))), np.linspace(-6, 6, 61)
    mastery = expit(ability[:, None, None, None] * draws["slope"][:, None] + draws["attribute_intercept"][:, None])
    shares = np.average(np.where(profiles, mastery, 1 - mastery).prod(axis=3), axis=0, weights=stats.norm.pdf(ability))
    able = profiles @ exam.qmatrix.to_numpy().T == exam.qmatrix.sum(axis=1).to_numpy()
    success = np.where(able, 1 - draws["slip"][:, None], draws["guess"][:, None])
    right, wrong = (exam.responses.eq(score).to_numpy(float).T for score in (1, 0))

    def joint(success, shares):
        return np.exp(np.log(success) @ right + np.log(1 - success) @ wrong) * shares[..., None]

    likelihoods = joint(success, shares).sum(axis=1)  # draws x students
    posterior = (joint(success, shares) / likelihoods[:, None]).mean(axis=0).T
    np.testing.assert_allclose(explained.profiles[["p_add", "p_carry", "p_borrow"]], posterior @ profiles, atol=0.02)
    at_mean = np.log(joint(success.mean(axis=0), shares.mean(axis=0)).sum(axis=0)).sum()
    assert explained.statistics["dic"] == pytest.approx(
        -4 * np.log(likelihoods).mean(axis=0).sum() + 2 * at_mean, abs=3
    )
    assert explained.statistics["elpd_loo"] == pytest.approx(
        array_stats.loo(np.log(likelihoods).T[:, None])[0].sum(), abs=2
    )


def test_a_true_model_passes_the_predictive_checks(explained):
    assert 0.2 < explained.statistics["ppp"] < 0.8
    assert 0.05 < explained.statistics["ppp_item_pairs"] < 0.95
    assert explained.statistics["n_misfitting_pairs"] == 0


def test_item_pairs_find_dependence_that_the_papers_check_misses(exam):
    responses = exam.responses.copy()
    responses.iloc[:300, 1] = responses.iloc[:300, 0]
    responses.iloc[::2, 4] = responses.iloc[1::2, 5] = np.nan
    result = md.IEHODINA(exam.qmatrix, explain="none", chains=4, max_draws=600).fit(responses)
    pairs = result.tables()["item_pairs"]
    assert set(pairs.loc[0, ["item_1", "item_2"]]) == {"item_0", "item_1"}
    assert pairs.loc[0, "p_adjusted"] < 1e-4
    assert result.statistics["ppp"] > 0.05
    assert len(pairs) == 24 * 23 // 2 - 1  # two items were never answered together


def test_two_step_matches_statsmodels(exam):
    outcome = logit(exam.items["guess"])
    coefficients, fit = two_step({"guess": outcome}, exam.features)
    expected = sm.OLS(outcome, sm.add_constant(exam.features)).fit()
    columns = [expected.params, expected.bse, expected.conf_int(), expected.pvalues]
    np.testing.assert_allclose(coefficients.iloc[:, 2:], np.column_stack(columns))
    np.testing.assert_allclose(
        fit.loc[0, ["r2", "r2_adjusted"]].astype(float), [expected.rsquared, expected.rsquared_adj]
    )


def test_lcdm_terms_are_explained_by_the_features_that_drive_them(exam):
    with pytest.warns(md.MixdiagWarning, match='main effects leaves out "item_6"'):
        coefficients, _ = explain_lcdm(md.LCDM(exam.qmatrix, model="dina").fit(exam.responses), exam.features)
    table = coefficients.set_index(["parameter", "term"])
    for key, truth in [
        (("intercept", "length"), 0.1),
        (("main_effect", "length"), -0.1),
        (("main_effect", "jargon"), -0.6),
    ]:
        assert abs(table.loc[key, "estimate"] - truth) < 3 * table.loc[key, "se"] < abs(1.5 * truth)


def test_leaving_an_item_out_equals_refitting_without_it():
    rng, priors = np.random.default_rng(0), PRIORS["weak"]
    features = stats.zscore(rng.standard_normal((9, 2)), ddof=1)
    estimates = Anchor(features[:, 0] + rng.normal(-1, 0.5, 9), rng.uniform(0.01, 0.2, 9))
    deviations, weights, predictions = estimates.logits - priors.intercept_mean, [], []
    for sd in np.linspace(0.005, 5, 300):
        covariance = priors.intercept_sd**2 + features @ features.T + np.diag(sd**2 + estimates.variances)
        weights.append(stats.halfnorm.pdf(sd) * stats.multivariate_normal.pdf(deviations[1:], cov=covariance[1:, 1:]))
        predictions.append(
            priors.intercept_mean + covariance[0, 1:] @ np.linalg.solve(covariance[1:, 1:], deviations[1:])
        )
    left_out = validation.leave_items_out(estimates, features, priors)
    assert left_out.logits[0] == pytest.approx(np.average(predictions, weights=weights), abs=2e-3)


def test_noise_features_are_not_said_to_explain(exam, explained):
    rng, logits, naive, honest = np.random.default_rng(5), logit(exam.items["slip"]), [], []
    for _ in range(40):
        noise = pd.DataFrame(rng.standard_normal((24, 6)), exam.features.index).add_prefix("z")
        naive.append(two_step({"slip": logits}, noise)[1])
        honest.append(
            validation.validate({"slip": Anchor(logits.to_numpy(), np.full(24, 0.01))}, noise, PRIORS["weak"])[0]
        )
    naive, honest = pd.concat(naive), pd.concat(honest)
    assert naive["r2"].mean() == pytest.approx(naive["r2_chance"].mean(), abs=0.06)
    assert abs(naive["r2_adjusted"].mean()) < 0.08
    assert honest["r2_loo"].mean() < 0
    assert (honest["verdict"] == "better").mean() <= 0.05
    assert (explained.variance_explained[["r2_loo", "r2_model", "r2_adjusted"]] > 0.3).all(axis=None)
