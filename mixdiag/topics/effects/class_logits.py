"""Small logistic models over latent classes, each of which turns one class posterior into a better one.

Every fit can pass a derivative backwards. If a statistic T depends on the posterior that comes out, `backward` gives
each student's influence on T through the fitted coefficients, and T's derivative by the log posterior that went in.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mixdiag.numerics.newton import Derivatives, maximize


@dataclass(frozen=True)
class Features:
    """Feature j of student i in class c is `of_classes[c, j] * of_students[i, source[j]]`."""

    of_classes: np.ndarray  # classes x features
    of_students: np.ndarray  # students x variables
    source: np.ndarray  # features

    def combine(self, coefficients: np.ndarray) -> np.ndarray:
        """The linear predictor, students x classes."""
        by_variable = np.eye(self.of_students.shape[1])[self.source]
        return self.of_students @ ((self.of_classes * coefficients) @ by_variable).T

    def total(self, mass: np.ndarray) -> np.ndarray:
        """Each feature, summed over students and classes with `mass`."""
        return ((mass.T @ self.of_students)[:, self.source] * self.of_classes).sum(axis=0)

    def per_student(self, mass: np.ndarray) -> np.ndarray:
        """Each feature, summed over classes with `mass`: students x features."""
        return (mass @ self.of_classes) * self.of_students[:, self.source]

    def cross_products(self, mass: np.ndarray) -> np.ndarray:
        """Each product of two features, summed over students and classes with `mass`."""
        products = np.empty((len(self.source), len(self.source)))
        for variable, values in enumerate(self.of_students.T):
            by_class = (mass.T @ (self.of_students * values[:, None]))[:, self.source] * self.of_classes
            products[self.source == variable] = self.of_classes[:, self.source == variable].T @ by_class
        return products


@dataclass(frozen=True)
class _Point:
    """A model's likelihood and its derivatives by the linear predictor z, at one value of the coefficients."""

    log_likelihoods: np.ndarray  # students
    log_posterior: np.ndarray  # students x classes
    posterior: np.ndarray
    slope: np.ndarray | float  # of the log factor by which z reweights the class
    curvature: np.ndarray | float
    prior: np.ndarray | None = None  # where z also moves the normalising constant

    @property
    def residuals(self) -> np.ndarray:
        return self.posterior * self.slope - (0 if self.prior is None else self.prior)


@dataclass(frozen=True)
class Backward:
    influence: np.ndarray  # students
    by_log_posterior: np.ndarray  # students x classes
    by_log_shares: np.ndarray  # classes


@dataclass(frozen=True)
class ClassLogit:
    """A fitted model."""

    features: Features
    weights: np.ndarray
    point: _Point
    covariance: np.ndarray

    @property
    def log_posterior(self) -> np.ndarray:
        return self.point.log_posterior

    def backward(self, sensitivity: np.ndarray) -> Backward:
        """Carry back `sensitivity`, the derivative of T by this model's unnormalised log posterior."""
        point = self.point
        direction = self.features.combine(self.covariance @ self.features.total(sensitivity * point.slope))
        moved = self.weights[:, None] * centred(direction * point.slope, point.posterior)
        by_shares = np.zeros(sensitivity.shape[1])
        if point.prior is not None:
            by_shares = -self.weights @ centred(direction, point.prior)
        return Backward(self.weights * row_sums(point.residuals * direction), sensitivity + moved, by_shares)


def fit_prior(
    log_posterior: np.ndarray, log_shares: np.ndarray, features: Features, weights: np.ndarray, prior_sd: float
) -> ClassLogit:
    """Replace the class shares behind `log_posterior` by a multinomial logit around them."""

    def evaluate(z: np.ndarray) -> _Point:
        joint, log_total = normalised(log_posterior + z)
        log_prior, log_constant = normalised(log_shares + z)
        return _Point(log_total - log_constant, joint, np.exp(joint), 1.0, 0.0, np.exp(log_prior))

    return _maximize(evaluate, features, weights, prior_sd)


def fit_event(
    log_posterior: np.ndarray, happened: np.ndarray, features: Features, weights: np.ndarray, prior_sd: float
) -> ClassLogit:
    """Condition `log_posterior` on a yes-or-no event whose logit depends on the class."""
    sign = np.where(happened, 1.0, -1.0)[:, None]
    base_rate = np.log(weights[happened].sum() / weights[~happened].sum())

    def evaluate(z: np.ndarray) -> _Point:
        log_chance = -np.logaddexp(0, -sign * (base_rate + z))
        joint, log_total = normalised(log_posterior + log_chance)
        chance = np.exp(log_chance)
        return _Point(log_total, joint, np.exp(joint), sign * (1 - chance), -chance * (1 - chance))

    return _maximize(evaluate, features, weights, prior_sd)


def _maximize(
    evaluate: Callable[[np.ndarray], _Point], features: Features, weights: np.ndarray, prior_sd: float
) -> ClassLogit:
    """Newton's method from zero, under a normal prior that keeps weakly determined coefficients finite."""
    precision = prior_sd**-2
    n_features = len(features.source)

    def objective(coefficients: np.ndarray) -> tuple[float, Derivatives]:
        point = evaluate(features.combine(coefficients))

        def derivatives() -> tuple[np.ndarray, np.ndarray]:
            gradient = features.total(weights[:, None] * point.residuals) - precision * coefficients
            information = _information(point, features, weights) + precision * np.eye(n_features)
            accepted[:] = [(point, information)]
            return gradient, information

        return weights @ point.log_likelihoods - precision * coefficients @ coefficients / 2, derivatives

    accepted: list[tuple[_Point, np.ndarray]] = []
    maximize(objective, np.zeros(n_features))
    point, information = accepted[0]
    values, vectors = np.linalg.eigh(information)
    return ClassLogit(features, weights, point, (vectors / np.maximum(np.abs(values), precision)) @ vectors.T)


def _information(point: _Point, features: Features, weights: np.ndarray) -> np.ndarray:
    def spread(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        means = features.per_student(first)
        return features.cross_products(weights[:, None] * second) - means.T @ (weights[:, None] * means)

    gained = spread(point.posterior * point.slope, point.posterior * (point.slope**2 + point.curvature))
    return -gained if point.prior is None else spread(point.prior, point.prior) - gained


def normalised(log_mass: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Log probabilities that sum to one in each row, and the log of each row's total."""
    peak = log_mass.max(axis=1)
    log_total = peak + np.log(row_sums(np.exp(log_mass - peak[:, None])))
    return log_mass - log_total[:, None], log_total


def centred(by_probability: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Turn a derivative by probabilities into one by their unnormalised logarithms."""
    weighted = by_probability * probabilities
    return weighted - probabilities * row_sums(weighted)[:, None]


def row_sums(matrix: np.ndarray) -> np.ndarray:
    return matrix @ np.ones(matrix.shape[1])  # several times faster than `sum` along short rows
