"""Topic proportions in a form that can be regressed, and how much they owe to the estimated topic words.

The model's own proportions are pulled toward their prior: without covariates that shrinks every effect, and with them
it invents effects. But a document's expected word shares are linear in its proportions, so least squares on the word
shares gives an estimate with no pull at all, however short the document.

That estimate takes its scale from the topics: if they lie too close together, every effect is too large. Smoothing
draws them together, and so does a small corpus. Both are undone here.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from mixdiag.features import Corpus
from mixdiag.topics.estimation.counts import Sorted
from mixdiag.topics.estimation.em import fit_em
from mixdiag.topics.estimation.inference import Documents, State
from mixdiag.topics.estimation.priors import normalized, smoothed_counts
from mixdiag.topics.estimation.starts import map_fits

_SPLITS = 5
_MOST_DOCUMENTS = 2500  # in one refit
_REFIT_TOLERANCE = 1e-6
_LAPLACE_SPREAD = 0.035  # the Laplace approximation spreads topics by about this share, which offsets as much pull
_WHOLE_PULL = 1.5  # times what halving shows, since the pull falls more slowly than 1 / documents
_MOST_SHRINKAGE = 0.7  # of any contrast of topics; beyond it, no more is undone than halving shows


@dataclass(frozen=True)
class Measured:
    """Rows of `proportions` sum to 1; single entries may lie outside 0 to 1, and only their means are of use."""

    proportions: np.ndarray  # documents x topics
    errors: np.ndarray | None = None  # refits x topics x topics: effects b have errors like `b @ errors[r]`


def measure_topics(corpus: Corpus, state: State, smoothing: float, rng: np.random.Generator | None) -> Measured:
    """Each document's proportions. With `rng`, the topics are fitted again on halves of the corpus (a jackknife)."""
    counts = corpus.counts
    if rng is not None:  # the topics' scale is the last thing to settle, and the halves must not seem to move it
        state = fit_em(counts, state, tol=_REFIT_TOLERANCE, smoothing=smoothing).state
    scores = word_scores(_unsmoothed_words(counts, state), state.proportions.mean(axis=0))
    proportions = counts @ scores / counts.sum(axis=1)[:, None]
    if rng is None:
        return Measured(proportions)
    n_documents, n_topics = proportions.shape
    size = min(n_documents // 2, _MOST_DOCUMENTS)
    parts = []
    by_words = Sorted.of(counts, corpus.words).rows
    for _ in range(_SPLITS):
        order = rng.permutation(by_words)  # so that the order and the names of documents and words do not matter
        parts += [order[:size], order[-size:]]
    refit = partial(_refit, smoothing=smoothing * size / n_documents)
    starts = [(counts[rows], state.take(rows)) for rows in parts]
    refitted = map_fits(refit, starts, work=starts[0][0].nnz * n_topics, label="Resampling topics")
    mixtures = np.array(refitted) @ scores  # of the full fit's topics

    to_full_size = size / (n_documents - size)
    shift = (mixtures.mean(axis=0) - np.eye(n_topics)) * to_full_size
    errors = (mixtures - mixtures.mean(axis=0)) * np.sqrt(to_full_size * len(parts) / (len(parts) - 1))
    return Measured(proportions + _share_undone(shift) * proportions @ shift, errors)


def _share_undone(shift: np.ndarray) -> float:
    """The multiple of the halves' mean `shift` (topics, topics) by which a small corpus draws its topics together."""
    pull = -np.trace(shift) / (len(shift) - 1)
    if pull <= _LAPLACE_SPREAD:
        return 0.0
    strongest = -np.linalg.eigvals(shift).real.min()
    return float((1 - _LAPLACE_SPREAD / pull) * np.clip(_MOST_SHRINKAGE / strongest, 1, _WHOLE_PULL))


def word_scores(topic_words: np.ndarray, topic_shares: np.ndarray) -> np.ndarray:
    """Words x topics: the weighted least-squares proportions of a document that consists of that one word."""
    weighted = topic_words / (topic_shares @ topic_words)
    return weighted.T @ np.linalg.pinv(weighted @ topic_words.T, hermitian=True)


def _unsmoothed_words(counts: sparse.csr_array, state: State) -> np.ndarray:
    """Each topic's words as the model assigns them, before smoothing. `state` has no covariates."""
    means = np.broadcast_to(state.gamma[0], state.eta.shape)
    expected = Documents(counts).e_step(
        state.topic_words, means, state.sigma, state.eta, tolerance=1e-3, word_counts=True
    )
    return normalized(smoothed_counts(expected.word_counts, 0))


def _refit(start: tuple[sparse.csr_array, State], smoothing: float) -> np.ndarray:
    return _unsmoothed_words(start[0], fit_em(*start, tol=_REFIT_TOLERANCE, smoothing=smoothing).state)
