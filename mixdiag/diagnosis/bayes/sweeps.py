"""The compiled part of the sampler: students' classes given the items, then the items given the classes.

All random numbers come from the caller. `item_prior` says what the coordinates of the state mean.
"""

from typing import NamedTuple

import numpy as np

from mixdiag.numerics.kernels import kernel, short_loops, subroutine

# The state starts with what all items share. Each curve then has two coordinates: its level, and its gain.
MEAN_LEVEL, LEVEL_SPREAD, MEAN_GAIN, GAIN_SPREAD, BEND, FIRST_CURVE = range(6)
# The first moves shift each shared coordinate, and the curves with it; and then all but the bend with the curves held.
SHARED_MOVES = FIRST_CURVE + BEND
LOGIT, BENT_LOGIT, LOG = range(3)  # how a cell's probability follows from its curves

_FARTHEST = 14.0  # a logit, or the logarithm of a chance
_EDGE = 1e-6  # how near a chance may come to 1
_LARGEST_RATIO = 1e300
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

    starts: np.ndarray  # (moves, students + 1) where the answers start whose chances a student's move can change
    answers: np.ndarray  # those, as twice the step, plus 1 for a success. The last move lists them all
    weights: np.ndarray  # (students,)
    rows: np.ndarray  # (students,) the row of class proportions that applies
    outcomes: np.ndarray  # (classes, 2 * steps) the place of each answer in `logs` and `counts`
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
    chances: np.ndarray  # (2 * cells,) work space for those of `logs`
    inverses: np.ndarray  # likewise, for 1 over them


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
    """Pass over the students once for each row of `uniforms`, and in between over the items for each of `normals`.

    A class's prior odds are `class_prior + urn * members`. With `urn` 1 that is a Dirichlet prior with the proportions
    summed out; with 0 the proportions are given. `adaptation` is the rate at which step sizes are tuned.
    """
    short_loops()
    _fill_logs(chain.state, items, 0, len(items.links), chain.logs)
    n_passes = len(normals) // len(uniforms)
    for turn in range(len(uniforms)):
        _move_students(chain, students, turn, class_prior, urn, uniforms)
        for row in range(turn * n_passes, (turn + 1) * n_passes):
            _move_items(chain, items, row, adaptation, normals, exponentials)


@subroutine
def _move_students(
    chain: Chain, students: Students, turn: int, class_prior: np.ndarray, urn: float, uniforms: np.ndarray
) -> None:
    """Metropolis steps from each student's class to its neighbours, by as many moves as `uniforms` provides for.

    Students are the inner loop, since the processor can work on several of them at once.
    """
    short_loops()
    members, counts, classes = chain.members, chain.counts, chain.classes
    chances, inverses = chain.chances, chain.inverses
    starts, answers, outcomes = students.starts, students.answers, students.outcomes
    for outcome in range(len(chances)):
        chances[outcome] = np.exp(chain.logs[outcome])
        inverses[outcome] = 1.0 / chances[outcome]
    for move in range(uniforms.shape[1]):
        for student in range(len(classes)):
            current, row, weight = classes[student], students.rows[student], students.weights[student]
            other = students.neighbours[current, move]
            first, last = starts[move, student], starts[move, student + 1]
            ratio = 1.0
            for k in range(first, last):
                ratio *= chances[outcomes[current, answers[k]]] * inverses[outcomes[other, answers[k]]]
            if not 1 / _LARGEST_RATIO < ratio < _LARGEST_RATIO:  # later answers cannot bring it back from 0 or infinity
                log_ratio = 0.0
                for k in range(first, last):
                    log_ratio += chain.logs[outcomes[current, answers[k]]] - chain.logs[outcomes[other, answers[k]]]
                ratio = np.exp(log_ratio)
            staying = (class_prior[row, current] + urn * (members[row, current] - weight)) * ratio
            leaving = class_prior[row, other] + urn * members[row, other]
            if uniforms[turn, move, student] * staying < leaving:
                classes[student] = other
                members[row, current] -= weight
                members[row, other] += weight
                for k in range(first, last):
                    counts[outcomes[current, answers[k]]] -= weight
                    counts[outcomes[other, answers[k]]] += weight


@subroutine
def _move_items(
    chain: Chain, items: Items, turn: int, adaptation: float, normals: np.ndarray, exponentials: np.ndarray
) -> None:
    """One random-walk Metropolis step along each direction. What all items share costs most, and so takes turns."""
    short_loops()
    state, trial, logs, trial_logs = chain.state, chain.trial_state, chain.logs, chain.trial_logs
    moves, prior, orderings = items.moves, items.prior, items.orderings
    for move in range(len(moves)):
        if move < SHARED_MOVES and move % 2 != turn % 2:
            continue
        start, stop = moves[move, 0], moves[move, 1]
        first_cell, last_cell = moves[move, 2], moves[move, 3]
        log_ratio = 0.0
        for k in range(start, stop):
            trial[k] += chain.step_sizes[move] * normals[turn, move] * items.directions[moves[move, 6] + k - start]
        if FIRST_CURVE <= move < SHARED_MOVES:
            stop = items.first_position
            log_ratio = _hold_curves(state, trial, stop)
        for k in range(start, stop):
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
            is_accepted = log_ratio > -exponentials[turn, move]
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
def _hold_curves(state: np.ndarray, trial: np.ndarray, stop: int) -> float:
    """Set the deviations of `trial` so that its curves are those of `state`. Return the logarithm of the Jacobian.

    With many students the curves are well known, and what they share could otherwise hardly move.
    """
    gain_spread = trial[MEAN_GAIN] * trial[GAIN_SPREAD]
    level_ratio = state[LEVEL_SPREAD] / trial[LEVEL_SPREAD]
    gain_ratio = state[MEAN_GAIN] * state[GAIN_SPREAD] / gain_spread
    for k in range(FIRST_CURVE, stop, 2):
        trial[k] = level_ratio * state[k] + (state[MEAN_LEVEL] - trial[MEAN_LEVEL]) / trial[LEVEL_SPREAD]
        trial[k + 1] = gain_ratio * state[k + 1] + (state[MEAN_GAIN] - trial[MEAN_GAIN]) / gain_spread
    return 0.5 * (stop - FIRST_CURVE) * np.log(abs(level_ratio * gain_ratio))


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
