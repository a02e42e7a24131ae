"""Class proportions under one continuous ability (de la Torre & Douglas, 2004), by quadrature."""

import numpy as np

# An even grid stays accurate for steep slopes, where Gauss-Hermite nodes are too far apart.
NODES = np.linspace(-6, 6, 49)
NODE_WEIGHTS = np.exp(-(NODES**2) / 2) / np.exp(-(NODES**2) / 2).sum()


def higher_order_proportions(
    patterns: np.ndarray, slopes: np.ndarray, intercepts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Class proportions when logit P(attribute k | ability) = slopes[k] * ability + intercepts[k], ability ~ N(0, 1).

    Also returns the Jacobian of their logarithms (classes x 2 attributes): slopes first, then intercepts.
    """
    logits = NODES[:, None] * slopes + intercepts  # (nodes, attributes)
    log_failure = -np.logaddexp(0, logits)
    joint = np.exp(patterns @ logits.T + log_failure.sum(axis=1)) * NODE_WEIGHTS  # (classes, nodes)
    proportions = joint.sum(axis=1)
    joint /= proportions[:, None]
    mastery = -np.expm1(log_failure)
    by_slope = patterns * (joint @ NODES)[:, None] - joint @ (NODES[:, None] * mastery)
    return proportions, np.hstack([by_slope, patterns - joint @ mastery])
