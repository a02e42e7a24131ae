"""The prior of the class proportions, and the Metropolis step that updates its parameters.

The parameters of a parametric structure are normal. Saturated proportions are Dirichlet, with one imaginary student for
each class. Those students are not spread evenly, which would take the attributes for unrelated and half mastered, but
by a log-linear model with a coefficient for each attribute and one for their association.

In some samples, as before or after teaching, all attributes are rare or all are common. So each prior is a mixture of
two normal distributions, the second of which adds one wide shift to the log odds of all attributes.
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy.linalg import block_diag
from scipy.special import digamma, expit, gammaln, logit

from mixdiag.diagnosis.estimation.structures import (
    HigherOrder,
    LogLinear,
    Parametric,
    Structure,
    fisher_information,
    softmax,
)

_ASSOCIATION = 0.7  # 0 is independence, and 1 about a tetrachoric correlation of .5
_ASSOCIATION_SD = 0.55
_ATTRIBUTE_SD = 0.7  # of an attribute's log odds given the others
_EFFECT_SD = 1.0  # of what a group, or a covariate's standard deviation, adds to that
_RATE_SD = 1.1  # of an attribute's log odds alone
_SHIFTED_SHARE = 0.3  # of samples
_SHIFT_SD = 1.7
_INTERCEPT_SCALE = 1.5  # a higher-order intercept over the attribute's log odds alone
_SLOPE = 1.5  # of an attribute on a higher-order ability
_SLOPE_SD = 1.0
_BEST_ACCEPTANCE = 0.6
_TINY = 1e-300


class ClassPrior(ABC):
    """Parameters that set the class proportions, or their mean. One instance is the state of one chain.

    `shift` is how far each parameter moves when the log odds of all attributes rise by 1.
    """

    urn: float  # as `sweep` takes it

    def __init__(self, mean: np.ndarray, covariance: np.ndarray, shift: np.ndarray) -> None:
        self.mean = mean
        self.precision = np.linalg.inv(covariance)
        # The shifted part has the precision `precision - outer(_loosening, _loosening)`, by Sherman and Morrison.
        widening = 1 + _SHIFT_SD**2 * shift @ self.precision @ shift
        self._loosening = _SHIFT_SD * self.precision @ shift / np.sqrt(widening)
        self._shifted_at_mean = logit(_SHIFTED_SHARE) - np.log(widening) / 2  # the log odds of that part
        self.values = mean
        self.odds = self._odds(mean)
        self._root = np.eye(len(mean))
        self._step_size = 1.0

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
        precision = self.precision - np.outer(self._loosening, self._loosening)
        self._root = np.linalg.inv(np.linalg.cholesky(self._information(sizes) + precision)).T

    def update(self, members: np.ndarray, rng: np.random.Generator, adaptation: float) -> None:
        """A Metropolis-adjusted Langevin step, given the summed weights of the students by row and class."""
        size = self._step_size
        density, gradient = self._density(self.values, self.odds, members)
        forward = rng.standard_normal(len(self.values))
        move = size * forward + size**2 / 2 * gradient
        proposal = self.values + self._root @ move
        odds = self._odds(proposal)
        proposed_density, proposed_gradient = self._density(proposal, odds, members)
        backward = (move + size**2 / 2 * proposed_gradient) / size
        log_ratio = proposed_density - density + (forward @ forward - backward @ backward) / 2
        is_accepted = bool(log_ratio > -rng.standard_exponential())
        if is_accepted:
            self.values = proposal
            self.odds = odds
        self._step_size *= 1 + adaptation * (is_accepted - _BEST_ACCEPTANCE)

    def _density(self, values: np.ndarray, odds: np.ndarray, members: np.ndarray) -> tuple[float, np.ndarray]:
        """The log posterior, and its gradient on the scale of the proposals."""
        likelihood, gradient = self._likelihood(values, odds, members)
        pull = self.precision @ (self.mean - values)
        distance = self._loosening @ (values - self.mean)
        shifted = self._shifted_at_mean + distance**2 / 2
        prior = pull @ (values - self.mean) / 2 + np.logaddexp(0, shifted)
        return likelihood + prior, (gradient + pull + expit(shifted) * distance * self._loosening) @ self._root


class _Dirichlet(ClassPrior):
    urn = 1.0

    def __init__(self, patterns: np.ndarray, n_groups: int) -> None:
        self.features, mean, covariance = _log_linear(patterns)
        own = np.diag(np.append(np.full(patterns.shape[1], _EFFECT_SD**2 / 2 * (n_groups > 1)), 0) + 1e-2)
        covariance = np.kron(np.ones((n_groups, n_groups)), covariance) + np.kron(np.eye(n_groups), own)
        shift = np.append(np.ones(patterns.shape[1]), 0)
        super().__init__(np.tile(mean, n_groups), covariance, np.tile(shift, n_groups))

    def _odds(self, values: np.ndarray) -> np.ndarray:
        return len(self.features) * softmax(values.reshape(-1, self.features.shape[1]) @ self.features.T) + 1e-12

    def _likelihood(self, values: np.ndarray, odds: np.ndarray, members: np.ndarray) -> tuple[float, np.ndarray]:
        is_occupied = members > 1e-9
        before = odds[is_occupied]
        after = before + members[is_occupied]
        counts = np.zeros(odds.shape)
        counts[is_occupied] = before * (digamma(after) - digamma(before))
        residuals = counts - counts.sum(axis=1, keepdims=True) * odds / len(self.features)
        return (gammaln(after) - gammaln(before)).sum(), (residuals @ self.features).ravel()

    def _information(self, sizes: np.ndarray) -> np.ndarray:
        n_classes = len(self.features)
        parts = []
        for size, shares in zip(sizes, self.odds / n_classes, strict=True):
            centred = self.features - shares @ self.features
            parts.append(centred.T * shares @ centred * size * (n_classes + 1) / (n_classes + size))
        return block_diag(*parts)

    def draw_logits(self, members: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return np.log(rng.standard_gamma(self.odds + members.clip(0)) + 1e-12)


class _Normal(ClassPrior):
    urn = 0.0

    def __init__(self, structure: Parametric, mean: np.ndarray, covariance: np.ndarray, shift: np.ndarray) -> None:
        self.structure = structure
        super().__init__(mean, covariance, shift)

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


def _log_linear(patterns: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The features of the classes, and the mean and covariance of their coefficients."""
    n_attributes = patterns.shape[1]
    n_mastered = patterns.sum(axis=1)
    rarity = gammaln(n_mastered + 1) + gammaln(n_attributes - n_mastered + 1)  # of having that many by chance
    mean = np.append(np.zeros(n_attributes), _ASSOCIATION)
    deviations = np.append(np.full(n_attributes, _ATTRIBUTE_SD), _ASSOCIATION_SD)
    return np.column_stack([patterns, rarity - rarity[0]]), mean, np.diag(deviations**2)


def class_prior(structure: Structure, patterns: np.ndarray) -> ClassPrior:
    """The prior for a structure of this kind and design over `patterns`, which start with the empty profile."""
    n_columns, n_attributes = structure.design.shape[1], patterns.shape[1]
    if isinstance(structure, HigherOrder):
        mean = np.tile(np.repeat([_SLOPE, 0], n_attributes), n_columns)
        variances = np.tile(np.repeat([_SLOPE_SD, _INTERCEPT_SCALE * _RATE_SD], n_attributes), n_columns) ** 2
        shift = np.tile(np.repeat([0, _INTERCEPT_SCALE], n_attributes), n_columns)
        return _Normal(HigherOrder(patterns, structure.design), mean, np.diag(variances), shift)
    if not isinstance(structure, LogLinear):
        return _Dirichlet(patterns, n_columns)
    own = LogLinear(patterns, structure.design, associated=structure.associated)
    shift = own.start(np.ones(n_attributes))
    if not own.associated:
        return _Normal(own, np.zeros(own.n_parameters), _RATE_SD**2 * np.eye(own.n_parameters), shift)
    features, mean, covariance = _log_linear(patterns)
    features = features[1:]
    of_classes = features @ covariance @ features.T + (np.eye(len(features)) + 1) / 2  # each class may depart from it
    n_slopes = own.n_parameters - own.n_intercepts
    covariance = block_diag(of_classes, _EFFECT_SD**2 * np.eye(n_slopes))
    return _Normal(own, np.append(features @ mean, np.zeros(n_slopes)), covariance, shift)
