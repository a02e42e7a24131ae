"""Keeping a design, which is saved and passed on, from describing a few students."""

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, listing
from mixdiag.core.privacy import FEWEST_STUDENTS


def public_quantiles(values: np.ndarray, shares: np.ndarray, students: np.ndarray | None = None) -> np.ndarray:
    """Quantiles that are no one student's value: each is the mean over the 10 students nearest to it in rank.

    Parameters
    ----------
    values : ndarray
        A number for each row.
    shares : ndarray
        From 0 to 1. The two ends give a range that may be shown.
    students : ndarray, optional
        Each row's student. By default every row is another student.

    Returns
    -------
    ndarray
        One value for each share.
    """
    order = np.argsort(values, kind="stable")
    ranked = pd.Series(np.asarray(values, float)[order], order if students is None else np.asarray(students)[order])
    quantiles = []
    for share in shares:
        nearest = ranked.iloc[np.argsort(np.abs(np.arange(len(ranked)) - share * (len(ranked) - 1)), kind="stable")]
        quantiles.append(nearest[~nearest.index.duplicated()].iloc[:FEWEST_STUDENTS].mean())
    return np.array(quantiles)


def check_cells(term: pd.DataFrame, students: np.ndarray) -> None:
    """Refuse a term in which a coefficient would rest on a few students: a rare flag, or a small crossed group."""
    groups = {}
    for name, values in term.dropna().items():
        if not pd.api.types.is_numeric_dtype(values):
            groups[name] = values
        elif values.nunique() > 1:
            is_usual = values == values.mode().iloc[0]
            if values.nunique() == 2 or is_usual.mean() > 0.5:
                groups[name] = is_usual
    if not groups:
        return
    cells = pd.DataFrame(groups)
    sizes = pd.Series(students[cells.index], cells.index).groupby([cells[name] for name in cells]).nunique()
    if sizes.min() < FEWEST_STUDENTS:
        what = f"Crossing {listing(cells)}" if len(groups) > 1 else listing(cells)
        raise InputError(
            f"{what} sets apart fewer than {FEWEST_STUDENTS} students, and results that may be passed on describe no "
            "fewer. Leave that term out, or merge groups."
        )
