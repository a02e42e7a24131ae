"""Which texts and words of a corpus are kept, with a reason for each text that is not."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, listing, option
from mixdiag.data import Texts, exclusions
from mixdiag.features.text.analyzer import Analyzer
from mixdiag.features.text.languages.non_answers import is_non_answer
from mixdiag.features.text.tokens import PAUSE, Tokens, window_keys

BLANK = "the text is blank"
NON_ANSWER = 'the text is a non-answer, such as "I don\'t know"'
NO_WORDS = "no word is left after dropping stop words, numbers and marks"
ONLY_RARE_WORDS = "no word is left after dropping rare words"
ONLY_UNKNOWN_WORDS = "the model knows none of the words"

_LEAST_WORD_LIMIT = 200
_TIMES_UPPER_QUARTILE = 4
_REPEATED_RUN = 12  # tokens
_GOLDEN_RATIO = (1 + 5**0.5) / 2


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

    def left_out_for(self, reason: str) -> pd.Series:
        """For every document of the input, by id, whether it was left out for `reason`."""
        return pd.Series(self._reasons == reason, index=self.ids)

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
        table = exclusions(self.ids[out], reasons)
        return table.assign(text_number=out + 1) if self.ids.has_duplicates else table


def answers(texts: Texts, analyzer: Analyzer) -> Selection:
    """The texts that are neither blank nor non-answers."""
    selection = Selection(texts.texts.index, texts.source)
    selection.drop((texts.texts == "").to_numpy(bool), BLANK)
    if analyzer.drop_non_answers:
        declined = [is_non_answer(text, analyzer.language) for text in selection.remaining(texts.texts)]
        selection.drop(np.array(declined, bool), NON_ANSWER)
    return selection


def n_terms(tokens: Tokens, terms: Sequence[str]) -> np.ndarray:
    """How many words each text has, stop words aside."""
    is_word = np.array([bool(term) for term in terms])
    return np.concatenate([np.diff(block.where(is_word[block.codes]).starts) for block in tokens.blocks()])


def drop_low_scores(selection: Selection, texts: Texts, min_score: float, score_column: str | None) -> None:
    """Leave out the texts scored under `min_score`, and those with no score."""
    named_score = [name for name in texts.extras.columns if str(name).lower() == "score"]
    column = score_column or next(iter(named_score), "score")
    if column not in texts.extras.columns:
        raise InputError(
            f'{texts.source} has no column "{column}" to take the scores from. '
            f"Name one with {option('score_column')}; it has {listing(texts.extras.columns) or 'no further columns'}."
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


def word_limit(tokens: Tokens, students: np.ndarray) -> int:
    """The most words that count of one student: several times what most of them wrote."""
    totals = pd.Series(tokens.lengths()).groupby(students).sum()
    return max(_LEAST_WORD_LIMIT, _TIMES_UPPER_QUARTILE * int(totals.quantile(0.75, interpolation="lower")))


def without_repeats(tokens: Tokens, limit: int) -> Tokens:
    """In each text of over `limit` words, blank out the stretches that it has had before."""
    codes = tokens.codes
    for row in np.flatnonzero(tokens.lengths() > limit):
        codes = codes.copy() if codes is tokens.codes else codes
        text = codes[tokens.starts[row] : tokens.starts[row + 1]]
        keys = window_keys(text, np.arange(len(text) - _REPEATED_RUN + 1), _REPEATED_RUN)
        text[np.convolve(pd.Index(keys).duplicated(), np.ones(_REPEATED_RUN)) > 0] = PAUSE
    return replace(tokens, codes=codes)


def thinned(tokens: Tokens, students: np.ndarray, limit: int) -> Tokens:
    """Of each student with over `limit` words, keep about that many, from all parts of their texts."""
    totals = np.bincount(students, tokens.lengths())
    codes = tokens.codes
    for student in np.flatnonzero(totals > limit):
        codes = codes.copy() if codes is tokens.codes else codes
        at = np.concatenate([np.arange(*tokens.starts[row : row + 2]) for row in np.flatnonzero(students == student)])
        # Multiples of the golden ratio spread evenly, and fall in step with no repeated pattern.
        codes[at[np.arange(len(at)) * _GOLDEN_RATIO % 1 >= limit / totals[student]]] = PAUSE
    return replace(tokens, codes=codes)
