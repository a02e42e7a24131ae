"""The usual method, for comparison: most likely profiles as if known, and the model's own proportions as outcome."""

import numpy as np
from scipy import sparse

from mixdiag.latent.likelihood import row_blocks
from mixdiag.stats.regression import Regression
from mixdiag.topics.covariates.prevalence import Covariates
from mixdiag.topics.effects.estimates import Estimates
from mixdiag.topics.estimation.inference import State, infer, to_proportions


def most_likely_design(covariates: Covariates) -> np.ndarray:
    """The design matrix with each student's most likely profile, and the columns that are held fixed."""
    if (mastery := covariates.mastery) is None:
        return covariates.observed
    most_likely = mastery.posterior[covariates.mastery_rows].argmax(axis=1)
    return covariates.observed * covariates.of_classes[most_likely]


def naive_estimates(
    counts: sparse.csr_array, state: State, design: np.ndarray, n_reported: int | None = None
) -> Estimates:
    """The method of composition: regress draws of the proportions, and add the spread between the draws' estimates.

    This is its limit for many draws, which needs only each document's posterior mean and variance. `state` has
    the first `n_reported` columns of `design` (all by default), and the rest are held fixed.
    """
    own = slice(n_reported)
    means, variances = _moments(counts, state, design[:, own] @ state.gamma)
    n_documents, n_terms = design.shape
    regression = Regression(design, np.ones(n_documents), np.arange(n_documents))
    coefficients = regression.coefficients(means)
    loadings = regression.loadings
    leverage = (loadings * design).sum(axis=1)
    freedom = max(n_documents - n_terms, 1)
    residual_variance = (((means - design @ coefficients) ** 2).sum(axis=0) + (1 - leverage) @ variances) / freedom
    between = np.array([loadings.T @ (loadings * spread[:, None]) for spread in variances.T])
    covariances = residual_variance[:, None, None] * regression.inverse_gram + between
    notes = ("",) * n_terms
    return Estimates(coefficients[own], covariances[:, own, own], np.full(n_terms, float(freedom))[own], notes[own])


def _moments(counts: sparse.csr_array, state: State, prior_means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    points = _normal_points(len(state.sigma))
    means, variances = np.empty((2, len(prior_means), len(state.topic_words)))
    for rows in row_blocks(len(means), points.size):
        posterior = infer(
            counts[rows], state.topic_words, prior_means[rows], state.sigma, start=state.eta[rows], covariances=True
        )
        draws = to_proportions(posterior.eta[:, None] + points @ np.linalg.cholesky(posterior.covariances).mT)
        means[rows] = draws.mean(axis=1)
        variances[rows] = draws.var(axis=1)
    return means, variances


def _normal_points(dimensions: int) -> np.ndarray:
    """Fixed normal points with mean 0 and covariance I exactly, the same for every document."""
    half = np.random.default_rng(0).standard_normal((max(24, dimensions + 4), dimensions))
    half = np.linalg.qr(half)[0] * np.sqrt(len(half))
    return np.vstack([half, -half])
