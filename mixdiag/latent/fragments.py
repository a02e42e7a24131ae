"""The compiled E-step.

A response pattern is cut into fragments of a few adjacent steps. Few distinct fragments occur, so the probability of
each is worked out once, and a pattern's likelihood is the product of a handful of them: no exponential is taken, and
blanks cost nothing. Posterior weight flows back along the same two levels, from patterns to fragments to outcomes.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mixdiag.core.parallel import map_blocks
from mixdiag.numerics.class_vectors import WIDTH, add, load, multiply, repeat, store, total
from mixdiag.numerics.kernels import kernel, subroutine

SMALLEST_LIKELIHOOD = 1e-250  # below this, products lose digits and the caller works in logarithms
_ROWS = 2**14  # in one block of preparation
_HASH_MASK = 2**50 - 1  # so that the next product does not overflow
_KEPT_JOINT = 2**16  # rows of joint probabilities kept between the two passes; the others are recomputed


class Lists(NamedTuple):
    """Row `r` lists `members[starts[r] : starts[r + 1]]`."""

    starts: np.ndarray
    members: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, present: np.ndarray) -> "Lists":
        """The rows of `values`, where `present`."""
        if present.all():
            return cls(
                np.arange(len(values) + 1, dtype=np.uint64) * values.shape[1],
                values.astype(np.uint32, copy=False).ravel(),
            )
        starts = np.zeros(len(values) + 1, np.uint64)
        np.cumsum(present.sum(axis=1), out=starts[1:], dtype=np.uint64)
        return cls(starts, values[present].astype(np.uint32))


def _by_rows(work: Callable[[slice], object], n_rows: int) -> None:
    list(map_blocks(work, [slice(start, start + _ROWS) for start in range(0, n_rows, _ROWS)]))


def gathered(array: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`array[rows]`, on every core."""
    array, result = np.ascontiguousarray(array), np.empty((len(rows), *array.shape[1:]), array.dtype)
    _by_rows(lambda part: array.take(rows[part], axis=0, out=result[part], mode="clip"), len(rows))
    return result


def encode(steps: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Each run of `width` steps as a number in base 3 (rows x runs; 0 is all blank), and a hash of each row."""
    codes = np.empty((len(steps), -(-steps.shape[1] // width)), np.uint16)
    hashes = np.empty(len(steps), np.int64)
    _by_rows(lambda r: _encode(np.require(steps[r], np.int8, ["C", "W"]), width, codes[r], hashes[r]), len(steps))
    return codes, hashes


@kernel
def _encode(steps: np.ndarray, width: int, codes: np.ndarray, hashes: np.ndarray) -> None:
    for row in range(steps.shape[0]):
        hashed: int | np.int64 = 0
        for run in range(codes.shape[1]):
            code: int | np.int64 = 0
            for step in range(run * width, run * width + width):
                code = 3 * code + (np.int64(steps[row, np.uint64(step)]) + 1 if step < steps.shape[1] else 0)
            codes[row, run] = code
            hashed = (hashed * 6563 + code) & _HASH_MASK
        hashes[row] = hashed


def cut(codes: np.ndarray, width: int) -> tuple[Lists, Lists]:
    """The fragments of each pattern, and the outcomes of each fragment: 2 * step for failure, one more for success."""
    n_codes = 3**width
    offsets = n_codes * np.arange(codes.shape[1])
    members = np.empty(codes.shape, np.uint32)
    occurs = np.zeros(n_codes * codes.shape[1], bool)
    _by_rows(lambda rows: occurs.put(codes[rows] + offsets, True), len(codes))
    found = np.flatnonzero(occurs)
    fragment_of = np.empty(len(occurs), np.uint32)
    fragment_of[found] = np.arange(len(found))
    _by_rows(lambda rows: fragment_of.take(codes[rows] + offsets, out=members[rows], mode="clip"), len(codes))
    run, code = np.divmod(found[:, None], n_codes)
    digits = code // 3 ** np.arange(width)[::-1] % 3
    outcomes = 2 * (run * width + np.arange(width)) + digits - 1
    return Lists.of(members, codes > 0), Lists.of(outcomes, digits > 0)


def scratch_size(n_patterns: int, n_fragments: int, n_steps: int, n_groups: int) -> int:
    """The length of the work array of `count_block`."""
    return WIDTH * (2 * n_steps + n_fragments + n_groups + 2 * n_patterns + _KEPT_JOINT + 1)


@subroutine
def _products(work: np.ndarray, into: int, source: int, starts: np.ndarray, members: np.ndarray) -> None:
    for row in range(len(starts) - 1):
        product = repeat(1.0)
        for k in range(starts[row], starts[row + 1]):
            product = multiply(product, load(work, source + members[k]))
        store(work, into + row, product)


@subroutine
def _spread(work: np.ndarray, into: int, source: int, starts: np.ndarray, members: np.ndarray) -> None:
    for row in range(into, source):  # the level below lies just before this one
        store(work, row, repeat(0.0))
    for row in range(len(starts) - 1):
        weight = load(work, source + row)
        for k in range(starts[row], starts[row + 1]):
            store(work, into + members[k], add(load(work, into + members[k]), weight))


@kernel
def count_block(
    pattern_starts: np.ndarray,
    pattern_members: np.ndarray,
    fragment_starts: np.ndarray,
    fragment_members: np.ndarray,
    weights: np.ndarray,
    groups: np.ndarray,
    success: np.ndarray,
    proportions: np.ndarray,
    scratch: np.ndarray,
    counts: np.ndarray,
    likelihoods: np.ndarray,
    posteriors: np.ndarray,
) -> None:
    """Fill each pattern's likelihood, and `counts`: each group, then failure and success of each step, by class.

    If `posteriors` is not empty, the weighted class probabilities are added to it in place of counting. It is flat,
    by pattern and then class, with the classes padded to a multiple of eight.

    Classes are taken eight at a time, so that the work stays in cache however many there are.
    """
    n_steps, n_classes = success.shape
    n_patterns = len(weights)
    n_groups = len(proportions)
    work = scratch[-(np.int64(scratch.ctypes.data) // 8) % WIDTH :]  # aligned with the cache lines
    priors = 0  # this and the next four are the first row of each part of `work`
    outcomes = n_groups
    fragments = outcomes + 2 * n_steps
    patterns = fragments + len(fragment_starts) - 1
    kept = patterns + n_patterns
    n_kept = _KEPT_JOINT // n_patterns
    scales = WIDTH * (kept + n_kept * n_patterns)
    n_tiles = (n_classes + WIDTH - 1) // WIDTH
    for i in range(n_patterns):
        likelihoods[i] = 0.0

    for counting in range(2):
        for tile in range(n_tiles):
            first = tile * WIDTH
            n_places = WIDTH if first + WIDTH <= n_classes else n_classes - first
            joint = kept + tile * n_patterns if tile < n_kept else patterns
            if not counting or tile >= n_kept:
                for row in range(fragments):
                    store(work, row, repeat(0.0))
                for place in range(n_places):
                    for group in range(n_groups):
                        work[(priors + group) * WIDTH + place] = proportions[group, first + place]
                    for step in range(n_steps):
                        work[(outcomes + 2 * step) * WIDTH + place] = 1.0 - success[step, first + place]
                        work[(outcomes + 2 * step + 1) * WIDTH + place] = success[step, first + place]
                _products(work, fragments, outcomes, fragment_starts, fragment_members)
                _products(work, joint, fragments, pattern_starts, pattern_members)
                for i in range(n_patterns):
                    probability = multiply(load(work, joint + i), load(work, priors + groups[i]))
                    store(work, joint + i, probability)
                    if not counting:
                        likelihoods[i] += total(probability)
            if not counting:
                continue

            if len(posteriors):
                for i in range(n_patterns):
                    posterior = multiply(load(work, joint + i), repeat(work[np.uint64(scales + i)]))
                    store(posteriors, i * n_tiles + tile, add(load(posteriors, i * n_tiles + tile), posterior))
                continue
            for group in range(n_groups):
                store(work, priors + group, repeat(0.0))
            for i in range(n_patterns):
                posterior = multiply(load(work, joint + i), repeat(work[np.uint64(scales + i)]))
                store(work, patterns + i, posterior)
                store(work, priors + groups[i], add(load(work, priors + groups[i]), posterior))
            _spread(work, fragments, patterns, pattern_starts, pattern_members)
            _spread(work, outcomes, fragments, fragment_starts, fragment_members)
            for row in range(fragments):
                for place in range(n_places):
                    counts[row, first + place] = work[row * WIDTH + place]

        for i in range(n_patterns):
            work[np.uint64(scales + i)] = weights[i] / likelihoods[i] if likelihoods[i] >= SMALLEST_LIKELIHOOD else 0.0
