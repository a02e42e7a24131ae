"""Which topic of one fit is which topic of another."""

import numpy as np


def cosines(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The cosine of each row of `first` with each row of `second`."""
    return first @ second.T / np.outer(np.linalg.norm(first, axis=1), np.linalg.norm(second, axis=1))


def match_topics(reference: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The order that lines `other` (K, words) up with `reference`: `other[order]`."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    return min_weight_full_bipartite_matching(csr_array(2 - _likeness(reference, other)))[1]


def agreement(reference: np.ndarray, other: np.ndarray) -> np.ndarray:
    """For each topic of `reference`, its likeness to its partner in `other`: 1 if the same, about 0 if unrelated."""
    return _likeness(reference, other[match_topics(reference, other)]).diagonal().copy()


def _likeness(reference: np.ndarray, other: np.ndarray) -> np.ndarray:
    # All topics share the common words, so compare how they depart from the average topic, on the scale of the noise.
    first, second = np.sqrt(reference), np.sqrt(other)
    centre = (first.mean(axis=0) + second.mean(axis=0)) / 2
    return np.nan_to_num(cosines(first - centre + 1e-15, second - centre + 1e-15))
