"""Starting values from the words' co-occurrence.

Under the model, the leading eigenvectors of the co-occurrence matrix place the words in a simplex whose corners are
the topics. The matrix is only ever multiplied by, never formed, so memory grows with the vocabulary and not its square.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mixdiag.topics.estimation.priors import normalized

_SPARE_DIRECTIONS = 6
_POWER_STEPS = 5
_FLOOR = 0.1  # EM multiplies, so no word may start outside a topic
_ANCHOR_NOISE = 0.5
_DOUBT = 0.3  # a word with this share of the typical count is believed by half


@dataclass(frozen=True)
class WordMap:
    """Each word's place among the others. One map serves every start and every number of topics up to its size."""

    points: np.ndarray  # (words, directions), strongest direction first
    totals: np.ndarray  # (words,)


def map_words(counts: sparse.csr_array, most_topics: int) -> WordMap:
    """Find the leading eigenvectors of the scaled co-occurrence matrix by subspace iteration."""
    totals = counts.sum(axis=0).astype(np.float64)
    lengths = counts.sum(axis=1)
    weights = (lengths > 1) / np.maximum(lengths - 1, 1)
    own = weights @ counts  # a token does not co-occur with itself
    mass = (weights * (lengths - 1)) @ counts + 1e-9
    scale = 1 / np.sqrt(mass)[:, None]
    rough = sparse.csr_array((counts.data.astype(np.float32), counts.indices, counts.indptr), shape=counts.shape)
    rough_weights = weights.astype(np.float32)[:, None]  # single precision is ample for a start

    def times(vectors: np.ndarray) -> np.ndarray:
        scaled = scale * vectors
        product = rough.T @ (rough_weights * (rough @ scaled.astype(np.float32))) - own[:, None] * scaled
        return scale * (product - np.outer(mass, mass @ scaled / mass.sum()))  # less what independence explains

    size = min(most_topics - 1 + _SPARE_DIRECTIONS, counts.shape[1])
    image = np.random.default_rng(0).standard_normal((counts.shape[1], size))
    for _ in range(_POWER_STEPS):
        basis = np.linalg.qr(image)[0]
        image = times(basis)
    strengths, rotation = np.linalg.eigh(basis.T @ image)
    leading = np.argsort(-strengths)[: most_topics - 1]
    vectors = image @ rotation[:, leading] / np.sqrt(np.abs(strengths[leading]) + 1e-12)
    return WordMap(scale * vectors * np.sqrt(mass.sum()), totals)


def corner_topics(words: WordMap, n_topics: int, n_starts: int, rng: np.random.Generator) -> np.ndarray:
    """Topics (starts, K, words) from the corners of the word map. Each start perturbs the search for them anew."""
    points = np.column_stack([np.ones(len(words.totals)), words.points[:, : n_topics - 1]])
    trust = words.totals / (words.totals + _DOUBT * np.average(words.totals, weights=np.sqrt(words.totals)))
    trust = trust * rng.lognormal(0, _ANCHOR_NOISE, (n_starts, len(trust)))
    corners = points[_anchors(points, trust, n_topics)]
    topics = np.empty((n_starts, n_topics, len(points)), np.float32)
    for start, own in enumerate(np.linalg.pinv(corners)):
        shares = np.maximum(own.T @ points.T, 0) + 1e-12
        tokens = shares * (words.totals / shares.sum(axis=0))
        topics[start] = (1 - _FLOOR) * normalized(tokens + 1e-12) + _FLOOR * normalized(words.totals + 0.5)
    return topics


def _anchors(points: np.ndarray, trust: np.ndarray, n_anchors: int) -> np.ndarray:
    """Successive projection, for each row of `trust`: take the point furthest from the span of those taken."""
    distances = np.tile(np.einsum("ij,ij->i", points, points), (len(trust), 1))  # squared
    bases = np.zeros((len(trust), n_anchors, points.shape[1]))
    chosen = np.empty((len(trust), n_anchors), int)
    for anchor in range(n_anchors):
        chosen[:, anchor] = (distances * trust**2).argmax(axis=1)
        point = points[chosen[:, anchor], None]
        direction = (point - point @ bases.mT @ bases)[:, 0]
        bases[:, anchor] = direction / (np.linalg.norm(direction, axis=1, keepdims=True) + 1e-12)
        distances -= (bases[:, anchor] @ points.T) ** 2
    return chosen
