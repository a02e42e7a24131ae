"""The compiled part of the sampler: students' classes given the items, then the items given the classes.

All random numbers come from the caller. `item_prior` says what the coordinates of the state mean.
"""

from typing import NamedTuple

import numpy as np

from mixdiag.numerics.kernels import kernel, subroutine

# The state starts with what all items share. Each curve then has two coordinates: its level, and its gain.
MEAN_LEVEL, LEVEL_SPREAD, MEAN_GAIN, GAIN_SPREAD, BEND, FIRST_CURVE = range(6)
LOGIT, BENT_LOGIT, LOG = range(3)  # how a cell's probability follows from its curves

_FARTHEST = 14.0  # a logit, or the logarithm of a chance
_EDGE = 1e-6  # how near a chance may come to 1
_BEST_ACCEPTANCE = 0.44


class Items(NamedTuple):
    """The cells of all steps, their prior, and the Metropolis moves on it."""

    is_monotone: bool
    links: np.ndarray  # (free cells,)
    part_starts: np.ndarray  # (free cells + 1,) a cell has one part, or under NIDA one for each of its attributes
    curves: np.ndarray  # (parts,) the coordinate of the level of each part's curve
    first_position: int  # the coordinate of the first part's position on its curve
    prior: np.ndarray  # (coordinates, 3) centre, scale and degrees of freedom of independent t distributions
    moves: np.ndarray  # (moves, 7) start and stop of coordinates, of cells and of orderings; start in `directions`
    directions: np.ndarray
    orderings: np.ndarray  # (pairs, 2) coordinates of which the first may not exceed the second


class Students(NamedTuple):
    """The answers, and the classes between which a student can move."""

    starts: np.ndarray  # (students * moves + 1,) where the answers start whose chances a student's move can change
    steps: np.ndarray  # of each of those answers. The last move lists them all
    outcomes: np.ndarray  # likewise: 1 for a success
    weights: np.ndarray  # (students,)
    rows: np.ndarray  # (students,) the row of class proportions that applies
    cells: np.ndarray  # (classes, steps) twice the cell: the place of its failures in `logs` and `counts`
    neighbours: np.ndarray  # (classes, moves) with one attribute, or last all, reversed; itself if ruled out


class Chain(NamedTuple):
    """What the sweeps change."""

    state: np.ndarray  # (coordinates,)
    logs: np.ndarray  # (2 * cells,) the logarithms of each cell's chances of failure and of success
    step_sizes: np.ndarray  # (moves,)
    classes: np.ndarray  # (students,)
    members: np.ndarray  # (rows, classes) the summed weight of the students in each
    counts: np.ndarray  # (2 * cells,) failures and successes
    trial_state: np.ndarray
    trial_logs: np.ndarray


@kernel
def sweep(
    chain: Chain,
    students: Students,
    items: Items,
    class_prior: np.ndarray,
    urn: float,
    adaptation: float,
    uniforms: np.ndarray,
    normals: np.ndarray,
    exponentials: np.ndarray,
) -> None:
    """Advance `chain` by one sweep for each row of the random numbers.

    A class's prior odds are `class_prior + urn * members`. With `urn` 1 that is a Dirichlet prior with the proportions
    summed out; with 0 the proportions are given. `adaptation` is the rate at which step sizes are tuned.
    """
    _fill_logs(chain.state, items, 0, len(items.links), chain.logs)
    for turn in range(len(uniforms)):
        _draw_classes(chain, students, class_prior, urn, uniforms[turn])
        _move_items(chain, items, turn, adaptation, normals[turn], exponentials[turn])


@subroutine
def _draw_classes(chain: Chain, students: Students, class_prior: np.ndarray, urn: float, uniforms: np.ndarray) -> None:
    """Gibbs steps between each student's class and its neighbours, and the counts that result."""
    logs, members, counts = chain.logs, chain.members, chain.counts
    starts, steps, outcomes, cells = students.starts, students.steps, students.outcomes, students.cells
    n_moves = students.neighbours.shape[1]
    for outcome in range(len(counts)):
        counts[outcome] = 0.0
    for student in range(len(chain.classes)):
        current, row, weight = chain.classes[student], students.rows[student], students.weights[student]
        members[row, current] -= weight
        for move in range(n_moves):
            other = students.neighbours[current, move]
            log_ratio = 0.0
            for k in range(starts[student * n_moves + move], starts[student * n_moves + move + 1]):
                log_ratio += logs[cells[current, steps[k]] + outcomes[k]] - logs[cells[other, steps[k]] + outcomes[k]]
            staying = (class_prior[row, current] + urn * members[row, current]) * np.exp(log_ratio)
            leaving = class_prior[row, other] + urn * members[row, other]
            if uniforms[student, move] * (staying + leaving) < leaving:
                current = other
        chain.classes[student] = current
        members[row, current] += weight
        for k in range(starts[(student + 1) * n_moves - 1], starts[(student + 1) * n_moves]):
            counts[cells[current, steps[k]] + outcomes[k]] += weight


@subroutine
def _move_items(
    chain: Chain, items: Items, turn: int, adaptation: float, normals: np.ndarray, exponentials: np.ndarray
) -> None:
    """One random-walk Metropolis step along each direction. What all items share costs most, and so takes turns."""
    state, trial, logs, trial_logs = chain.state, chain.trial_state, chain.logs, chain.trial_logs
    moves, prior, orderings = items.moves, items.prior, items.orderings
    for move in range(len(moves)):
        if move < FIRST_CURVE and move % 2 != turn % 2:
            continue
        start, stop = moves[move, 0], moves[move, 1]
        first_cell, last_cell = moves[move, 2], moves[move, 3]
        log_ratio = 0.0
        for k in range(start, stop):
            trial[k] += chain.step_sizes[move] * normals[move] * items.directions[moves[move, 6] + k - start]
            width = prior[k, 2] * prior[k, 1] * prior[k, 1]
            before, after = state[k] - prior[k, 0], trial[k] - prior[k, 0]
            log_ratio += 0.5 * (prior[k, 2] + 1.0) * np.log((width + before * before) / (width + after * after))
        is_accepted = True
        for pair in range(moves[move, 4], moves[move, 5]):
            if trial[orderings[pair, 0]] > trial[orderings[pair, 1]] + 1e-12:
                is_accepted = False
        if is_accepted:
            _fill_logs(trial, items, first_cell, last_cell, trial_logs)
            for outcome in range(2 * first_cell, 2 * last_cell):
                log_ratio += chain.counts[outcome] * (trial_logs[outcome] - logs[outcome])
            is_accepted = log_ratio > -exponentials[move]
        if is_accepted:
            for outcome in range(2 * first_cell, 2 * last_cell):
                logs[outcome] = trial_logs[outcome]
            for k in range(start, stop):
                state[k] = trial[k]
            chain.step_sizes[move] *= 1.0 + adaptation * (1.0 - _BEST_ACCEPTANCE)
        else:
            for k in range(start, stop):
                trial[k] = state[k]
            chain.step_sizes[move] *= 1.0 - adaptation * _BEST_ACCEPTANCE


@subroutine
def _fill_logs(state: np.ndarray, items: Items, first_cell: int, last_cell: int, logs: np.ndarray) -> None:
    """The logarithms of these cells' chances of failure and of success."""
    links, part_starts, curves = items.links, items.part_starts, items.curves
    for cell in range(first_cell, last_cell):
        predictor = 0.0
        for part in range(part_starts[cell], part_starts[cell + 1]):
            level = state[MEAN_LEVEL] + state[LEVEL_SPREAD] * state[curves[part]]
            gain = state[MEAN_GAIN] * (1.0 + state[GAIN_SPREAD] * state[curves[part] + 1])
            if items.is_monotone:
                gain = abs(gain)
            position = state[items.first_position + part]
            if links[cell] == BENT_LOGIT:
                position /= position + (1.0 - position) * np.exp(state[BEND])
            if links[cell] == LOG:
                predictor -= (1.0 - position) * np.log(1.0 + np.exp(0.5 * gain - level))
                predictor -= position * np.log(1.0 + np.exp(-0.5 * gain - level))
            else:
                predictor = level + gain * (position - 0.5)
        if links[cell] == LOG:
            logs[2 * cell + 1] = min(max(predictor, -_FARTHEST), -_EDGE)
            logs[2 * cell] = np.log(1.0 - np.exp(logs[2 * cell + 1]))
        else:
            predictor = min(max(predictor, -_FARTHEST), _FARTHEST)
            logs[2 * cell] = -np.log(1.0 + np.exp(predictor))
            logs[2 * cell + 1] = logs[2 * cell] + predictor
