"""Which texts and words of a corpus are kept, with a reason for each text that is not."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, listing
from mixdiag.data import Texts, exclusions

BLANK = "the text is blank"
NO_WORDS = "no word is left after dropping stop words, numbers and marks"
ONLY_RARE_WORDS = "no word is left after dropping rare words"
ONLY_UNKNOWN_WORDS = "the model knows none of the words"


@dataclass
class Selection:
    """The documents of an input that are still in, and why the others are not."""

    ids: pd.Index
    source: str

    def __post_init__(self) -> None:
        self.rows = np.arange(len(self.ids))
        self._reasons = np.full(len(self.ids), "", dtype=object)

    def drop(self, dropped: np.ndarray, reason: str) -> np.ndarray:
        """Leave out the remaining documents where the mask `dropped` is true. Returns the mask of those that stay."""
        self._reasons[self.rows[dropped]] = reason
        self.rows = self.rows[~dropped]
        return ~dropped

    def remaining(self, texts: pd.Series) -> Iterator[str]:
        """The texts that are still in, one at a time: a cohort's essays are too large to copy."""
        return compress(texts, self._reasons == "")

    def require_some(self, remedy: str) -> None:
        """Refuse an input of which nothing is left."""
        if not len(self.rows):
            counts = pd.Series(self._reasons).value_counts()
            causes = "; ".join(f"{n:,} because {reason}" for reason, n in counts.items()) or "it holds none"
            raise InputError(f"{self.source}: no text is left ({causes}). {remedy}")

    def excluded(self) -> pd.DataFrame:
        """The rows of `excluded.csv`. An answer whose writer is still in through another answer says so."""
        out = np.flatnonzero(self._reasons != "")
        still_in = self.ids[out].isin(self.ids[self.rows])
        reasons = [
            "one answer only: " * bool(some) + why for some, why in zip(still_in, self._reasons[out], strict=True)
        ]
        return exclusions(self.ids[out], reasons)


def drop_low_scores(selection: Selection, texts: Texts, min_score: float, score_column: str | None) -> None:
    """Leave out the texts scored under `min_score`, and those with no score."""
    named_score = [name for name in texts.extras.columns if str(name).lower() == "score"]
    column = score_column or next(iter(named_score), "score")
    if column not in texts.extras.columns:
        raise InputError(
            f'{texts.source} has no column "{column}" to take the scores from. '
            f"Name one with --score-column; it has {listing(texts.extras.columns) or 'no further columns'}."
        )
    given = texts.extras[column].iloc[selection.rows]
    scores = pd.to_numeric(given.astype(object), errors="coerce")
    if len(wrong := given[scores.isna().to_numpy() & given.notna().to_numpy()]):
        raise InputError(
            f'{texts.source}, id "{wrong.index[0]}", column "{column}": found "{wrong.iloc[0]}", but a minimum '
            "score needs numbers. Replace it with a number, or with a blank to leave that text out."
        )
    scored = selection.drop(scores.isna().to_numpy(), f'"{column}" is blank')
    selection.drop(scores.to_numpy()[scored] < min_score, f'"{column}" is under {min_score:g}')
