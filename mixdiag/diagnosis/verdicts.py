"""The one rule by which a student is said to have mastered an attribute, or not."""

import numpy as np
import pandas as pd

_EVEN = 1e-6  # a probability this near one half is one half but for rounding


def has_evidence(answered: np.ndarray, requires: np.ndarray) -> np.ndarray:
    """Whether each student answered any item that requires each attribute.

    Parameters
    ----------
    answered : ndarray of bool, (students, items)
        Which items each student answered, of those that the model uses.
    requires : ndarray of bool, (items, attributes)
        The rows of the Q-matrix for these items.

    Returns
    -------
    ndarray of bool, (students, attributes)
    """
    if answered.all():
        return np.tile(requires.any(axis=0), (len(answered), 1))
    return np.column_stack([answered.compress(column, axis=1).any(axis=1) for column in requires.T])


def verdicts(
    probabilities: np.ndarray,
    evidence: np.ndarray | None = None,
    *,
    bounds: tuple[np.ndarray, np.ndarray] | None = None,
) -> np.ndarray:
    """1 where mastery is more likely than not, 0 where it is less likely, and NaN where there is no verdict.

    There is none without evidence, at a probability of one half, or between bounds that lie on both sides of it.

    Parameters
    ----------
    probabilities : ndarray, (students, attributes)
        The probabilities of mastery.
    evidence : ndarray of bool, (students, attributes), optional
        Whether the student's own work bears on the attribute, as from `has_evidence`. By default it does.
    bounds : pair of ndarray, optional
        The lowest and the highest probabilities that fit the data equally well.

    Returns
    -------
    ndarray of float, (students, attributes)

    Examples
    --------
    >>> verdicts(np.array([[0.9, 0.2, 0.5, 0.99]]), np.array([[True, True, True, False]]))
    array([[ 1.,  0., nan, nan]])
    """
    lower, upper = bounds or (probabilities, probabilities)
    is_master = lower > 0.5 + _EVEN
    is_given = is_master | (upper < 0.5 - _EVEN)
    if evidence is not None:
        is_given &= evidence
    return np.where(is_given, is_master, np.nan)


def verdict_column(given: np.ndarray) -> np.ndarray | pd.arrays.IntegerArray:
    """One attribute's `verdicts` as a table has them: whole numbers, and blanks where there is none."""
    values = (given == 1).astype(np.int8)
    is_blank = np.isnan(given)
    return pd.arrays.IntegerArray(values, is_blank) if is_blank.any() else values
