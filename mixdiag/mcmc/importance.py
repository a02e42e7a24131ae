"""Leave-one-out prediction by Pareto-smoothed importance sampling (Vehtari et al., 2024), for all units in one pass."""

import numpy as np
from scipy.special import logsumexp, softmax

_PRIOR_DRAWS = 10  # the shape is drawn towards one half as if by so many further draws


@np.errstate(all="ignore")
def leave_one_out(log_likelihood: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From units x draws to each unit's log predictive density when left out, and the Pareto shape of its weights."""
    n_draws = log_likelihood.shape[1]
    n_tail = int(min(n_draws / 5, 3 * np.sqrt(n_draws)))
    log_likelihood = -np.sort(-log_likelihood, axis=1)  # so that the weights rise
    weights = np.exp(log_likelihood[:, -1:] - log_likelihood)
    cutoff = weights[:, [-n_tail - 1]]
    shape, scale = _generalised_pareto(weights[:, -n_tail:] - cutoff)
    levels = (np.arange(n_tail) + 0.5) / n_tail
    smoothed = cutoff + scale * np.expm1(-shape * np.log1p(-levels)) / shape
    weights[:, -n_tail:] = np.where(np.isfinite(smoothed), np.minimum(smoothed, 1), weights[:, -n_tail:])
    elpd = logsumexp(log_likelihood, b=weights, axis=1) - np.log(weights.sum(axis=1))
    return elpd, np.nan_to_num(shape[:, 0], nan=np.inf)


def _generalised_pareto(excess: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The shape and scale of each sorted row, as columns, by the posterior mean of Zhang and Stephens (2009)."""
    size = excess.shape[1]
    n_points = 30 + int(np.sqrt(size))
    quartile = excess[:, [int(size / 4 + 0.5) - 1]]
    rates = 1 / excess[:, -1:] + (1 - np.sqrt(n_points / (np.arange(n_points) + 0.5))) / (3 * quartile)
    shapes = np.log1p(-rates[:, :, None] * excess[:, None]).mean(axis=2)
    profile = size * (np.log(-rates / shapes) - shapes - 1)
    rate = (softmax(profile, axis=1) * rates).sum(axis=1, keepdims=True)
    shape = np.log1p(-rate * excess).mean(axis=1, keepdims=True)
    return (size * shape + _PRIOR_DRAWS / 2) / (size + _PRIOR_DRAWS), -shape / rate
