"""What is done to a count matrix before topics are fitted to it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from mixdiag.topics.estimation.inference import State


@dataclass(frozen=True)
class Sorted:
    """Counts with words in alphabetical order and documents in an order that their words give.

    Starts, held-out words and resamples are drawn by position. Drawn from this, the input's order cannot matter.
    """

    counts: sparse.csr_array
    rows: np.ndarray  # each row's position in the input
    columns: np.ndarray

    @classmethod
    def of(cls, counts: sparse.csr_array, words: Sequence[str]) -> "Sorted":
        columns = np.array(sorted(range(len(words)), key=words.__getitem__))
        indices = np.argsort(columns).astype(np.int32)[counts.indices]
        renumbered = sparse.csr_array((counts.data, indices, counts.indptr), shape=counts.shape)
        keys = np.random.default_rng(0).integers(2**63, size=len(words), dtype=np.uint64) * np.uint64(2) + np.uint64(1)
        rows = np.argsort(renumbered.astype(np.uint64) @ keys, kind="stable")  # sums that wrap around: a hash
        ordered = renumbered[rows]
        ordered.sort_indices()
        return cls(ordered, rows, columns)

    def restore(self, state: State) -> State:
        """A state that was fitted to these counts, in the order of the input."""
        topic_words = np.ascontiguousarray(state.topic_words[:, np.argsort(self.columns)])
        return replace(state, topic_words=topic_words, eta=state.eta[np.argsort(self.rows)])


def most_topics(counts: sparse.csr_array) -> int:
    """The most topics that these counts can bear: each needs two words, and two documents with two words."""
    return min(counts.shape[1], int((counts.sum(axis=1) > 1).sum())) // 2
