"""The compiled M-step: binomial regressions on expected counts, under linear inequality constraints.

Each Newton step solves a small quadratic programme by the dual active-set method of Lawson and Hanson. With the
identity link the one programme is the whole problem: a weighted isotonic regression of the success rates.
"""

import math
from typing import cast

import numpy as np

from mixdiag.numerics.kernels import kernel, subroutine

IDENTITY = 0
LOGIT = 1
LOG = 2
FARTHEST = 30.0  # the bound on the scale of a link, where sums of large terms are no boundary
_MOST_STEPS = 60
_LONGEST_STEP = 1.5  # on the scale of the link, within which the quadratic model can be trusted
_RIDGE = 1e-9  # holds a parameter that no student informs where it is

# Each literal integer passed to a subroutine would compile a version of its own.
_FACTOR = cast(int, np.int64(0))
_NONE = cast(int, np.int64(0))


def work_arrays(most_parameters: int) -> tuple[np.ndarray, np.ndarray]:
    """The scratch space of `maximize_blocks`: rows of numbers, and the places of the active constraints."""
    return np.empty((3 * most_parameters + 16, most_parameters + 2)), np.empty(most_parameters + 2, np.int64)


@subroutine
def _solve(work: np.ndarray, matrix: int, size: int, vector: int, n_unfactored: int) -> None:
    """Solve in place for row `vector`, with the Cholesky factor that starts at row `matrix`.

    With `n_unfactored = size` these rows hold a lower triangle, which is factorised first.
    """
    for i in range(n_unfactored):
        for j in range(i + 1):
            rest = entry = work[matrix + i, j]
            for k in range(j):
                rest -= work[matrix + i, k] * work[matrix + j, k]
            if j < i:
                work[matrix + i, j] = rest / work[matrix + j, j]
            else:
                work[matrix + i, i] = math.sqrt(rest if rest > 1e-14 * entry else 1e-14 * entry)
    for i in range(size):
        for k in range(i):
            work[vector, i] -= work[matrix + i, k] * work[vector, k]
        work[vector, i] /= work[matrix + i, i]
    for i in range(size - 1, -1, -1):
        work[vector, i] /= work[matrix + i, i]
        for k in range(i):
            work[vector, k] -= work[matrix + i, k] * work[vector, i]


@subroutine
def _dot(pool: np.ndarray, start: int, size: int, work: np.ndarray, row: int) -> float:
    total = 0.0
    for k in range(size):
        total += pool[start + k] * work[row, k]
    return total


@subroutine
def _project(pool: np.ndarray, first: int, n_constraints: int, size: int, work: np.ndarray, active: np.ndarray) -> None:
    """Move row `size` of `work` to the nearest feasible point, in the metric whose factor is in the rows above.

    A constraint is `size` coefficients and a lower bound in `pool`.
    """
    point = size  # these name rows of `work`
    free = size + 1
    multipliers = size + 2
    trial = size + 3
    moves = size + 6  # how each active constraint moves the point
    gram = 2 * size + 8  # and how it moves the other constraints
    for k in range(size):
        work[free, k] = work[point, k]
    n_active = _NONE
    for _ in range(8 * size):
        worst = -1e-10
        violated = -1
        for start in range(first, first + n_constraints * (size + 1), size + 1):
            slack = _dot(pool, start, size, work, point) - pool[start + size]
            if slack < worst:
                is_new = True
                for a in range(n_active):
                    is_new &= active[a] != start
                if is_new:
                    worst = slack
                    violated = start
        if violated < 0 or n_active > size:
            return
        active[n_active] = violated
        work[multipliers, n_active] = 0.0
        for k in range(size):
            work[moves + n_active, k] = pool[violated + k]
        _solve(work, _FACTOR, size, moves + n_active, _NONE)
        n_active += 1

        while n_active:  # move the multipliers towards their unsigned optimum, dropping any that reach zero
            for a in range(n_active):
                row = active[a]
                work[trial, a] = pool[row + size] - _dot(pool, row, size, work, free)
                for b in range(a + 1):
                    work[gram + a, b] = _dot(pool, row, size, work, moves + b)
            _solve(work, gram, n_active, trial, n_active)
            share = 1.0
            dropped = -1
            for a in range(n_active):
                if work[trial, a] < 0 and work[multipliers, a] <= share * (work[multipliers, a] - work[trial, a]):
                    share = work[multipliers, a] / (work[multipliers, a] - work[trial, a])
                    dropped = a
            for a in range(n_active):
                work[multipliers, a] += share * (work[trial, a] - work[multipliers, a])
            if dropped < 0:
                break
            n_active -= 1
            active[dropped] = active[n_active]
            work[multipliers, dropped] = work[multipliers, n_active]
            for k in range(size):
                work[moves + dropped, k] = work[moves + n_active, k]
        for k in range(size):
            work[point, k] = work[free, k]
            for a in range(n_active):
                work[point, k] += work[multipliers, a] * work[moves + a, k]


@kernel
def maximize_blocks(
    blocks: np.ndarray,
    pool: np.ndarray,
    successes: np.ndarray,
    failures: np.ndarray,
    values: np.ndarray,
    work: np.ndarray,
    active: np.ndarray,
) -> None:
    """Maximise each block's likelihood, updating `values` in place.

    A row of `blocks` holds: link, first cell, cells, first parameter, parameters, and where in `pool` the design
    (cells x parameters) starts, and the number of constraints that follow it.
    """
    for b in range(len(blocks)):
        link = blocks[b, 0]
        first_cell = blocks[b, 1]
        n_cells = blocks[b, 2]
        first = blocks[b, 3]
        size = blocks[b, 4]
        design = blocks[b, 5]
        point = size  # these name rows of `work`, which starts with the information
        current = size + 5
        for _ in range(_MOST_STEPS):
            for i in range(size):
                work[current, i] = values[first + i]
                work[point, i] = 0.0
                for j in range(i + 1):
                    work[i, j] = 0.0
            information = 1.0
            for cell in range(n_cells):
                row = design + cell * size
                right = successes[first_cell + cell]
                wrong = failures[first_cell + cell]
                p = _dot(pool, row, size, work, current)
                slope = right - (right + wrong) * p
                weight = right + wrong
                if link == LOGIT:
                    p = 1 / (1 + math.exp(-p))
                    slope = right * (1 - p) - wrong * p
                    weight = weight * p * (1 - p)
                elif link == LOG:
                    odds = 1 / math.expm1(-p if p < -1e-9 else 1e-9)
                    slope = right - wrong * odds
                    weight = wrong * odds * (1 + odds)
                information += weight if weight < right + wrong else right + wrong
                for i in range(size):
                    if pool[row + i] != 0:
                        work[point, i] += slope * pool[row + i]
                        for j in range(i + 1):
                            work[i, j] += weight * pool[row + i] * pool[row + j]
            for i in range(size):
                work[i, i] += _RIDGE * information
            _solve(work, _FACTOR, size, point, size)
            for i in range(size):
                work[point, i] += work[current, i]
            _project(pool, design + n_cells * size, blocks[b, 6], size, work, active)

            share = 1.0
            longest = 0.0
            for cell in range(n_cells if link != IDENTITY else 0):
                old = _dot(pool, design + cell * size, size, work, current)
                change = _dot(pool, design + cell * size, size, work, point) - old
                length = abs(change)
                if link == LOG and -1.8 < old < 0:  # near the pole at zero, lengths are relative to it
                    length *= (-1.8 if change > 0 else -0.1 if old > -0.1 else old) / old
                longest = length if length > longest else longest
            if longest > _LONGEST_STEP:
                share = _LONGEST_STEP / longest
            for i in range(size):
                values[first + i] += share * (work[point, i] - work[current, i])
            if longest < 0.03:
                break
