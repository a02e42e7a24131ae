"""Forms, the sets of items that students were given, and the covariance of sums taken over different students."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, solve_triangular

_CHUNK = 1_024
_MOST_BOOKLETS = 200


def distinct_forms(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct sets of items that students were given, as (forms, items) booleans, and each student's form."""
    if scores.min() >= 0:
        return np.ones((1, scores.shape[1]), bool), np.zeros(len(scores), int)
    packed = np.ascontiguousarray(np.packbits(scores >= 0, axis=1))
    keys = packed.view(f"V{packed.shape[1]}")[:, 0]  # each row's bytes as one value
    _, examples, form_of_student = np.unique(keys, return_index=True, return_inverse=True)
    return scores[examples] >= 0, form_of_student


def linked_to_first(scores: np.ndarray) -> np.ndarray:
    """Which items a chain of common students leads to from the first item."""
    forms, linked = distinct_forms(scores)[0], np.arange(scores.shape[1]) == 0
    while (reached := forms[(forms & linked).any(axis=1)].any(axis=0)).sum() > linked.sum():
        linked = reached
    return linked


@dataclass(frozen=True, eq=False)
class Overlap:
    """Which students enter which moments. Moment m is summed over those given both `first[m]` and `second[m]`."""

    forms: np.ndarray  # (forms, items)
    squared_weights: np.ndarray  # (forms,)
    first: np.ndarray
    second: np.ndarray

    def parts(self) -> tuple[list[tuple[np.ndarray, np.ndarray]], np.ndarray]:
        """For each booklet the moments that are its alone and those that it shares; and all that are shared."""
        if len(self.forms) > _MOST_BOOKLETS:
            return [], np.arange(len(self.first))
        has = self._has(self.forms, slice(None))
        alone = has.sum(axis=0) == 1
        booklets = [(np.flatnonzero(row & alone), np.flatnonzero(row & ~alone)) for row in has]
        return [parts for parts in booklets if len(parts[0])], np.flatnonzero(~alone)

    def whiten(self, covariance_of: Callable[[np.ndarray], np.ndarray], columns: np.ndarray) -> np.ndarray:
        """Divide `columns` (moments, any) by a Cholesky factor of the covariance of the sums.

        `covariance_of(moments)` is one student's. The own moments of different booklets are independent, so they are
        eliminated booklet by booklet, and only the shared ones need a large matrix.
        """
        (booklets, shared), columns = self.parts(), columns.copy()
        left = self._of_sums(covariance_of, shared) if len(shared) else np.zeros((0, 0))
        for own, linked in booklets:
            covariance = self._of_sums(covariance_of, np.concatenate([own, linked]))
            solved = _divided(
                covariance[: len(own), : len(own)], np.hstack([covariance[: len(own), len(own) :], columns[own]])
            )
            links, columns[own] = np.split(solved, [len(linked)], axis=1)
            columns[linked] -= links.T @ columns[own]
            positions = np.searchsorted(shared, linked)
            left[np.ix_(positions, positions)] -= links.T @ links
        columns[shared] = _divided(left, columns[shared])
        return columns

    def _has(self, forms: np.ndarray, moments: np.ndarray | slice) -> np.ndarray:
        return forms[:, self.first[moments]] & forms[:, self.second[moments]]

    def _of_sums(self, covariance_of: Callable[[np.ndarray], np.ndarray], moments: np.ndarray) -> np.ndarray:
        """Two sums covary by the squared weights of the students who are in both."""
        covariance = covariance_of(moments)
        if len(self.forms) == 1:
            return np.multiply(covariance, self.squared_weights[0], out=covariance)
        in_both = np.zeros_like(covariance)
        for start in range(0, len(self.forms), _CHUNK):
            chunk = slice(start, start + _CHUNK)
            rooted = self._has(self.forms[chunk], moments) * np.sqrt(self.squared_weights[chunk, None])
            in_both += rooted.T @ rooted
        return np.multiply(covariance, in_both, out=covariance)


def _divided(covariance: np.ndarray, columns: np.ndarray) -> np.ndarray:
    root = cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False)
    return solve_triangular(root, columns, lower=True, check_finite=False)
