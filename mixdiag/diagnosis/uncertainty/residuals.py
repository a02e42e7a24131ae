"""Sums over students of the products of two steps' residuals, class by class: the costly part of Louis's information.

`shares` (students x classes) is each student's weight times their posterior, and a blank has the residual 0.
"""

import numpy as np

MANY_STUDENTS = 16_384  # from here on, tables are faster
NEGLIGIBLE = 1e-9  # a posterior probability


def products_by_class(steps: np.ndarray, success: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """(classes, steps, steps). Each class takes only the students who may be in it."""
    products = np.zeros((success.shape[1], len(success), len(success)))
    has_blanks = steps.min() < 0
    for c, own in enumerate(np.ascontiguousarray(shares.T)):
        members = np.flatnonzero(own > NEGLIGIBLE)
        outcomes = steps[members]
        roots = np.sqrt(own[members])[:, None]
        residuals = outcomes - success[:, c]
        residuals *= roots * (outcomes >= 0) if has_blanks else roots
        products[c] = residuals.T @ residuals
    return products


def products_by_tables(steps: np.ndarray, success: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The same, for many students. Steps are cut into fragments, and `shares` cross-tabulated by each pair of those.

    A student then costs one addition for each pair of fragments, and not a product for each pair of steps.
    """
    from scipy.sparse import csc_array

    lowest, base, width = (-1, 3, 3) if steps.min() < 0 else (0, 2, 5)
    powers = base ** np.arange(width)
    n_codes = base**width
    outcomes = np.arange(n_codes)[:, None] // powers % base + lowest  # (codes, steps of a fragment)
    fragments = [slice(start, min(start + width, len(success))) for start in range(0, len(success), width)]
    codes = []
    residuals = []
    for fragment in fragments:
        size = fragment.stop - fragment.start
        codes.append(((steps[:, fragment] - lowest) @ powers[:size].astype(np.int8)).astype(np.int32))
        residuals.append((outcomes[:, :size] - success[fragment].T[:, None]) * (outcomes[:, :size] >= 0))
    ones = np.ones(len(steps))
    starts = np.arange(len(steps) + 1, dtype=np.int32)
    products = np.empty((success.shape[1], len(success), len(success)))
    for one, rows in enumerate(fragments):
        for other, columns in enumerate(fragments[: one + 1]):
            pairs = csc_array((ones, codes[one] * n_codes + codes[other], starts), shape=(n_codes**2, len(steps)))
            table = np.ascontiguousarray((pairs @ shares).T).reshape(-1, n_codes, n_codes)
            products[:, rows, columns] = residuals[one].mT @ table @ residuals[other]
            products[:, columns, rows] = products[:, rows, columns].mT
    return products
