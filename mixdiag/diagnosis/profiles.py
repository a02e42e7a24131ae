"""Mastery profiles: the classes of a diagnosis, and the table that reports them for each student."""

from collections.abc import Sequence
from copy import copy

import numpy as np
import pandas as pd

from mixdiag.diagnosis.verdicts import verdict_column, verdicts


def class_patterns(n_attributes: int) -> np.ndarray:
    """Every profile, as booleans (classes x attributes). Class c is c in binary, the first attribute leading."""
    return (np.arange(2**n_attributes)[:, None] >> np.arange(n_attributes)[::-1] & 1).astype(bool)


def class_numbers(patterns: np.ndarray) -> np.ndarray:
    """Each profile's row in `class_patterns`."""
    return patterns @ 2 ** np.arange(patterns.shape[1])[::-1]


def profile_labels(patterns: np.ndarray, is_open: np.ndarray | None = None) -> np.ndarray:
    """Labels such as `[011]`, with `?` where `is_open`. The brackets keep a spreadsheet from reading a number."""
    symbols = np.empty((len(patterns), patterns.shape[1] + 2), "U1")
    symbols[:, 0] = "["
    symbols[:, 1:-1] = np.where(patterns, "1", "0")
    symbols[:, -1] = "]"
    if is_open is not None:
        symbols[:, 1:-1][is_open] = "?"
    return symbols.view(f"U{symbols.shape[1]}")[:, 0].astype(object)


def shared_evenly(shares: np.ndarray, twins: np.ndarray) -> np.ndarray:
    """`shares` (rows x classes) divided evenly within each set of `twins`, which the items cannot tell apart."""
    sizes = np.bincount(twins)
    if len(sizes) == len(twins):
        return shares
    totals = np.add.reduceat(shares[:, np.argsort(twins, kind="stable")], sizes.cumsum() - sizes, axis=1)
    return (totals / sizes)[:, twins]


class ProfileReader:
    """Reads mastery off class probabilities, block by block.

    Parameters
    ----------
    patterns : ndarray of bool, (classes, attributes)
        The profiles.
    attributes : sequence of str
        The names of the attributes.
    twins : ndarray of int, (classes,), optional
        For each class, the number of the set of classes that the data cannot tell from it. How a set's probability is
        shared among its members is then arbitrary, so an attribute on which they differ gets bounds.
    """

    def __init__(self, patterns: np.ndarray, attributes: Sequence[str], twins: np.ndarray | None = None) -> None:
        self.patterns = patterns
        self.attributes = attributes
        self.twins = np.arange(len(patterns)) if twins is None else twins
        self.sizes = np.bincount(self.twins)[self.twins]
        masters = np.column_stack([np.bincount(self.twins, column) for column in patterns.T])[self.twins]
        self.is_open = (masters > 0) & (masters < self.sizes[:, None])  # (classes, attributes)
        self._has_bounds = bool(self.is_open.any())
        bounds = [patterns & ~self.is_open, patterns | self.is_open] if self._has_bounds else []
        self._masters = np.hstack([patterns, *bounds]).astype(float)

    def among(self, classes: np.ndarray) -> "ProfileReader":
        """The reader of probabilities that are given for these `classes` alone, which are whole sets of twins."""
        reader = copy(self)
        for name in ("patterns", "twins", "sizes", "is_open", "_masters"):
            setattr(reader, name, getattr(self, name)[classes])
        return reader

    def read(self, posterior: np.ndarray, evidence: np.ndarray | None = None) -> np.ndarray:
        """Per student: the most likely class, its profile's probability, then mastery, and its bounds if any is open.

        `evidence` is that of `has_evidence`. A profile says nothing of an attribute without it.
        """
        of_sets = posterior * self.sizes if self._has_bounds else posterior  # a set's probability is shared evenly
        best = of_sets.argmax(axis=1)
        readings = np.column_stack([best, of_sets[np.arange(len(best)), best], posterior @ self._masters])
        if evidence is not None and not evidence.all():
            measured = class_numbers(evidence)
            for code in np.unique(measured[~evidence.all(axis=1)]):
                rows = np.flatnonzero(measured == code)
                readings[rows, :2] = self._likeliest(posterior[rows], evidence[rows[0]])
        return readings

    def _likeliest(self, posterior: np.ndarray, is_measured: np.ndarray) -> np.ndarray:
        """A class of the likeliest profile of the measured attributes alone, and that profile's probability."""
        is_known = is_measured & ~self.is_open
        labels = class_numbers(np.hstack([is_known, self.patterns & is_known]))
        order = np.argsort(labels, kind="stable")
        firsts = np.flatnonzero(np.diff(labels[order], prepend=-1))
        sums = np.add.reduceat(posterior[:, order], firsts, axis=1)
        return np.column_stack([order[firsts][sums.argmax(axis=1)], sums.max(axis=1)])

    def verdicts(self, readings: np.ndarray, evidence: np.ndarray | None = None) -> np.ndarray:
        """Students x attributes, from the results of `read`: 1, 0, or NaN for no verdict."""
        mastery, *bounds = np.split(readings[:, 2:], 3 if self._has_bounds else 1, axis=1)
        return verdicts(mastery, evidence, bounds=(bounds[0], bounds[1]) if bounds else None)

    def table(self, readings: np.ndarray, evidence: np.ndarray | None = None) -> pd.DataFrame:
        """The columns of `profiles.csv` but the id, from the stacked results of `read` and the same `evidence`."""
        mastery, *bounds = np.split(readings[:, 2:].clip(0, 1, order="F"), 3 if self._has_bounds else 1, axis=1)
        given = self.verdicts(readings, evidence)
        columns = {}
        for k, name in enumerate(self.attributes):
            columns[f"p_{name}"] = mastery[:, k]
            columns[name] = verdict_column(given[:, k])
            if self.is_open[:, k].any():
                columns[f"p_{name}_lower"] = bounds[0][:, k]
                columns[f"p_{name}_upper"] = bounds[1][:, k]
        columns["profile"] = self._labels(readings[:, 0].astype(int), evidence)
        columns["profile_probability"] = readings[:, 1].clip(0, 1)
        return pd.DataFrame(columns, copy=False)

    def _labels(self, classes: np.ndarray, evidence: np.ndarray | None) -> pd.api.extensions.ExtensionArray:
        """Each student's label. Only the distinct ones are spelled out."""
        codes = classes if evidence is None else classes + len(self.patterns) * class_numbers(evidence)
        kinds, distinct = pd.factorize(codes)
        examples = np.empty(len(distinct), int)
        examples[kinds] = np.arange(len(kinds))
        is_open = self.is_open[classes[examples]]
        if evidence is not None:
            is_open |= ~evidence[examples]
        return pd.array(profile_labels(self.patterns[classes[examples]], is_open), "str").take(kinds)
