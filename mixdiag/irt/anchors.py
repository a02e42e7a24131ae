"""Items whose parameters are kept from an earlier calibration."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import logit

from mixdiag.core.errors import InputError, listing, option
from mixdiag.data import match_names
from mixdiag.irt.parameters import GUESSING, IMPOSSIBLE, SLOPE, Curves


@dataclass(frozen=True, eq=False)
class Anchors:
    """The curves of the items of the mask `held`, in their order."""

    held: np.ndarray
    curves: Curves

    @classmethod
    def among(cls, items: Sequence[str], scores: np.ndarray, names: Sequence[str], curves: Curves) -> "Anchors":
        """The earlier items, which are `names` with `curves`, that are among `items` and that someone answered."""
        positions = np.array([-1 if found is None else found for found in match_names(items, names)])
        held = (positions >= 0) & (scores.max(axis=0) >= 0)
        if not held.any():
            raise InputError(
                f"None of the fixed items ({listing(names, 3)}) is among those answered ({listing(items, 3)}). "
                "Give common items the same names."
            )
        anchors = cls(held, Curves(curves.values[positions[held]], curves.top[positions[held]]))
        for item, possible in zip(np.flatnonzero(held).tolist(), anchors.curves.possible, strict=True):
            if len(unknown := np.setdiff1d(scores[:, item], [-1, *np.flatnonzero(possible)])):
                raise InputError(
                    f'Item "{items[item]}" has the score {unknown[0]}, for which its fixed parameters have no '
                    "threshold. Leave its row out of a copy of items.csv, and give that, so that it is estimated."
                )
        return anchors

    def check_suit(self, model: str) -> None:
        """Refuse a `model` that is simpler than the fixed items."""
        needed = "3pl" if self.curves.guessing.any() else "2pl" if (self.curves.slopes != 1).any() else model
        if needed != model and model != "3pl" and (needed, model) != ("2pl", "gpcm"):
            raise InputError(f"The fixed items are not {model} items. Pass {option('model', needed)}.")

    def placed_in(self, curves: Curves) -> Curves:
        """`curves` of all items, with these in place of the held ones."""
        values = curves.values.copy()
        n_scores = min(len(self.curves.levels), len(curves.levels))
        values[self.held, : 1 + n_scores] = self.curves.values[:, : 1 + n_scores]
        values[self.held, GUESSING] = self.curves.values[:, GUESSING]
        return Curves(values, curves.top)


def curves_from(table: pd.DataFrame) -> Curves:
    """The curves in a table like `items.csv`: difficulty, and optionally discrimination, guessing and thresholds."""
    table = table.rename(columns=lambda name: str(name).casefold())
    if "difficulty" not in table and "threshold_1" not in table:
        raise InputError(f'Fixed items need a column "difficulty", as in items.csv. There are {listing(table)}.')
    steps = [
        f"threshold_{level}" for level in range(1, max(len(table.filter(regex=r"^threshold_\d+$").columns), 1) + 1)
    ]
    given = table.reindex(columns=["difficulty", "discrimination", "guessing", "max_score", *steps])
    numbers = given.apply(pd.to_numeric, errors="coerce").astype(float)
    thresholds = numbers[steps].to_numpy(copy=True)
    is_binary = np.isnan(thresholds).all(axis=1)
    thresholds[is_binary, 0] = numbers["difficulty"][is_binary]
    top = np.isfinite(thresholds).cumprod(axis=1).sum(axis=1)
    guessing = numbers["guessing"].fillna(0).to_numpy()
    faulty = (given.notna() & ~np.isfinite(numbers)).any(axis=1).to_numpy() | (guessing < 0) | (guessing >= 1)
    faulty |= (top < numbers["max_score"].fillna(1).to_numpy()) | (top < np.isfinite(thresholds).sum(axis=1))
    if faulty.any():
        raise InputError(
            f"The fixed parameters of {listing(table.index[faulty])} are incomplete, or not numbers in their range. "
            "Mend them, or remove those rows so that the items are estimated."
        )
    values = np.zeros((len(table), len(steps) + 3))
    values[:, SLOPE] = numbers["discrimination"].fillna(1)
    values[:, 2:GUESSING] = np.nan_to_num(-values[:, :1] * thresholds.cumsum(axis=1), nan=IMPOSSIBLE)
    values[:, GUESSING] = np.maximum(logit(guessing), IMPOSSIBLE)
    return Curves(values, top)
