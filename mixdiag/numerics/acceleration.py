"""Accelerated EM."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

Update = Callable[[np.ndarray], tuple[np.ndarray, float]]


class FixedPoint(NamedTuple):
    parameters: np.ndarray
    objective: float  # at `parameters`
    iterations: int  # calls of the update
    converged: bool


def accelerate(
    update: Update,
    start: np.ndarray,
    *,
    tolerance: float = 1e-6,
    max_iterations: int = 5000,
    repair: Callable[[np.ndarray, np.ndarray], np.ndarray] = lambda proposal, _: proposal,
) -> FixedPoint:
    """Iterate `update(x) -> (next x, objective at x)` to a maximum, by SQUAREM (Varadhan & Roland, 2008).

    `repair(proposal, plain)` brings an extrapolated point back to where `update` is defined; `plain` is the last EM
    iterate. Iteration stops when two cycles running gain less than `tolerance`.
    """
    current = start
    first, objective = update(start)
    iterations = 1
    longest = 4.0
    quiet_cycles = 0
    while iterations < max_iterations and quiet_cycles < 2:
        second, plain_objective = update(first)
        change = first - current
        curvature = second - first - change
        length = min(max(np.sqrt(change @ change / max(curvature @ curvature, 1e-300)), 1.0), longest)
        proposal = update(repair(current + 2 * length * change + length**2 * curvature, second))[0]
        following, proposed_objective = update(proposal)
        iterations += 3
        if proposed_objective >= plain_objective:
            longest *= 4 if length == longest else 1
        else:
            proposal = second
            following, proposed_objective = update(second)
            iterations += 1
            longest = max(length / 4, 1.0)
        quiet_cycles = quiet_cycles + 1 if abs(proposed_objective - objective) < tolerance else 0
        current = proposal
        first = following
        objective = proposed_objective
    return FixedPoint(current, objective, iterations, quiet_cycles == 2)
