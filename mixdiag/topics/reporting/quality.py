"""Measures of a set of topics."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mixdiag.topics.estimation.inference import SMALLEST_PROBABILITY
from mixdiag.topics.estimation.matching import cosines
from mixdiag.topics.estimation.priors import normalized
from mixdiag.topics.reporting.labels import frex, top_columns

_TOP_WORDS = 10
_COHERENCE_SMOOTHING = 0.01
_EXCLUSIVITY_WEIGHT = 0.7
_HELD_OUT_SHARE = 0.2
_LEAST_EXPECTED = 0.01
_CHUNK_CELLS = 2**16


def semantic_coherence(topic_words: np.ndarray, counts: sparse.csr_array) -> np.ndarray:
    """Mimno et al.'s measure for each topic: how often its top words share a document with those ranked above them."""
    top = top_columns(topic_words, _TOP_WORDS)
    columns, places = np.unique(top, return_inverse=True)
    present = (counts[:, columns] > 0).astype(np.float64).tocsc()
    coherence = []
    for topic in places.reshape(top.shape):
        together = (present[:, topic].T @ present[:, topic]).toarray() + _COHERENCE_SMOOTHING
        coherence.append(np.tril(np.log(together / together.diagonal()), -1).sum())
    return np.array(coherence)


def exclusivity(topic_words: np.ndarray) -> np.ndarray:
    """For each topic, the sum of its top words' FREX scores, weighted toward exclusivity: at most 10."""
    scores = frex(topic_words, topic_words / topic_words.sum(axis=0), _EXCLUSIVITY_WEIGHT)
    return np.take_along_axis(scores, top_columns(topic_words, _TOP_WORDS), axis=1).sum(axis=1)


def mean_cosine(topic_words: np.ndarray) -> float:
    """Cao et al.'s measure: the mean cosine between two topics. Lower means more distinct."""
    return float(cosines(topic_words, topic_words)[np.triu_indices(len(topic_words), 1)].mean())


def word_probabilities(counts: sparse.csr_array, proportions: np.ndarray, topic_words: np.ndarray) -> np.ndarray:
    """The model's probability of the word at each stored entry of `counts`."""
    entries, word_topics = counts.tocoo(), np.ascontiguousarray(topic_words.T)
    probabilities, step = np.empty(counts.nnz), _CHUNK_CELLS // len(topic_words) + 1
    for first in range(0, counts.nnz, step):
        some = slice(first, first + step)
        probabilities[some] = np.einsum("ek,ek->e", proportions[entries.row[some]], word_topics[entries.col[some]])
    return np.maximum(probabilities, SMALLEST_PROBABILITY)


def with_entries(counts: sparse.csr_array, values: np.ndarray) -> sparse.csr_array:
    """A matrix with `values` where `counts` has its entries."""
    return sparse.csr_array((values, counts.indices.copy(), counts.indptr.copy()), shape=counts.shape)


def residual_dispersion(counts: sparse.csr_array, proportions: np.ndarray, topic_words: np.ndarray) -> float:
    """Pearson's statistic over its degrees of freedom: about 1 if the model holds, and more if it misses structure.

    Cells whose expected count is tiny are left out, because their squared residuals are nearly always 0.
    """
    (n_documents, n_words), n_topics, lengths = counts.shape, len(topic_words), counts.sum(axis=1)
    statistic, n_cells, step = 0.0, 0, 4 * _CHUNK_CELLS // n_words + 1
    for first in range(0, n_documents, step):
        rows = slice(first, first + step)
        expected = (lengths[rows, None] * proportions[rows]) @ topic_words
        counted = expected > _LEAST_EXPECTED
        statistic += ((counts[rows].toarray()[counted] - expected[counted]) ** 2 / expected[counted]).sum()
        n_cells += int(counted.sum())
    freedom = n_cells - n_documents * n_topics - n_topics * (n_words - 1)
    return statistic / freedom if freedom > 0 else np.nan


@dataclass(frozen=True)
class HeldOut:
    """A corpus with a fifth of each document's words set aside. Documents and words with nothing left are dropped."""

    training: sparse.csr_array
    test: sparse.csr_array
    rows: np.ndarray  # the documents that stay

    @classmethod
    def split(cls, counts: sparse.csr_array, rng: np.random.Generator) -> "HeldOut":
        test = with_entries(counts, rng.binomial(counts.data.astype(np.int64), _HELD_OUT_SHARE))
        training = counts - test
        test.eliminate_zeros()
        rows, columns = np.flatnonzero(training.sum(axis=1)), np.flatnonzero(training.sum(axis=0))
        return cls(training[rows][:, columns], test[rows][:, columns], rows)

    def score(self, proportions: np.ndarray, topic_words: np.ndarray) -> np.ndarray:
        """Each document's part of the mean log probability of a held-out word, for a model of `training`."""
        logs = np.log(word_probabilities(self.test, proportions, topic_words))
        return with_entries(self.test, self.test.data * logs).sum(axis=1) / max(self.test.sum(), 1)

    def score_one_topic(self, smoothing: float) -> np.ndarray:
        """The same for plain word frequencies, smoothed as the topics were if that does better."""
        ones, totals = np.ones((self.test.shape[0], 1)), self.training.sum(axis=0)[None]
        return max((self.score(ones, normalized(totals + added)) for added in (0, smoothing)), key=np.sum)
