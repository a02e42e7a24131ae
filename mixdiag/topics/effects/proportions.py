"""Topic proportions in a form that can be regressed, and how much they owe to the estimated topic words.

The model's own proportions are pulled toward their prior: without covariates that shrinks every effect, and with them
it invents effects. But a document's expected word shares are linear in its proportions, so least squares on the word
shares gives an estimate with no pull at all, however short the document.
"""

from functools import partial

import numpy as np
from scipy import sparse

from mixdiag.core.parallel import map_tasks
from mixdiag.topics.em import fit_em
from mixdiag.topics.inference import State

_SPLITS = 5
_MOST_DOCUMENTS = 2500  # in one refit
_REFIT_TOLERANCE = 1e-6


def unbiased_proportions(counts: sparse.csr_array, state: State) -> np.ndarray:
    """Documents x topics. Rows sum to 1; single entries may lie outside 0 to 1, and only their means are of use."""
    return counts @ _word_scores(state) / counts.sum(axis=1)[:, None]


def _word_scores(state: State) -> np.ndarray:
    """Words x topics: the weighted least-squares coordinates of a document that consists of that one word."""
    weighted = state.topic_words / (state.proportions.mean(axis=0) @ state.topic_words)
    return weighted.T @ np.linalg.pinv(weighted @ state.topic_words.T, hermitian=True)


def topic_errors(counts: sparse.csr_array, state: State, smoothing: float, rng: np.random.Generator) -> np.ndarray:
    """Refits x topics x topics: matrices E such that effects b have errors like `b @ E`, from the topic words alone.

    The topics are fitted again on parts of the corpus, and written as mixtures of the full fit's topics.
    """
    n_documents = counts.shape[0]
    size = min(n_documents // 2, _MOST_DOCUMENTS)
    parts = []
    for _ in range(_SPLITS):
        # Shuffled by their words, so that the order and the names of the documents do not matter.
        order = np.argsort(counts @ rng.random(counts.shape[1]) % 1, kind="stable")
        parts += [order[:size], order[-size:]]
    starts = [(counts[rows], state.take(rows)) for rows in parts]
    refit = partial(_refit, smoothing=smoothing * size / n_documents)
    mixtures = np.array(list(map_tasks(refit, starts, label="Resampling topics"))) @ _word_scores(state)
    return (mixtures - mixtures.mean(axis=0)) * np.sqrt(size / (n_documents - size) * _SPLITS / (_SPLITS - 0.5))


def _refit(start: tuple[sparse.csr_array, State], smoothing: float) -> np.ndarray:
    return fit_em(*start, tol=_REFIT_TOLERANCE, smoothing=smoothing).state.topic_words
