"""The default fit: several starts, of which only the best is run to the end."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from mixdiag.core.parallel import map_tasks, single_threaded_blas
from mixdiag.topics.estimation.em import MAX_ITERATIONS, Fit, default_tolerance, fit_em
from mixdiag.topics.estimation.inference import infer
from mixdiag.topics.estimation.merging import merged_start, with_spares
from mixdiag.topics.estimation.priors import default_smoothing
from mixdiag.topics.estimation.spectral import WordMap, map_words

STARTS = 3

_TRIAL_TOLERANCE = 1e-4
_SAMPLE_DOCUMENTS = 10_000
_SAMPLE_DOCUMENTS_PER_TOPIC = 500


@dataclass(frozen=True)
class BestFit:
    """The finished fit, with its topics from largest to smallest, and every start as it stood when compared."""

    fit: Fit
    trials: tuple[Fit, ...]


def sample_rows(n_documents: int, n_topics: int) -> np.ndarray:
    """Evenly spaced documents, enough to compare starts or numbers of topics on: all, unless the corpus is large."""
    size = min(n_documents, max(_SAMPLE_DOCUMENTS, _SAMPLE_DOCUMENTS_PER_TOPIC * n_topics))
    return np.arange(size) * n_documents // size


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
    words: WordMap | None = None,
) -> BestFit:
    """Fit `n_topics` topics to `counts` (documents, words): from the texts alone, unless `design` is given."""
    smoothing = default_smoothing(counts, n_topics) if smoothing is None else smoothing
    tol = tol or default_tolerance(n_topics)
    rows = sample_rows(counts.shape[0], n_topics)
    sampled = len(rows) < counts.shape[0]
    sample, sample_design = counts[rows] if sampled else counts, None if design is None else design[rows]
    final = starts == 1 and not sampled
    with single_threaded_blas():
        words = words or map_words(sample, with_spares(n_topics))
        trial_tol = tol if final else max(tol, _TRIAL_TOLERANCE)
        trial = partial(_trial, sample, sample_design, words, n_topics, trial_tol, smoothing, max_iterations)
        seeds = [None, *rng.spawn(starts - 1)]
        # A few short trials use the cores better one after another, each on all of them.
        trials = tuple(map_tasks(trial, seeds, label="Trying starts") if starts > STARTS else map(trial, seeds))
        fit = best = max(trials, key=lambda trial: trial.bound)
        if not final:
            state = best.state
            if sampled:
                means = state.gamma if design is None else design @ state.gamma
                state = replace(state, eta=infer(counts, state.topic_words, means, state.sigma).eta)
            fit = fit_em(counts, state, design, tol=tol, smoothing=smoothing, max_iterations=max_iterations)
            fit = replace(fit, iterations=best.iterations + fit.iterations)
    order = np.argsort(-fit.state.proportions.sum(axis=0), kind="stable")
    return BestFit(replace(fit, state=fit.state.reorder(order)), trials)


def _trial(
    counts: sparse.csr_array,
    design: np.ndarray | None,
    words: WordMap,
    n_topics: int,
    tol: float,
    smoothing: float,
    max_iterations: int,
    rng: np.random.Generator | None,
) -> Fit:
    start = merged_start(counts, words, n_topics, rng)
    return fit_em(counts, start, design, tol=tol, smoothing=smoothing, max_iterations=max_iterations)
