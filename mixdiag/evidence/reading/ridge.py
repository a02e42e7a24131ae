"""Ridge regression on n-grams and length, fitted once for each fold without it."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, lsqr

from mixdiag.core.saving import saved
from mixdiag.evidence.reading.answers import N_FOLDS


@saved("evidence.ridge")
@dataclass(frozen=True, kw_only=True, eq=False)
class Ridge:
    """What wording says of some outcomes, beyond what length says.

    Attributes
    ----------
    weights : ndarray, (folds, n-grams, outcomes)
        Each fold's weights come from the texts of the other folds.
    centres : ndarray, (folds, outcomes)
        The mean of the weighted n-grams.
    by_length : ndarray, (2, outcomes)
        The intercept and slope of the outcomes on length.
    """

    weights: np.ndarray
    centres: np.ndarray
    by_length: np.ndarray

    @classmethod
    def fit(
        cls, features: sparse.csr_array, length: np.ndarray, outcomes: np.ndarray, folds: np.ndarray, penalty: float
    ) -> "Ridge":
        """`outcomes` is texts x outcomes, and `penalty` multiplies the sum of the squared weights."""
        design = np.column_stack([np.ones(len(length)), length])
        by_length = np.linalg.lstsq(design, outcomes)[0]
        residuals = outcomes - design @ by_length
        means = features.mean(axis=0)
        weights = np.zeros((N_FOLDS, features.shape[1], outcomes.shape[1]), np.float32)
        for fold in range(N_FOLDS if features.shape[1] else 0):
            others = np.flatnonzero(folds != fold)
            centred = _centred(features[others], means)
            for column, residual in enumerate(residuals[others].T):
                weights[fold, :, column] = lsqr(centred, residual, damp=np.sqrt(penalty), atol=1e-4, btol=1e-4)[0]
        return cls(weights=weights, centres=means @ weights, by_length=by_length)

    def wording(self, features: sparse.csr_array, folds: np.ndarray) -> np.ndarray:
        """Texts x outcomes: how far wording moves the prediction, under the weights of each text's fold."""
        predicted = np.zeros((len(folds), self.weights.shape[2]))
        for fold in np.unique(folds):
            rows = np.flatnonzero(folds == fold)
            predicted[rows] = features[rows] @ self.weights[fold] - self.centres[fold]
        return predicted

    def predict(self, features: sparse.csr_array, length: np.ndarray, folds: np.ndarray) -> np.ndarray:
        """Texts x outcomes, from length and wording."""
        return self.by_length[0] + np.outer(length, self.by_length[1]) + self.wording(features, folds)


def _centred(features: sparse.csr_array, means: np.ndarray) -> LinearOperator:
    """`features - means`, without filling in the zeros."""
    transposed = features.T
    return LinearOperator(
        features.shape,
        matvec=lambda weights: features @ weights - means @ weights,
        rmatvec=lambda residuals: transposed @ residuals - means * residuals.sum(),
        dtype=float,
    )
