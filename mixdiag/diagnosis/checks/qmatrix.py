"""Q-matrix validation: would other attributes explain an item's scores better?

The item is taken out of every student's posterior, so that its present row of the Q-matrix cannot vouch for itself.
Rows that add, drop or swap one attribute are then fitted by maximum likelihood, the other items held fixed, and the
search moves to the row with the best BIC until none is better.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from zlib import crc32

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError
from mixdiag.core.parallel import single_threaded_blas
from mixdiag.core.progress import advance, note
from mixdiag.data import QMatrix, check_limit
from mixdiag.latent.checks.fitted import ClassFit
from mixdiag.numerics.acceleration import accelerate

MAX_PROFILES = 4_096
MOST_STUDENTS = 20_000
_MOST_CELLS = 2**25  # students x classes held at once
_MOST_ATTRIBUTES = 5  # that are proposed for a saturated item
_LEAST_GAIN = 2.0  # in BIC, for each change

Row = tuple[int, ...]  # the attributes that an item needs


@dataclass(frozen=True, eq=False)
class QValidation:
    """The changes to a Q-matrix that the data suggest.

    Attributes
    ----------
    changes : DataFrame
        A row for each item: its attributes, those suggested, what to add and drop, and the gain in BIC.
    suggested : QMatrix
        The Q-matrix with every change made.
    """

    changes: pd.DataFrame
    suggested: QMatrix


def validate_qmatrix(fit: ClassFit, qmatrix: QMatrix, patterns: np.ndarray, models: Mapping[str, str]) -> QValidation:
    """`patterns` is (classes, attributes), and `models` names each item's model."""
    if qmatrix.step_needs or qmatrix.option_labels:
        raise InputError("Only a Q-matrix with one row for each item can be validated, not one by step or option.")
    check_limit(len(patterns), MAX_PROFILES, "profiles", "Validate the Q-matrix of one part of the test at a time.")
    needs = dict(zip(qmatrix.items, qmatrix.matrix, strict=True))
    given = [tuple(np.flatnonzero(needs[item]).tolist()) for item in fit.items]
    with single_threaded_blas():
        sample = _sample(fit, min(MOST_STUDENTS, _MOST_CELLS // len(patterns)))
        posterior = np.concatenate(list(sample.each_block(lambda block: block.posterior)))
        found = []
        for item, row in enumerate(given):
            alone = {k for k in row if sum(k in other for other in given) == 1}
            found.append(_Item.of(sample, posterior, item, patterns, models[fit.items[item]]).search(row, keep=alone))
            advance("Validating the Q-matrix", item + 1, len(given))

    def named(row: Sequence[int]) -> str:
        return ", ".join(qmatrix.attributes[k] for k in row)

    matrix = qmatrix.matrix.copy()
    for name, (best, _) in zip(fit.items, found, strict=True):
        matrix[qmatrix.items.index(name)] = np.isin(np.arange(matrix.shape[1]), best)
    changes = pd.DataFrame(
        {
            "item": item,
            "attributes": named(row),
            "suggested": named(best),
            "add": named([k for k in best if k not in row]),
            "drop": named([k for k in row if k not in best]),
            "bic_gain": gain,
        }
        for item, row, (best, gain) in zip(fit.items, given, found, strict=True)
    )
    return QValidation(changes, replace(qmatrix, matrix=matrix))


def _sample(fit: ClassFit, most: int) -> ClassFit:
    """At most `most` students, chosen by their scores alone, so that no order or id matters."""
    if len(fit.scores) <= most:
        return fit
    note(f"The Q-matrix is validated on {most:,} of the {len(fit.scores):,} students.")
    keys = np.zeros(len(fit.scores), np.uint64)
    for item, scores in zip(fit.items, fit.scores.T, strict=True):
        keys += np.random.default_rng(crc32(item.encode())).integers(2**64, size=256, dtype=np.uint64)[scores]
    rows = np.lexsort((fit.weights, keys))[np.linspace(0, len(keys) - 1, most).astype(int)]
    return fit.take(rows)


@dataclass(frozen=True, eq=False)
class _Item:
    rests: list[np.ndarray]  # for each score obtained: (its students, classes), the posterior without this item
    weights: list[np.ndarray]
    penalty: float  # of one latent group, in BIC
    patterns: np.ndarray
    model: str

    @classmethod
    def of(cls, fit: ClassFit, posterior: np.ndarray, item: int, patterns: np.ndarray, model: str) -> "_Item":
        scores = fit.scores[:, item]
        given = fit.weights[scores >= 0]
        scale = given.sum() / max(given @ given, 1e-300)  # the weights then sum to the effective number of students
        rests, weights = [], []
        for score in np.unique(scores[scores >= 0]):
            rest = posterior[scores == score] / fit.table[fit.first_category[item] + score]
            rests.append(rest / rest.sum(axis=1, keepdims=True))
            weights.append(fit.weights[scores == score] * scale)
        return cls(rests, weights, (len(rests) - 1) * np.log(max(given.sum() * scale, 2.0)), patterns, model)

    def search(self, start: Row, *, keep: set[int]) -> tuple[Row, float]:
        """The best row reached from `start` that has the attributes `keep`, and its gain in BIC."""
        row, gain, seen = start, 0.0, {start}
        while len(self.rests) > 1:
            candidates = [other for other in self._neighbours(row) if keep <= set(other) and other not in seen]
            seen.update(candidates)
            current, *others = self._bic([row, *candidates])
            if not others or current - min(others) <= _LEAST_GAIN:
                break
            row, gain = candidates[int(np.argmin(others))], gain + current - min(others)
        return row, gain

    def _neighbours(self, row: Row) -> list[Row]:
        outside = [k for k in range(self.patterns.shape[1]) if k not in row]
        dropped = [tuple(k for k in row if k != out) for out in row]
        may_grow = self.model in ("dina", "dino") or len(row) < _MOST_ATTRIBUTES
        added = [tuple(sorted((*base, k))) for base in [*dropped, *([row] if may_grow else [])] for k in outside]
        return [other for other in dropped + added if other]

    def _groups(self, row: Row) -> np.ndarray:
        """Which classes share their probabilities under `row`: (classes, latent groups), 0 or 1."""
        mastered = self.patterns[:, row]
        rules = {"dina": mastered.all(axis=1), "dino": mastered.any(axis=1)}
        codes = np.asarray(rules.get(self.model, mastered @ 2 ** np.arange(len(row))))
        return (codes[:, None] == np.unique(codes)).astype(float)

    def _bic(self, rows: list[Row]) -> np.ndarray:
        """Fit all `rows` at once by EM; the likelihood of each is concave in its probabilities."""
        groups = [self._groups(row) for row in rows]
        sizes = np.array([group.shape[1] for group in groups])
        owner = np.repeat(np.eye(len(rows)), sizes, axis=0)  # (all latent groups, rows)
        memberships = [rest @ np.hstack(groups) for rest in self.rests]

        def step(flat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            counts, values = [], np.zeros(len(rows))
            for shares, members, weights in zip(flat.reshape(-1, len(owner)), memberships, self.weights, strict=True):
                likelihoods = members @ (shares[:, None] * owner)
                values += weights @ np.log(likelihoods)
                counts.append(shares * ((members.T @ (weights[:, None] / likelihoods)) * owner).sum(axis=1))
            return normalized(np.concatenate(counts)), values

        def normalized(flat: np.ndarray, _: object = None) -> np.ndarray:
            table = np.maximum(flat, 1e-6).reshape(-1, len(owner))
            return (table / table.sum(axis=0)).ravel()

        def update(flat: np.ndarray) -> tuple[np.ndarray, float]:
            following, values = step(flat)
            return following, float(values.sum())

        start = normalized(np.concatenate([w @ members for w, members in zip(self.weights, memberships, strict=True)]))
        best = accelerate(update, start, tolerance=0.01, max_iterations=300, repair=normalized).parameters
        return self.penalty * sizes - 2 * step(best)[1]
