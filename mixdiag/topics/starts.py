"""The default fit: several starts, of which only the best is run to the end."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from mixdiag.core.parallel import map_tasks, single_threaded_blas
from mixdiag.topics.em import MAX_ITERATIONS, TOLERANCE, Fit, fit_em
from mixdiag.topics.priors import SMOOTHING
from mixdiag.topics.spectral import WordMap, map_words, spectral_start

STARTS = 4

_TRIAL_TOLERANCE = 1e-4


@dataclass(frozen=True)
class BestFit:
    """The finished fit, with its topics from largest to smallest, and every start as it stood when compared."""

    fit: Fit
    trials: tuple[Fit, ...]


def fit_topics(
    counts: sparse.csr_array,
    n_topics: int,
    rng: np.random.Generator,
    design: np.ndarray | None = None,
    *,
    starts: int = STARTS,
    tol: float = TOLERANCE,
    smoothing: float = SMOOTHING,
    max_iterations: int = MAX_ITERATIONS,
    words: WordMap | None = None,
) -> BestFit:
    """Fit `n_topics` topics to `counts` (documents, words): from the texts alone, unless `design` is given."""
    with single_threaded_blas():
        words = words or map_words(counts, n_topics)
        states = [spectral_start(words, n_topics, seed) for seed in [None, *rng.spawn(starts - 1)]]
        run = partial(fit_em, counts, design=design, smoothing=smoothing, max_iterations=max_iterations)
        if starts == 1:
            trials = (fit := run(states[0], tol=tol),)
        else:
            trials = tuple(map_tasks(partial(run, tol=max(tol, _TRIAL_TOLERANCE)), states, label="Trying starts"))
            best = max(trials, key=lambda trial: trial.bound)
            fit = run(best.state, tol=tol)
            fit = replace(fit, iterations=best.iterations + fit.iterations)
    order = np.argsort(-fit.state.proportions.sum(axis=0), kind="stable")
    return BestFit(replace(fit, state=fit.state.reorder(order)), trials)
