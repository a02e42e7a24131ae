"""Tests of estimates, and p-values adjusted for the number of tests."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit


def t_test(estimates: np.ndarray, errors: np.ndarray, freedom: np.ndarray | float) -> dict[str, np.ndarray]:
    """The two-sided `p_value` against zero, and the 95% interval from `lower` to `upper`. `freedom` may be infinite."""
    margins = stdtrit(np.minimum(freedom, 1e9), 0.975) * errors
    p_values = 2 * stdtr(freedom, -np.abs(estimates / errors))
    return {"p_value": p_values, "lower": estimates - margins, "upper": estimates + margins}


def adjusted(p_values: ArrayLike, method: Literal["holm", "bh"] = "holm") -> np.ndarray:
    """Adjust one family of p-values, of any shape. A NaN is a test that was not made: it stays, and is not counted.

    `holm` bounds the chance of any false finding; `bh` (Benjamini and Hochberg) bounds their expected share.
    """
    given = np.asarray(p_values, dtype=float)
    flat = given.ravel()
    n_tests = np.count_nonzero(~np.isnan(flat))
    ascending = np.argsort(flat)[:n_tests]  # NaN sorts last
    ranks = np.arange(1, n_tests + 1)
    if method == "holm":
        raised = np.maximum.accumulate(flat[ascending] * ranks[::-1])
    elif method == "bh":
        raised = np.minimum.accumulate((flat[ascending] * n_tests / ranks)[::-1])[::-1]
    else:
        raise ValueError(f'The method is "{method}", but it must be "holm" or "bh".')
    result = np.full(flat.shape, np.nan)
    result[ascending] = np.minimum(raised, 1.0)
    return result.reshape(given.shape)
