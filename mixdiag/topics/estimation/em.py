"""Variational EM with momentum.

The Laplace bound can fall along EM's path, so neither the acceleration nor the stopping rule looks at it. Both use the
M-step's own direction, which is zero only at a fixed point.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from mixdiag.core.parallel import single_threaded_blas
from mixdiag.core.progress import advance
from mixdiag.topics.estimation.inference import Documents, State
from mixdiag.topics.estimation.priors import (
    PrevalenceRegression,
    covariance,
    default_smoothing,
    normalized,
    smoothed_counts,
)

TOLERANCE = 1e-7
MAX_ITERATIONS = 2000

NEWTON_TOLERANCE = 0.5  # within EM; the modes go on improving from one iteration to the next
ROUGH_TOLERANCE = 3e-5
_ROUGHEST_TOLERANCE = 2e-4  # from 10 topics
_CLEAR_AGREEMENT = 0.95
_QUIET_ITERATIONS = 2
_LONGEST_PUSH = 0.7  # in log probability
_MOST_MOMENTUM = 0.95


@dataclass(frozen=True)
class Fit:
    """Where EM stopped. The modes are those of its last E-step: `infer` gives exact ones, and the bound."""

    state: State
    iterations: int
    converged: bool


def fit_em(
    counts: sparse.csr_array,
    start: State,
    design: np.ndarray | None = None,
    *,
    tol: float = TOLERANCE,
    freeze_words: bool = False,
    smoothing: float | None = None,
    max_iterations: int = MAX_ITERATIONS,
) -> Fit:
    """Run EM from `start` until iterations gain less than `tol` times the size of the bound.

    `counts` is (documents, words) and `design` (documents, columns), intercept first; None is the intercept alone.
    If `start.gamma` does not match the design, it is taken from the regression of `start.eta` on it.
    """
    if smoothing is None:
        smoothing = default_smoothing(counts, len(start.topic_words))
    design = np.ones((counts.shape[0], 1)) if design is None else design
    with single_threaded_blas():
        documents = Documents(counts)
        enough = tol * max(-unigram_log_likelihood(counts), 1.0)
        iteration = quiet = 0
        state = start
        steps = iterates(documents, start, design, None if freeze_words else smoothing)
        while quiet < _QUIET_ITERATIONS and iteration < max_iterations:
            state, gain = next(steps)
            iteration += 1
            quiet = quiet + 1 if gain < enough else 0
            advance("Fitting topics", iteration)
        advance("Fitting topics", iteration, iteration)
    return Fit(state, iteration, quiet == _QUIET_ITERATIONS)


def iterates(
    documents: Documents, start: State, design: np.ndarray, smoothing: float | None
) -> Iterator[tuple[State, float]]:
    """Yield each iteration's state and gain, without end. Without `smoothing` the topic words stay as they are."""
    regression = PrevalenceRegression(design)
    if len(start.gamma) != design.shape[1]:
        start = replace(start, gamma=regression.coefficients(start.eta, start.sigma))
    previous = ahead = start
    run = 0
    while True:
        fitted, sizes = _em_step(documents, regression, ahead, smoothing)
        gain = _ascent(ahead, fitted, previous, sizes, regression)
        yield fitted, max(gain.of_step, abs(gain.along_path))
        run = run + 1 if gain.along_path > 0 else 0  # momentum that has carried us too far is dropped
        ahead = _pushed(fitted, previous, min(max(run - 1, 0) / (run + 2), _MOST_MOMENTUM))
        previous = fitted


def default_tolerance(n_topics: int, agreement: float) -> float:
    """Where starts disagree, the fit has nearly flat directions, along which further iterations predict no better."""
    if agreement >= _CLEAR_AGREEMENT:
        return TOLERANCE
    return float(np.clip(_ROUGHEST_TOLERANCE * (n_topics / 10) ** 2, ROUGH_TOLERANCE, _ROUGHEST_TOLERANCE))


def unigram_log_likelihood(counts: sparse.csr_array) -> float:
    """The log-likelihood of the model with one topic."""
    totals = np.ravel(counts.sum(axis=0))
    totals = totals[totals > 0]
    return float(totals @ np.log(totals / totals.sum()))


def _em_step(
    documents: Documents, regression: PrevalenceRegression, state: State, smoothing: float | None
) -> tuple[State, np.ndarray | None]:
    """Return the next state and each topic's tokens. Without `smoothing` the topic words stay."""
    means = regression.design @ state.gamma
    expected = documents.e_step(
        state.topic_words, means, state.sigma, state.eta, tolerance=NEWTON_TOLERANCE, word_counts=smoothing is not None
    )
    eta = expected.posterior.eta
    gamma = regression.coefficients(eta, state.sigma)
    sigma = covariance(eta - regression.design @ gamma, expected.covariance_sum)
    if smoothing is None:
        return State(state.topic_words, eta, gamma, sigma), None
    weights = smoothed_counts(expected.word_counts, smoothing)
    return State(normalized(weights), eta, gamma, sigma), weights.sum(axis=1)


@dataclass(frozen=True)
class _Gain:
    of_step: float  # from the point where the E-step was taken
    along_path: float  # from the previous iterate


def _ascent(
    ahead: State, fitted: State, previous: State, sizes: np.ndarray | None, regression: PrevalenceRegression
) -> _Gain:
    """First-order gains in the objective: EM's step times the complete-data information is its gradient."""
    precision = np.linalg.inv(fitted.sigma)
    mean_slope = regression.gram @ (fitted.gamma - ahead.gamma) @ precision
    sigma_slope = len(fitted.eta) / 2 * precision @ (fitted.sigma - ahead.sigma) @ precision
    word_slope = None if sizes is None else sizes[:, None] * (fitted.topic_words - ahead.topic_words)

    def since(origin: State) -> float:
        gain = np.vdot(mean_slope, fitted.gamma - origin.gamma) + np.vdot(sigma_slope, fitted.sigma - origin.sigma)
        if word_slope is not None:
            moved = (fitted.topic_words - origin.topic_words) / (fitted.topic_words + origin.topic_words)
            gain += 2 * np.vdot(word_slope, moved)  # the change in log probability, but bounded
        return float(gain)

    return _Gain(since(ahead), since(previous))


def _pushed(fitted: State, previous: State, momentum: float) -> State:
    """Go on from `fitted` in the direction it came from, in ways that keep the parameters valid."""
    if momentum == 0:
        return fitted
    topic_words = fitted.topic_words
    if topic_words is not previous.topic_words:
        push = np.clip(momentum * np.log(topic_words / previous.topic_words), -_LONGEST_PUSH, _LONGEST_PUSH)
        topic_words = normalized(topic_words * np.exp(push))
    root = np.linalg.cholesky(fitted.sigma)
    stretch = np.eye(len(root)) + momentum / 2 * (fitted.sigma - previous.sigma) @ np.linalg.inv(fitted.sigma)
    root = stretch @ root
    eta = fitted.eta + momentum * (fitted.eta - previous.eta)
    return State(topic_words, eta, fitted.gamma + momentum * (fitted.gamma - previous.gamma), root @ root.T)
