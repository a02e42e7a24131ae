"""Normal approximations of a density: at its mode, and from draws with their gradients."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import minimize

Density = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From points x coordinates to each point's log density and gradient."""

_DIFFERENCE = 1e-4
_POINTS_AT_ONCE = 16
_LEAST_CURVATURE = 1e-3
_PSEUDO_DRAWS = 10  # the weight of the normal so far in the next one, at least
_PSEUDO_DRAWS_A_COORDINATE = 0.2


@dataclass(frozen=True)
class Gaussian:
    """The distribution of `centre + z @ root` for standard normal rows `z`."""

    centre: np.ndarray
    root: np.ndarray

    def points(self, z: np.ndarray) -> np.ndarray:
        return self.centre + z @ self.root

    @cached_property
    def inverse_root(self) -> np.ndarray:
        return np.linalg.inv(self.root)

    def whiten(self, points: np.ndarray) -> np.ndarray:
        return (points - self.centre) @ self.inverse_root

    def draw(self, n_pairs: int, rng: np.random.Generator) -> np.ndarray:
        """Points in mirrored pairs, so that their mean has no Monte Carlo error."""
        z = rng.standard_normal((n_pairs, len(self.centre)))
        return self.points(np.stack([z, -z], axis=1).reshape(2 * n_pairs, -1))

    def refined(self, points: np.ndarray, gradients: np.ndarray) -> "Gaussian":
        """The normal that fits the draws `points` and their `gradients`.

        Its covariance is the geometric mean of the draws' covariance and the inverse of the gradients'. Their sampling
        errors cancel for a normal density, so far fewer draws are needed than there are coordinates.
        """
        z = self.whiten(points)
        gradients = gradients @ self.root.T
        stay = max(_PSEUDO_DRAWS, _PSEUDO_DRAWS_A_COORDINATE * z.shape[1]) * np.eye(z.shape[1])
        spread, steepness = (np.cov(values, rowvar=False) * len(z) + stay for values in (z, gradients))
        half = np.linalg.cholesky(steepness)
        squares, axes = np.linalg.eigh(half.T @ spread @ half)
        root = np.linalg.solve(half.T, axes * np.maximum(squares, 1e-12) ** 0.25).T
        centre = z.mean(axis=0) + root.T @ (root @ gradients.mean(axis=0))
        return Gaussian(self.points(centre), root @ self.root)


def at_mode(density: Density, start: np.ndarray) -> tuple[Gaussian, bool]:
    """The normal with the density's mode and curvature there, and whether the mode was reached."""

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        log_density, gradient = density(point[None])
        # The line search backs away from a large value, but gives up at an infinite one.
        return (-log_density[0], -gradient[0]) if np.isfinite(log_density[0]) else (1e100, np.zeros(len(point)))

    options = {"maxiter": 2000, "maxcor": 20, "gtol": 1e-3, "ftol": 1e-13}
    found = minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
    shifted = found.x + _DIFFERENCE * np.eye(len(start))
    batches = np.split(shifted, range(_POINTS_AT_ONCE, len(start), _POINTS_AT_ONCE))
    hessian = -(np.vstack([density(batch)[1] for batch in batches]) + found.jac) / _DIFFERENCE
    curvatures, axes = np.linalg.eigh((hessian + hessian.T) / 2)
    root = (axes / np.sqrt(np.maximum(np.abs(curvatures), _LEAST_CURVATURE))) @ axes.T
    reached = curvatures[0] > 0 and np.linalg.norm(root @ found.jac) < 0.1  # posterior SDs from the mode
    return Gaussian(found.x, root), bool(reached)
