"""The default fit: EM from the consensus of several quick starts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from typing import TypeVar

import numpy as np
from scipy import sparse

from mixdiag.core.parallel import map_blocks, map_tasks, single_threaded_blas
from mixdiag.topics.estimation.em import MAX_ITERATIONS, Fit, default_tolerance, fit_em
from mixdiag.topics.estimation.inference import State, infer
from mixdiag.topics.estimation.matching import Consensus, correlations
from mixdiag.topics.estimation.mixtures import RUNS, Runs
from mixdiag.topics.estimation.priors import neutral_covariance
from mixdiag.topics.estimation.spectral import WordMap, map_words

Item = TypeVar("Item")
Value = TypeVar("Value")

STARTS = 2 * RUNS
RESAMPLES = 10

_PASSES = 8  # of a start before its spare topics are merged, and again after
_MOST_SPARES = 12
_MERGED_AT_ONCE = 8  # more are merged in two halves
_PASSES_BETWEEN = 3
_SAMPLE_DOCUMENTS = 10_000
_SAMPLE_DOCUMENTS_PER_TOPIC = 500
_RESAMPLE_FOLDS = 5
_WIDENING = 1.5  # of the starts' log odds, which their prior and their average have drawn together
_ADDED_SPREAD = 0.7  # point estimates vary less than the proportions do
_CLUSTER_WORK = 20_000_000  # entries times topics, from which a task repays sending it to another machine


@dataclass(frozen=True)
class Starts:
    """Where the starts ended."""

    topic_words: np.ndarray  # (starts, K, words)
    proportions: np.ndarray  # (starts, K, sampled documents)
    rows: np.ndarray  # the sampled documents
    held_out: float  # the mean log probability of a word that a start did not see
    held_out_one_topic: float


@dataclass(frozen=True)
class Topics:
    """The finished fit, with its topics from largest to smallest, and its starts."""

    fit: Fit
    starts: Starts
    agreement: float  # among the starts
    tol: float

    def start_correlations(self) -> np.ndarray:
        """(starts, K): how well each topic's proportions correlate with those of its best match in each start."""
        final = self.fit.state.proportions[self.starts.rows].T
        return np.array([correlations(final, start).max(axis=1) for start in self.starts.proportions])


def sample_rows(n_documents: int, n_topics: int) -> np.ndarray:
    """Evenly spaced documents, enough to find topics or their number on: all, unless the corpus is large."""
    size = min(n_documents, max(_SAMPLE_DOCUMENTS, _SAMPLE_DOCUMENTS_PER_TOPIC * n_topics))
    return np.arange(size) * n_documents // size


def map_fits(function: Callable[[Item], Value], items: Sequence[Item], *, work: int, label: str) -> list[Value]:
    """Run independent fits on threads, or as tasks for a cluster if each has much `work` (entries times topics)."""
    return list(map_tasks(function, items, label=label) if work > _CLUSTER_WORK else map_blocks(function, items))


def fit_topics(
    counts: sparse.csr_array,
    n_topics: int,
    rng: np.random.Generator,
    design: np.ndarray | None = None,
    *,
    starts: int = STARTS,
    tol: float | None = None,
    smoothing: float | None = None,
    max_iterations: int = MAX_ITERATIONS,
) -> Topics:
    """Fit `n_topics` topics to `counts` (documents, words): from the texts alone, unless `design` is given."""
    with single_threaded_blas():
        ended = _run_starts(counts, n_topics, starts, rng)
        consensus = Consensus.of(ended.topic_words, ended.proportions)
        state = _state_of(consensus)
        if len(ended.rows) < counts.shape[0]:
            state = replace(state, eta=infer(counts, state.topic_words, state.gamma, state.sigma).eta)
        tol = tol or default_tolerance(n_topics, consensus.agreement)
        fit = fit_em(counts, state, design, tol=tol, smoothing=smoothing, max_iterations=max_iterations)
    order = np.argsort(-fit.state.proportions.sum(axis=0), kind="stable")
    return Topics(replace(fit, state=fit.state.reorder(order)), ended, consensus.agreement, tol)


def compile_kernels() -> None:
    """Fit two topics to a few counts, so that the compiled code is on disk when another process needs it."""
    rng = np.random.default_rng(0)
    fit_topics(sparse.csr_array(rng.poisson(1.0, (20, 10)).astype(np.int32)), 2, rng, max_iterations=1)


def recurrence(
    counts: sparse.csr_array,
    proportions: np.ndarray,
    students: np.ndarray,
    refit: Callable[[sparse.csr_array, int, np.random.Generator], Topics],
    numbers: Sequence[int],
    rng: np.random.Generator,
) -> np.ndarray:
    """(resamples, K): each topic's correlation with its best match, when all is done afresh on 80% of the students.

    `students` numbers each document's writer. A resample is made for each of the `numbers` of topics, and in five
    every student is left out once.
    """
    parts = []
    for resample, (n_topics, seed) in enumerate(zip(numbers, rng.spawn(len(numbers)), strict=True)):
        if resample % _RESAMPLE_FOLDS == 0:
            folds = rng.permutation(students.max() + 1)[students] % _RESAMPLE_FOLDS
        rows = np.flatnonzero(folds != resample % _RESAMPLE_FOLDS)
        rows = rows[sample_rows(len(rows), n_topics)]
        parts.append((counts[rows], proportions[rows], n_topics, seed))
    work = parts[0][0].nnz * numbers[0]
    return np.array(map_fits(partial(_recurrence, refit), parts, work=work, label="Checking stability"))


def _recurrence(
    refit: Callable[[sparse.csr_array, int, np.random.Generator], Topics],
    part: tuple[sparse.csr_array, np.ndarray, int, np.random.Generator],
) -> np.ndarray:
    counts, proportions, n_topics, rng = part
    if counts.shape[0] < 2:
        return np.zeros(proportions.shape[1])
    again = refit(counts, n_topics, rng).fit.state.proportions
    return correlations(proportions.T, again.T).max(axis=1)


def _with_spares(n_topics: int) -> int:
    """The topics that a start begins with: 7 for 4, 16 for 10, 32 for 20."""
    return n_topics + min(max(ceil(0.6 * n_topics), 3), _MOST_SPARES)


def _run_starts(counts: sparse.csr_array, n_topics: int, starts: int, rng: np.random.Generator) -> Starts:
    rows = sample_rows(counts.shape[0], n_topics)
    sample = counts[rows] if len(rows) < counts.shape[0] else counts
    most = min(_with_spares(n_topics), counts.shape[1])
    run = partial(_run_block, sample, map_words(sample, most), most, n_topics)
    blocks = map_fits(run, rng.spawn(ceil(starts / RUNS)), work=sample.nnz * most, label="Trying starts")
    topic_words, proportions, held_out = zip(*blocks, strict=True)
    with_topics, without = np.mean(held_out, axis=0).tolist()
    return Starts(np.concatenate(topic_words), np.concatenate(proportions), rows, with_topics, without)


def _run_block(
    counts: sparse.csr_array, words: WordMap, most: int, n_topics: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, tuple[float, float]]:
    runs = Runs(counts, words, most, rng)
    runs.advance(_PASSES)
    passes_between = _PASSES_BETWEEN if most - n_topics > _MERGED_AT_ONCE else 0
    if passes_between:
        runs.merge((most + n_topics) // 2)
        runs.advance(passes_between)
    runs.merge(n_topics)
    runs.advance(_PASSES - passes_between)
    return runs.topic_words, runs.proportions, (runs.held_out(), runs.held_out_one_topic())


def _state_of(consensus: Consensus) -> State:
    log_shares = np.log(consensus.proportions)
    eta = _WIDENING * (log_shares[:, :-1] - log_shares[:, -1:])
    mean = eta.mean(axis=0, keepdims=True)
    sigma = (eta - mean).T @ (eta - mean) / len(eta) + _ADDED_SPREAD * neutral_covariance(log_shares.shape[1])
    return State(consensus.topic_words, eta, mean, sigma)
