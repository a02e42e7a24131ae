"""The density against one that is written straight from the model, with numerical Jacobians."""

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import quad
from scipy.special import expit

from mixdiag.explanation.estimation.bivariate import constrained_logits
from mixdiag.explanation.estimation.item_prior import PARAMETERS, Anchor, ItemPrior
from mixdiag.explanation.estimation.posterior import Measurement, Posterior
from mixdiag.explanation.estimation.priors import PRIORS
from mixdiag.latent.likelihood import ResponsePatterns

QMATRIX = np.array([[1, 0], [1, 0], [1, 1], [1, 1], [1, 0]], bool)  # two profiles cannot be told apart
SCORES = np.random.default_rng(0).integers(-1, 2, (12, 5)).astype(np.int8)
FEATURES = np.random.default_rng(1).normal([3, 0], [2, 0.5], (5, 2))
# Close to g = 1 - s, so that the constraint matters.
ANCHORS = {name: Anchor(np.array([-0.2, 0.3, -1.5, 0.1, -3]), np.linspace(0.02, 0.5, 5)) for name in PARAMETERS}
MODELS = [((), True, "weak")] + [
    (explained, residual, priors)
    for explained in [("guess",), ("slip",), PARAMETERS]
    for residual in (True, False)
    for priors in PRIORS
]


def make_posterior(explained, residual, priors):
    items = ItemPrior(ANCHORS, PRIORS[priors], features=FEATURES, explained=explained, residual=residual)
    return Posterior(Measurement(ResponsePatterns.from_steps(SCORES), QMATRIX), items, PRIORS[priors])


def log_likelihood(guess, slip, slopes, intercepts):
    likelihoods = np.zeros(len(SCORES))
    for profile in np.ndindex(2, 2):

        def density(ability, profile=profile):
            mastery = expit(slopes * ability + intercepts)
            return np.where(profile, mastery, 1 - mastery).prod() * np.exp(-(ability**2) / 2) / np.sqrt(2 * np.pi)

        success = np.where((np.array(profile) >= QMATRIX).all(axis=1), 1 - slip, guess)
        likelihoods += quad(density, -9, 9)[0] * np.choose(SCORES + 1, [1, 1 - success, success]).prod(axis=1)
    return np.log(likelihoods).sum()


def log_prior(values, explained, residual, priors):
    """The density of logits, logarithms of SDs, coefficients as given, slopes and intercepts, but for a constant."""
    total = stats.halfnorm.logpdf(values["slope"], scale=priors.attribute_slope_sd).sum()
    total += stats.norm.logpdf(values["attribute_intercept"], scale=priors.attribute_intercept_sd).sum()
    means, sds = {}, {}
    for name in explained:
        intercept, *slopes = values[f"coefficients_{name}"]
        means[name] = intercept + FEATURES @ slopes
        if (spread := priors.coefficient_sd) is None:
            spread = np.exp(values[f"log_coefficient_sd_{name}"][0])
            total += stats.halfnorm.logpdf(spread, scale=priors.explained_sd / np.sqrt(2)) + np.log(spread)
        units = FEATURES.std(axis=0, ddof=1) if priors.standardised else 1
        total += stats.norm.logpdf(np.array(slopes) * units, scale=spread).sum()
        total += stats.norm.logpdf(means[name].mean(), priors.intercept_mean, priors.intercept_sd)
        if residual:
            sds[name] = sd = np.exp(values[f"log_residual_sd_{name}"][0])
            if priors.residual_sd is None:
                total += stats.invgamma.logpdf(sd**2, 1) + 2 * np.log(sd)
            else:
                total += stats.halfnorm.logpdf(sd, scale=priors.residual_sd) + np.log(sd)
    if len(sds) == 2:
        correlation = values["residual_correlation"][0]
        covariance = np.outer(*[list(sds.values())] * 2) * [[1, correlation], [correlation, 1]]
        residuals = np.column_stack([values[name] - means[name] for name in PARAMETERS])
        total += stats.multivariate_normal.logpdf(residuals, cov=covariance).sum() + np.log(1 - correlation**2)
        return total - stats.norm.logcdf(0, sum(means.values()), np.sqrt(covariance.sum())).sum()
    first, second = PARAMETERS[::-1] if explained == ("slip",) else PARAMETERS
    total += sum(stats.norm.logpdf(values[name], means[name], sd).sum() for name, sd in sds.items())
    if first not in explained:
        total += stats.logistic.logpdf(values[first]).sum()
    if second not in explained:  # Beta(1, 1) below one minus the first, with its normalising constant
        total += (stats.logistic.logpdf(values[second]) - np.log(1 - expit(values[first]))).sum()
    return total


@pytest.mark.parametrize(("explained", "residual", "priors"), MODELS)
def test_density_is_that_of_the_model(explained, residual, priors):
    posterior = make_posterior(explained, residual, priors)

    def free(points):
        return np.hstack([v for name, v in posterior.parameters(points).items() if residual or name not in explained])

    def expected(point):
        values = {name: value[0] for name, value in posterior.parameters(point[None]).items()}
        assert (values["guess"] + values["slip"] < 0).all()
        steps = 1e-5 * np.eye(len(point))
        log_jacobian = np.linalg.slogdet((free(point + steps) - free(point - steps)) / 2e-5)[1]
        items = expit(values["guess"]), expit(values["slip"])
        likelihood = log_likelihood(*items, values["slope"], values["attribute_intercept"])
        return likelihood + log_prior(values, explained, residual, PRIORS[priors]) + log_jacobian

    points = np.random.default_rng(2).standard_normal((3, posterior.size))
    assert np.ptp(posterior(points)[0] - list(map(expected, points))) < 1e-4


@pytest.mark.parametrize(("explained", "residual", "priors"), MODELS)
def test_gradient_is_the_derivative(explained, residual, priors):
    posterior = make_posterior(explained, residual, priors)
    point, steps = np.random.default_rng(3).standard_normal(posterior.size), 1e-5 * np.eye(posterior.size)
    differences = (posterior(point + steps)[0] - posterior(point - steps)[0]) / 2e-5
    np.testing.assert_allclose(posterior(point[None])[1][0], differences, atol=1e-5)


def test_wild_points_are_rejected_and_leave_the_other_chains_alone():
    posterior = make_posterior(PARAMETERS, True, "shrinkage")
    points = np.array([[0.0], [1e6], [np.nan]]) * np.ones(posterior.size)
    log_density = posterior(points)[0]
    assert log_density[0] == pytest.approx(posterior(points[:1])[0][0])
    assert not np.isfinite(log_density[1:]).any()


def test_cut_off_draws_match_rejection_sampling():
    rng, means, sds = np.random.default_rng(4), np.array([0.5, -0.8]), np.array([1.2, 0.5])
    kept = rng.multivariate_normal(means, np.outer(sds, sds) * [[1, -0.4], [-0.4, 1]], 200_000)
    kept = kept[kept.sum(axis=1) < 0].T
    drawn = constrained_logits(means[:, None], sds[:, None], -0.4, rng.random(100_000), rng.standard_normal(100_000))
    np.testing.assert_allclose(drawn.mean(axis=1), kept.mean(axis=1), atol=0.012)
    np.testing.assert_allclose(np.cov(drawn), np.cov(kept), atol=0.015)
