"""Count corpora simulated from the model."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mixdiag.topics.estimation.inference import to_proportions
from mixdiag.topics.estimation.priors import neutral_covariance, normalized


@dataclass(frozen=True)
class SimulatedCounts:
    """A simulated corpus and the truth behind it."""

    counts: sparse.csr_array  # (documents, words); a rare word may never occur
    topic_words: np.ndarray  # (K, words)
    proportions: np.ndarray  # (documents, K)


def simulate_counts(
    rng: np.random.Generator,
    *,
    n_documents: int = 2100,
    n_topics: int = 4,
    n_words: int = 900,
    length: float = 128,
    concentration: float = 0.1,
    means: np.ndarray | None = None,
    sigma: np.ndarray | None = None,
    topic_words: np.ndarray | None = None,
) -> SimulatedCounts:
    """Draw topics from a Dirichlet(`concentration`), log odds from Normal(`means`, `sigma`), and then the words.

    `means` is (documents, K - 1), zero by default; `sigma` defaults to independent log weights of variance 1. Lengths
    are negative binomial with mean `length` and a coefficient of variation near 0.4. Given arrays set the sizes.
    """
    if means is None:
        means = np.zeros((n_documents, (n_topics if topic_words is None else len(topic_words)) - 1))
    n_documents = len(means)
    n_topics = means.shape[1] + 1
    if topic_words is None:
        topic_words = normalized(rng.gamma(concentration, size=(n_topics, n_words)))
    root = np.linalg.cholesky(neutral_covariance(n_topics) if sigma is None else sigma)
    proportions = to_proportions(means + rng.standard_normal(means.shape) @ root.T)
    lengths = 1 + rng.poisson(rng.gamma(6, (length - 1) / 6, n_documents))
    tokens = rng.multinomial(lengths, proportions)
    counts = sparse.csr_array((n_documents, topic_words.shape[1]))
    for words, used in zip(topic_words, tokens.T, strict=True):
        drawn = rng.permutation(np.repeat(np.arange(len(words), dtype=np.int32), rng.multinomial(used.sum(), words)))
        starts = np.concatenate([[0], used.cumsum()])
        part = sparse.csr_array((np.ones(len(drawn)), drawn, starts), shape=counts.shape)
        part.sum_duplicates()
        counts = counts + part
    return SimulatedCounts(counts, topic_words, proportions)
