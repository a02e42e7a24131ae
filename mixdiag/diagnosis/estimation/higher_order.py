"""Class proportions under one continuous ability (de la Torre & Douglas, 2004), by quadrature."""

import numpy as np

from mixdiag.numerics.quadrature import normal_grid

NODES, NODE_WEIGHTS = normal_grid(49)


def higher_order_proportions(
    patterns: np.ndarray, slopes: np.ndarray, intercepts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Class proportions when logit P(attribute k | ability) = slopes[k] * ability + intercepts[k], ability ~ N(0, 1).

    Also returns the Jacobian of their logarithms (classes x 2 attributes): slopes first, then intercepts.
    Leading axes of `slopes` and `intercepts`, such as one for chains, lead the results too.
    """
    logits = NODES[:, None] * slopes[..., None, :] + intercepts[..., None, :]  # (nodes, attributes)
    log_failure = -np.logaddexp(0, logits)
    joint = np.exp(patterns @ logits.mT + log_failure.sum(axis=-1)[..., None, :]) * NODE_WEIGHTS  # (classes, nodes)
    proportions = joint.sum(axis=-1)
    joint /= proportions[..., None]
    mastery = -np.expm1(log_failure)
    by_slope = patterns * (joint @ NODES)[..., None] - joint @ (NODES[:, None] * mastery)
    return proportions, np.concatenate([by_slope, patterns - joint @ mastery], axis=-1)
