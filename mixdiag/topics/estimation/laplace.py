"""The compiled E-step: each document's posterior mode by Newton's method, and the curvature there.

Eight documents are solved side by side, one in each lane of a vector; the shorter ones are padded with zero counts. A
document that is done stands still, so its result does not depend on its neighbours. No logarithm is taken unless the
bound is asked for. With K topics, eta has K - 1 `free` entries: the last topic is the reference.
"""

import math

import numpy as np

from mixdiag.numerics.document_vectors import LANES, Vector, anywhere, everywhere, gather, get, lane_array, put, where
from mixdiag.numerics.kernels import kernel, subroutine

_LONGEST_STEP = 2.0  # in log odds; further out the quadratic model says little
_SHORTEST_STEP = 1e-4  # as a share of Newton's
_MOST_STEPS = 5000  # a handful is usual, but leaving a saddle can take hundreds
_LOWEST_LOG_ODDS = -200.0

# The rows of the work arrays `by_word`, `by_topic` and `square`.
_COUNT, _MIXTURE, _RATIO, _WEIGHT = range(4)
_POINT, _MEAN, _THETA, _SURPLUS, _GRADIENT, _STEP, _INVERSE_PIVOT, _SCRATCH = range(8)
_MOMENTS, _FACTOR = range(2)

Array = np.ndarray


@subroutine
def _gradient(precision: Array, columns: Array, width: int, length: Vector, by_word: Array, by_topic: Array) -> None:
    """Work out, at the point: the proportions, each word's probability (mixture) and its count over that (ratio), the
    tokens that the words give each topic beyond its share (surplus), and the gradient."""
    free = len(precision)
    top = total = everywhere(0.0)
    for k in range(free):
        point = get(by_topic, (_POINT, k))
        top = where(point - top, point, top)
    for k in range(free + 1):
        below = get(by_topic, (_POINT, k)) - top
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
    for group in range((free + 3) // 4):
        k = 4 * group
        a = b = c = d = 0.0 - length
        for w in range(width):
            ratio = get(by_word, (_RATIO, w))
            a = a + ratio * get(columns, (k, w))
            b = b + ratio * get(columns, (k + 1, w))
            c = c + ratio * get(columns, (k + 2, w))
            d = d + ratio * get(columns, (k + 3, w))
        for offset, excess in enumerate((a, b, c, d)):
            put(by_topic, (_SURPLUS, k + offset), get(by_topic, (_THETA, k + offset)) * excess)
    for k in range(free):
        slope = get(by_topic, (_SURPLUS, k))
        for j in range(free):
            slope -= precision[k, j] * (get(by_topic, (_POINT, j)) - get(by_topic, (_MEAN, j)))
        put(by_topic, (_GRADIENT, k), slope)


@subroutine
def _second_moments(free: int, columns: Array, width: int, by_word: Array, square: Array) -> None:
    """The lower triangle of the sum over words of count * beta_k * beta_j / probability ** 2, in tiles of 2 x 4."""
    for pair in range((free + 1) // 2):
        k = 2 * pair
        for group in range(k // 4 + 1):
            j = 4 * group
            a = b = c = d = e = f = g = h = everywhere(0.0)
            for w in range(width):
                weight = get(by_word, (_WEIGHT, w))
                upper = weight * get(columns, (k, w))
                lower = weight * get(columns, (k + 1, w))
                first = get(columns, (j, w))
                second = get(columns, (j + 1, w))
                third = get(columns, (j + 2, w))
                fourth = get(columns, (j + 3, w))
                a, b, c, d = a + upper * first, b + upper * second, c + upper * third, d + upper * fourth
                e, f, g, h = e + lower * first, f + lower * second, g + lower * third, h + lower * fourth
            for cell, moment in enumerate((a, b, c, d, e, f, g, h)):
                put(square, (_MOMENTS, k + cell // 4, j + cell % 4), moment)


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
                entry = value * get(by_topic, (_INVERSE_PIVOT, j))
                put(square, (_FACTOR, k, j), where(active, entry, get(square, (_FACTOR, k, j))))
            else:
                pivot = value - (1.0 - rough) * surplus
                failed = where(pivot, failed, active)
                put(by_topic, (_INVERSE_PIVOT, k), where(active, 1.0 / pivot, get(by_topic, (_INVERSE_PIVOT, k))))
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
        step = get(by_topic, (_SCRATCH, k)) * get(by_topic, (_INVERSE_PIVOT, k))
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
            value = get(by_topic, (_INVERSE_PIVOT, k)) if j == k else everywhere(0.0)
            for i in range(k + 1, free):
                value -= get(square, (_FACTOR, i, k)) * get(square, (_MOMENTS, j, i))
            put(square, (_MOMENTS, k, j), value)
            put(square, (_MOMENTS, j, k), value)


@subroutine
def _climb(
    precision: Array, tolerance: float, columns: Array, width: int, by_word: Array, by_topic: Array, square: Array
) -> Vector:
    """Move the points to their modes, and return 1 where the last Hessian needed repair.

    A document is done after a full step whose Newton decrement was under `tolerance`. Its curvature is the one from
    before that step.
    """
    free = len(precision)
    active = everywhere(1.0)
    steps = 0
    length = rough = decrement = size = everywhere(0.0)
    for w in range(width):
        length = length + get(by_word, (_COUNT, w))
    while True:
        _gradient(precision, columns, width, length, by_word, by_topic)
        slope = everywhere(0.0)
        for k in range(free * (steps > 0)):
            slope += get(by_topic, (_GRADIENT, k)) * get(by_topic, (_STEP, k))
        overshot = where(size - _SHORTEST_STEP, active * (-1e-14 - 0.8 * decrement - slope), 0.0)
        if anywhere(overshot):  # far past the peak along this line: go halfway back
            size = where(overshot, 0.5 * size, size)
            move = where(overshot, 0.0 - size, 0.0)
        else:
            active = where(1.0 - size, active, where(tolerance - decrement, 0.0, active))
            if steps == _MOST_STEPS or not anywhere(active):
                return rough
            steps += 1  # going back is not counted, or one document would use up the steps of the others
            _second_moments(free, columns, width, by_word, square)
            rough = where(active, 0.0, rough)
            failed = active
            for attempt in range(2):
                if anywhere(failed):
                    rough = where(failed * float(attempt), 1.0, rough)
                    failed = _factorize(precision, length, failed, rough, by_topic, square)
            decrement, size = _newton_step(free, by_topic, square)
            move = active * size
        for k in range(free):
            put(by_topic, (_POINT, k), get(by_topic, (_POINT, k)) + move * get(by_topic, (_STEP, k)))


@kernel
def solve_documents(
    documents: Array,
    starts: Array,
    words: Array,
    counts: Array,
    word_topics: Array,
    means: Array,
    precision: Array,
    tolerance: float,
    eta: Array,
    word_sums: Array,
    covariance_sum: Array,
    covariances: Array,
    bounds: Array,
    columns: Array,
    by_word: Array,
    by_topic: Array,
    square: Array,
    by_lane: Array,
    rows: Array,
) -> int:
    """Move the rows `documents` of `eta` to their modes, add up the expectations, and count the repaired Hessians.

    `documents` run from the most distinct words to the fewest, and the next three arguments are a CSR matrix.
    `word_topics` is (words, groups of topics, LANES); times `word_sums` it gives the expected counts. `covariance_sum`
    is an array of lanes, of which the lower triangle is filled. `word_sums`, `covariances` and `bounds` (which lack the
    prior's determinant) are skipped when empty. The last six arguments come from `workspace`.
    """
    free = len(precision)
    groups = word_topics.shape[1]
    repaired = 0
    for first in range(0, len(documents), LANES):
        filled = LANES if first + LANES < len(documents) else len(documents) - first
        width = starts[documents[first] + 1] - starts[documents[first]]
        for lane in range(LANES):
            document = np.uint64(documents[first + lane * (lane < filled)])  # spare lanes repeat the first
            entry = np.uint64(starts[document])
            end = np.uint64(starts[document + np.uint64(1)])
            for w in range(width):
                rows[w, lane] = words[entry] if entry < end else 0
                by_word[_COUNT, w, lane] = counts[entry] if entry < end else 0.0
                entry += np.uint64(1)
            for k in range(free):
                by_topic[_POINT, k, lane] = eta[document, k]
                by_topic[_MEAN, k, lane] = means[document, k]
            by_lane[0, lane] = lane < filled
        for w in range(width):
            for group in range(groups):
                gather(word_topics, rows[w], group, columns, w)

        rough = _climb(precision, tolerance, columns, width, by_word, by_topic, square)
        _invert(free, by_topic, square)

        present = get(by_lane, 0)
        for k in range(free):
            for j in range(k + 1):
                put(covariance_sum, (k, j), get(covariance_sum, (k, j)) + present * get(square, (_MOMENTS, k, j)))
        put(by_topic, (_SCRATCH, 0), rough)
        for lane in range(filled):
            document = np.uint64(documents[first + lane])
            n_words = starts[document + np.uint64(1)] - starts[document]
            repaired += by_topic[_SCRATCH, 0, lane] > 0
            for k in range(free):
                eta[document, k] = by_topic[_POINT, k, lane]
            for group in range(groups * (len(word_sums) > 0)):
                for k in range(LANES):
                    by_lane[0, k] = by_topic[_THETA, LANES * group + k, lane]
                theta = get(by_lane, 0)
                for w in range(n_words):
                    cell = (rows[w, lane], group)
                    put(word_sums, cell, get(word_sums, cell) + by_word[_RATIO, w, lane] * theta)
            for k in range(free * (len(covariances) > 0)):
                for j in range(free):
                    covariances[document, k, j] = square[_MOMENTS, k, j, lane]
            if len(bounds):
                bound = 0.0
                for w in range(n_words):
                    bound += by_word[_COUNT, w, lane] * math.log(by_word[_MIXTURE, w, lane])
                for k in range(free):
                    pull = by_topic[_SURPLUS, k, lane] - by_topic[_GRADIENT, k, lane]
                    away = by_topic[_POINT, k, lane] - by_topic[_MEAN, k, lane]
                    bound += 0.5 * (math.log(by_topic[_INVERSE_PIVOT, k, lane]) - away * pull)
                bounds[document] = bound
    return repaired


def workspace(groups: int, most_words: int) -> tuple[Array, ...]:
    """The work arrays for `groups` groups of topics and documents of up to `most_words` distinct words."""
    padded = groups * LANES
    width = most_words | 1  # rows of odd length do not compete for cache sets
    by_topic = lane_array(8, padded)
    by_topic[:] = 0
    arrays = lane_array(padded, width), lane_array(4, width), by_topic, lane_array(2, padded, padded), lane_array(1)
    return *arrays, np.empty((width, LANES), np.int64)
