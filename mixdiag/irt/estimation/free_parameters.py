"""Which entries of the curves a model estimates, where they start, and their priors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mixdiag.irt.anchors import Anchors
from mixdiag.irt.parameters import GUESSING, IMPOSSIBLE, INTERCEPTS, SLOPE, Curves

MODELS = ("rasch", "2pl", "3pl", "pcm", "gpcm")
STEEPEST = 10.0  # per standard deviation of ability; a slope that gets here has no finite estimate
FLAT = 0.2  # an item with a lower slope says next to nothing about ability

# The 3PL alone has priors (mean, standard deviation): without them guessing and slope trade off freely on easy items.
_GUESSING_PRIOR = (np.log(0.2 / 0.8), 1.0)
_SLOPE_PRIOR = (1.0, 2.0)


@dataclass(frozen=True, eq=False)
class Parameters:
    """The free parameters of `model` for items whose scores that occur are `possible` (items, scores).

    The items of the mask `held` have none. With `unit_slope`, an equal slope is 1 and no parameter.
    """

    model: str
    possible: np.ndarray
    held: np.ndarray | None = None
    unit_slope: bool = False

    @classmethod
    def for_scores(cls, model: str, scores: np.ndarray, anchors: Anchors | None) -> "Parameters":
        n_scores = max(int(scores.max()), 0 if anchors is None else int(anchors.curves.top.max())) + 1
        possible = np.stack([(scores == score).any(axis=0) for score in range(n_scores)], axis=1)
        if anchors is None:
            return cls(model, possible)
        of_anchors = anchors.curves.possible[:, :n_scores]
        possible[anchors.held, : of_anchors.shape[1]] = of_anchors
        return cls(model, possible, anchors.held)

    @property
    def shares_slope(self) -> bool:
        """Whether one slope for all items is estimated, which stands for the spread of ability."""
        return self.equal_slopes and self.held is None and not self.unit_slope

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
        slopes = np.full(len(self.top), self.shares_slope or not self.equal_slopes)
        free = np.column_stack([slopes, intercepts, (self.top == 1) & (self.model == "3pl")])
        return free if self.held is None else free & ~self.held[:, None]

    @cached_property
    def numbers(self) -> np.ndarray:
        """The number of each free entry's parameter, and -1 elsewhere. Equal slopes share the number 0."""
        own = self.free.copy()
        own[1:, SLOPE] &= not self.shares_slope
        numbers = np.where(self.free, own.cumsum().reshape(own.shape) - 1, -1)
        if self.shares_slope:
            numbers[:, SLOPE] = 0
        return numbers

    @property
    def count(self) -> int:
        return int(self.numbers.max()) + 1

    @cached_property
    def prior(self) -> tuple[np.ndarray, np.ndarray]:
        """The means and precisions of independent normal priors, shaped like `Curves.values`."""
        means = np.zeros(self.free.shape)
        precisions = np.zeros(self.free.shape)
        for column, (mean, deviation) in ((SLOPE, _SLOPE_PRIOR), (GUESSING, _GUESSING_PRIOR)):
            means[:, column] = mean
            precisions[:, column] = self.free[:, GUESSING] / deviation**2
        return means, precisions

    def start(self, totals: np.ndarray) -> Curves:
        """Unit slopes, and intercepts from the weight `totals` (items, scores) of each score."""
        logs = np.log(np.where(totals > 0, totals, 1.0))
        lowest = logs[np.arange(len(logs)), self.possible.argmax(axis=1)]
        values = np.ones(self.free.shape)
        values[:, INTERCEPTS] = np.where(self.possible, 1.2 * (logs - lowest[:, None]), IMPOSSIBLE)
        values[:, GUESSING] = np.where(self.free[:, GUESSING], _GUESSING_PRIOR[0], IMPOSSIBLE)
        values[self.free[:, GUESSING], 2] -= 0.5
        return Curves(values, self.top)
