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
    return _assignment(_likeness(reference, other))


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
            orders = np.array([_assignment(to_centre[:, run]) for run in range(n_runs)])
            to_centre = alike[runs, orders].mean(axis=0)
        partners = alike[runs[:, None], orders[:, None], runs, orders]  # (runs, runs, K)
        with_others = (partners.sum(axis=1) - 1) / max(n_runs - 1, 1)
        weights = with_others.clip(_LEAST_AGREEMENT).astype(float) ** _WEIGHT_POWER
        weights /= weights.sum(axis=0)
        words = np.einsum("rk,rkv->kv", weights, topic_words[runs, orders])
        shares = np.einsum("rk,rkd->dk", weights, proportions[runs, orders])
        return cls(words / words.sum(axis=1)[:, None], shares / shares.sum(axis=1)[:, None], float(with_others.mean()))


def _assignment(likeness: np.ndarray) -> np.ndarray:
    """The column for each row, under the one-to-one matching with the greatest sum."""
    best = likeness.argmax(axis=1)
    if len(set(best.tolist())) == len(best):
        return best
    # scipy.optimize has this too, but takes longer to import than a fit takes.
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    return min_weight_full_bipartite_matching(csr_array(np.round(1e6 * (2 - likeness.astype(float)))))[1]


def _likeness(reference: np.ndarray, other: np.ndarray) -> np.ndarray:
    # All topics share the common words, so compare how they depart from the average topic, on the scale of the noise.
    first = np.sqrt(reference)
    second = np.sqrt(other)
    centre = (first.mean(axis=0) + second.mean(axis=0)) / 2
    return cosines(first - centre + 1e-15, second - centre + 1e-15)
