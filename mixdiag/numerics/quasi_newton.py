"""EM accelerated by limited-memory BFGS, with the EM step as the preconditioner (Jamshidian & Jennrich, 1997)."""

from collections.abc import Callable, Iterator
from typing import Generic, Protocol, TypeVar

import numpy as np
from scipy.linalg.lapack import dtrtrs

_MEMORY = 10  # pairs of steps and changes of gradient
_PLAIN_STEPS = 3  # at the start, where the surface is far from quadratic
_TRIALS = 3  # along one direction


class Point(Protocol):
    """One E-step and M-step."""

    @property
    def objective(self) -> float: ...
    @property
    def position(self) -> np.ndarray: ...
    @property
    def step(self) -> np.ndarray:
        """Where EM would go, less `position`."""

    @property
    def gradient(self) -> np.ndarray:
        """Of the objective, without what presses against a constraint."""


P = TypeVar("P", bound=Point)


class _Memory(Generic[P]):
    """The latest moves, oldest first, and what they did to the gradient and to the EM step."""

    def __init__(self, size: int) -> None:
        self._pairs = np.empty((3, _MEMORY, size))
        self.length = 0

    def add(self, old: P, new: P) -> None:
        move = new.position - old.position
        by_gradient = old.gradient - new.gradient
        by_step = old.step - new.step
        if move @ by_gradient <= 0 or by_step @ by_gradient <= 1e-12 * (move @ by_gradient):
            return
        if self.length == _MEMORY:
            self._pairs[:, :-1] = self._pairs[:, 1:]
            self.length -= 1
        self._pairs[:, self.length] = move, by_gradient, by_step
        self.length += 1

    def direction(self, point: P) -> np.ndarray:
        """The two loops of L-BFGS, each as one triangular system."""
        moves, by_gradient, by_step = self._pairs[:, : self.length]
        products = moves @ by_gradient.T
        first = dtrtrs(products, moves @ point.gradient)[0]
        scale = max(products[-1, -1] / (by_gradient[-1] @ by_step[-1]), 1.0)
        direction = scale * (point.step - first @ by_step)
        second = dtrtrs(products, products.diagonal() * first - by_gradient @ direction, trans=1)[0]
        return direction + second @ moves


def ascent(start: P, move: Callable[[P, np.ndarray | None], P]) -> Iterator[P]:
    """Yield the highest point so far after each call of `move`, without end.

    `move(point, change)` evaluates a feasible point near `point.position + change`, or for None the one that EM goes
    to. The caller decides when to stop, and may resume.
    """
    point = start
    for _ in range(_PLAIN_STEPS):
        yield (point := move(point, None))
    memory: _Memory[P] = _Memory(len(point.position))
    while True:
        change = memory.direction(point) if memory.length else None
        for _ in range(_TRIALS):
            trial = move(point, change)
            if change is None or trial.objective >= point.objective:
                memory.add(point, trial)
                yield (point := trial)
                break
            yield point
            slope = point.gradient @ change
            if not slope > 0:
                memory.length = 0
                break
            change *= min(max(slope / (2 * (slope + point.objective - trial.objective)), 0.1), 0.5)
        else:
            memory.length = 0
