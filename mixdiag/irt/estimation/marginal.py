"""Marginal maximum likelihood: the starts, and the climb from each by accelerated EM."""

from collections import deque
from dataclasses import dataclass
from functools import partial

import numpy as np

from mixdiag.irt.distribution import AbilityModel
from mixdiag.irt.estimation.em import Iterate, evaluate, move
from mixdiag.irt.estimation.evidence import Evidence
from mixdiag.irt.estimation.free_parameters import FLAT
from mixdiag.irt.parameters import SLOPE, Curves, nodes_for
from mixdiag.latent.likelihood import SAME_MAXIMUM, row_blocks
from mixdiag.numerics.quasi_newton import ascent

_MOST_GRIDS = 8
_EXTRA_STARTS = 4
_PATIENCE = 3  # rises over which the gain is measured
_SLOWEST = 100  # at most this many times what one EM step promises is taken to be left to gain


@dataclass(frozen=True, eq=False)
class Estimate:
    curves: Curves  # for the reported ability
    values: np.ndarray  # of the `AbilityModel`
    log_likelihood: float
    objective: float  # with the priors
    n_parameters: int
    n_nodes: int
    iterations: int
    converged: bool


def fit_marginal(evidence: Evidence, start: Curves, *, tolerance: float, max_iterations: int) -> list[Estimate]:
    """Estimate the items and the distribution of ability. Returns the estimate from each start, the best first."""
    standard = evidence.abilities.values_for(0.0, 1.0)
    climb_from = partial(climb, evidence, values=standard, tolerance=tolerance, max_iterations=max_iterations)
    found = [climb_from(start)]
    # Many flat items are the sign of a test that measures several things, any of which "ability" may settle on.
    is_open = not evidence.parameters.equal_slopes and evidence.parameters.held is None
    if is_open and np.mean(found[0].curves.slopes < FLAT) > 0.1:
        for slopes in _principal_slopes(evidence):
            values = start.values.copy()
            values[:, SLOPE] = np.maximum(slopes, FLAT)
            found.append(climb_from(Curves(values, start.top)))
    # With guessing, a scale that runs backwards is no mirror image and may fit better, but it is not an ability.
    found = [estimate for estimate in found if estimate.curves.slopes.sum() > 0] or found
    highest = max(estimate.objective for estimate in found)
    return sorted(found, key=lambda estimate: estimate.objective < highest - SAME_MAXIMUM)


def _principal_slopes(evidence: Evidence) -> np.ndarray:
    """Slopes in proportion to each of the first principal components of the scores: (starts, items)."""
    patterns = evidence.patterns
    top = evidence.parameters.top
    first_steps = np.cumsum(top) - top
    means = evidence.totals @ np.arange(evidence.totals.shape[1]) / evidence.totals.sum(axis=1)
    products = np.zeros((len(top), len(top)))
    for rows in row_blocks(len(patterns.steps), patterns.steps.shape[1]):
        scores = np.add.reduceat(patterns.steps[rows] == 1, first_steps, axis=1, dtype=float)
        centred = (scores - means) * (patterns.steps[rows][:, first_steps] >= 0) * np.sqrt(patterns.weights[rows, None])
        products += centred.T @ centred
    scale = np.diag(products) ** -0.5
    components = np.linalg.eigh(products * np.outer(scale, scale))[1].T[::-1][:_EXTRA_STARTS]
    return (
        2 * components * np.sign((components**3).sum(axis=1, keepdims=True)) / np.abs(components).max(axis=1)[:, None]
    )


def climb(
    evidence: Evidence, curves: Curves, values: np.ndarray, *, tolerance: float = 1e-6, max_iterations: int = 2_000
) -> Estimate:
    """The maximum that EM reaches from `curves` and the ability's `values`; the nodes are refined until they suit it.

    Unless items are fixed, EM works on the scale on which the reference has mean 0 and standard deviation 1.
    """
    parameters = evidence.parameters
    abilities = evidence.abilities
    if abilities.reference is not None:
        curves, values = _standardized(abilities, curves, values)
    nodes = np.zeros(0)
    iterations = 0
    for _ in range(_MOST_GRIDS):
        needed = nodes_for(curves, *abilities.moments(values), evidence.longest_form)
        if len(nodes) and _covers(nodes, needed):
            break
        nodes = needed
        top, n_steps, converged = _rise(evidence, evaluate(evidence, nodes, curves, values), tolerance, max_iterations)
        iterations += n_steps
        curves = top.at.curves
        values = top.values
    n_parameters = parameters.count + abilities.n_values - 2 * (abilities.reference is not None)
    if abilities.reference is not None:
        curves, values = _reported(evidence, curves, values)
    return Estimate(curves, values, top.log_likelihood, top.objective, n_parameters, len(nodes), iterations, converged)


def _rise(evidence: Evidence, point: Iterate, tolerance: float, max_iterations: int) -> tuple[Iterate, int, bool]:
    """The top that is reached from `point` on its nodes, the number of EM steps, and whether they sufficed."""
    way = ascent(point, partial(move, evidence))
    heights = deque([-np.inf, point.objective], _PATIENCE + 1)
    for n_steps in range(1, max_iterations + 1):
        if heights[-1] - heights[0] < tolerance or abs(point.gradient @ point.step) * _SLOWEST < tolerance:
            return point, n_steps, True
        if (reached := next(way)) is not point:
            point = reached
            heights.append(point.objective)
    return point, max_iterations, False


def _covers(nodes: np.ndarray, needed: np.ndarray) -> bool:
    margin = (needed[-1] - needed[0]) / 24
    is_fine = nodes[1] - nodes[0] <= 1.01 * (needed[1] - needed[0])
    return bool(is_fine and nodes[0] <= needed[0] + margin and nodes[-1] >= needed[-1] - margin)


def _standardized(abilities: AbilityModel, curves: Curves, values: np.ndarray) -> tuple[Curves, np.ndarray]:
    mean, sd = abilities.pooled(values, abilities.reference)
    return curves.rescaled(mean, sd), abilities.rescaled(values, mean, sd)


def _reported(evidence: Evidence, curves: Curves, values: np.ndarray) -> tuple[Curves, np.ndarray]:
    """On the scale that is reported: it runs forwards, and equal slopes are 1."""
    means, sds = evidence.abilities.moments(values)
    if curves.slopes.sum() < 0 and not curves.guessing.any():
        curves, means = curves.rescaled(0.0, -1.0), -means  # the mirror image fits equally well
    unit = 1.0
    if evidence.parameters.equal_slopes:
        unit = max(float(curves.slopes[0]), 1e-6)
        curves.values[:, SLOPE] = 1.0
    return curves, evidence.abilities.values_for(unit * means, unit * sds)
