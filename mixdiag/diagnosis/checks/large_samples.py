"""The likelihood ratio of simpler item models in an ample sample, where it can be drawn without any refitting.

The unconstrained estimates of the cells are then normal, and the log-likelihood is quadratic. Each model's fit is the
nearest point that it allows, so the statistic is a difference of two squared distances (Self and Liang). Unlike the
chi-square, that knows of the boundaries: a DINA item has main effects of zero, and they may not be negative.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from mixdiag.diagnosis.checks.diagnostic import as_classes
from mixdiag.diagnosis.checks.wald import item_covariance
from mixdiag.diagnosis.estimation.item_blocks import ItemBlocks
from mixdiag.diagnosis.estimation.item_models import probability_slope
from mixdiag.diagnosis.fitted import LCDMFit

_AMPLE = 15  # students for each parameter of the fuller model
_MOST_CELLS = 1_000
_OUT_OF_REACH = 5.0  # standard errors, from which a constraint never binds


class NormalGains:
    """Draws of the gain in log-likelihood, in coordinates in which the estimates are standard normal about the truth.

    Parameters
    ----------
    tangent : ndarray of shape (cells, directions)
        An orthonormal basis of the directions in which the reduced model can move.
    constraints : ndarray of shape (constraints, cells)
        Both models need `constraints @ point + slack >= 0`.
    slack : ndarray
        How far the truth is from each constraint.
    """

    def __init__(self, tangent: np.ndarray, constraints: np.ndarray, slack: np.ndarray) -> None:
        self._tangent = tangent
        self._of_full = _within_reach(constraints, slack)
        self._of_reduced = _within_reach(self._of_full[0] @ tangent, self._of_full[1])

    def __call__(self, seed: int, draw: int) -> float:
        estimates = np.random.default_rng([seed, draw]).standard_normal(len(self._tangent))
        along = estimates @ self._tangent
        from_reduced = estimates @ estimates - along @ along + _squared_distance(along, *self._of_reduced)
        return (from_reduced - _squared_distance(estimates, *self._of_full)) / 2


def normal_gains(reduced: LCDMFit, full: LCDMFit) -> NormalGains | None:
    """None unless the sample is ample, and the models differ only in items that are saturated in the fuller one."""
    narrow, wide = reduced.problem, full.problem
    if not (
        full.n_students >= _AMPLE * full.n_parameters
        and full.students.sample.rows is None
        and reduced.specification.structure == full.specification.structure
        and np.array_equal(reduced.model.patterns, full.model.patterns)
        and np.array_equal(reduced.model.twins, full.model.twins)
        and narrow.items.monotone == wide.items.monotone
        and wide.items.is_probability.all()
    ):
        return None
    cell_in_reduced = np.empty(wide.items.n_cells, int)
    cell_in_reduced[wide.items.cells] = narrow.items.cells
    edge = 0.5 / full.n_students
    truth = narrow.items.cell_probabilities(narrow.split(reduced.estimates)[0])
    moves = _cell_gradient(narrow.items, truth.clip(edge, 1 - edge))[cell_in_reduced]
    tested = _tested_cells(full, moves)
    if len(tested) > _MOST_CELLS:
        return None

    at_truth = replace(full, model=replace(reduced.model, success=reduced.model.success.clip(edge, 1 - edge)))
    covariance, is_open = item_covariance(as_classes(at_truth, merged=True))
    if is_open[tested].any():
        return None
    root = np.linalg.cholesky(covariance[np.ix_(tested, tested)])
    rows, floors = _constraints(wide.items, tested)
    directions, sizes, _ = np.linalg.svd(np.linalg.solve(root, moves[tested]), full_matrices=False)
    tangent = directions[:, sizes > 1e-9 * sizes.max(initial=0)]
    return NormalGains(tangent, rows @ root, (rows @ truth[cell_in_reduced[tested]] - floors).clip(0))


def _cell_gradient(items: ItemBlocks, cells: np.ndarray) -> np.ndarray:
    """d `cells` / d the items' parameters."""
    gradient = np.zeros((items.n_cells, items.n_parameters))
    for block in items.blocks:
        slopes = probability_slope(cells[block.cells, None], block.regression.link)
        gradient[block.cells, block.parameters] = block.regression.design * slopes
    return gradient


def _tested_cells(full: LCDMFit, moves: np.ndarray) -> np.ndarray:
    """The cells of the steps that the reduced model restricts, in an order that does not depend on the input's."""
    model, items = full.model, full.problem.items
    is_shared = np.array([moves[block.cells].any(axis=0) for block in items.blocks]).sum(axis=0) > 1
    is_tested = np.zeros(items.n_cells, bool)
    for block in items.blocks:
        own = moves[block.cells][:, ~is_shared]
        is_tested[block.cells] = not own.any() or np.linalg.matrix_rank(own) < len(own)
    steps = np.argsort(np.array(model.qmatrix.items)[model.steps.items], kind="stable")
    classes = np.lexsort(model.patterns.T[np.argsort(model.qmatrix.attributes)])
    by_name = pd.unique(items.cells[np.ix_(steps, classes)].ravel())
    return by_name[is_tested[by_name]]


def _constraints(items: ItemBlocks, tested: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`rows @ cells >= floors` for the `tested` cells: they rise with mastery, and lie between 0 and 1."""
    orderings = np.vstack([block.cells.start + block.regression.orderings for block in items.blocks])
    lower, higher = orderings[np.isin(orderings[:, 0], tested)].T
    rises = (higher[:, None] == tested).astype(float) - (lower[:, None] == tested)
    single = np.eye(len(tested))
    return np.vstack([rises, single, -single]), np.repeat([0.0, -1.0], [len(rises) + len(tested), len(tested)])


def _within_reach(constraints: np.ndarray, slack: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The constraints that can bind, scaled to unit length."""
    lengths = np.linalg.norm(constraints, axis=1)
    kept = (lengths > 1e-7) & (slack < _OUT_OF_REACH * lengths)
    return constraints[kept] / lengths[kept, None], slack[kept] / lengths[kept]


def _squared_distance(point: np.ndarray, constraints: np.ndarray, slack: np.ndarray) -> float:
    """From `point` to the set where `constraints @ x + slack >= 0`, by Lawson and Hanson's least-distance method."""
    shortfalls = -(constraints @ point + slack)
    if not (shortfalls > 0).any():
        return 0.0
    from scipy.optimize import nnls  # slow to import

    target = np.append(np.zeros(len(point)), 1.0)
    residual = nnls(np.vstack([constraints.T, shortfalls]), target, maxiter=30 * len(slack))[1]
    return float(1 / residual**2 - 1)
