"""Newton's method, damped so that every step gains."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

Derivatives = Callable[[], tuple[np.ndarray, np.ndarray]]

_MOST_HALVINGS = 20
_ROUNDING = 1e-13  # a loss of this share of the objective is no loss
_RIDGE = 1e-9  # holds a parameter that nothing informs where it is


class Maximum(NamedTuple):
    """Where Newton's method ended."""

    values: np.ndarray
    objective: float
    converged: bool


def maximize(
    evaluate: Callable[[np.ndarray], tuple[float, Derivatives]],
    start: np.ndarray,
    *,
    tolerance: float = 1e-9,
    most_steps: int = 100,
    longest_step: float = np.inf,
    bounds: np.ndarray | float = np.inf,
) -> Maximum:
    """Maximise a smooth function by Newton steps, each halved until it gains.

    Parameters
    ----------
    evaluate : callable
        Gives the objective at a point, and a function that gives the gradient and the information (minus the
        Hessian, or an estimate of that) there. The latter is called only at points that are accepted.
    start : ndarray
        The first point.
    tolerance : float
        Stop when a full step promises to gain less than this.
    most_steps : int
        Stop after this many steps.
    longest_step : float
        The most by which one step may change a parameter.
    bounds : ndarray or float
        Each parameter stays between minus its bound and its bound.
    """
    values = start
    objective, derivatives = evaluate(values)
    for _ in range(most_steps):
        gradient, information = derivatives()
        step = newton_step(gradient, information, np.sign(gradient) * values < bounds)
        if step @ gradient / 2 <= tolerance:
            return Maximum(values, objective, True)
        step /= max(np.abs(step).max() / longest_step, 1)
        for _ in range(_MOST_HALVINGS):
            trial = (values + step).clip(-bounds, bounds)
            reached, derivatives = evaluate(trial)
            if reached >= objective - _ROUNDING * abs(objective):
                break
            step /= 2
        else:
            break
        values, objective = trial, reached
    return Maximum(values, objective, False)


def newton_step(gradient: np.ndarray, information: np.ndarray, free: np.ndarray) -> np.ndarray:
    """The undamped step in the parameters that are `free`.

    Mixtures are not concave everywhere, and negative curvature is climbed as if it were positive.
    """
    if not free.all():
        gradient = gradient * free
        information = information * np.outer(free, free)
    if not len(gradient):
        return gradient
    information = information + np.diag(_RIDGE * (np.abs(information.diagonal()) + 1))
    _, step, is_indefinite = dposv(information, gradient)
    if is_indefinite:
        curvatures, directions = np.linalg.eigh(information)
        step = directions @ (gradient @ directions / np.abs(curvatures).clip(_RIDGE))
    return step
