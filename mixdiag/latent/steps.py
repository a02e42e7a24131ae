"""Scores as binary steps: the sequential model (Tutz, 1990; Ma & de la Torre, 2016).

An item scored 0 to m has m steps. Step s is attempted by those who scored at least s - 1, and passed by those who
scored at least s. An item scored 0 or 1 is its own single step.
"""

from dataclasses import dataclass

import numpy as np

from mixdiag.core.saving import saved
from mixdiag.data import QMatrix
from mixdiag.latent.nominal import top_ranks

_NEVER = 1e-5  # a probability


def step_needs(qmatrix: QMatrix, item: int, level: int) -> np.ndarray:
    """Whether the step that reaches the score `level` requires each attribute."""
    return qmatrix.step_needs[item][level - 1] if qmatrix.step_needs else qmatrix.matrix[item]


@saved("diagnosis.steps")
@dataclass(frozen=True, eq=False)
class Steps:
    """The steps that are modelled. Those that all who attempt them pass, or all fail, are not among them."""

    items: np.ndarray  # (steps,) the position of each step's item, ascending
    levels: np.ndarray  # (steps,) the score that passing it reaches
    lowest: np.ndarray  # (items,) the lowest score seen, or -1
    highest: np.ndarray  # (items,) the highest score seen, or -1

    @classmethod
    def found_in(cls, scores: np.ndarray, qmatrix: QMatrix | None = None) -> "Steps":
        """The steps on which `scores` (students x items, -1 for a blank) vary.

        Under a `qmatrix` by option an item that varies has all its steps, also for options that nobody chose.
        """
        lowest = scores.view(np.uint8).min(axis=0).view(np.int8)  # unsigned, -1 is last
        highest = scores.max(axis=0)
        is_nominal = qmatrix is not None and bool(qmatrix.option_labels)
        if qmatrix is not None and is_nominal:
            highest = np.where(highest > lowest, top_ranks(qmatrix), highest)
        levels = np.arange(1, max(highest.max(), 1) + 1)
        varies = (lowest[:, None] < levels) & (levels <= highest[:, None])
        for item in np.flatnonzero((highest - lowest > 1) & (not is_nominal)):
            varies[item] &= np.isin(levels - 1, scores[:, item])
        items, positions = np.nonzero(varies)
        return cls(items, levels[positions], lowest, highest)

    @classmethod
    def right_or_wrong(cls, n_items: int) -> "Steps":
        """The steps of so many items that are all scored 0 or 1."""
        ones = np.ones(n_items, np.int8)
        return cls(np.arange(n_items), ones, ones - 1, ones)

    def __len__(self) -> int:
        return len(self.items)

    def needs(self, qmatrix: QMatrix) -> np.ndarray:
        """Steps x attributes: what each step requires. That is its item's row, unless `qmatrix` is by step."""
        if not qmatrix.step_needs:
            return qmatrix.matrix[self.items]
        return np.array([step_needs(qmatrix, item, level) for item, level in zip(self.items, self.levels, strict=True)])

    def expand(self, scores: np.ndarray) -> np.ndarray:
        """Students x steps: 1 passed, 0 failed, -1 not attempted."""
        if len(self) == scores.shape[1] and self.highest.max() == 1:
            return scores
        # A step follows the item's previous modelled one, so that a score unseen in the fit still counts.
        reached = np.where(np.diff(self.items, prepend=-1) == 0, np.roll(self.levels, 1), 0).astype(np.int8)
        taken = scores.take(self.items, axis=1)
        return (taken >= self.levels.astype(np.int8)).view(np.int8) - (taken < reached).view(np.int8)

    def without_unseen_options(self, ranks: np.ndarray, success: np.ndarray) -> np.ndarray:
        """New students' `ranks`, with a blank for each option that nobody in the fit chose: it says nothing."""
        is_unseen = ranks < self.lowest
        for item, level, chances in zip(self.items, self.levels, success, strict=True):
            is_unseen[:, item] |= (ranks[:, item] == level - 1) & (chances.min() > 1 - _NEVER)
            is_unseen[:, item] |= (ranks[:, item] >= level) & (chances.max() < _NEVER)
        return np.where(is_unseen, np.int8(-1), ranks)

    def draw(self, success: np.ndarray, classes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The scores (students x items) of students in these classes, from `success` (steps x classes)."""
        scores = np.tile(self.highest, (len(classes), 1))
        for step in reversed(range(len(self))):
            fails = rng.random(len(classes)) >= success[step, classes]
            scores[fails, self.items[step]] = self.levels[step] - 1
        return scores
