"""The chain rule for a log density that is built step by step, for several points at once.

Every value is an array of points x width. A width of 1 is broadcast.
"""

from collections.abc import Callable

import numpy as np

Numbers = np.ndarray | float


class Node:
    """A quantity in the model. `gradient` collects the log density's derivative; it is None for a constant."""

    __slots__ = ("gradient", "value")

    def __init__(self, value: Numbers, gradient: np.ndarray | None = None) -> None:
        self.value: np.ndarray = np.asarray(value)
        self.gradient = gradient

    def receive(self, gradient: np.ndarray) -> None:
        if self.gradient is not None:
            self.gradient += gradient.sum(axis=1, keepdims=True) if self.gradient.shape[1] == 1 else gradient


Partial = tuple[Node, Numbers]


class Tape:
    """Hands out the coordinates of `points` in order, and records how the log density is computed from them."""

    def __init__(self, points: np.ndarray) -> None:
        self.points = points
        self.log_density = np.zeros(len(points))
        self.used = 0
        self._gradient = np.zeros(points.shape)
        self._steps: list[Callable[[], None]] = []

    def take(self, width: int) -> Node:
        """The next `width` coordinates."""
        columns = slice(self.used, self.used + width)
        self.used += width
        return Node(self.points[:, columns], self._gradient[:, columns])

    def derive(self, value: np.ndarray, *partials: Partial) -> Node:
        """An elementwise function of other nodes, given with its partial derivative for each."""
        gradient = np.zeros(value.shape)

        def pass_back() -> None:
            for parent, partial in partials:
                if parent.gradient is not None:
                    parent.receive(gradient * partial)

        self._steps.append(pass_back)
        return Node(value, gradient)

    def transform(self, parent: Node, value: np.ndarray, pull_back: Callable[[np.ndarray], np.ndarray]) -> Node:
        """Any function of one node; `pull_back` turns the gradient for the result into that for `parent`."""
        gradient = np.zeros(value.shape)
        self._steps.append(lambda: parent.receive(pull_back(gradient)))
        return Node(value, gradient)

    def add(self, terms: np.ndarray, *partials: tuple[Node, np.ndarray]) -> None:
        """Add the row sums of `terms` to the log density."""
        self.log_density += terms.sum(axis=1)
        for parent, partial in partials:
            parent.receive(partial)

    def gradient(self) -> np.ndarray:
        """The gradient of the log density, points x coordinates. Call it once, when all terms are in."""
        for step in reversed(self._steps):
            step()
        return self._gradient
