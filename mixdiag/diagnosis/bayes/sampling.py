"""Draws from the posterior of a diagnostic model, by Metropolis-within-Gibbs.

The sampler takes steps and attributes in the order of their names, and students in that of their answers. So the draws
do not depend on the order of the rows and columns of any input.
"""

import math
from collections.abc import Iterator
from contextlib import nullcontext
from operator import methodcaller

import numpy as np
from scipy.special import softmax

from mixdiag.core.parallel import map_tasks, parallel
from mixdiag.diagnosis.bayes.class_prior import class_prior
from mixdiag.diagnosis.bayes.item_prior import item_prior, ordered_blocks
from mixdiag.diagnosis.bayes.runs import Length, Run
from mixdiag.diagnosis.bayes.sweeps import Students
from mixdiag.diagnosis.estimation.assembly import scaling
from mixdiag.diagnosis.estimation.em import Problem
from mixdiag.diagnosis.parameters import ClassModel, Draws
from mixdiag.diagnosis.profiles import class_numbers
from mixdiag.latent.likelihood import mean_posterior, row_blocks
from mixdiag.latent.sample import Sample

# The chains of each stage, and their length over the first's. More chains weigh rival solutions more evenly.
_STAGES = [(2, 1), (4, 1), (8, 1), (8, 2), (16, 2), (16, 4)]
_SWEEPS = (200, 1700)  # of each chain at first: the fewest and the most
_SWEPT_ANSWERS = 2e7  # those sweeps x the answers that a sweep reads
_SWEEPS_PER_TURN = (2, 5)  # at the fewest and at the most
_MOST_SWEEPS = 16_000  # of all chains together
_MOST_SWEPT_ANSWERS = 1.6e9  # likewise
_ROOM = (48, 512)  # the least and the most, for the draws of all chains
_DRAWN_CLASSES = 2**20  # that room x classes
_SETTLED = 0.008  # the Monte Carlo error of a probability of mastery, at which no further stage is run
_SETTLED_FOR_ONE = 0.2  # or this over the root of the number of students, where that is more
_MIXED = 2.5  # times that error, above which there is a caution
_STRETCHES = 8  # into which the draws of all chains are cut, to see how far they differ
_WATCHED = (32, 256)  # the fewest and the most students on whom they are compared
_WATCHED_CELLS = 2**17  # those students x classes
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
    own_cells = cells[steps][:, classes]
    answers = model.steps.expand(sample.scores)[:, steps]
    students = _students(answers, sample, own_cells, patterns)
    n_watched = np.clip(_WATCHED_CELLS // len(patterns), *_WATCHED)
    watched = answers[np.lexsort(answers.T)[:: math.ceil(len(answers) / n_watched)]]
    start = (students, *item_prior(blocks, is_monotone=monotone), chances[items.n_free_cells :])
    tolerance = max(_SETTLED, _SETTLED_FOR_ONE / len(sample.ids) ** 0.5)
    runs: list[Run] = []
    for n_chains, length in _stages(students):
        for number in range(len(runs), n_chains):
            runs.append(Run(*start, class_prior(problem.structure, patterns, len(sample.ids)), [seed, number]))
        with nullcontext() if len(students.answers) > _THREADS_PAY else parallel(1):
            runs = list(map_tasks(methodcaller("until", length), runs, label="LCDM chains"))
        success = np.array([draw.success for run in runs for draw in run.draws])
        logits = np.array([draw.logits for run in runs for draw in run.draws])
        proportions = _proportions(problem, logits)
        error = _monte_carlo_error(watched, success, own_cells, proportions, patterns)
        if error <= tolerance:
            break
    logits = logits[:, :, classes.argsort()]
    return Draws(
        cells=cells,
        success=success,
        proportions=proportions[:, classes.argsort()],
        has_mixed=error <= _MIXED * tolerance,
        logits=None if sample.rows is None else scaling(sample, model.population) @ logits,
        share=share,
        batch=math.ceil(len(success) * len(sample.ids) * len(patterns) / _CLASSIFIED_CELLS),
    )


def _stages(students: Students) -> Iterator[tuple[int, Length]]:
    """The number of chains and their length: at first, and then each time that this is not enough.

    Larger problems start with fewer sweeps: their posterior is narrower, and each sweep costs more.
    """
    first = np.clip(_SWEPT_ANSWERS / len(students.answers), *_SWEEPS)
    affordable = min(_MOST_SWEPT_ANSWERS / len(students.answers), _MOST_SWEEPS)
    n_sweeps = int(np.interp(first, _SWEEPS, _SWEEPS_PER_TURN))
    room = int(np.clip(_DRAWN_CLASSES // len(students.outcomes), *_ROOM))
    for stage, (n_chains, times) in enumerate(_STAGES):
        if stage == 0 or n_chains * times * first <= affordable:
            yield n_chains, Length(times * int(first / n_sweeps), n_sweeps, room // n_chains)


def _proportions(problem: Problem, logits: np.ndarray) -> np.ndarray:
    """Draws x classes, in the whole population."""
    design, shares = problem.structure.design, problem.sizes / problem.sizes.sum()
    blocks = row_blocks(len(logits), len(design) * logits.shape[2], at_least=1)
    return np.vstack([shares @ softmax(design @ logits[draws], axis=2) for draws in blocks])


def _monte_carlo_error(
    answers: np.ndarray, success: np.ndarray, cells: np.ndarray, proportions: np.ndarray, patterns: np.ndarray
) -> float:
    """That of a typical probability of mastery, from how far it differs between long stretches of the chains."""
    found = []
    for draws in np.array_split(np.arange(len(success)), _STRETCHES):
        means = success[draws].mean(axis=0)[cells], proportions[draws].mean(axis=0)
        found.append(mean_posterior(answers, [means]) @ patterns)
    return float(np.sqrt(np.var(found, axis=0, ddof=1).mean() / _STRETCHES))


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
    starts = np.append(0, is_listed.sum(axis=1).cumsum())
    return Students(
        starts=starts[np.arange(len(changes))[:, None] * len(answers) + np.arange(len(answers) + 1)].astype(np.uint64),
        answers=(2 * steps + answers[moves % len(answers), steps]).astype(np.uint32),
        weights=weights[order].astype(float),
        rows=rows[order].astype(np.uint32),
        outcomes=(2 * cells.T[:, :, None] + np.arange(2)).reshape(len(numbers), -1).astype(np.uint32, order="C"),
        neighbours=neighbours.astype(np.uint32),
    )
