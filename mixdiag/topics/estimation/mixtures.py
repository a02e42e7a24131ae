"""Eight quick runs of a simpler topic model, side by side, each on its own part of the corpus.

The simpler model gives each document a point estimate of its proportions (smoothed probabilistic latent semantic
analysis), so that a pass of all eight costs less than one iteration of the structural model. Every word is held out of
one run, and every document out of two runs' topics.

EM cannot move a topic from where two are wasted to where one is missing. So a run begins with spare topics, which find
the missing ones, and merges the closest. Merging on gives every smaller number of topics for a few passes each.
"""

import operator
from functools import partial, reduce

import numpy as np
from scipy import sparse

from mixdiag.core.parallel import map_blocks
from mixdiag.numerics.document_vectors import LANES, get, lane_array, put
from mixdiag.numerics.kernels import kernel
from mixdiag.topics.estimation.inference import BLOCK_WORK
from mixdiag.topics.estimation.priors import normalized
from mixdiag.topics.estimation.spectral import WordMap, corner_topics

RUNS = LANES

_RUNS_WITHOUT_DOCUMENT = 2
_PRIOR_WORDS = 4.0  # imagined words of each document, shared among the topics by their size
_SMOOTHING = 0.05  # imagined uses of each word, as a share of the mean word's uses
_SMOOTHING_RANGE = (1.0, 4.0)
_MOMENTUM = 0.8  # halves the passes that are needed
_TINY = 1e-6  # tokens; keeps single precision away from zero


@kernel
def _em_pass(
    momentum: float,
    starts: np.ndarray,
    words: np.ndarray,
    counts: np.ndarray,
    word_topics: np.ndarray,
    prior: np.ndarray,
    weights: np.ndarray,
    fitted: np.ndarray,
    proportions: np.ndarray,
    word_sums: np.ndarray,
    probabilities: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Update `proportions`, and add to `word_sums`, which times `word_topics` gives the expected counts.

    The first three arrays are a CSR matrix, and the last axis of all but the first two is the run. Each document has an
    even number of entries, which are taken in pairs. `fitted` keeps EM's own proportions, before `momentum` carries
    them on as in `_push`. `probabilities` receives each entry's probability before the update; `totals` is work space.
    """
    n_topics = len(prior)
    for document in range(len(proportions)):
        entries = range(starts[document], starts[document + 1], 2)
        weight = get(weights, document)
        zero = 0.0 * weight
        for entry in entries:
            first = second = zero
            for k in range(n_topics):
                share = get(proportions, (document, k))
                first = first + share * get(word_topics, (words[entry], k))
                second = second + share * get(word_topics, (words[entry + 1], k))
            put(probabilities, entry, first)
            put(probabilities, entry + 1, second)

        length = zero + _PRIOR_WORDS
        for k in range(n_topics):
            put(totals, k, zero)
        for entry in entries:
            word, next_word = words[entry], words[entry + 1]
            first = get(counts, entry) / get(probabilities, entry)
            second = get(counts, entry + 1) / get(probabilities, entry + 1)
            length = length + get(counts, entry) + get(counts, entry + 1)
            for k in range(n_topics):
                total = get(totals, k) + first * get(word_topics, (word, k))
                put(totals, k, total + second * get(word_topics, (next_word, k)))
                weighted = get(proportions, (document, k)) * weight
                put(word_sums, (word, k), get(word_sums, (word, k)) + first * weighted)
                put(word_sums, (next_word, k), get(word_sums, (next_word, k)) + second * weighted)

        for k in range(n_topics):
            place = (document, k)
            new = (get(proportions, place) * get(totals, k) + get(prior, k)) / length
            put(proportions, place, new * new / (new + momentum * (get(fitted, place) - new)))
            put(fitted, place, new)


def _in_pairs(counts: sparse.csr_array) -> sparse.csr_array:
    """The same matrix, with a stored zero at the end of each row that has an odd number of entries."""
    is_odd = np.diff(counts.indptr) % 2 > 0
    ends = counts.indptr[1:][is_odd]
    starts = counts.indptr + np.append(0, is_odd.cumsum())
    return sparse.csr_array((np.insert(counts.data, ends, 0), np.insert(counts.indices, ends, 0), starts), counts.shape)


def _push(new: np.ndarray, old: np.ndarray, momentum: float, out: np.ndarray) -> None:
    """Go on from `new` in the direction it came from: about new * (new / old) ** momentum, but bounded."""
    np.divide(old, new, out=out)
    out *= momentum
    out += 1 - momentum
    np.divide(new, out, out=out)


class Runs:
    """The state of `RUNS` runs, which `advance` and `merge` change."""

    def __init__(self, counts: sparse.csr_array, words: WordMap, n_topics: int, rng: np.random.Generator) -> None:
        n_documents = counts.shape[0]
        self._lengths = counts.sum(axis=1).astype(np.float32)
        counts = _in_pairs(counts)
        entries = np.repeat(np.arange(counts.nnz), counts.data.astype(np.int64))
        unseen_by = rng.integers(RUNS, size=len(entries))  # for each token
        self._held_out = entries * RUNS + unseen_by  # as flat indices of (entries, runs)
        self._held_out_words = counts.indices.take(entries) * RUNS + unseen_by
        self._counts = _vectors(np.broadcast_to(counts.data.astype(np.float32)[:, None], (counts.nnz, RUNS)))
        np.subtract.at(self._counts.reshape(-1), self._held_out, np.float32(1))
        self._starts = counts.indptr.astype(np.int64)
        self._words = counts.indices.astype(np.uint64)
        self._weights = _vectors(
            (rng.permutation(n_documents)[:, None] + np.arange(RUNS)) % RUNS >= _RUNS_WITHOUT_DOCUMENT
        )
        self._frequencies = normalized(words.totals + _TINY).astype(np.float32)
        self._smoothing = float(np.clip(_SMOOTHING * words.totals.mean(), *_SMOOTHING_RANGE))
        self._probabilities = lane_array(counts.nnz, dtype=np.float32)
        self._word_topics = _vectors(corner_topics(words, n_topics, RUNS, rng).T)
        self._proportions = _vectors(np.full((n_documents, n_topics, RUNS), 1 / n_topics, np.float32))
        self._shares = np.full((n_topics, RUNS), 1 / n_topics, np.float32)

    @property
    def topic_words(self) -> np.ndarray:
        """(runs, K, words)"""
        return np.ascontiguousarray(self._word_topics.T)

    @property
    def proportions(self) -> np.ndarray:
        """(runs, K, documents)"""
        return np.ascontiguousarray(self._proportions.T)

    def held_out(self) -> float:
        """The mean log probability of a word under the run that did not see it, at the last pass."""
        return float(np.log(self._probabilities.take(self._held_out)).mean(dtype=float))

    def held_out_one_topic(self) -> float:
        """The same under plain word frequencies, to which each run's topics add up."""
        frequencies = np.einsum("vkr,kr->vr", self._word_topics, self._shares)
        return float(np.log(frequencies).take(self._held_out_words).mean(dtype=float))

    def advance(self, passes: int) -> None:
        """Make this many passes of EM. The last two have no momentum, so that they use and leave true probabilities."""
        n_words, n_topics, _ = self._word_topics.shape
        n_blocks = 2 if len(self._words) * n_topics > 2 * BLOCK_WORK else 1
        edges = np.linspace(0, len(self._proportions), n_blocks + 1).astype(int)
        word_sums = lane_array(n_blocks, n_words, n_topics, dtype=np.float32)
        ones = np.ones(n_words, np.float32)
        fitted = _vectors(self._proportions)
        fitted_words = self._word_topics.copy()

        def one_pass(momentum: float, block: int) -> np.ndarray:
            first, end = edges[block : block + 2]
            word_sums[block] = 0
            data = self._starts[first : end + 1], self._words, self._counts
            model = self._word_topics, _PRIOR_WORDS * self._shares, self._weights[first:end]
            outputs = fitted[first:end], self._proportions[first:end], word_sums[block], self._probabilities
            _em_pass(momentum, *data, *model, *outputs, lane_array(n_topics, dtype=np.float32))
            return word_sums[block]

        for done in range(passes):
            momentum = _MOMENTUM if done < passes - 2 else 0.0
            tokens = reduce(operator.iadd, map_blocks(partial(one_pass, momentum), range(n_blocks)))
            tokens *= self._word_topics
            sizes = (ones @ tokens.reshape(len(tokens), -1)).reshape(-1, RUNS) + _TINY
            self._shares = sizes / sizes.sum(axis=0)
            imagined = self._smoothing * self._shares + _TINY
            tokens += imagined
            tokens /= sizes + len(tokens) * imagined
            _push(tokens, fitted_words, momentum, out=self._word_topics)
            fitted_words[:] = tokens

    def merge(self, n_topics: int) -> None:
        """In each run, merge the closest topics until `n_topics` are left."""
        proportions = self.proportions
        topic_words = self.topic_words
        sizes = proportions @ self._lengths
        roots = np.sqrt(topic_words + self._frequencies)  # which mute the rare words
        members = _merged(sizes, (proportions * self._lengths) @ proportions.mT, roots @ roots.mT, n_topics)
        members = members.astype(np.float32)
        self._word_topics = _vectors((normalized(members * sizes[:, None]) @ topic_words).T)
        self._proportions = _vectors((members @ proportions).T)
        self._shares = np.ascontiguousarray(normalized((members * sizes[:, None]).sum(axis=2)).T)


def _merged(sizes: np.ndarray, products: np.ndarray, overlaps: np.ndarray, n_topics: int) -> np.ndarray:
    """Which of the old topics each merged one holds: (runs, `n_topics`, old topics).

    Merging costs little if the two have the same words (`overlaps`), or if documents use them in a fixed ratio (the
    cross `products` of their proportions).
    """
    runs = np.arange(RUNS)
    members = np.tile(np.eye(sizes.shape[1]), (RUNS, 1, 1))
    while (current := members.shape[1]) > n_topics:
        parts = members * sizes[:, None]
        size = parts.sum(axis=2, keepdims=True)
        share = size / (size + size.mT)
        product = members @ products @ members.mT
        overlap = (parts / size) @ overlaps @ (parts / size).mT
        unevenness = share.mT**2 * product.diagonal(0, 1, 2)[..., None] - share * share.mT * product
        distance = overlap.diagonal(0, 1, 2)[..., None] - overlap
        loss = (unevenness + unevenness.mT) * (distance + distance.mT)
        loss[:, np.tri(current, dtype=bool)] = np.inf
        kept, dropped = np.divmod(loss.reshape(RUNS, -1).argmin(axis=1), current)
        members[runs, kept] += members[runs, dropped]
        members[runs, dropped] = members[:, -1]
        members = members[:, :-1]
    return members


def _vectors(values: np.ndarray) -> np.ndarray:
    array = lane_array(*values.shape[:-1], dtype=np.float32)
    array[:] = values
    return array
