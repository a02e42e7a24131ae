"""Draws from the posterior of a diagnostic model, by Metropolis-within-Gibbs.

The sampler takes steps and attributes in the order of their names, and students in that of their answers. So the draws
do not depend on the order of the rows and columns of any input.
"""

from contextlib import nullcontext
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mixdiag.core.parallel import map_tasks, parallel
from mixdiag.diagnosis.bayes.class_prior import class_prior
from mixdiag.diagnosis.bayes.item_prior import item_prior, ordered_blocks
from mixdiag.diagnosis.bayes.sweeps import Chain, Items, Students, sweep
from mixdiag.diagnosis.estimation.assembly import scaling
from mixdiag.diagnosis.estimation.em import Problem
from mixdiag.diagnosis.estimation.structures import Saturated, Structure, softmax
from mixdiag.diagnosis.parameters import ClassModel, Draws
from mixdiag.diagnosis.profiles import class_numbers
from mixdiag.latent.sample import Sample

_CHAINS = 2
_MOST_CHAINS = 16  # if those disagree. More chains settle verdicts better than longer ones
_DRAWS = (32, 200)  # the fewest and the most, of the first chains together. With more chains, about twice as many
_DRAWN_CELLS = 2**25  # draws x students x classes
_SWEEPS = (400, 1000)  # kept, in each chain
_SWEPT_ANSWERS = 6 * 10**7  # sweeps x the answers that a sweep reads, in each chain
_STRETCHES = 8  # into which the draws of all chains are cut, to see whether they have mixed
_DRIFT = 0.02  # the standard deviation of a mastery rate between stretches, below which it moves few verdicts
_DRIFTING_SHARE = 0.4  # of its variance
_WARM_UP = 0.3  # of the length that is kept
_SWEEPS_AT_ONCE = 10  # between updates of a Dirichlet prior, whose urn adapts by itself
_PARAMETRIC_SWEEPS = 3
_ITEM_ADAPTATION, _CLASS_ADAPTATION = 0.1, 0.2
_THREADS_PAY = 30_000  # answers that a sweep reads


class _Schedule(NamedTuple):
    draws: int
    updates: int  # of the class prior, for each draw
    sweeps: int  # for each update


@dataclass(frozen=True, eq=False)
class _Sampler:
    """Everything that a chain needs, in the sampler's order."""

    students: Students
    items: Items
    start: np.ndarray
    fixed: np.ndarray  # the chances of the cells that are not estimated
    structure: Structure
    patterns: np.ndarray
    schedule: _Schedule
    seed: int

    def run(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """One chain's draws of the cells' chances, and of the structure's logits."""
        rng = np.random.default_rng([self.seed, number])
        prior = class_prior(self.structure, self.patterns)
        chain = self._start(prior.odds, rng)
        sizes = chain.members.sum(axis=1)
        n_draws, n_updates, n_sweeps = self.schedule
        of_students = (n_sweeps, len(chain.classes), self.students.neighbours.shape[1])
        of_items = (n_sweeps, len(self.items.moves))
        success, logits = [], []
        for draw in range(-int(_WARM_UP * n_draws), n_draws):
            is_tuning = draw < 0
            if is_tuning and (draw % 8 == 0 or draw == -int(_WARM_UP * n_draws)):
                prior.rescale(sizes)
            for _ in range(n_updates):
                noise = rng.random(of_students), rng.standard_normal(of_items), rng.standard_exponential(of_items)
                sweep(chain, self.students, self.items, prior.odds, prior.urn, is_tuning * _ITEM_ADAPTATION, *noise)
                prior.update(chain.members, rng, is_tuning * _CLASS_ADAPTATION)
            if not is_tuning:
                success.append(chain.logs[1::2].copy())
                logits.append(prior.draw_logits(chain.members, rng))
        return np.exp(success), np.array(logits)

    def _start(self, odds: np.ndarray, rng: np.random.Generator) -> Chain:
        """Average items, and students in random classes."""
        students = self.students
        classes = rng.integers(len(self.patterns), size=len(students.weights))
        members = np.zeros(odds.shape)
        np.add.at(members, (students.rows, classes), students.weights)
        chances = np.append(np.full(len(self.items.links), 0.5), self.fixed).clip(1e-12, 1 - 1e-12)
        logs = np.log(np.column_stack([1 - chances, chances])).ravel()
        return Chain(
            state=self.start.copy(),
            logs=logs,
            step_sizes=np.full(len(self.items.moves), 0.5),
            classes=classes,
            members=members,
            counts=np.zeros(len(logs)),
            trial_state=self.start.copy(),
            trial_logs=logs.copy(),
        )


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
    sampler = _Sampler(
        students,
        *item_prior(blocks, is_monotone=monotone),
        fixed=chances[items.n_free_cells :],
        structure=problem.structure,
        patterns=patterns,
        schedule=_schedule(students, is_saturated=isinstance(problem.structure, Saturated)),
        seed=seed,
    )
    shares = problem.sizes / problem.sizes.sum()
    chains: list[tuple[np.ndarray, np.ndarray]] = []
    for n_chains in sorted({_CHAINS, _affordable_chains(students)}):
        with nullcontext() if len(students.steps) > _THREADS_PAY else parallel(1):
            chains += map_tasks(sampler.run, range(len(chains), n_chains), label="LCDM chains")
        thinning = max(n_chains // (2 * _CHAINS), 1)
        success, logits = (np.concatenate(part)[::thinning].copy() for part in zip(*chains, strict=True))
        proportions = np.array([shares @ softmax(problem.structure.design @ draw) for draw in logits])
        if has_mixed := _has_mixed(proportions @ patterns):
            break
    logits = logits[:, :, classes.argsort()]
    return Draws(
        cells=cells,
        success=success,
        proportions=proportions[:, classes.argsort()],
        has_mixed=has_mixed,
        logits=None if sample.rows is None else scaling(sample, model.population) @ logits,
        share=share,
        batch=max(len(success) * len(sample.ids) * len(patterns) // _DRAWN_CELLS, 1),
    )


def _affordable_chains(students: Students) -> int:
    """How many chains to run if the first disagree: fewer where even the shortest reads more than its share."""
    affordable = _MOST_CHAINS * _SWEPT_ANSWERS // (min(_SWEEPS) * len(students.steps))
    return int(np.clip(affordable, _CHAINS, _MOST_CHAINS))


def _has_mixed(rates: np.ndarray) -> bool:
    """Whether no mastery rate (draws x attributes) differs much between long stretches of the chains."""
    between = np.var([stretch.mean(axis=0) for stretch in np.array_split(rates, _STRETCHES)], axis=0)
    return not ((between > _DRIFT**2) & (between > _DRIFTING_SHARE * rates.var(axis=0))).any()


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
    is_listed = ((answers >= 0)[:, None] & changes).reshape(-1, len(cells))  # a row for each student and move
    moves, steps = np.nonzero(is_listed)
    return Students(
        starts=np.append(0, is_listed.sum(axis=1).cumsum()).astype(np.uint64),
        steps=steps.astype(np.uint32),
        outcomes=answers[moves // len(changes), steps].astype(np.uint8),
        weights=weights[order].astype(float),
        rows=rows[order].astype(np.int64),
        cells=np.ascontiguousarray(2 * cells.T, np.uint32),
        neighbours=neighbours.astype(np.int64),
    )


def _schedule(students: Students, *, is_saturated: bool) -> _Schedule:
    """Of one chain. Larger problems get fewer draws and sweeps: their posterior is narrower, and each costs more."""
    n_classes = len(students.neighbours)
    n_draws = int(np.clip(_DRAWN_CELLS // (len(students.weights) * n_classes), *_DRAWS)) // _CHAINS
    between = np.clip(_SWEPT_ANSWERS // len(students.steps), *_SWEEPS) / n_draws
    n_updates = max(round(between / (_SWEEPS_AT_ONCE if is_saturated else _PARAMETRIC_SWEEPS)), 1)
    return _Schedule(n_draws, n_updates, max(round(between / n_updates), 1))
