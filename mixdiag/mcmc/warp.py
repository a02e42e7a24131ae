"""A change of each coordinate that takes the skew out of a density, so that a normal fits it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import wrightomega

_LEAST_BEND = 1e-6  # stands in for none, which would divide by zero
_MOST_BEND = 0.45  # per SD; the logarithm of an exponential variable needs 0.35


@dataclass(frozen=True)
class Warp:
    """Maps `u` to a point. Each coordinate keeps its `pivot`, and has the slope exp(asinh(bend * (u - pivot))).

    It grows as a square on one side and as a logarithm on the other. That turns a normal's tails into those of the
    logarithm of a gamma variable, which are those of the logit of a small probability.
    """

    pivot: np.ndarray
    bend: np.ndarray

    @classmethod
    def straight(cls, pivot: np.ndarray) -> "Warp":
        return cls(pivot, np.full(len(pivot), _LEAST_BEND))

    def __call__(self, u: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The points, the slopes there, and the derivatives of the slopes' logarithms."""
        turn = self.bend * (u - self.pivot)
        length = np.sqrt(1 + turn * turn)
        slope = turn + length
        return self.pivot + (turn * slope + np.log(slope)) / (2 * self.bend), slope, self.bend / length

    def undo(self, points: np.ndarray) -> np.ndarray:
        """The `u` that gives `points`."""
        squared_slope = wrightomega(4 * self.bend * (points - self.pivot) + 1)
        return self.pivot + np.sinh(0.5 * np.log(squared_slope)) / self.bend

    def unskewing(self, u: np.ndarray, remainders: np.ndarray) -> "Warp":
        """This warp, bent further by the skewness that is left in the draws `u`.

        `remainders` are the draws' gradients times about their covariance, plus the draws: constant for a normal. By
        Stein's identity their covariance with the squares is the third moment, with far less error than the cubes have.
        """
        squares = (u - u.mean(axis=0)) ** 2
        variances = squares.mean(axis=0)
        third_moments = ((squares - variances) * remainders).mean(axis=0)
        limit = _MOST_BEND / np.sqrt(variances)
        bend = np.nan_to_num(np.clip(self.bend + third_moments / (3 * variances**2), -limit, limit))
        return replace(self, bend=np.copysign(np.maximum(np.abs(bend), _LEAST_BEND), bend))
