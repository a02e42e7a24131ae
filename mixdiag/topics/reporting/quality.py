"""Measures of a set of topics."""

import numpy as np
from scipy import sparse

from mixdiag.topics.estimation.inference import SMALLEST_PROBABILITY
from mixdiag.topics.estimation.matching import cosines
from mixdiag.topics.reporting.labels import frex, top_columns

_TOP_WORDS = 10
_COHERENCE_SMOOTHING = 0.01
_EXCLUSIVITY_WEIGHT = 0.7
_LEAST_EXPECTED = 0.01
_CHUNK_CELLS = 2**16


def presence(counts: sparse.csr_array) -> np.ndarray:
    """(words, documents / 8): which documents have each word, as bits."""
    entries = counts.tocoo()
    bits = np.zeros((counts.shape[1], counts.shape[0] // 8 + 1), np.uint8)
    np.bitwise_or.at(bits, (entries.col, entries.row // 8), (1 << entries.row % 8).astype(np.uint8))
    return bits


def semantic_coherence(topic_words: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Mimno et al.'s measure for each topic: how often its top words share a document with those ranked above them."""
    coherence = []
    for bits in present[top_columns(topic_words, _TOP_WORDS)]:
        together = np.bitwise_count(bits[:, None] & bits).sum(axis=2) + _COHERENCE_SMOOTHING
        coherence.append(np.tril(np.log(together / together.diagonal()), -1).sum())
    return np.array(coherence)


def exclusivity(topic_words: np.ndarray) -> np.ndarray:
    """For each topic, the sum of its top words' FREX scores, weighted toward exclusivity: at most 10."""
    shares = topic_words / topic_words.sum(axis=0)
    return frex(topic_words, shares, _EXCLUSIVITY_WEIGHT, top_columns(topic_words, _TOP_WORDS)).sum(axis=1)


def mean_cosine(topic_words: np.ndarray) -> float:
    """Cao et al.'s measure: the mean cosine between two topics. Lower means more distinct."""
    return float(cosines(topic_words, topic_words)[np.triu_indices(len(topic_words), 1)].mean())


def word_probabilities(counts: sparse.csr_array, proportions: np.ndarray, topic_words: np.ndarray) -> np.ndarray:
    """The model's probability of the word at each stored entry of `counts`."""
    entries = counts.tocoo()
    word_topics = np.ascontiguousarray(topic_words.T)
    probabilities = np.empty(counts.nnz)
    step = _CHUNK_CELLS // len(topic_words) + 1
    for first in range(0, counts.nnz, step):
        some = slice(first, first + step)
        probabilities[some] = np.einsum("ek,ek->e", proportions[entries.row[some]], word_topics[entries.col[some]])
    return np.maximum(probabilities, SMALLEST_PROBABILITY)


def with_entries(counts: sparse.csr_array, values: np.ndarray) -> sparse.csr_array:
    """A matrix with `values` where `counts` has its entries."""
    return sparse.csr_array((values, counts.indices.copy(), counts.indptr.copy()), shape=counts.shape)


def residual_dispersion(
    counts: sparse.csr_array, proportions: np.ndarray, topic_words: np.ndarray, rows: np.ndarray
) -> float:
    """Pearson's statistic over its degrees of freedom: about 1 if the model holds, and more if it misses structure.

    It is summed over the documents `rows`. Cells whose expected count is tiny are left out, because their squared
    residuals are nearly always 0. The sum of count / expected is replaced by its mean, the number of cells
    (Farrington's form): a word that is used once raises its own expected count, which would pull that sum down.
    """
    n_topics, n_words = topic_words.shape
    statistic = 0.0
    n_cells = 0
    for some in np.array_split(rows, len(rows) * n_words // (8 * _CHUNK_CELLS) + 1):
        entries = counts[some].tocoo()
        tokens = np.bincount(entries.row, entries.data, len(some))[:, None] * proportions[some]
        expected = tokens.astype(np.float32) @ topic_words.astype(np.float32)
        counted = expected > _LEAST_EXPECTED
        means = expected[entries.row, entries.col]
        seen = (entries.data * (entries.data - 1 - 2 * means) / means)[means > _LEAST_EXPECTED]
        statistic += seen.sum() + (expected * counted).sum()
        n_cells += int(np.count_nonzero(counted))
    freedom = n_cells - len(rows) * n_topics * (1 + (n_words - 1) / counts.shape[0])
    return float((statistic + n_cells) / freedom) if freedom > 0 else np.nan
