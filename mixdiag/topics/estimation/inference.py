"""The E-step: what the model believes about each document, given its parameters."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy import sparse

from mixdiag.core.parallel import map_blocks
from mixdiag.numerics.document_vectors import LANES, lane_array
from mixdiag.topics.estimation.laplace import INVERSE_PIVOT, MEAN, POINT, solve_batches, workspace

EXACT = 1e-12
"""The Newton decrement at which a mode is as good as exact."""

SMALLEST_PROBABILITY = 1e-40

BLOCK_WORK = 100_000
"""In entries times topics: the least that repays handing a block of documents to a thread."""

_MOST_BLOCKS = 32
_FEW_BLOCKS = 2  # small blocks are only worth it to occupy a second core


@dataclass(frozen=True)
class State:
    """A model with K topics, and its documents' modes. Log odds are taken against the last topic."""

    topic_words: np.ndarray  # (K, words); rows sum to 1
    eta: np.ndarray  # (documents, K - 1)
    gamma: np.ndarray  # (design columns, K - 1)
    sigma: np.ndarray  # (K - 1, K - 1)

    @property
    def proportions(self) -> np.ndarray:
        """(documents, K)"""
        return to_proportions(self.eta)

    def take(self, rows: np.ndarray) -> "State":
        """The same model with some of its documents, to start a fit on them from."""
        return replace(self, eta=self.eta[rows])

    def reorder(self, order: np.ndarray) -> "State":
        """The same model, with topic `order[k]` as topic k."""
        picks = np.eye(len(order))[:-1, order]
        change = picks[:, :-1] - picks[:, -1:]
        return State(self.topic_words[order], self.eta @ change, self.gamma @ change, change.T @ self.sigma @ change)


@dataclass(frozen=True)
class Posterior:
    """The Laplace approximation to each document's log odds."""

    eta: np.ndarray  # (documents, K - 1): the modes
    bounds: np.ndarray  # (documents,): each one's approximate log marginal likelihood
    covariances: np.ndarray  # (documents, K - 1, K - 1); empty unless asked for
    repaired: int  # documents whose Hessian was not positive definite

    @property
    def proportions(self) -> np.ndarray:
        """(documents, K)"""
        return to_proportions(self.eta)


@dataclass(frozen=True)
class Expectations:
    """What the M-step needs."""

    posterior: Posterior
    word_counts: np.ndarray  # (K, words); empty unless asked for
    covariance_sum: np.ndarray  # (K - 1, K - 1)


def to_proportions(eta: np.ndarray) -> np.ndarray:
    """Turn log odds (..., K - 1) into proportions (..., K)."""
    odds = np.concatenate([eta, np.zeros((*eta.shape[:-1], 1))], axis=-1)
    odds -= odds.max(axis=-1, keepdims=True)
    np.exp(odds, out=odds)
    return odds / odds.sum(axis=-1, keepdims=True)


class Documents:
    """A count matrix as the kernel takes it: in batches of `LANES` documents, from the widest down."""

    def __init__(self, counts: sparse.csr_array) -> None:
        self.n_documents, self.n_words = counts.shape
        widths = np.diff(counts.indptr)
        order = np.argsort(-widths, kind="stable")
        self._widths = widths[order[::LANES]]
        self._starts = np.r_[0, np.cumsum(self._widths, dtype=np.int64)]
        self._order = np.resize(order, (len(self._widths), LANES))  # spare lanes have no words, and any prior
        self._places = np.empty_like(order)
        self._places[order] = np.arange(len(order))
        batches, lanes = np.divmod(self._places, LANES)
        first_cells = (self._starts[batches] - counts.indptr[:-1]) * LANES + lanes
        cells = np.repeat(first_cells, widths) + np.arange(0, counts.nnz * LANES, LANES)
        self._rows = np.zeros((self._starts[-1], LANES), np.int64)
        self._rows.reshape(-1)[cells] = counts.indices
        self._counts = np.zeros(self._rows.shape)
        self._counts.reshape(-1)[cells] = counts.data
        self._mixtures = np.empty_like(self._counts)
        self._blocks: dict[int, list[slice]] = {}

    def blocks(self, n_topics: int) -> list[slice]:
        """The batches, cut into blocks of equal work that do not depend on the cores."""
        if n_topics not in self._blocks:
            work = np.cumsum(np.r_[0, self._widths + n_topics]) * n_topics * LANES
            least = max(BLOCK_WORK, 20 * self.n_words * n_topics)  # each block has its own sums for every word
            n_blocks = min(2 ** int(np.log2(max(work[-1] / least, 1))), _MOST_BLOCKS)
            n_blocks = max(min(n_blocks, _FEW_BLOCKS), n_blocks // 2)
            edges = np.searchsorted(work, np.linspace(0, work[-1], n_blocks + 1))
            self._blocks[n_topics] = [slice(*pair) for pair in pairwise(edges.tolist())]
        return self._blocks[n_topics]

    def e_step(
        self,
        topic_words: np.ndarray,
        means: np.ndarray,
        sigma: np.ndarray,
        eta: np.ndarray,
        *,
        tolerance: float,
        word_counts: bool = False,
        bounds: bool = False,
        covariances: bool = False,
    ) -> Expectations:
        """Solve every document, starting from `eta`; the flags say what to work out beside the modes."""
        n_topics = len(topic_words)
        n_words = self.n_words
        n_documents = self.n_documents
        free = n_topics - 1
        shapes = topic_words.shape, means.shape, eta.shape, sigma.shape
        if shapes != ((n_topics, n_words), (n_documents, free), (n_documents, free), (free, free)):
            # The kernel checks no index, and would read and write outside its arrays.
            raise ValueError(f"Parameters of shapes {shapes} do not fit {n_documents} documents of {n_words} words.")
        groups = -(-n_topics // LANES)
        word_topics = lane_array(n_words, groups)
        flat = word_topics.reshape(n_words, -1)
        np.maximum(topic_words.T, SMALLEST_PROBABILITY, out=flat[:, :n_topics])
        flat[:, n_topics:] = 0
        precision = np.ascontiguousarray(np.linalg.inv(sigma))
        n_batches = len(self._widths)
        solved = lane_array(n_batches, 3, free)
        solved[:, POINT] = eta.take(self._order, axis=0).mT
        solved[:, MEAN] = means.take(self._order, axis=0).mT
        repaired = (np.arange(n_batches * LANES) < n_documents).reshape(-1, LANES).astype(float)
        lower = np.zeros((n_batches * covariances, free, free, LANES))

        def solve(block: slice) -> tuple[np.ndarray, np.ndarray]:
            word_sums = lane_array(n_words, groups * word_counts)
            word_sums[:] = 0
            spreads = lower[block] if covariances else np.zeros((1, free, free, LANES))
            data = self._starts[block.start :], self._rows, self._counts
            outputs = solved[block], repaired[block], self._mixtures, spreads, word_sums
            work = workspace(groups, int(self._widths[block].max(initial=0)))
            solve_batches(*data, word_topics, precision, float(tolerance), *outputs, *work)
            return word_sums, spreads.sum(axis=(0, 3))

        blocks = map_blocks(solve, self.blocks(n_topics))
        word_sums, covariance_sum = next(blocks)
        for more_words, more_covariance in blocks:
            word_sums += more_words
            covariance_sum += more_covariance
        word_sums *= word_topics[:, : word_sums.shape[1]]
        posterior = Posterior(
            eta=self._by_document(solved[:, POINT]),
            bounds=self._bounds(solved, sigma, precision) if bounds else np.empty(0),
            covariances=_symmetric(self._by_document(lower)) if covariances else lower[..., 0],
            repaired=int(np.count_nonzero(repaired)),
        )
        expected = np.ascontiguousarray(word_sums.reshape(n_words, -1).T[:n_topics])
        return Expectations(posterior, expected, _symmetric(covariance_sum))

    def _by_document(self, values: np.ndarray) -> np.ndarray:
        """From (batches, ..., LANES) to (documents, ...), in the order of the input."""
        return np.moveaxis(values, -1, 1).reshape(-1, *values.shape[1:-1]).take(self._places, axis=0)

    def _bounds(self, solved: np.ndarray, sigma: np.ndarray, precision: np.ndarray) -> np.ndarray:
        """Each document's Laplace approximation, after the E-step that gave `solved`."""
        away = solved[:, POINT] - solved[:, MEAN]
        bounds = (np.log(solved[:, INVERSE_PIVOT]) - away * (precision @ away)).sum(axis=1) / 2
        firsts = self._starts[:-1][self._widths > 0]
        bounds[: len(firsts)] += np.add.reduceat(self._counts * np.log(self._mixtures), firsts)
        return self._by_document(bounds) - np.linalg.slogdet(sigma)[1] / 2


def _symmetric(lower: np.ndarray) -> np.ndarray:
    return lower + np.tril(lower, -1).mT


def infer(
    counts: sparse.csr_array,
    topic_words: np.ndarray,
    means: np.ndarray,
    sigma: np.ndarray,
    *,
    start: np.ndarray | None = None,
    covariances: bool = False,
) -> Posterior:
    """Each document's posterior under the prior Normal(`means`, `sigma`); `means` is one row, or one per document.

    Without `start` the search begins at the prior mean, so a document's result depends on no other document.
    """
    means = np.broadcast_to(means, (counts.shape[0], len(sigma)))
    eta = means if start is None else start
    solve = Documents(counts).e_step
    return solve(topic_words, means, sigma, eta, tolerance=EXACT, bounds=True, covariances=covariances).posterior
