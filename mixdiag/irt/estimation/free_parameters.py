"""Which entries of the curves a model estimates, where they start, and their priors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mixdiag.irt.parameters import GUESSING, IMPOSSIBLE, INTERCEPTS, SLOPE, Curves

MODELS = ("rasch", "2pl", "3pl", "pcm", "gpcm")
STEEPEST = 10.0  # per standard deviation of ability; a slope that gets here has no finite estimate
FLAT = 0.2  # an item with a lower slope says next to nothing about ability

# The 3PL alone has priors (mean, standard deviation): without them guessing and slope trade off freely on easy items.
_GUESSING_PRIOR = (np.log(0.2 / 0.8), 1.0)
_SLOPE_PRIOR = (1.0, 2.0)


@dataclass(frozen=True, eq=False)
class Parameters:
    """The free parameters of `model` for items whose scores that occur are `possible` (items, scores)."""

    model: str
    possible: np.ndarray

    @property
    def equal_slopes(self) -> bool:
        return self.model in ("rasch", "pcm")

    @cached_property
    def top(self) -> np.ndarray:
        return self.possible.shape[1] - 1 - self.possible[:, ::-1].argmax(axis=1)

    @cached_property
    def free(self) -> np.ndarray:
        """Shaped like `Curves.values`. The intercept of an item's lowest score is the fixed reference."""
        intercepts = self.possible & (self.possible.cumsum(axis=1) > 1)
        return np.column_stack([np.ones(len(self.top), bool), intercepts, (self.top == 1) & (self.model == "3pl")])

    @cached_property
    def numbers(self) -> np.ndarray:
        """The number of each free entry's parameter, and -1 elsewhere. Equal slopes share the number 0."""
        own = self.free.copy()
        own[1:, SLOPE] = not self.equal_slopes
        numbers = np.where(self.free, own.cumsum().reshape(own.shape) - 1, -1)
        if self.equal_slopes:
            numbers[:, SLOPE] = 0
        return numbers

    @property
    def count(self) -> int:
        return int(self.numbers.max()) + 1

    @cached_property
    def prior(self) -> tuple[np.ndarray, np.ndarray]:
        """The means and precisions of independent normal priors, shaped like `Curves.values`."""
        means, precisions = np.zeros(self.free.shape), np.zeros(self.free.shape)
        for column, (mean, deviation) in ((SLOPE, _SLOPE_PRIOR), (GUESSING, _GUESSING_PRIOR)):
            means[:, column], precisions[:, column] = mean, self.free[:, GUESSING] / deviation**2
        return means, precisions

    def start(self, totals: np.ndarray) -> Curves:
        """Unit slopes, and intercepts from the weight `totals` (items, scores) of each score."""
        logs = np.log(np.where(self.possible, totals, 1.0))
        lowest = logs[np.arange(len(logs)), self.possible.argmax(axis=1)]
        values = np.ones(self.free.shape)
        values[:, INTERCEPTS] = np.where(self.possible, 1.2 * (logs - lowest[:, None]), IMPOSSIBLE)
        values[:, GUESSING] = np.where(self.free[:, GUESSING], _GUESSING_PRIOR[0], IMPOSSIBLE)
        values[self.free[:, GUESSING], 2] -= 0.5
        return Curves(values, self.top)
