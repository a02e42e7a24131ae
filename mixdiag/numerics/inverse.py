"""Information and covariance matrices that may be singular: their generalised inverse, and their square root."""

import numpy as np

_SINGULAR = 1e-10  # an eigenvalue of a matrix with a unit diagonal, below which it is rounding


class ScaledSpectrum:
    """The directions that a symmetric matrix determines, found after scaling it to a unit diagonal.

    Parameters
    ----------
    matrix : ndarray
        An information or covariance matrix.
    least_diagonal : float, default 0
        A smaller diagonal entry is scaled as if it were this large, so that mere rounding is not blown up.
    accuracy : float, optional
        The relative error of the entries, where they are less exact than rounding makes them.
    """

    def __init__(self, matrix: np.ndarray, *, least_diagonal: float = 0.0, accuracy: float = _SINGULAR) -> None:
        sizes = np.sqrt(np.maximum(matrix.diagonal(), least_diagonal))
        self._scales = np.divide(1.0, sizes, out=np.zeros_like(sizes), where=sizes > 0)
        values, vectors = np.linalg.eigh(matrix * np.outer(self._scales, self._scales))
        kept = values > accuracy
        self._values = values[kept]
        self._flat = vectors[:, ~kept]
        self._basis = self._scales[:, None] * vectors[:, kept]

    @property
    def rank(self) -> int:
        """The number of determined directions."""
        return len(self._values)

    def inverse(self) -> np.ndarray:
        """The inverse within the determined directions."""
        root = self._basis / np.sqrt(self._values)
        return root @ root.T

    def inverse_of(self, other: np.ndarray) -> np.ndarray | None:
        """The inverse of `other` within these directions; None unless it is positive definite there."""
        values, vectors = np.linalg.eigh(self._basis.T @ other @ self._basis)
        if (values <= 0).any():
            return None
        root = self._basis @ vectors / np.sqrt(values)
        return root @ root.T

    def determines(self, gradients: np.ndarray) -> np.ndarray:
        """For quantities with these gradients (rows), whether they stay as they are in all other directions."""
        scaled = gradients * self._scales
        return np.linalg.norm(scaled @ self._flat, axis=1) <= 1e-4 * np.linalg.norm(scaled, axis=1) + 1e-12


def generalized_inverse(matrix: np.ndarray) -> tuple[np.ndarray, int]:
    """A generalised inverse of the covariance or information `matrix`, and its rank."""
    spectrum = ScaledSpectrum(matrix)
    return spectrum.inverse(), spectrum.rank


def symmetric_root(covariance: np.ndarray) -> np.ndarray:
    """The matrix that takes standard normal draws to draws with this `covariance`."""
    variances, directions = np.linalg.eigh(covariance)
    return directions * np.sqrt(variances.clip(0)) @ directions.T
