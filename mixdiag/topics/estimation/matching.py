"""Which topic of one fit is which topic of another, and what several fits agree on."""

from dataclasses import dataclass

import numpy as np

SAME_USE = 0.8
"""Two topics count as the same when their proportions correlate this highly over the documents."""

_REALIGNMENTS = 3
_WEIGHT_POWER = 4  # of a topic's agreement with its partners, so that a run that missed the topic hardly counts
_LEAST_AGREEMENT = 0.01


def cosines(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The cosine of each row of `first` with each row of `second`."""
    lengths = np.outer(np.linalg.norm(first, axis=1), np.linalg.norm(second, axis=1))
    return first @ second.T / np.maximum(lengths, np.finfo(lengths.dtype).tiny)


def correlations(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The correlation of each row of `first` with each row of `second`; 0 for a constant row."""
    return cosines(first - first.mean(axis=1, keepdims=True), second - second.mean(axis=1, keepdims=True))


def match_topics(reference: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The order that lines `other` (K, words) up with `reference`: `other[order]`."""
    return _closest_first(_likeness(reference, other)[None])[0]


def agreement(reference: np.ndarray, other: np.ndarray) -> np.ndarray:
    """For each topic of `reference`, its likeness to its partner in `other`: 1 if the same, about 0 if unrelated."""
    return _likeness(reference, other[match_topics(reference, other)]).diagonal().copy()


@dataclass(frozen=True)
class Consensus:
    """The average of several runs, topic by topic."""

    topic_words: np.ndarray  # (K, words)
    proportions: np.ndarray  # (documents, K)
    agreement: float  # the mean correlation between the proportions of partners in two runs

    @classmethod
    def of(cls, topic_words: np.ndarray, proportions: np.ndarray) -> "Consensus":
        """Line up the runs' `topic_words` (runs, K, words) by their `proportions` (runs, K, documents)."""
        n_runs, n_topics, n_documents = proportions.shape
        pooled = proportions.reshape(-1, n_documents)
        alike = correlations(pooled, pooled).reshape(n_runs, n_topics, n_runs, n_topics)
        runs = np.arange(n_runs)[:, None]
        to_centre = alike[alike.max(axis=3).sum(axis=(1, 2)).argmax()]  # at first the most typical run is the centre
        for _ in range(_REALIGNMENTS):
            orders = _closest_first(to_centre.swapaxes(0, 1))
            to_centre = alike[runs, orders].mean(axis=0)
        partners = alike[runs[:, None], orders[:, None], runs, orders]  # (runs, runs, K)
        with_others = (partners.sum(axis=1) - 1) / max(n_runs - 1, 1)
        weights = with_others.clip(_LEAST_AGREEMENT).astype(float) ** _WEIGHT_POWER
        weights /= weights.sum(axis=0)
        words = np.einsum("rk,rkv->kv", weights, topic_words[runs, orders])
        shares = np.einsum("rk,rkd->dk", weights, proportions[runs, orders])
        return cls(words / words.sum(axis=1)[:, None], shares / shares.sum(axis=1)[:, None], float(with_others.mean()))


def _closest_first(likeness: np.ndarray) -> np.ndarray:
    """For each (K, K) matrix in `likeness`, the column of each row when the most alike pairs are matched first.

    A matching with the greatest sum could part a clear pair for the sake of two topics that have no partner.
    """
    n_runs, n_topics, _ = likeness.shape
    runs = np.arange(n_runs)
    left = likeness.copy()
    orders = np.empty((n_runs, n_topics), int)
    for _ in range(n_topics):
        rows, columns = np.divmod(left.reshape(n_runs, -1).argmax(axis=1), n_topics)
        orders[runs, rows] = columns
        left[runs, rows] = left[runs, :, columns] = -np.inf
    return orders


def _likeness(reference: np.ndarray, other: np.ndarray) -> np.ndarray:
    # All topics share the common words, so compare how they depart from the average topic, on the scale of the noise.
    first = np.sqrt(reference)
    second = np.sqrt(other)
    centre = (first.mean(axis=0) + second.mean(axis=0)) / 2
    return cosines(first - centre + 1e-15, second - centre + 1e-15)
