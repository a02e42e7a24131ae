"""The correlation of two normal variables, from how often each and both lie above a threshold."""

import numpy as np
from scipy.special import ndtri


def tetrachoric(first: np.ndarray, second: np.ndarray, both: np.ndarray) -> np.ndarray:
    """Elementwise, from the proportions; NaN where a variable is constant.

    By Plackett's identity, `both - first * second` is an integral up to the arcsine of the correlation.
    """
    varies = np.minimum(first * (1 - first), second * (1 - second)) > 1e-9
    h, k = (ndtri(np.where(varies, rate, 0.5))[:, None] for rate in (first, second))
    nodes, weights = np.polynomial.legendre.leggauss(48)
    angle = np.zeros(len(both))
    for step in np.pi / 2 ** np.arange(2, 26):
        sines = np.sin(angle[:, None] * (nodes + 1) / 2)
        excess = np.exp((2 * h * k * sines - h**2 - k**2) / (2 - 2 * sines**2)) @ weights * angle / (4 * np.pi)
        angle += np.where(excess < both - first * second, step, -step)
    # With an empty cell the integral is flat near its end, which is where the correlation lies.
    at_most = np.minimum(first, second) - both < 1e-9
    at_least = both - np.maximum(first + second - 1, 0) < 1e-9
    return np.select([~varies, at_most, at_least], [np.nan, 1, -1], np.sin(angle))
