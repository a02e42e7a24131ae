"""Columns that sum up others, and would else pass for an item."""

import numpy as np

_SAMPLE_ROWS = 300
_ENOUGH_TO_TELL = 15  # students with points, for a sum to be no accident


def summed_columns(scores: np.ndarray) -> list[int]:
    """The columns of `scores` (students, items; negative if blank) that are the sum of two or more others."""
    sample = scores[:: -(-len(scores) // _SAMPLE_ROWS)]
    points = np.maximum(sample, 0)
    sums: list[int] = []
    for j in np.argsort(points.sum(axis=0)).tolist():  # subtotals before their total
        if points[:, j].max() > 1 and np.count_nonzero(points[:, j]) >= _ENOUGH_TO_TELL:
            given = points[sample[:, j] >= 0]
            could_be_part = (given <= given[:, [j]]).all(axis=0) & given.any(axis=0)
            could_be_part[[j, *sums]] = False
            if could_be_part.sum() > 1 and _is_sum_of_some(given[:, j], given[:, could_be_part]):
                sums.append(j)
    return sorted(sums)


def _is_sum_of_some(total: np.ndarray, parts: np.ndarray) -> bool:
    from scipy.optimize import nnls

    if (parts.sum(axis=1) == total).all():  # with more items than students, least squares would find another solution
        return True
    chosen = nnls(parts, total, maxiter=100 * parts.shape[1])[0] > 0.5
    return bool(chosen.sum() > 1 and (parts[:, chosen].sum(axis=1) == total).all())
