"""Weighted least squares with errors that hold under clustering and unequal variances."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mixdiag.stats.grouping import summing_matrix


@dataclass(frozen=True)
class Regression:
    """A regression of any outcomes on one design, with rows in independent clusters."""

    design: np.ndarray  # rows x terms
    weights: np.ndarray  # rows
    clusters: np.ndarray  # rows; codes from 0, without gaps

    @cached_property
    def n_clusters(self) -> int:
        return int(self.clusters.max()) + 1

    @cached_property
    def degrees_of_freedom(self) -> np.ndarray:
        """Of each term's error. A level with three students has two, however many students there are in all."""
        return np.array([self.joint_freedom([term], 1) for term in range(self.design.shape[1])])

    def joint_freedom(self, terms: Sequence[int], n_outcomes: int) -> float:
        """Of the Wishart matrix that varies as much as the covariance of these coefficients does (Satterthwaite)."""
        directions = np.linalg.qr(self.loadings[:, terms])[0]
        shares = np.bincount(self.clusters, (directions**2).sum(axis=1))
        effective_clusters = len(terms) * (len(terms) * n_outcomes + 1) / ((n_outcomes + 1) * (shares @ shares))
        return max(1.0, min(float(effective_clusters) - 1, len(self.design) - self.design.shape[1]))

    @cached_property
    def _whitened(self) -> tuple[np.ndarray, np.ndarray]:
        """Rows with orthonormal weighted columns, and the matrix that takes their coefficients to the design's."""
        root = np.sqrt(self.weights)[:, None]
        to_terms = np.linalg.inv(np.linalg.qr(self.design * root, mode="r"))
        return self.design @ to_terms, to_terms

    @cached_property
    def inverse_gram(self) -> np.ndarray:
        return self._whitened[1] @ self._whitened[1].T

    @cached_property
    def loadings(self) -> np.ndarray:
        """Rows x terms: what one unit of a row's outcome adds to each coefficient."""
        rows, to_terms = self._whitened
        return (rows * self.weights[:, None]) @ to_terms.T

    def coefficients(self, outcomes: np.ndarray) -> np.ndarray:
        """Terms x outcomes."""
        return self.loadings.T @ outcomes

    @cached_property
    def _left_out(self) -> tuple[np.ndarray, np.ndarray]:
        """Loadings as they are with the row's own cluster left out, and the terms that then have no estimate."""
        rows, to_terms = self._whitened
        if self.n_clusters == len(rows):
            leverage = self.weights * (rows**2).sum(axis=1)
            alone = leverage > 1 - 1e-8
            inflated = rows / np.where(alone, np.inf, 1 - leverage)[:, None]
            unsupported = rows[alone]
        else:
            inflated, unsupported = self._inflate_by_cluster(rows)
        scale = np.linalg.norm(to_terms, axis=1)
        rests_on_one = (np.abs(unsupported @ to_terms.T) > 1e-6 * scale).any(axis=0)
        return (inflated * self.weights[:, None]) @ to_terms.T, rests_on_one

    def _inflate_by_cluster(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        inflated = np.empty_like(rows)
        unsupported = []
        sizes = np.bincount(self.clusters)
        order = np.argsort(self.clusters, kind="stable")
        for size in np.unique(sizes):  # clusters of one size are solved together
            members = order[sizes[self.clusters[order]] == size].reshape(-1, size)
            root = np.sqrt(self.weights[members])[..., None]
            _, singular, directions = np.linalg.svd(rows[members] * root, full_matrices=False)
            alone = singular**2 > 1 - 1e-8
            gain = 1 / np.where(alone, np.inf, 1 - singular**2)
            inflated[members] = (rows[members] @ directions.mT * gain[:, None]) @ directions
            unsupported.append(directions[alone])
        return inflated, np.vstack(unsupported)

    @property
    def rests_on_one_cluster(self) -> np.ndarray:
        """The terms whose error cannot be estimated, because one cluster alone determines them."""
        return self._left_out[1]

    def influence(self, residuals: np.ndarray) -> np.ndarray:
        """Clusters x terms x outcomes: how each coefficient falls when the cluster is left out (the jackknife)."""
        loadings = self._left_out[0]
        members = summing_matrix(self.clusters)
        return np.stack([members @ (residuals * column[:, None]) for column in loadings.T], axis=1)

    def by_design(self, coefficients: np.ndarray, residuals: np.ndarray, term: int) -> np.ndarray:
        """Rows x terms: the derivative of one outcome's coefficient `term` by each entry of the design."""
        moved = np.outer(self.weights * residuals, self.inverse_gram[term])
        return moved - np.outer(self.loadings[:, term], coefficients)
