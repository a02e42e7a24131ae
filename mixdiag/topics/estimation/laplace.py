"""The compiled E-step: each document's posterior mode by Newton's method, and the curvature there.

A batch of eight documents is solved side by side, one in each lane of a vector; the shorter ones are padded with zero
counts. A document that is done stands still, so its result does not depend on its neighbours. With K topics, eta has
K - 1 `free` entries: the last topic is the reference.
"""

import numpy as np

from mixdiag.numerics.document_vectors import (
    LANES,
    Vector,
    anywhere,
    everywhere,
    gather,
    get,
    lane_array,
    one,
    put,
    where,
)
from mixdiag.numerics.kernels import kernel, subroutine

_LONGEST_STEP = 2.0  # in log odds; further out the quadratic model says little
_SHORTEST_STEP = 1e-4  # as a share of Newton's
_MOST_STEPS = 5000  # a handful is usual, but leaving a saddle can take hundreds
_LOWEST_LOG_ODDS = -200.0

# The rows of the arrays `by_word`, `by_topic` and `square`. The first three of `by_topic` are those of `solved` too.
_COUNT, _MIXTURE, _RATIO, _WEIGHT = range(4)
POINT, MEAN, INVERSE_PIVOT, _THETA, _SURPLUS, _GRADIENT, _STEP, _SCRATCH = range(8)
_MOMENTS, _FACTOR = range(2)

Array = np.ndarray


@subroutine
def _gradient(precision: Array, columns: Array, width: int, length: Vector, by_word: Array, by_topic: Array) -> Vector:
    """Work out, at the point: the proportions, each word's probability (mixture) and its count over that (ratio), the
    tokens that the words give each topic beyond its share (surplus), and the gradient.

    Returns the slope along the last step.
    """
    free = len(precision)
    top = total = everywhere(0.0)
    for k in range(free):
        point = get(by_topic, (POINT, k))
        top = where(point - top, point, top)
    for k in range(free + 1):
        below = get(by_topic, (POINT, k)) - top
        # exp(x) = exp(x / 1024) ** 1024, with a series for the small argument.
        small = where(below - _LOWEST_LOG_ODDS, below, _LOWEST_LOG_ODDS) * (1 / 1024)
        odds = everywhere(1.0)
        for term in range(8, 0, -1):
            odds = 1.0 + odds * (small * (1 / term))
        for _ in range(10):
            odds *= odds
        put(by_topic, (_THETA, k), odds)
        total = total + odds
    total = 1.0 / total
    for k in range(free + 1):
        put(by_topic, (_THETA, k), get(by_topic, (_THETA, k)) * total)
    for w in range(width):
        mixture = everywhere(0.0)
        for k in range(free + 1):
            mixture += get(by_topic, (_THETA, k)) * get(columns, (k, w))
        inverse = 1.0 / mixture
        ratio = get(by_word, (_COUNT, w)) * inverse
        put(by_word, (_MIXTURE, w), mixture)
        put(by_word, (_RATIO, w), ratio)
        put(by_word, (_WEIGHT, w), ratio * inverse)
    for pair in range((free + 1) // 2):
        k = 2 * pair
        upper = lower = 0.0 - length
        for w in range(width):
            ratio = get(by_word, (_RATIO, w))
            upper = upper + ratio * get(columns, (k, w))
            lower = lower + ratio * get(columns, (k + 1, w))
        put(by_topic, (_SURPLUS, k), get(by_topic, (_THETA, k)) * upper)
        put(by_topic, (_SURPLUS, k + 1), get(by_topic, (_THETA, k + 1)) * lower)
    along = everywhere(0.0)
    for k in range(free):
        slope = get(by_topic, (_SURPLUS, k))
        for j in range(free):
            slope -= precision[k, j] * (get(by_topic, (POINT, j)) - get(by_topic, (MEAN, j)))
        put(by_topic, (_GRADIENT, k), slope)
        along += slope * get(by_topic, (_STEP, k))
    return along


@subroutine
def _second_moments(free: int, columns: Array, width: int, by_word: Array, square: Array) -> None:
    """The lower triangle of the sum over words of count * beta_k * beta_j / probability ** 2, in tiles of 2 x 2."""
    for rows in range((free + 1) // 2):
        k = 2 * rows
        for pair in range(rows + 1):
            j = 2 * pair
            a = b = c = d = everywhere(0.0)
            for w in range(width):
                weight = get(by_word, (_WEIGHT, w))
                upper = weight * get(columns, (k, w))
                lower = weight * get(columns, (k + 1, w))
                left = get(columns, (j, w))
                right = get(columns, (j + 1, w))
                a = a + upper * left
                b = b + upper * right
                c = c + lower * left
                d = d + lower * right
            put(square, (_MOMENTS, k, j), a)
            put(square, (_MOMENTS, k, j + 1), b)
            put(square, (_MOMENTS, k + 1, j), c)
            put(square, (_MOMENTS, k + 1, j + 1), d)


@subroutine
def _factorize(
    precision: Array, length: Vector, active: Vector, rough: Vector, by_topic: Array, square: Array
) -> Vector:
    """Write the negative Hessian of the `active` lanes as L D L', and return 1 where it is not positive definite.

    In `rough` lanes the terms that are linear in the surplus are left out. What remains (Gauss-Newton) always is.
    """
    failed = everywhere(0.0)
    for k in range(len(precision)):
        theta = get(by_topic, (_THETA, k))
        surplus = get(by_topic, (_SURPLUS, k))
        for j in range(k + 1):
            other = get(by_topic, (_THETA, j))
            value = precision[k, j] + theta * other * (get(square, (_MOMENTS, k, j)) - length)
            value -= rough * (surplus * other + theta * get(by_topic, (_SURPLUS, j)))
            for i in range(j):
                value -= get(by_topic, (_SCRATCH, i)) * get(square, (_FACTOR, j, i))
            if j < k:
                put(by_topic, (_SCRATCH, j), value)
                entry = value * get(by_topic, (INVERSE_PIVOT, j))
                put(square, (_FACTOR, k, j), where(active, entry, get(square, (_FACTOR, k, j))))
            else:
                pivot = value - (1.0 - rough) * surplus
                failed = where(pivot, failed, active)
                put(by_topic, (INVERSE_PIVOT, k), where(active, 1.0 / pivot, get(by_topic, (INVERSE_PIVOT, k))))
    return failed


@subroutine
def _newton_step(free: int, by_topic: Array, square: Array) -> tuple[Vector, Vector]:
    """Solve for the step; return the Newton decrement, and the share of the step that may be taken."""
    decrement = everywhere(0.0)
    longest = everywhere(_LONGEST_STEP)
    for k in range(free):
        value = get(by_topic, (_GRADIENT, k))
        for j in range(k):
            value -= get(square, (_FACTOR, k, j)) * get(by_topic, (_SCRATCH, j))
        put(by_topic, (_SCRATCH, k), value)
    for k in range(free - 1, -1, -1):
        step = get(by_topic, (_SCRATCH, k)) * get(by_topic, (INVERSE_PIVOT, k))
        for j in range(free - 1, k, -1):
            step -= get(square, (_FACTOR, j, k)) * get(by_topic, (_STEP, j))
        put(by_topic, (_STEP, k), step)
        decrement += step * get(by_topic, (_GRADIENT, k))
        reach = where(step, step, 0.0 - step)
        longest = where(reach - longest, reach, longest)
    return decrement, _LONGEST_STEP / longest


@subroutine
def _invert(free: int, by_topic: Array, square: Array) -> None:
    """Replace the moments by the inverse of L D L', row by row from the last (Takahashi's recurrence)."""
    for k in range(free - 1, -1, -1):
        for j in range(free - 1, k - 1, -1):
            value = get(by_topic, (INVERSE_PIVOT, k)) if j == k else everywhere(0.0)
            for i in range(k + 1, free):
                value -= get(square, (_FACTOR, i, k)) * get(square, (_MOMENTS, j, i))
            put(square, (_MOMENTS, k, j), value)
            put(square, (_MOMENTS, j, k), value)


@subroutine
def _add_words(rows: Array, first: int, width: int, by_word: Array, by_topic: Array, word_sums: Array) -> None:
    """Add each document's proportions, times a word's ratio, to that word's sums."""
    for lane in range(LANES):
        for group in range(word_sums.shape[1]):
            for k in range(LANES):
                by_topic[_SCRATCH, 0, k] = one(by_topic, (_THETA, LANES * group + k), lane)
            theta = get(by_topic, (_SCRATCH, 0))
            for w in range(width):
                cell = (one(rows, first + w, lane), group)
                put(word_sums, cell, get(word_sums, cell) + one(by_word, (_RATIO, w), lane) * theta)


@kernel
def solve_batches(
    starts: Array,
    rows: Array,
    counts: Array,
    word_topics: Array,
    precision: Array,
    tolerance: float,
    solved: Array,
    repaired: Array,
    mixtures: Array,
    covariances: Array,
    word_sums: Array,
    columns: Array,
    by_word: Array,
    by_topic: Array,
    square: Array,
) -> None:
    """Move each batch's points to their modes.

    A document is done after a full step whose Newton decrement was under `tolerance`. Its curvature is the one from
    before that step.

    Batch b has the words `rows[starts[b] : starts[b + 1]]` with their `counts`, and `mixtures` receives their
    probabilities. `word_topics` is (words, groups of topics, LANES); times `word_sums`, which may have no groups, it
    gives the expected counts. `solved[b]` brings the `POINT` and prior `MEAN`, and receives the mode and the Hessian's
    `INVERSE_PIVOT`. `repaired[b]` comes as 1 for a document and 0 for an empty lane, and stays 1 where the last Hessian
    needed repair. The lower triangle of `covariances[b]` is added to, or of the only one if there is one. The last four
    arguments come from `workspace`.
    """
    free = len(precision)
    for batch in range(len(solved)):
        first = starts[batch]
        width = starts[batch + 1] - first
        length = rough = decrement = size = everywhere(0.0)
        for w in range(width):
            count = get(counts, first + w)
            put(by_word, (_COUNT, w), count)
            length = length + count
            for group in range(word_topics.shape[1]):
                gather(word_topics, rows, first + w, group, columns, w)
        for k in range(free):
            put(by_topic, (POINT, k), get(solved, (batch, POINT, k)))
            put(by_topic, (MEAN, k), get(solved, (batch, MEAN, k)))
            put(by_topic, (_STEP, k), 0.0)

        present = get(repaired, batch)
        active = everywhere(1.0)
        steps = 0
        while True:
            slope = _gradient(precision, columns, width, length, by_word, by_topic)
            overshot = where(size - _SHORTEST_STEP, active * (-1e-14 - 0.8 * decrement - slope), 0.0)
            if anywhere(overshot):  # far past the peak along this line: go halfway back
                size = where(overshot, 0.5 * size, size)
                move = where(overshot, 0.0 - size, 0.0)
            else:
                active = where(1.0 - size, active, where(tolerance - decrement, 0.0, active))
                if steps == _MOST_STEPS or not anywhere(active):
                    break
                steps += 1  # going back is not counted, or one document would use up the steps of the others
                _second_moments(free, columns, width, by_word, square)
                rough = where(active, 0.0, rough)
                failed = _factorize(precision, length, active, rough, by_topic, square)
                if anywhere(failed):
                    rough = rough + failed
                    _factorize(precision, length, failed, rough, by_topic, square)
                decrement, size = _newton_step(free, by_topic, square)
                move = active * size
            for k in range(free):
                put(by_topic, (POINT, k), get(by_topic, (POINT, k)) + move * get(by_topic, (_STEP, k)))

        _invert(free, by_topic, square)
        _add_words(rows, first, width, by_word, by_topic, word_sums)
        put(repaired, batch, rough)
        for w in range(width):
            put(mixtures, first + w, get(by_word, (_MIXTURE, w)))
        own = batch if batch < len(covariances) else 0
        for k in range(free):
            put(solved, (batch, POINT, k), get(by_topic, (POINT, k)))
            put(solved, (batch, INVERSE_PIVOT, k), get(by_topic, (INVERSE_PIVOT, k)))
            for j in range(k + 1):
                cell = (own, k, j)
                put(covariances, cell, get(covariances, cell) + present * get(square, (_MOMENTS, k, j)))


def workspace(groups: int, most_words: int) -> tuple[Array, ...]:
    """The work arrays for `groups` groups of topics and documents of up to `most_words` distinct words."""
    padded = groups * LANES
    width = most_words | 1  # rows of odd length do not compete for cache sets
    by_topic = lane_array(8, padded)
    by_topic[:] = 0
    return lane_array(padded, width), lane_array(4, width), by_topic, lane_array(2, padded, padded)
