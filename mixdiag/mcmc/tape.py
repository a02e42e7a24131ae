"""The chain rule for a log density that is built step by step, for several points at once.

Every value is an array of points x width. A width of 1 is broadcast.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

Numbers = np.ndarray | float


class Node:
    """A quantity in the model. `gradient` collects the log density's derivative; it is None for a constant.

    Arithmetic is recorded on the tape, with the node on the left. It is slower than one `Tape.derive` for a formula.
    """

    __slots__ = ("gradient", "tape", "value")

    def __init__(self, value: Numbers, gradient: np.ndarray | None = None, tape: Any = None) -> None:
        self.value: np.ndarray = np.asarray(value)
        self.gradient, self.tape = gradient, tape

    def receive(self, gradient: np.ndarray) -> None:
        if self.gradient is not None:
            broadcast = self.gradient.shape != gradient.shape
            self.gradient += np.add.reduce(gradient, axis=1, keepdims=True) if broadcast else gradient

    def __add__(self, other: "Node | Numbers") -> "Node":
        other = _as_node(other)
        return self.tape.derive(self.value + other.value, (self, 1.0), (other, 1.0))

    def __sub__(self, other: "Node | Numbers") -> "Node":
        other = _as_node(other)
        return self.tape.derive(self.value - other.value, (self, 1.0), (other, -1.0))

    def __mul__(self, other: "Node | Numbers") -> "Node":
        other = _as_node(other)
        return self.tape.derive(self.value * other.value, (self, other.value), (other, self.value))

    def __truediv__(self, other: "Node") -> "Node":
        ratio = self.value / other.value
        return self.tape.derive(ratio, (self, 1 / other.value), (other, -ratio / other.value))

    def __neg__(self) -> "Node":
        return self.tape.derive(-self.value, (self, -1.0))

    def __matmul__(self, matrix: np.ndarray) -> "Node":
        return self.tape.transform(self, self.value @ matrix, lambda gradient: gradient @ matrix.T)

    def exp(self) -> "Node":
        value = np.exp(self.value)
        return self.tape.derive(value, (self, value))

    def log_root(self) -> "Node":
        """From a variance to the logarithm of its SD."""
        return self.tape.derive(0.5 * np.log(self.value), (self, 0.5 / self.value))


def _as_node(operand: Node | Numbers) -> Node:
    return operand if isinstance(operand, Node) else Node(operand)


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
        return Node(self.points[:, columns], self._gradient[:, columns], self)

    def derive(self, value: np.ndarray, *partials: Partial) -> Node:
        """An elementwise function of other nodes, given with its partial derivative for each."""
        gradient = np.zeros(value.shape)

        def pass_back() -> None:
            for parent, partial in partials:
                if parent.gradient is not None:
                    parent.receive(gradient * partial)

        self._steps.append(pass_back)
        return Node(value, gradient, self)

    def transform(self, parent: Node, value: np.ndarray, pull_back: Callable[[np.ndarray], np.ndarray]) -> Node:
        """Any function of one node; `pull_back` turns the gradient for the result into that for `parent`."""
        gradient = np.zeros(value.shape)
        self._steps.append(lambda: parent.receive(pull_back(gradient)))
        return Node(value, gradient, self)

    def add(self, terms: np.ndarray, *partials: tuple[Node, np.ndarray]) -> None:
        """Add the row sums of `terms` to the log density."""
        self.log_density += terms.sum(axis=1)
        for parent, partial in partials:
            parent.receive(partial)

    def gradient(self) -> np.ndarray:
        """The gradient of the log density, points x coordinates. Call it once, when all terms are in."""
        while self._steps:
            self._steps.pop()()
        return self._gradient

    def discard(self) -> None:
        """Free the record at once, when no gradient is wanted: it and its nodes refer to each other."""
        self._steps.clear()
