"""The E-step: what the model believes about each document, given its parameters."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from mixdiag.core.parallel import map_blocks
from mixdiag.numerics.document_vectors import LANES, lane_array
from mixdiag.topics.estimation.laplace import solve_documents, workspace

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
    """A count matrix in the kernel's types."""

    def __init__(self, counts: sparse.csr_array) -> None:
        self.starts = counts.indptr.astype(np.int64)
        self.words = np.ascontiguousarray(counts.indices, dtype=np.int32)
        self.counts = np.ascontiguousarray(counts.data, dtype=np.float64)
        self.n_words = counts.shape[1]
        self.widths = np.diff(self.starts)
        self._blocks: dict[int, list[np.ndarray]] = {}

    def blocks(self, n_topics: int) -> list[np.ndarray]:
        """The documents from the widest down, cut into blocks of equal work that do not depend on the cores."""
        if n_topics not in self._blocks:
            order = np.argsort(-self.widths, kind="stable")
            work = np.cumsum(np.r_[0, self.widths[order] + n_topics]) * n_topics
            least = max(BLOCK_WORK, 20 * self.n_words * n_topics)  # each block has its own sums for every word
            n_blocks = min(2 ** int(np.log2(max(work[-1] / least, 1))), _MOST_BLOCKS)
            n_blocks = max(min(n_blocks, _FEW_BLOCKS), n_blocks // 2)
            self._blocks[n_topics] = np.split(
                order, np.searchsorted(work, np.arange(1, n_blocks) * work[-1] / n_blocks)
            )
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
        n_documents = len(self.widths)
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
        means = np.require(means, np.float64, ["C", "W"])
        modes = np.array(eta, dtype=np.float64, order="C")
        each_bound = np.empty(n_documents * bounds)
        each_covariance = np.empty((n_documents * covariances, free, free))

        def solve(block: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
            word_sums = lane_array(n_words * word_counts, groups)
            covariance_sum = np.zeros((free, free, LANES))
            word_sums[:] = 0
            data = block, self.starts, self.words, self.counts
            model = word_topics, means, precision, float(tolerance)
            outputs = modes, word_sums, covariance_sum, each_covariance, each_bound
            work = workspace(groups, int(self.widths[block[0]]) if len(block) else 0)
            return word_sums, covariance_sum, solve_documents(*data, *model, *outputs, *work)

        blocks = map_blocks(solve, self.blocks(n_topics))
        word_sums, covariance_sum, repaired = next(blocks)
        for more_words, more_covariance, more_repaired in blocks:
            word_sums += more_words
            covariance_sum += more_covariance
            repaired += more_repaired
        if bounds:
            each_bound -= np.linalg.slogdet(sigma)[1] / 2
        word_sums *= word_topics[: len(word_sums)]
        expected = np.ascontiguousarray(word_sums.reshape(-1, groups * LANES).T[:n_topics])
        lower = covariance_sum.sum(axis=2)
        posterior = Posterior(modes, each_bound, each_covariance, repaired)
        return Expectations(posterior, expected, lower + lower.T - np.diag(lower.diagonal()))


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
