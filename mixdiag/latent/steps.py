"""Scores as binary steps: the sequential model (Tutz, 1990; Ma & de la Torre, 2016).

An item scored 0 to m has m steps. Step s is attempted by those who scored at least s - 1, and passed by those who
scored at least s. An item scored 0 or 1 is its own single step.
"""

from dataclasses import dataclass

import numpy as np

from mixdiag.core.saving import saved


@saved("diagnosis.steps")
@dataclass(frozen=True, eq=False)
class Steps:
    """The steps that are modelled. Those that all who attempt them pass, or all fail, are not among them."""

    items: np.ndarray  # (steps,) the position of each step's item, ascending
    levels: np.ndarray  # (steps,) the score that passing it reaches
    lowest: np.ndarray  # (items,) the lowest score seen, or -1
    highest: np.ndarray  # (items,) the highest score seen, or -1

    @classmethod
    def found_in(cls, scores: np.ndarray) -> "Steps":
        """The steps on which `scores` (students x items, -1 for a blank) vary."""
        lowest, highest = scores.view(np.uint8).min(axis=0).view(np.int8), scores.max(axis=0)  # unsigned, -1 is last
        levels = np.arange(1, max(highest.max(), 1) + 1)
        varies = (lowest[:, None] < levels) & (levels <= highest[:, None])
        for item in np.flatnonzero(highest - lowest > 1):
            varies[item] &= np.isin(levels - 1, scores[:, item])
        items, positions = np.nonzero(varies)
        return cls(items, levels[positions], lowest, highest)

    def __len__(self) -> int:
        return len(self.items)

    def expand(self, scores: np.ndarray) -> np.ndarray:
        """Students x steps: 1 passed, 0 failed, -1 not attempted."""
        if len(self) == scores.shape[1] and self.highest.max() == 1:
            return scores
        # A step follows the item's previous modelled one, so that a score unseen in the fit still counts.
        reached = np.where(np.diff(self.items, prepend=-1) == 0, np.roll(self.levels, 1), 0).astype(np.int8)
        taken = scores.take(self.items, axis=1)
        return (taken >= self.levels.astype(np.int8)).view(np.int8) - (taken < reached).view(np.int8)

    def draw(self, success: np.ndarray, classes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The scores (students x items) of students in these classes, from `success` (steps x classes)."""
        scores = np.tile(self.highest, (len(classes), 1))
        for step in reversed(range(len(self))):
            fails = rng.random(len(classes)) >= success[step, classes]
            scores[fails, self.items[step]] = self.levels[step] - 1
        return scores
