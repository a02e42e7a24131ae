"""Structures: models of how common each class is.

A structure's `design` has a row for each set of students who share their class proportions: everyone, a group, or
those with the same covariates. The proportions of a row x are softmax(x @ logits), where `logits` (columns x classes)
follows from the structure's parameters.
"""

from abc import ABC, abstractmethod
from functools import cached_property, partial

import numpy as np

from mixdiag.diagnosis.estimation.higher_order import higher_order_proportions
from mixdiag.latent.likelihood import row_blocks
from mixdiag.numerics import newton

_STEEPEST = 8.0  # the bound on higher-order slopes
_FARTHEST = 25.0  # and on other logits
_LONGEST_STEP = 3.0
_NEGLIGIBLE = 1e-40  # students; denormal numbers are slow, and a replicate may give a whole group no weight


def softmax(logits: np.ndarray) -> np.ndarray:
    """Rows of proportions, from rows of their logarithms up to a constant."""
    odds = logits - logits.max(axis=1, keepdims=True)
    np.exp(odds, out=odds)
    odds /= odds.sum(axis=1, keepdims=True)
    return odds


def _flat(jacobian: np.ndarray) -> np.ndarray:
    return jacobian.reshape(jacobian.shape[0] * jacobian.shape[1], jacobian.shape[2])


def second_moment(design: np.ndarray, counts: np.ndarray, jacobian: np.ndarray) -> np.ndarray:
    """The sum over rows and classes of `counts` times t t', where t is the derivative of the class's logit."""
    crossed = np.array([counts.T @ (design * column[:, None]) for column in design.T])  # (columns, classes, columns)
    return _flat(jacobian).T @ _flat(np.einsum("mcn,ncp->mcp", crossed, jacobian))


def mean_derivative(design: np.ndarray, shares: np.ndarray, jacobian: np.ndarray) -> np.ndarray:
    """For each row, the sum over classes of `shares` times the derivative of the class's logit."""
    return (design[:, :, None] * shares[:, None, :]).reshape(len(design), -1) @ _flat(jacobian)


def fisher_information(
    design: np.ndarray, sizes: np.ndarray, proportions: np.ndarray, jacobian: np.ndarray
) -> np.ndarray:
    """The information in the classes of `sizes` students per row, were the classes seen."""
    information = second_moment(design, sizes[:, None] * proportions, jacobian)
    for rows in row_blocks(len(design), len(_flat(jacobian)), at_least=256):
        means = mean_derivative(design[rows], proportions[rows], jacobian) * np.sqrt(sizes[rows, None])
        information -= means.T @ means
    return information


class Structure(ABC):
    def __init__(self, patterns: np.ndarray, design: np.ndarray) -> None:
        self.patterns = patterns.astype(float)
        self.design = design

    @property
    @abstractmethod
    def n_parameters(self) -> int: ...

    @abstractmethod
    def start(self, log_odds: np.ndarray) -> np.ndarray:
        """Parameters under which the attributes have about these log odds of mastery."""

    @abstractmethod
    def logits(self, values: np.ndarray) -> np.ndarray:
        """Columns x classes."""

    def proportions(self, values: np.ndarray) -> np.ndarray:
        """Rows x classes."""
        return softmax(self.design @ self.logits(values))

    @abstractmethod
    def maximize(self, counts: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The M-step, from the expected class counts (rows x classes)."""

    @abstractmethod
    def position(self, values: np.ndarray) -> np.ndarray:
        """The coordinates of the search."""

    @abstractmethod
    def direction(self, counts: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """About how far the M-step would move `position`, and the gradient by `position`."""

    @abstractmethod
    def values_at(self, position: np.ndarray, earlier: np.ndarray) -> np.ndarray:
        """The parameters at `position`, brought within bounds and not too far from `earlier`."""


class Saturated(Structure):
    """Free proportions in each group. They are the parameters themselves."""

    @property
    def n_parameters(self) -> int:
        return len(self.design) * (len(self.patterns) - 1)

    def start(self, log_odds: np.ndarray) -> np.ndarray:
        return np.tile(softmax((self.patterns @ log_odds)[None])[0], len(self.design))

    def logits(self, values: np.ndarray) -> np.ndarray:
        return np.log(self.proportions(values))

    def proportions(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(len(self.design), -1)

    def maximize(self, counts: np.ndarray, values: np.ndarray) -> np.ndarray:
        counts = counts + _NEGLIGIBLE
        return (counts / counts.sum(axis=1, keepdims=True)).ravel()

    def position(self, values: np.ndarray) -> np.ndarray:
        return np.sqrt(values)  # an empty class is then no edge, and the information is the same everywhere

    def direction(self, counts: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sizes = counts.sum(axis=1, keepdims=True) + _NEGLIGIBLE
        step = np.sqrt(counts / sizes) - np.sqrt(self.proportions(values))
        return step.ravel(), (4 * sizes * step).ravel()

    def values_at(self, position: np.ndarray, earlier: np.ndarray) -> np.ndarray:
        return self.maximize(self.proportions(position**2), earlier)


class Parametric(Structure):
    """Logits that are a smooth function of parameters between `-bounds` and `bounds`."""

    bounds: np.ndarray
    _latest: tuple[bytes, np.ndarray] = b"", np.empty(0)

    @property
    def n_parameters(self) -> int:
        return len(self.bounds)

    @abstractmethod
    def linearize(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The logits, and their Jacobian (columns x classes x parameters)."""

    def logits(self, values: np.ndarray) -> np.ndarray:
        return self.linearize(values)[0]

    def proportions(self, values: np.ndarray) -> np.ndarray:
        if (latest := self._latest)[0] != values.tobytes():  # the M-step ends where the next E-step starts
            self._latest = latest = values.tobytes(), super().proportions(values)
        return latest[1]

    def curvature(self, residuals: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The Hessian of the sum of `residuals * logits`."""
        return np.zeros((len(values), len(values)))

    def maximize(self, counts: np.ndarray, values: np.ndarray) -> np.ndarray:
        """One step of Fisher scoring, halved until it gains."""

        def evaluate(at: np.ndarray) -> tuple[float, newton.Derivatives]:
            objective = np.vdot(counts, np.log(self.proportions(at) + 1e-300))
            return float(objective), partial(self._derivatives, counts, at)

        found = newton.maximize(
            evaluate, values, tolerance=0, most_steps=1, longest_step=_LONGEST_STEP, bounds=self.bounds
        )
        return found.values

    def _derivatives(self, counts: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sizes = counts.sum(axis=1)
        proportions = self.proportions(values)
        jacobian = self.linearize(values)[1]
        gradient = (self.design.T @ (counts - sizes[:, None] * proportions)).ravel() @ _flat(jacobian)
        return gradient, fisher_information(self.design, sizes, proportions, jacobian)

    def position(self, values: np.ndarray) -> np.ndarray:
        return values

    def direction(self, counts: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        gradient, information = self._derivatives(counts, values)
        free = np.sign(gradient) * values < self.bounds
        step = newton.newton_step(gradient, information, free)
        return step / max(np.abs(step).max(initial=0) / _LONGEST_STEP, 1), gradient * free

    def values_at(self, position: np.ndarray, earlier: np.ndarray) -> np.ndarray:
        return position.clip(earlier - _LONGEST_STEP, earlier + _LONGEST_STEP).clip(-self.bounds, self.bounds)


class LogLinear(Parametric):
    """Logits that are linear in the attributes, with coefficients linear in the design.

    With `associated`, the first column of the design is an intercept, and every class has its own.
    """

    def __init__(self, patterns: np.ndarray, design: np.ndarray, *, associated: bool) -> None:
        super().__init__(patterns, design)
        self.associated = associated
        self.n_intercepts = associated * (len(patterns) - 1)
        self.bounds = np.full(self.n_intercepts + (design.shape[1] - associated) * patterns.shape[1], _FARTHEST)

    @cached_property
    def _jacobian(self) -> np.ndarray:
        n_columns = self.design.shape[1]
        n_classes = len(self.patterns)
        effects = np.kron(np.eye(n_columns)[:, self.associated :], self.patterns)
        intercepts = np.eye(n_columns * n_classes, self.n_intercepts, -1)
        return np.hstack([intercepts, effects]).reshape(n_columns, n_classes, -1)

    def start(self, log_odds: np.ndarray) -> np.ndarray:
        if self.associated:
            return np.append(self.patterns[1:] @ log_odds, np.zeros(self.n_parameters - self.n_intercepts))
        return np.outer(np.linalg.lstsq(self.design, np.ones(len(self.design)))[0], log_odds).ravel()

    def linearize(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._jacobian @ values, self._jacobian


class HigherOrder(Parametric):
    """Attributes that are independent given one normal ability: slopes, then intercepts, for each group."""

    def __init__(self, patterns: np.ndarray, design: np.ndarray) -> None:
        super().__init__(patterns, design)
        self.bounds = np.tile(np.repeat([_STEEPEST, _FARTHEST], patterns.shape[1]), len(design))
        self._last: tuple[bytes, np.ndarray, np.ndarray] = b"", np.empty(0), np.empty(0)

    def start(self, log_odds: np.ndarray) -> np.ndarray:
        return np.tile(np.append(np.ones(len(log_odds)), log_odds), len(self.design))

    def linearize(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if (last := self._last)[0] != values.tobytes():  # one EM iteration asks for the same point several times
            by_group = values.reshape(len(self.design), 2, -1)
            logits = np.empty((len(by_group), len(self.patterns)))
            jacobian = np.zeros((*logits.shape, len(by_group), by_group[0].size))
            for group, (slopes, intercepts) in enumerate(by_group):
                proportions, jacobian[group, :, group] = higher_order_proportions(self.patterns, slopes, intercepts)
                logits[group] = np.log(proportions)
            self._last = last = values.tobytes(), logits, jacobian.reshape(*logits.shape, -1)
        return last[1:]

    def curvature(self, residuals: np.ndarray, values: np.ndarray) -> np.ndarray:
        def gradient(at: np.ndarray) -> np.ndarray:
            return residuals.ravel() @ _flat(self.linearize(at)[1])

        hessian = np.array([gradient(values + h) - gradient(values - h) for h in 1e-5 * np.eye(len(values))]) / 2e-5
        return (hessian + hessian.T) / 2
