"""Tests of estimates, and p-values adjusted for the number of tests."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit, stdtr, stdtrit


def interval(
    estimates: ArrayLike, errors: ArrayLike, freedom: ArrayLike = np.inf, *, shares: bool = False
) -> dict[str, np.ndarray]:
    """The 95% confidence interval from `lower` to `upper`.

    Parameters
    ----------
    estimates, errors : array_like
        Estimates and their standard errors. Where an error is NaN, so is the interval.
    freedom : array_like, default infinite
        The degrees of freedom of the errors.
    shares : bool, default False
        Whether the estimates lie between 0 and 1. The interval is then made for their logits, and stays inside.
    """
    centres = np.asarray(estimates, float)
    margins = stdtrit(np.minimum(freedom, 1e9), 0.975) * np.asarray(errors, float)
    if not shares:
        return {"lower": centres - margins, "upper": centres + margins}
    inside = centres.clip(1e-9, 1 - 1e-9)
    margins = margins / (inside * (1 - inside))
    return {"lower": expit(logit(inside) - margins), "upper": expit(logit(inside) + margins)}


def t_test(estimates: np.ndarray, errors: np.ndarray, freedom: np.ndarray | float) -> dict[str, np.ndarray]:
    """The two-sided `p_value` against zero, and the `interval`. `freedom` may be infinite."""
    return {"p_value": 2 * stdtr(freedom, -np.abs(estimates / errors)), **interval(estimates, errors, freedom)}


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
