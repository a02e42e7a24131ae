"""Sums over students of the products of two steps' residuals, class by class: the costly part of Louis's information.

`shares` (students x classes) is each student's weight times their posterior, and a blank has the residual 0.
"""

import numpy as np

from mixdiag.numerics.class_vectors import WIDTH, add, load, store
from mixdiag.numerics.kernels import kernel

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
    lowest, base, width = (-1, 3, 3) if steps.min() < 0 else (0, 2, 5)
    n_steps, n_classes = success.shape
    n_codes = base**width
    digits = np.pad(steps - lowest, [(0, 0), (0, -n_steps % width)]).view(np.uint8)
    codes = np.ascontiguousarray(sum(digits[:, place::width] * base**place for place in range(width)))
    outcomes = np.arange(n_codes) // base ** np.arange(width)[:, None] % base + lowest  # (steps of a fragment, codes)
    is_outcome = np.hstack([outcomes == 0, outcomes == 1]).reshape(2 * width, n_codes).astype(float)

    success = np.pad(success, [(0, -n_steps % width), (0, -n_classes % WIDTH)])
    products = np.empty((success.shape[1], len(success), len(success)))
    for first in range(0, n_classes, WIDTH):
        classes = slice(first, first + WIDTH)
        own_shares = np.zeros((len(steps), WIDTH))
        own_shares[:, : n_classes - first] = shares[:, classes]
        residuals = np.arange(2)[:, None] - success[:, None, classes]  # (steps, outcomes, classes)
        for fragment, start in enumerate(range(0, n_steps, width)):
            own, so_far = slice(start, start + width), slice(start + width)
            tables = np.zeros((fragment + 1, n_codes, n_codes * WIDTH))
            _tabulate(codes, fragment, n_codes, own_shares.ravel(), tables.ravel())
            counts = is_outcome @ (is_outcome @ tables).reshape(-1, n_codes, WIDTH)
            counts = counts.reshape(-1, 2, width, 2, WIDTH)
            products[classes, so_far, own] = np.einsum("jac,jakbc,kbc->cjk", residuals[so_far], counts, residuals[own])
            products[classes, own, so_far] = products[classes, so_far, own].mT
    return products[:n_classes, :n_steps, :n_steps]


@kernel
def _tabulate(codes: np.ndarray, fragment: int, n_codes: int, shares: np.ndarray, tables: np.ndarray) -> None:
    """Add eight classes' `shares` to the tables of `fragment` by itself and by each earlier one. Both are flat."""
    for student in range(len(codes)):
        share = load(shares, student)
        for other in range(fragment + 1):
            cell = (other * n_codes + int(codes[student, other])) * n_codes + int(codes[student, fragment])
            store(tables, cell, add(load(tables, cell), share))
