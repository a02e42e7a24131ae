"""Draws from the posterior of a diagnostic model, by Metropolis-within-Gibbs.

The sampler takes steps and attributes in the order of their names, and students in that of their answers. So the draws
do not depend on the order of the rows and columns of any input.
"""

import math
from collections.abc import Iterator
from contextlib import nullcontext
from operator import methodcaller
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from mixdiag.core.parallel import map_tasks, parallel
from mixdiag.diagnosis.bayes.class_prior import class_prior
from mixdiag.diagnosis.bayes.item_prior import item_prior, ordered_blocks
from mixdiag.diagnosis.bayes.runs import Run
from mixdiag.diagnosis.bayes.sweeps import Students
from mixdiag.diagnosis.estimation.assembly import scaling
from mixdiag.diagnosis.estimation.em import Problem
from mixdiag.diagnosis.parameters import ClassModel, Draws
from mixdiag.diagnosis.profiles import class_numbers
from mixdiag.latent.likelihood import row_blocks
from mixdiag.latent.sample import Sample


class _Tolerance(NamedTuple):
    """For the Monte Carlo error of the mastery rates. Whichever is larger applies."""

    error: float
    share: float  # of a rate's standard deviation


_CHAINS = 2
_SWEEPS = (200, 1700)  # of each chain at first: the fewest and the most
_SWEPT_ANSWERS = 2e7  # those sweeps x the answers that a sweep reads
_SWEEPS_PER_TURN = (2, 5)  # at the fewest and at the most
_MOST_SWEEPS = 8_000  # to which chains are doubled
_MOST_SWEPT_ANSWERS = 8e8
_SETTLED = _Tolerance(0.007, 0.25)
_SETTLED_LATER = _Tolerance(0.003, 0.125)  # chains that were slow at first understate their error
_MIXED = _Tolerance(0.015, 0.25)
_STRETCHES = 8  # into which the draws of all chains are cut, to see how far they differ
_CLASSIFIED_CELLS = 2**24  # draws x students x classes, above which draws are merged
_THREADS_PAY = 30_000  # answers that a sweep reads


def sample_posterior(
    problem: Problem, model: ClassModel, sample: Sample, *, monotone: bool, seed: int, share: float = 1.0
) -> Draws:
    """Draws of the parameters of `problem`. Of `model`, only the names and the fixed items' chances are used."""
    qmatrix, items = model.qmatrix, problem.items
    patterns = model.patterns[:, np.argsort(qmatrix.attributes)]
    classes = class_numbers(patterns).argsort()
    patterns = patterns[classes]
    steps = np.argsort(np.array(qmatrix.items)[model.steps.items], kind="stable")

    blocks = ordered_blocks(items, steps, classes)
    order = np.concatenate(
        [*(block.cells.start + cells for block, cells in blocks), np.arange(items.n_free_cells, items.n_cells)]
    )
    cells = order.argsort()[items.cells]  # as the sampler numbers them
    chances = np.empty(items.n_cells)
    chances[cells] = model.success
    students = _students(model.steps.expand(sample.scores)[:, steps], sample, cells[steps][:, classes], patterns)
    start = (students, *item_prior(blocks, is_monotone=monotone), chances[items.n_free_cells :])
    runs = [
        Run(*start, class_prior(problem.structure, patterns, len(sample.ids)), [seed, number])
        for number in range(_CHAINS)
    ]
    for n_turns, n_sweeps, tolerance in _stages(students):
        with nullcontext() if len(students.steps) > _THREADS_PAY else parallel(1):
            runs = list(map_tasks(methodcaller("until", n_turns, n_sweeps), runs, label="LCDM chains"))
        success = np.array([draw.success for run in runs for draw in run.draws])
        logits = np.array([draw.logits for run in runs for draw in run.draws])
        proportions = _proportions(problem, logits)
        if _is_within(proportions @ patterns, tolerance):
            break
    logits = logits[:, :, classes.argsort()]
    return Draws(
        cells=cells,
        success=success,
        proportions=proportions[:, classes.argsort()],
        has_mixed=_is_within(proportions @ patterns, _MIXED),
        logits=None if sample.rows is None else scaling(sample, model.population) @ logits,
        share=share,
        batch=math.ceil(len(success) * len(sample.ids) * len(patterns) / _CLASSIFIED_CELLS),
    )


def _stages(students: Students) -> Iterator[tuple[int, int, _Tolerance]]:
    """The turns of each chain, the sweeps of a turn, and the error that is then small enough to stop.

    Larger problems start with fewer sweeps: their posterior is narrower, and each sweep costs more.
    """
    first = np.clip(_SWEPT_ANSWERS / len(students.steps), *_SWEEPS)
    most = min(_MOST_SWEPT_ANSWERS / len(students.steps), _MOST_SWEEPS)
    n_sweeps = int(np.interp(first, _SWEEPS, _SWEEPS_PER_TURN))
    n_turns = int(first / n_sweeps)
    yield n_turns, n_sweeps, _SETTLED
    while (n_turns := 2 * n_turns) * n_sweeps <= most:
        yield n_turns, n_sweeps, _SETTLED_LATER


def _proportions(problem: Problem, logits: np.ndarray) -> np.ndarray:
    """Draws x classes, in the whole population."""
    design, shares = problem.structure.design, problem.sizes / problem.sizes.sum()
    blocks = row_blocks(len(logits), len(design) * logits.shape[2], at_least=1)
    return np.vstack([shares @ softmax(design @ logits[draws], axis=2) for draws in blocks])


def _is_within(rates: np.ndarray, tolerance: _Tolerance) -> bool:
    """Whether the mastery rates (draws x attributes) differ little enough between long stretches of the chains."""
    stretches = [stretch.mean(axis=0) for stretch in np.array_split(rates, _STRETCHES)]
    variances = np.var(stretches, axis=0, ddof=1) / _STRETCHES
    return bool(np.mean(variances / np.maximum(tolerance.error, tolerance.share * rates.std(axis=0)) ** 2) <= 1)


def _students(answers: np.ndarray, sample: Sample, cells: np.ndarray, patterns: np.ndarray) -> Students:
    weights = sample.student_weights()
    rows = np.zeros(len(weights), int) if sample.rows is None else sample.rows
    order = np.lexsort([weights, rows, *answers.T])
    answers = answers[order]

    numbers = class_numbers(patterns)
    n_numbers = 2 ** patterns.shape[1]
    places = np.full(n_numbers, -1)
    places[numbers] = np.arange(len(numbers))
    neighbours = places[numbers[:, None] ^ np.append(2 ** np.arange(patterns.shape[1]), n_numbers - 1)]
    neighbours = np.where(neighbours < 0, np.arange(len(numbers))[:, None], neighbours)
    changes = np.array([(cells.take(others, axis=1) != cells).any(axis=1) for others in neighbours.T])
    changes[-1] = True
    is_listed = ((answers >= 0) & changes[:, None]).reshape(-1, len(cells))  # a row for each move and student
    moves, steps = np.nonzero(is_listed)
    return Students(
        starts=np.append(0, is_listed.sum(axis=1).cumsum()).astype(np.uint64),
        steps=steps.astype(np.uint32),
        outcomes=answers[moves % len(answers), steps].astype(np.uint8),
        weights=weights[order].astype(float),
        rows=rows[order].astype(np.int64),
        cells=np.ascontiguousarray(2 * cells.T, np.uint32),
        neighbours=neighbours.astype(np.int64),
    )
