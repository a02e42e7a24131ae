"""The M-step: topic words, prevalence coefficients and covariance, each under its prior."""

import numpy as np
from scipy import sparse

from mixdiag.topics.estimation.inference import SMALLEST_PROBABILITY

_PULL_OF_ONE_USE = 1 / 7  # this and the power of 2 were set by held-out likelihood and by simulation
_MOST_SMOOTHING = 2.0
_COVARIANCE_PRIOR_DOCUMENTS = 1.0
_PENALTY_PRIOR_RATE = 0.01
_PENALTY_UPDATES = 6


def neutral_covariance(n_topics: int) -> np.ndarray:
    """The covariance of the log odds when the topics' log weights are independent with variance 1."""
    return np.eye(n_topics - 1) + 1


def default_smoothing(counts: sparse.csr_array, n_topics: int) -> float:
    """The smoothing that offsets overfitting in these texts.

    A token pulls its own document's proportions toward its topic by about K / length, which drives the topics apart;
    smoothing draws them together. So short texts and many topics get more of it, and long texts hardly any.
    """
    pull = n_topics * counts.shape[0] / float(counts.sum())
    return min((pull / _PULL_OF_ONE_USE) ** 2, _MOST_SMOOTHING)


def smoothed_counts(word_counts: np.ndarray, smoothing: float) -> np.ndarray:
    """Add `smoothing` imagined uses of each word to the expected counts (K, words).

    A word seen twice is then far from certain to belong to one topic, while a common word is left as it is.
    """
    sizes = word_counts.sum(axis=1, keepdims=True)
    return word_counts + (smoothing * sizes / sizes.sum() + SMALLEST_PROBABILITY)


def normalized(weights: np.ndarray) -> np.ndarray:
    """Scale the last axis to sum to 1."""
    return weights / weights.sum(axis=-1, keepdims=True)


class PrevalenceRegression:
    """Ridge regression of the log odds on a design whose first column is the intercept.

    A standardised covariate's coefficients have the prior Normal(0, sigma / penalty), and the penalty is estimated.
    So neither the covariates' units nor the choice of reference topic matters.
    """

    def __init__(self, design: np.ndarray) -> None:
        self.design = design
        self.gram = design.T @ design
        self._centre = design[:, 1:].mean(axis=0)
        centred = design[:, 1:] - self._centre
        spread = centred.std(axis=0)
        spread[spread == 0] = 1
        strengths, axes = np.linalg.eigh((centred / spread).T @ (centred / spread))
        self._strengths = np.maximum(strengths, 0)
        self._axes = axes / spread[:, None]
        self._scores = np.vstack([np.ones(len(design)), (centred @ self._axes).T])

    def coefficients(self, eta: np.ndarray, sigma: np.ndarray) -> np.ndarray:
        """gamma, (design columns, K - 1)"""
        sums = self._scores @ eta
        mean = sums[:1] / len(eta)
        moments = sums[1:]
        if not len(moments):
            return mean
        signal = (moments * np.linalg.solve(sigma, moments.T).T).sum(axis=1)
        penalty = 1.0
        for _ in range(_PENALTY_UPDATES):  # MacKay's fixed point for the evidence
            shrunk = 1 / (self._strengths + penalty)
            penalty = (len(sigma) * self._strengths @ shrunk + 1) / (signal @ shrunk**2 + _PENALTY_PRIOR_RATE)
        slopes = self._axes @ (moments / (self._strengths + penalty)[:, None])
        return np.vstack([mean - self._centre @ slopes, slopes])


def covariance(residuals: np.ndarray, covariance_sum: np.ndarray) -> np.ndarray:
    """sigma, from the modes' residuals and the sum of their covariances. One imagined document keeps it regular."""
    prior = _COVARIANCE_PRIOR_DOCUMENTS * neutral_covariance(len(covariance_sum) + 1)
    scatter = residuals.T @ residuals + covariance_sum
    return (scatter + prior) / (len(residuals) + _COVARIANCE_PRIOR_DOCUMENTS)
