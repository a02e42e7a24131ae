"""A start that begins with too many topics and merges the closest.

EM cannot move a topic from where two are wasted to where one is missing. A few iterations with spare topics find the
missing ones, and merging then removes the waste.
"""

from itertools import islice
from math import ceil

import numpy as np
from scipy import sparse

from mixdiag.topics.estimation.em import iterates
from mixdiag.topics.estimation.inference import Documents, State
from mixdiag.topics.estimation.priors import neutral_covariance, normalized
from mixdiag.topics.estimation.spectral import WordMap, corner_topics

_ITERATIONS = 10
_SMOOTHING = 1.0
_COMMON_SHARE = 0.3  # of the corpus's word frequencies, added before topics are compared: it mutes rare words
_LOOSENING = 0.05


def with_spares(n_topics: int) -> int:
    """The number of topics that a start for `n_topics` begins with: 7 for 4, 16 for 10, 27 for 20."""
    return n_topics + ceil(min(0.6 * n_topics, 5 + 0.1 * n_topics))


def merged_start(
    counts: sparse.csr_array, words: WordMap, n_topics: int, rng: np.random.Generator | None = None
) -> State:
    """A starting state for `n_topics`; `words` must reach to `with_spares(n_topics)`."""
    most = min(with_spares(n_topics), counts.shape[1])
    eta, gamma = np.zeros((counts.shape[0], most - 1)), np.zeros((1, most - 1))
    state = State(corner_topics(words, most, rng), eta, gamma, neutral_covariance(most))
    steps = iterates(Documents(counts), state, np.ones((len(eta), 1)), _SMOOTHING)
    state, _ = next(islice(steps, _ITERATIONS - 1, None))

    frequencies = normalized(words.totals + 1e-9)
    topic_words, members = _merge(state, counts.sum(axis=1), frequencies, n_topics)
    weights = np.log(state.proportions @ members + 1e-300)
    eta = weights[:, :-1] - weights[:, -1:]
    mean = eta.mean(axis=0, keepdims=True)
    sigma = (eta - mean).T @ (eta - mean) / len(eta) + 0.3 * neutral_covariance(n_topics)  # modes vary too little
    return State((1 - _LOOSENING) * topic_words + _LOOSENING * frequencies, eta, mean, sigma)


def _merge(state: State, lengths: np.ndarray, frequencies: np.ndarray, n_topics: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the merged topics (K, words), and which of the old ones each holds (old topics, K)."""
    proportions = state.proportions
    old_sizes, old_products = lengths @ proportions, proportions.T @ (proportions * lengths[:, None])
    members = np.eye(len(old_sizes))
    while True:
        sizes, products = old_sizes @ members, members.T @ old_products @ members
        topic_words = (members.T * old_sizes) @ state.topic_words / sizes[:, None]
        if len(sizes) == n_topics:
            return topic_words, members
        # Merging costs little if the two have the same words, or if documents use them in a fixed ratio.
        share, own = sizes[:, None] / (sizes[:, None] + sizes), products.diagonal()
        unevenness = share.T**2 * own[:, None] + share**2 * own - 2 * share * share.T * products
        roots = np.sqrt(topic_words + _COMMON_SHARE * frequencies)
        overlap = roots @ roots.T
        loss = unevenness * (overlap.diagonal()[:, None] + overlap.diagonal() - 2 * overlap)
        loss[np.tril_indices_from(loss)] = np.inf
        kept, dropped = np.unravel_index(loss.argmin(), loss.shape)
        members[:, kept] += members[:, dropped]
        members = np.delete(members, dropped, axis=1)
