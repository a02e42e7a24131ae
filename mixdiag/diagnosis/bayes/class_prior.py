"""The prior of the class proportions, and the Metropolis step that updates its parameters.

Saturated proportions are Dirichlet. Its imaginary students are not spread evenly, which would take the attributes for
unrelated and half mastered, but by a log-linear model with a coefficient for each attribute and one for their
association. Their number is learned as well: it is large where that model fits. It has a floor, since with few the
posterior splits into solutions that each fill other classes, between which no chain passes often enough.

In every structure, each attribute has log odds of its own, and all share a shift, as before or after teaching. Both
have heavy tails, so that a rate which the answers show to be extreme is not held near one half.
"""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.special import gammaln

from mixdiag.diagnosis.estimation.structures import (
    HigherOrder,
    LogLinear,
    Parametric,
    Structure,
    fisher_information,
    softmax,
)
from mixdiag.numerics.kernels import kernel, subroutine


class _T(NamedTuple):
    """A t distribution about 0."""

    scale: float
    freedom: float = 30.0


_Part = tuple[np.ndarray, _T]  # parameters x deviations: how far each moves them; and what the deviations follow

_ATTRIBUTE = _T(0.45, 1.5)  # an attribute's log odds given the others
_SHIFT = _T(0.75, 3)  # of those of all attributes
_RATE = _T(0.7, 2)  # an attribute's log odds alone
_RATE_SHIFT = _T(1.25, 3)  # of those of all attributes, which no association enlarges
_EFFECT = _T(1.0)  # what a covariate's standard deviation adds to an attribute's log odds
_GROUP = _T(0.7)  # likewise, a group's departure from all groups
_MEAN_ASSOCIATION = 0.7  # 0 is independence, and 1 about a tetrachoric correlation of .5
_ASSOCIATION = _T(0.55)
_FEWEST_PER_CLASS, _FEWEST_PER_STUDENT = 4.0, 0.5  # imaginary students: whichever gives fewer
_IMAGINARY = 4.0  # further ones for each class, at the median
_LOG_IMAGINARY = _T(1.2)
_CLASS = _T(0.7)  # under covariates, a class's departure from the log-linear model
_INTERCEPT_SCALE = 1.5  # a higher-order intercept over the attribute's log odds alone
_MEAN_SLOPE = 1.5  # of an attribute on a higher-order ability
_SLOPE = _T(1.0)
_BEST_ACCEPTANCE = 0.6
_TINY = 1e-300
_EMPTY = 1e-9  # students


class ClassPrior(ABC):
    """Parameters that set the class proportions, or their mean. One instance is the state of one chain.

    The parameters are `mean` plus independent deviations, each of which follows a t distribution.
    """

    urn: float  # as `sweep` takes it

    def __init__(self, mean: np.ndarray, *parts: _Part) -> None:
        self._mean = mean
        self._loadings = np.hstack([loadings * t.scale for loadings, t in parts])
        self._freedom = np.concatenate([np.full(loadings.shape[1], t.freedom) for loadings, t in parts])
        self._deviations = np.zeros(len(self._freedom))
        self._root = np.eye(len(self._freedom))
        self._step_size = 1.0
        self.values = mean
        self.odds = self._odds(mean)

    @abstractmethod
    def _odds(self, values: np.ndarray) -> np.ndarray:
        """The `class_prior` of `sweep`: rows x classes."""

    @abstractmethod
    def _likelihood(self, values: np.ndarray, odds: np.ndarray, members: np.ndarray) -> tuple[float, np.ndarray]:
        """The log-likelihood of the students' classes, and its gradient."""

    @abstractmethod
    def _information(self, sizes: np.ndarray) -> np.ndarray:
        """About how much the classes of `sizes` students a row tell of the parameters."""

    @abstractmethod
    def draw_logits(self, members: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """One draw of the structure's logits: design columns x classes."""

    def rescale(self, sizes: np.ndarray) -> None:
        """Fit the proposals to the curvature at the present parameters. Only the warm-up may."""
        of_prior = np.diag((self._freedom + 1) / (self._freedom + 3))
        information = self._loadings.T @ self._information(sizes) @ self._loadings + of_prior
        self._root = np.linalg.inv(np.linalg.cholesky(information)).T

    def update(self, members: np.ndarray, rng: np.random.Generator, adaptation: float) -> None:
        """A Metropolis-adjusted Langevin step, given the summed weights of the students by row and class."""
        size = self._step_size
        density, gradient = self._density(self._deviations, self.values, self.odds, members)
        forward = rng.standard_normal(len(gradient))
        move = size * forward + size**2 / 2 * gradient
        deviations = self._deviations + self._root @ move
        values = self._mean + self._loadings @ deviations
        odds = self._odds(values)
        proposed_density, proposed_gradient = self._density(deviations, values, odds, members)
        backward = move / size + size / 2 * proposed_gradient
        log_ratio = proposed_density - density + (forward @ forward - backward @ backward) / 2
        is_accepted = bool(log_ratio > -rng.standard_exponential())
        if is_accepted:
            self._deviations = deviations
            self.values = values
            self.odds = odds
        self._step_size *= 1 + adaptation * (is_accepted - _BEST_ACCEPTANCE)

    def _density(
        self, deviations: np.ndarray, values: np.ndarray, odds: np.ndarray, members: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """The log posterior, and its gradient on the scale of the proposals."""
        likelihood, gradient = self._likelihood(values, odds, members)
        power = self._freedom + 1
        width = self._freedom + deviations * deviations
        gradient = gradient @ self._loadings - power * deviations / width
        return likelihood - power @ np.log(width) / 2, gradient @ self._root


class _Dirichlet(ClassPrior):
    """The parameters are each group's coefficients, and last the log of its imaginary students beyond the fewest."""

    urn = 1.0

    def __init__(self, patterns: np.ndarray, n_groups: int, n_students: int) -> None:
        self._fewest = min(_FEWEST_PER_CLASS * len(patterns), _FEWEST_PER_STUDENT * n_students / n_groups)
        self.features, mean, parts = _log_linear(patterns)
        parts = [(np.tile(loadings, (n_groups, 1)), t) for loadings, t in parts]
        if n_groups > 1:
            parts.append((np.kron(np.eye(n_groups), np.eye(len(mean))[:, :-1]), _GROUP))
        parts = [(np.pad(loadings, ((0, 1), (0, 0))), t) for loadings, t in parts]
        mean = np.append(np.tile(mean, n_groups), np.log(_IMAGINARY * len(patterns)))
        super().__init__(mean, *parts, (np.eye(len(mean))[:, -1:], _LOG_IMAGINARY))

    def _odds(self, values: np.ndarray) -> np.ndarray:
        shares = softmax(values[:-1].reshape(-1, self.features.shape[1]) @ self.features.T)
        return (self._fewest + math.exp(min(values[-1], 20.0))) * shares + 1e-12

    def _likelihood(self, values: np.ndarray, odds: np.ndarray, members: np.ndarray) -> tuple[float, np.ndarray]:
        gradient = np.zeros(len(values))
        return _urn_likelihood(odds, members, self.features, self._fewest, gradient), gradient

    def _information(self, sizes: np.ndarray) -> np.ndarray:
        imaginary = self.odds[0].sum()
        parts = []
        of_number = 0.0
        for size, odds in zip(sizes, self.odds, strict=True):
            shares = odds / imaginary
            centred = self.features - shares @ self.features
            parts.append(centred.T * shares @ centred * size * (imaginary + 1) / (imaginary + size))
            of_number += (size / (imaginary + size)) ** 2 * (odds / (odds + 0.5)).sum() / 2
        return block_diag(*parts, of_number * (1 - self._fewest / imaginary) ** 2)

    def draw_logits(self, members: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return np.log(rng.standard_gamma(self.odds + members.clip(0)) + 1e-12)


@kernel
def _urn_likelihood(
    odds: np.ndarray, members: np.ndarray, features: np.ndarray, fewest: float, gradient: np.ndarray
) -> float:
    """The Dirichlet-multinomial log-likelihood. It adds to `gradient`, which only steers and so may be approximate."""
    n_classes, n_features = features.shape
    likelihood = 0.0
    for row in range(len(odds)):
        imaginary = real = pull = 0.0
        for number in range(n_classes):
            before, added = odds[row, number], members[row, number]
            imaginary += before
            if added > _EMPTY:
                real += added
                likelihood += math.lgamma(before + added) - math.lgamma(before)
                slope = before * _digamma_rise(before, added)
                pull += slope
                for k in range(n_features):
                    gradient[row * n_features + k] += slope * features[number, k]
        for number in range(n_classes):
            for k in range(n_features):
                gradient[row * n_features + k] -= pull / imaginary * odds[row, number] * features[number, k]
        likelihood -= math.lgamma(imaginary + real) - math.lgamma(imaginary)
        gradient[-1] += (pull / imaginary - _digamma_rise(imaginary, real)) * (imaginary - fewest)
    return likelihood


@subroutine
def _digamma_rise(start: float, step: float) -> float:
    """About digamma(start + step) - digamma(start)."""
    return math.log(1.0 + step / (start + 0.5)) + 1.0 / start - 1.0 / (start + step)


class _OfParameters(ClassPrior):
    """The parameters are those of a parametric structure."""

    urn = 0.0

    def __init__(self, structure: Parametric, mean: np.ndarray, *parts: _Part) -> None:
        self.structure = structure
        super().__init__(mean, *parts)

    def _odds(self, values: np.ndarray) -> np.ndarray:
        return self.structure.proportions(values) + _TINY

    def _likelihood(self, values: np.ndarray, odds: np.ndarray, members: np.ndarray) -> tuple[float, np.ndarray]:
        residuals = self.structure.design.T @ (members - members.sum(axis=1, keepdims=True) * odds)
        jacobian = self.structure.linearize(values)[1]
        return float(np.vdot(members, np.log(odds))), residuals.ravel() @ jacobian.reshape(-1, len(values))

    def _information(self, sizes: np.ndarray) -> np.ndarray:
        return fisher_information(self.structure.design, sizes, self.odds, self.structure.linearize(self.values)[1])

    def draw_logits(self, members: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self.structure.logits(self.values)


def _log_linear(patterns: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[_Part]]:
    """The features of the classes, and the mean and the deviations of their coefficients."""
    n_attributes = patterns.shape[1]
    n_mastered = patterns.sum(axis=1)
    rarity = gammaln(n_mastered + 1) + gammaln(n_attributes - n_mastered + 1)  # of having that many by chance
    attributes, association = np.hsplit(np.eye(n_attributes + 1), [n_attributes])
    parts = [(attributes, _ATTRIBUTE), (attributes.sum(axis=1, keepdims=True), _SHIFT), (association, _ASSOCIATION)]
    features = np.ascontiguousarray(np.column_stack([patterns, rarity - rarity[0]]))
    return features, _MEAN_ASSOCIATION * association[:, 0], parts


def class_prior(structure: Structure, patterns: np.ndarray, n_students: int) -> ClassPrior:
    """The prior for a structure of this kind and design over `patterns`, which start with the empty profile."""
    n_columns, n_attributes = structure.design.shape[1], patterns.shape[1]
    if isinstance(structure, HigherOrder):
        is_slope = np.tile(np.repeat([True, False], n_attributes), n_columns)
        slopes = np.eye(len(is_slope))[:, is_slope]
        intercepts = _INTERCEPT_SCALE * np.eye(len(is_slope))[:, ~is_slope]
        parts = [(slopes, _SLOPE), (intercepts, _RATE), (intercepts.sum(axis=1, keepdims=True), _RATE_SHIFT)]
        return _OfParameters(HigherOrder(patterns, structure.design), _MEAN_SLOPE * is_slope, *parts)
    if not isinstance(structure, LogLinear):
        return _Dirichlet(patterns, n_columns, n_students)
    own = LogLinear(patterns, structure.design, associated=structure.associated)
    each = np.eye(own.n_parameters)
    if not own.associated:
        shift = own.start(np.ones(n_attributes))[:, None]
        return _OfParameters(own, np.zeros(own.n_parameters), (each, _RATE), (shift, _RATE_SHIFT))
    features, mean, parts = _log_linear(patterns)
    intercepts, slopes = np.hsplit(each, [own.n_intercepts])
    features = intercepts @ features[1:]
    classes = np.column_stack([-intercepts.sum(axis=1), intercepts])  # intercepts are relative to the empty profile
    parts = [(features @ loadings, t) for loadings, t in parts]
    return _OfParameters(own, features @ mean, *parts, (classes, _CLASS), (slopes, _EFFECT))
