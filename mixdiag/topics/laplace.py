"""The compiled E-step: each document's posterior mode by Newton's method, and the curvature there.

A document's words run along the last axis of the work arrays, padded with zero counts to a whole number of vector
registers. No logarithm is taken unless the bound is asked for. With K topics, eta has K - 1 free entries: the last
topic is the reference.
"""

import math

import numpy as np

from mixdiag.core.kernels import kernel

_WORD_PADDING = 8
_TOPIC_PADDING = 4
_LONGEST_STEP = 2.0  # in log odds; further out the quadratic model says little
_MOST_STEPS = 200
_MOST_HALVINGS = 12

Array = np.ndarray


@kernel
def _gradient(
    point: Array,
    mean: Array,
    precision: Array,
    columns: Array,
    counts: Array,
    width: int,
    length: float,
    theta: Array,
    mixture: Array,
    ratio: Array,
    surplus: Array,
    gradient: Array,
) -> None:
    """Fill the last five arguments at `point`.

    `mixture` is each word's probability, `ratio` its count over that, and `surplus` the tokens that the posterior
    gives each topic beyond its share.
    """
    free = len(mean)
    top = 0.0
    for k in range(free):
        top = point[k] if point[k] > top else top
    total = 0.0
    for k in range(free + 1):
        theta[k] = math.exp(point[k] - top)
        total += theta[k]
    for k in range(free + 1):
        theta[k] /= total
    for w in range(width):
        mixture[w] = 0.0
    for group in range(len(theta) // 4):
        k = 4 * group
        a, b, c, d = theta[k], theta[k + 1], theta[k + 2], theta[k + 3]
        for w in range(width):
            mixture[w] += a * columns[k, w] + b * columns[k + 1, w] + c * columns[k + 2, w] + d * columns[k + 3, w]
    for w in range(width):
        ratio[w] = counts[w] / mixture[w]
    for group in range(len(theta) // 4):
        k = 4 * group
        a = b = c = d = 0.0
        for w in range(width):
            a += ratio[w] * columns[k, w]
            b += ratio[w] * columns[k + 1, w]
            c += ratio[w] * columns[k + 2, w]
            d += ratio[w] * columns[k + 3, w]
        surplus[k], surplus[k + 1] = theta[k] * (a - length), theta[k + 1] * (b - length)
        surplus[k + 2], surplus[k + 3] = theta[k + 2] * (c - length), theta[k + 3] * (d - length)
    for k in range(free):
        pull = 0.0
        for j in range(free):
            pull += precision[k, j] * (point[j] - mean[j])
        gradient[k] = surplus[k] - pull


@kernel
def _second_moments(columns: Array, mixture: Array, ratio: Array, width: int, free: int, moments: Array) -> None:
    """Fill the lower triangle of `moments` with the sum over words of count * beta_k * beta_j / probability ** 2."""
    weight = columns.shape[0] - 1  # the spare row
    for w in range(width):
        columns[weight, w] = ratio[w] / mixture[w]
    for pair in range((free + 1) // 2):
        k = 2 * pair
        for group in range(k // 4 + 1):
            j = 4 * group
            a = b = c = d = e = f = g = h = 0.0
            for w in range(width):
                upper, lower = columns[weight, w] * columns[k, w], columns[weight, w] * columns[k + 1, w]
                a += upper * columns[j, w]
                b += upper * columns[j + 1, w]
                c += upper * columns[j + 2, w]
                d += upper * columns[j + 3, w]
                e += lower * columns[j, w]
                f += lower * columns[j + 1, w]
                g += lower * columns[j + 2, w]
                h += lower * columns[j + 3, w]
            moments[k, j], moments[k, j + 1], moments[k, j + 2], moments[k, j + 3] = a, b, c, d
            moments[k + 1, j], moments[k + 1, j + 1], moments[k + 1, j + 2], moments[k + 1, j + 3] = e, f, g, h


@kernel
def _invert_curvature(
    moments: Array,
    precision: Array,
    theta: Array,
    surplus: Array,
    length: float,
    exact: bool,
    inverse: Array,
    pivots: Array,
    row: Array,
) -> bool:
    """Invert the negative Hessian by Gauss-Jordan sweeps, and say whether it is positive definite.

    Unless `exact`, the terms that are linear in the surplus are left out. What remains (Gauss-Newton) always is.
    """
    free, padded = len(precision), len(row)
    for k in range(free):
        for j in range(k + 1):
            value = precision[k, j] + theta[k] * theta[j] * (moments[k, j] - length)
            if not exact:
                value -= surplus[k] * theta[j] + theta[k] * surplus[j]
            inverse[k, j] = inverse[j, k] = value
        if exact:
            inverse[k, k] -= surplus[k]
    for k in range(free):
        pivots[k] = pivot = inverse[k, k]
        if not pivot > 0.0:
            return False
        for j in range(padded):
            row[j] = inverse[k, j] / pivot
        row[k] = 1.0 + 1.0 / pivot  # so that the update below also gives column k
        for i in range(free):
            factor = inverse[i, k]
            for j in range(padded):
                inverse[i, j] -= factor * row[j]
        row[k] = 1.0 / pivot
        for j in range(padded):
            inverse[k, j] = row[j]
    return True


@kernel
def solve_documents(
    starts: Array,
    words: Array,
    all_counts: Array,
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
) -> int:
    """Move each row of `eta` to its mode, add up the expectations, and return how many Hessians needed repair.

    The first three arguments are rows of a CSR matrix; `word_topics` is (words, padded topics), and the last four
    come from `workspace`. `word_sums` times `word_topics` gives the expected counts. It, `covariances` and `bounds`
    (which lack the prior's determinant) are skipped when empty. A document is done after a full step whose Newton
    decrement was under `tolerance`; its curvature is the one from before that step.
    """
    free, padded = len(precision), word_topics.shape[1]
    counts, mixture, ratio = by_word[0], by_word[1], by_word[2]
    point, theta, surplus, gradient = by_topic[0], by_topic[1], by_topic[2], by_topic[3]
    step, pivots, row = by_topic[4], by_topic[5], by_topic[6]
    moments, inverse = square[0], square[1]
    repaired = 0
    for document in range(len(eta)):
        first, mean = starts[document], means[document]
        n_words = starts[document + 1] - first
        width = (n_words + _WORD_PADDING - 1) // _WORD_PADDING * _WORD_PADDING
        length = 0.0
        for w in range(width):
            entry = np.uint64(first + (w if w < n_words else 0))
            word = np.uint64(words[entry])
            counts[w] = all_counts[entry] if w < n_words else 0.0
            length += counts[w]
            for group in range(padded // 4):
                k = 4 * group
                columns[k, w], columns[k + 1, w] = word_topics[word, k], word_topics[word, k + 1]
                columns[k + 2, w], columns[k + 3, w] = word_topics[word, k + 2], word_topics[word, k + 3]
        for k in range(free):
            point[k] = eta[document, k]

        exact, decrement, size, halvings = True, 0.0, 0.0, 0
        for _ in range(_MOST_STEPS):
            _gradient(point, mean, precision, columns, counts, width, length, theta, mixture, ratio, surplus, gradient)
            slope = 0.0
            for k in range(free):
                slope += gradient[k] * step[k]
            if size > 0.0 and slope < -0.8 * decrement - 1e-14 and halvings < _MOST_HALVINGS:
                size, halvings = size / 2, halvings + 1  # far past the peak along this line
                for k in range(free):
                    point[k] -= size * step[k]
                continue
            if size == 1.0 and decrement < tolerance:
                break
            _second_moments(columns, mixture, ratio, width, free, moments)
            for attempt in range(2):
                exact = attempt == 0
                if _invert_curvature(moments, precision, theta, surplus, length, exact, inverse, pivots, row):
                    break
            decrement, longest, halvings = 0.0, _LONGEST_STEP, 0
            for k in range(free):
                move = 0.0
                for j in range(free):
                    move += inverse[k, j] * gradient[j]
                step[k] = move
                decrement += move * gradient[k]
                longest = abs(move) if abs(move) > longest else longest
            size = _LONGEST_STEP / longest
            for k in range(free):
                point[k] += size * step[k]

        repaired += not exact
        for k in range(free):
            eta[document, k] = point[k]
            for j in range(padded):
                covariance_sum[k, j] += inverse[k, j]
        if len(word_sums):
            for w in range(n_words):
                word, share = np.uint64(words[np.uint64(first + w)]), ratio[w]
                for k in range(padded):
                    word_sums[word, k] += share * theta[k]
        if len(covariances):
            for k in range(free):
                for j in range(free):
                    covariances[document, k, j] = inverse[k, j]
        if len(bounds):
            bound = 0.0
            for w in range(n_words):
                bound += counts[w] * math.log(mixture[w])
            for k in range(free):
                bound -= 0.5 * (math.log(pivots[k]) + (point[k] - mean[k]) * (surplus[k] - gradient[k]))
            bounds[document] = bound
    return repaired


def padded_topics(n_topics: int) -> int:
    """The length of the topic axis in the arrays that `solve_documents` takes."""
    return -(-n_topics // _TOPIC_PADDING) * _TOPIC_PADDING


def workspace(n_topics: int, most_words: int) -> tuple[Array, Array, Array, Array]:
    """The work arrays for documents of up to `most_words` distinct words."""
    padded, width = padded_topics(n_topics), (most_words // _WORD_PADDING + 1) * _WORD_PADDING
    return np.zeros((padded + 1, width)), np.zeros((3, width)), np.zeros((7, padded)), np.zeros((2, padded, padded))
