"""Integrating over a standard normal ability, in higher-order and IRT models."""

import numpy as np


def normal_grid(n_nodes: int) -> tuple[np.ndarray, np.ndarray]:
    """Equally spaced nodes for a standard normal ability, and their weights.

    An even grid stays accurate for steep slopes, where Gauss-Hermite nodes are too far apart.
    """
    nodes = np.linspace(-6.0, 6.0, n_nodes)
    density = np.exp(-(nodes**2) / 2)
    return nodes, density / density.sum()
