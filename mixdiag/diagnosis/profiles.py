"""Mastery profiles: the classes of a diagnosis, and the table that reports them for each student."""

from collections.abc import Sequence

import numpy as np
import pandas as pd


def class_patterns(n_attributes: int) -> np.ndarray:
    """Every profile, as booleans (classes x attributes). Class c is c in binary, the first attribute leading."""
    return (np.arange(2**n_attributes)[:, None] >> np.arange(n_attributes)[::-1] & 1).astype(bool)


def class_numbers(patterns: np.ndarray) -> np.ndarray:
    """Each profile's row in `class_patterns`."""
    return patterns @ 2 ** np.arange(patterns.shape[1])[::-1]


def profile_labels(patterns: np.ndarray, is_open: np.ndarray | None = None) -> np.ndarray:
    """Labels such as `[011]`, with `?` where `is_open`. The brackets keep a spreadsheet from reading a number."""
    symbols = np.where(patterns, "1", "0")
    if is_open is not None:
        symbols[is_open] = "?"
    return np.array([f"[{''.join(row)}]" for row in symbols.tolist()], dtype=object)


class ProfileReader:
    """Reads mastery off class probabilities, block by block.

    `twins` numbers, for each class, the set of classes that the data cannot tell from it. How a set's probability is
    shared among its members is then arbitrary, so an attribute on which they differ gets bounds.
    """

    def __init__(self, patterns: np.ndarray, attributes: Sequence[str], twins: np.ndarray | None = None) -> None:
        self.attributes = attributes
        self.twins = np.arange(len(patterns)) if twins is None else twins
        self.sizes = np.bincount(self.twins)[self.twins]
        masters = np.column_stack([np.bincount(self.twins, column) for column in patterns.T])[self.twins]
        self.is_open = (masters > 0) & (masters < self.sizes[:, None])  # (classes, attributes)
        self.patterns = patterns

    def read(self, posterior: np.ndarray) -> np.ndarray:
        """Per student: the most likely class, its set's probability, then mastery, and its bounds if any is open."""
        if not self.is_open.any():
            best = posterior.argmax(axis=1)
            return np.column_stack([best, posterior[np.arange(len(best)), best], posterior @ self.patterns])
        of_sets = posterior * self.sizes  # twins share their set's probability evenly
        masks = np.hstack([self.patterns, self.patterns & ~self.is_open, self.patterns | self.is_open])
        return np.column_stack([of_sets.argmax(axis=1), of_sets.max(axis=1), posterior @ masks])

    def table(self, readings: np.ndarray) -> pd.DataFrame:
        """The columns of `profiles.csv` but the id, from the stacked results of `read`."""
        best, shares = readings[:, 0].astype(int), readings[:, 1:].clip(0, 1)
        mastery, *bounds = np.split(shares[:, 1:], (shares.shape[1] - 1) // len(self.attributes), axis=1)
        columns = {}
        for k, name in enumerate(self.attributes):
            columns[f"p_{name}"] = mastery[:, k]
            columns[name] = (mastery[:, k] > 0.5).astype(np.int8)
            if self.is_open[:, k].any():
                lower, upper = bounds[0][:, k], bounds[1][:, k]
                columns[name] = pd.arrays.IntegerArray(columns[name], (lower <= 0.5) & (upper > 0.5))
                columns[f"p_{name}_lower"], columns[f"p_{name}_upper"] = lower, upper
        labels = profile_labels(self.patterns, self.is_open)
        return pd.DataFrame(columns | {"profile": labels[best], "profile_probability": shares[:, 0]})
