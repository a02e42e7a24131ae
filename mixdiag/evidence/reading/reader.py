"""The few numbers that stand for an answer: its length, its wording, and its rater's score."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from mixdiag.core.errors import InputError, option
from mixdiag.core.privacy import FEWEST_STUDENTS
from mixdiag.core.saving import saved
from mixdiag.evidence.reading.ratings import FEWEST_RATED, Rater
from mixdiag.evidence.reading.ridge import Ridge
from mixdiag.evidence.reading.screening import OFF_PROMPT, TOO_LONG, UNORDERED, Screen
from mixdiag.evidence.reading.words import Words

FEWEST_ANSWERS = 30
BLOCK = 10_000
"""The most answers that are read at once, and learnt from."""

UNTRUSTED = (OFF_PROMPT, UNORDERED, TOO_LONG)
"""An unrated text that is listed for one of these reasons raises nobody's probability, and teaches nothing."""

_PENALTY = 12.0  # far above a rater's, since the items say little about one student
_CODE_GAP = 1.2  # times the range of the other scores
_FEW_WORDS = 5  # added before the logarithm, so that the first words do not weigh most


@dataclass(frozen=True)
class _Features:
    counted: Words
    reasons: np.ndarray
    presence: list[sparse.csr_array]
    tf_idf: sparse.csr_array

    @classmethod
    def of(cls, words: Words, screen: Screen, sources: np.ndarray) -> "_Features":
        counted, reasons = screen.apply(words, sources)
        presence = screen.ngrams.presence(counted)
        return cls(counted, reasons, presence, screen.ngrams.tf_idf(presence))

    @property
    def length(self) -> np.ndarray:
        """Only distinct words and pairs count, and only those that other students wrote too."""
        return np.log(_FEW_WORDS + self.presence[0].sum(axis=1) + self.presence[1].sum(axis=1))


@saved("evidence.reader")
@dataclass(frozen=True, kw_only=True, eq=False)
class Reader:
    """Reads the answers to one prompt.

    Attributes
    ----------
    screen : Screen
        Says which words count.
    mastery : Ridge
        Predicts, for each attribute, the probability that the items give.
    rater : Rater or None
        Predicts a rater's score, if enough answers had one.
    mean_length : float
        The mean of the logarithm of length.
    """

    screen: Screen
    mastery: Ridge
    rater: Rater | None
    mean_length: float

    def read(self, answers: pd.DataFrame, sources: np.ndarray) -> Iterator[pd.DataFrame]:
        """Blocks of `answers` without their texts, and with what was read in them.

        That is `reason`, `words`, `length` and `wording_0`, `wording_1`, ...; the columns of `Rater.predict`; and, in
        standard deviations of the scores, the expected `rating`, the rater's `surprise`, or else its `variance`.
        """
        for first in range(0, len(answers), BLOCK):
            block = answers.iloc[first : first + BLOCK]
            yield self._read(block, _Features.of(Words.of(block["text"]), self.screen, sources))

    def _read(self, answers: pd.DataFrame, features: _Features) -> pd.DataFrame:
        folds, scores = answers["fold"].to_numpy(), answers["score"].to_numpy()
        wording = self.mastery.wording(features.tf_idf, folds)
        table = answers.drop(columns=["text", "fold"]).assign(
            reason=features.reasons,
            words=features.counted.lengths,
            length=features.length - self.mean_length,
            **{f"wording_{k}": column for k, column in enumerate(wording.T)},
        )
        if (rater := self.rater) is None:
            return table.assign(score=np.nan, rating=0.0, surprise=0.0, variance=0.0)
        _check_scale(scores, rater)
        predicted = rater.predict(features.tf_idf, features.length, folds)
        return table.assign(
            **predicted,
            rating=(predicted["expected_score"] - rater.mean) / rater.sd,
            surprise=np.nan_to_num(scores - predicted["expected_score"]) / rater.sd,
            variance=np.isnan(scores) * (predicted["sd"] / rater.sd) ** 2,
        )


@dataclass(frozen=True)
class Learnt:
    """A reader, the blocks of all that it read, and the words and pairs that it could name, with their `column`."""

    reader: Reader
    readings: list[pd.DataFrame]
    patterns: pd.DataFrame


def learn_reader(answers: pd.DataFrame, mastery: np.ndarray, sources: np.ndarray) -> Learnt:
    """Learn from the answers to one prompt and from `mastery`, the items' probabilities as students x attributes."""
    is_rated = answers["score"].notna()
    answers = answers.iloc[np.argsort(~(is_rated & (is_rated.cumsum() <= BLOCK // 2)).to_numpy(), kind="stable")]
    first = answers.iloc[:BLOCK]
    words = Words.of(first["text"])
    screen = Screen.learn(words, sources)
    features = _Features.of(words, screen, sources)
    folds, scores, length = first["fold"].to_numpy(), first["score"].to_numpy(), features.length
    usual = np.flatnonzero(~np.isin(features.reasons, UNTRUSTED))
    outcomes = mastery[first["student"].to_numpy()[usual]]
    reader = Reader(
        screen=screen,
        mastery=Ridge.fit(features.tf_idf[usual], length[usual], outcomes, folds[usual], _PENALTY),
        rater=None,
        mean_length=float(length[usual].mean()),
    )
    rated = np.flatnonzero(~np.isnan(scores))
    if len(rated) >= FEWEST_RATED and np.ptp(scores[rated]) > 0:
        reader = replace(reader, rater=Rater.fit(features.tf_idf[rated], length[rated], scores[rated], folds[rated]))
    readings = [reader._read(first, features), *reader.read(answers.iloc[BLOCK:], sources)]
    return Learnt(reader, readings, _patterns(features, screen))


def _patterns(features: _Features, screen: Screen) -> pd.DataFrame:
    """The words and pairs that enough students wrote to be shown, with their mean `value` where they occur."""
    counted, parts, offset = features.counted, [], 0
    forms = np.array(counted.tokens.forms, object)
    totals = features.tf_idf.sum(axis=0)
    for width, presence in enumerate(features.presence[:2], start=1):
        authors = presence.sum(axis=0).astype(int)
        at, columns = screen.ngrams.columns(counted, width)
        is_shown = (np.append(authors, 0)[columns] >= FEWEST_STUDENTS) & ~pd.Index(columns).duplicated()
        at, columns = at[is_shown], columns[is_shown]
        spelt = forms[counted.tokens.codes[at[:, None] + np.arange(width)]]
        table = {"pattern": list(map(" ".join, spelt)), "n_students": authors[columns], "column": offset + columns}
        parts.append(pd.DataFrame(table).assign(value=totals[offset + columns] / authors[columns]))
        offset += presence.shape[1]
    return pd.concat(parts, ignore_index=True)


def _check_scale(scores: np.ndarray, rater: Rater) -> None:
    """A code for no score, such as 99, must not pass for a splendid one."""
    known = rater.levels if len(rater.levels) else [rater.mean - rater.sd, rater.mean + rater.sd]
    levels = np.union1d(known, scores[~np.isnan(scores)])
    if len(levels) < 3:
        return
    for outermost, rest in ((levels[-1], levels[:-1]), (levels[0], levels[1:])):
        if np.abs(rest - outermost).min() > _CODE_GAP * np.ptp(rest):
            raise InputError(
                f"A text has the score {outermost:g}, but the other scores run from {rest[0]:g} to {rest[-1]:g}. "
                f"If it means no score, give {option('missing', f'{outermost:g}')}."
            )
