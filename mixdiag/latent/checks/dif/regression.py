"""The logistic regression of one item on the matching variables and the groups (Swaminathan and Rogers)."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from mixdiag.latent.checks.dif.matching import Cells
from mixdiag.numerics.newton import Derivatives, Maximum, maximize

# Weak priors, which keep the estimates finite when all of a group pass or fail: for the intercept, the level and its
# square, and then for each group's shift and slope.
_MATCHING_PRECISIONS = (0.01, 0.25, 4.0)
_GROUP_PRECISION = 0.04


class ItemRegression:
    """One item's share of points in several groups. Every group but the first may have its own shift and slope."""

    def __init__(self, groups: Sequence[Cells]) -> None:
        self._cells = cells = Cells(*map(np.concatenate, zip(*groups, strict=True)))
        group = np.repeat(np.arange(len(groups)), [len(own.trials) for own in groups])
        self._members = (group[:, None] == np.arange(1, len(groups))).astype(float)
        self._within = self._members.T * cells.trials / (cells.trials @ self._members)[:, None]

        prediction, rest_score = self._centred(cells.prediction), self._centred(cells.rest_score)
        # The rest score still orders students where the fitted curve is flat, as that of a half-miskeyed item is.
        # The two may not have a coefficient each: their difference would stand in for the group.
        level = np.copysign(1, cells.trials @ (prediction * rest_score)) * prediction + rest_score / 2
        level /= max(np.sqrt(np.average(level**2, weights=cells.trials)), 0.1)
        matching = np.column_stack([np.ones(len(level)), level, self._centred(level**2)])
        self._design = np.hstack([matching, self._members, self._members * (level[:, None] - self._within @ level)])
        self._precisions = np.append(_MATCHING_PRECISIONS, np.full(2 * (len(groups) - 1), _GROUP_PRECISION))
        self._shifts = slice(matching.shape[1], matching.shape[1] + len(groups) - 1)

        self._shifted, information = self._fit(np.zeros(self._shifts.stop))
        self._covariance = np.linalg.inv(information)
        self._sloped = self._fit(np.pad(self._shifted.values, (0, len(groups) - 1)))[0]

    @property
    def shifts(self) -> np.ndarray:
        """Each later group's log-odds less the first group's, among students who are alike."""
        return self._shifted.values[self._shifts]

    @property
    def shift_variances(self) -> np.ndarray:
        return np.diag(self._covariance)[self._shifts]

    def shift_statistic(self, common: np.ndarray) -> float:
        """The likelihood ratio against the shifts being `common`, which all items have."""
        null = self._fit(self._shifted.values[: self._shifts.start], self._members @ common)[0]
        return max(2 * (self._shifted.objective - null.objective), 0.0)

    @property
    def slope_statistic(self) -> float:
        """The likelihood ratio against all groups' curves being parallel."""
        return max(2 * (self._sloped.objective - self._shifted.objective), 0.0)

    def differences(self, common: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The share of points that each later group gains by its shift beyond `common`, and its standard error."""
        design = self._design[:, : self._shifts.stop]
        unshifted = design * (np.arange(design.shape[1]) < self._shifts.start)
        actual = expit(self._cells.prediction + design @ self._shifted.values)
        otherwise = expit(self._cells.prediction + unshifted @ self._shifted.values + self._members @ common)
        gradient = (self._within * actual * (1 - actual)) @ design
        gradient -= (self._within * otherwise * (1 - otherwise)) @ unshifted
        return self._within @ (actual - otherwise), np.sqrt(np.vecdot(gradient @ self._covariance, gradient))

    def slope_gaps(self) -> np.ndarray:
        """By what share of the points each later group's own slope moves its curve, as a root mean square."""
        parallel = expit(self._cells.prediction + self._design[:, : self._shifts.stop] @ self._shifted.values)
        free = expit(self._cells.prediction + self._design @ self._sloped.values)
        return np.sqrt(self._within @ (free - parallel) ** 2)

    def _centred(self, values: np.ndarray) -> np.ndarray:
        return values - self._cells.trials @ values / self._cells.trials.sum()

    def _fit(self, start: np.ndarray, offset: np.ndarray | float = 0.0) -> tuple[Maximum, np.ndarray]:
        """Fit as many of the design's columns as `start` has values. The second value is the information."""
        trials, share, prediction, _ = self._cells
        design, precisions = self._design[:, : len(start)], self._precisions[: len(start)]
        information = prior = np.diag(precisions)

        def evaluate(values: np.ndarray) -> tuple[float, Derivatives]:
            logits = prediction + offset + design @ values

            def derivatives() -> tuple[np.ndarray, np.ndarray]:
                nonlocal information
                fitted = expit(logits)
                information = (design.T * (trials * fitted * (1 - fitted))) @ design + prior
                return (trials * (share - fitted)) @ design - precisions * values, information

            return trials @ (share * logits - np.logaddexp(0, logits)) - precisions @ values**2 / 2, derivatives

        return maximize(evaluate, start, tolerance=1e-4, longest_step=3.0), information
