"""Taking out of texts what should earn nothing: pasted passages, words in no order, and writing on another subject."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mixdiag.core.saving import saved
from mixdiag.evidence.reading.ngrams import NGrams
from mixdiag.evidence.reading.words import Words, common_keys
from mixdiag.features.text.languages import LANGUAGES, closed_classes

OFF_PROMPT = "most of it is on another subject"
UNORDERED = "its words are in no usual order"
TOO_LONG = "it is far longer than the others"
PASTED = "most of it is pasted"
PADDED = "part of it is on another subject or in no usual order"
SAME = "another student has the same text"
REPEATED = "it repeats itself"

_RUN = 6  # words in a row that two texts must share
_PASTED = 20  # words in a row; a shorter stretch is a quotation, or a sentence that many hit on
_MOST_QUOTED = 40  # words of the sources in such quotations

_SUBJECT_WINDOW = (8, 36)  # the fewest content words that are judged, and the most at a time
_OFF_SUBJECT = 0.4  # of the usual closeness to the subject
_COMMON = 0.02  # the share of the students who wrote a common word
_ORDER_WINDOW = (15, 50)  # the same, in pairs of known words
_UNORDERED = 0.33  # of the way from the share of known pairs in shuffled texts to that in real ones
_LEAST_ORDER = 0.15  # where those shares differ by less, order cannot be judged
_LONG = 1.6  # times the distinct words that 1 text in 50 passes
_FEWEST_LISTED = 20  # words


def source_runs(texts: Iterable[str]) -> np.ndarray:
    """The keys of the runs of words in passages and prompts."""
    return np.unique(Words.of(texts).runs(_RUN)[1])


@saved("evidence.screen")
@dataclass(frozen=True, kw_only=True, eq=False)
class Screen:
    """What the answers to one prompt are like.

    Attributes
    ----------
    ngrams : NGrams
        What several students wrote.
    shared_runs : ndarray
        The keys of the runs in long stretches that several students have: a passage, even if none was given.
    language : str
        Whose function words the texts use most.
    least_subject, least_order : float
        The lowest usual closeness of content words to the subject, and share of known pairs among pairs.
    most_words : int
        The most distinct words of a usual answer.
    """

    ngrams: NGrams
    shared_runs: np.ndarray
    language: str
    least_subject: float = 0.0
    least_order: float = 0.0
    most_words: int

    @classmethod
    def learn(cls, words: Words, sources: np.ndarray) -> "Screen":
        """From one text for each student, and the `source_runs`."""
        is_pasted, shared_runs = _pasted(words, sources, sources[:0])
        own = words.without(is_pasted)
        ngrams = NGrams.learn(own)
        uses = dict(zip(own.tokens.forms, own.tokens.frequencies().tolist(), strict=True))
        screen = cls(
            ngrams=ngrams,
            shared_runs=shared_runs,
            language=max(LANGUAGES, key=lambda code: sum(uses.get(word, 0) for word in closed_classes(code))),
            most_words=10 * int(np.ceil(_LONG * max(np.quantile(_distinct(words), 0.98), _FEWEST_LISTED) / 10)),
        )
        order = np.lexsort([np.random.default_rng(0).random(len(own.text)), own.text])
        shuffled = replace(own, tokens=replace(own.tokens, codes=own.tokens.codes[order]))
        real, chance = (_mean(screen._known_pairs(some)[1]) for some in (own, shuffled))
        return replace(
            screen,
            least_subject=_OFF_SUBJECT * _mean(screen._on_subject(own)[1]),
            least_order=chance + _UNORDERED * (real - chance) if real - chance > _LEAST_ORDER else 0.0,
        )

    def apply(self, words: Words, sources: np.ndarray) -> tuple[Words, np.ndarray]:
        """The words that count, and for each text the reason for which a person should read it, or ""."""
        own = words.without(_pasted(words, sources, self.shared_runs)[0])
        is_off = _in_low_stretches(own, *self._on_subject(own), _SUBJECT_WINDOW, self.least_subject)
        is_unordered = _in_low_stretches(own, *self._known_pairs(own), _ORDER_WINDOW, self.least_order)
        counted = own.without(is_off | is_unordered)
        at, keys = words.runs(_RUN)
        whole = np.zeros(words.tokens.n_texts, np.uint64)
        np.add.at(whole, words.text[at], keys)
        findings = {
            OFF_PROMPT: own.count(is_off) > 0.9 * own.lengths,
            UNORDERED: counted.lengths < 0.25 * own.lengths,
            TOO_LONG: _distinct(own) > self.most_words,
            PASTED: own.lengths < 0.25 * words.lengths,
            PADDED: own.lengths - counted.lengths >= _FEWEST_LISTED,
            SAME: pd.Index(whole).duplicated(keep=False) & (own.lengths >= _FEWEST_LISTED),
            REPEATED: words.count(at[~words.first_uses(at, keys)]) > np.maximum(words.lengths / 4, _RUN),
        }
        return counted, np.select(list(findings.values()), np.array(list(findings), object), "")

    def _on_subject(self, words: Words) -> tuple[np.ndarray, np.ndarray]:
        """Where the content words stand, and the closeness of each to the subject: the root of its share of writers."""
        function_words = closed_classes(self.language)
        is_content = np.array([form.partition("'")[0] not in function_words for form in words.tokens.forms])
        at = np.flatnonzero(is_content[words.tokens.codes])
        return at, np.sqrt(self._shares(words)[at])

    def _known_pairs(self, words: Words) -> tuple[np.ndarray, np.ndarray]:
        """Where two common words stand side by side, and whether several students wrote them so."""
        is_common = self._shares(words) >= _COMMON
        at, columns = self.ngrams.columns(words, 2)
        both = is_common[at] & is_common[at + 1]
        return at[both], columns[both] >= 0

    def _shares(self, words: Words) -> np.ndarray:
        """For each word, the share of the students who wrote it; 0 if they are few."""
        return np.append(self.ngrams.shares[0], 0)[self.ngrams.columns(words, 1)[1]]


def _mean(hits: np.ndarray) -> float:
    return float(hits.sum() / max(len(hits), 1))


def _distinct(words: Words) -> np.ndarray:
    return words.count(words.first_uses(*words.runs(1)))


def _pasted(words: Words, sources: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether each word is pasted, and the keys of the runs in the long stretches that several students share."""
    at, keys = words.runs(_RUN)
    index = pd.Index(keys)
    in_source = index.isin(sources)
    is_shared = index.isin(np.concatenate([known, common_keys(words, at, keys).index.to_numpy()]))
    is_found = in_source | is_shared
    stretch = np.cumsum(np.diff(at[is_found], prepend=-2) > 1)
    is_long = np.zeros(len(at), bool)
    is_long[is_found] = np.bincount(stretch)[stretch] > _PASTED - _RUN
    is_quoted = _covered(words, at[in_source], at[in_source] + _RUN)
    is_quoted &= (words.count(is_quoted) > _MOST_QUOTED)[words.text]
    return is_quoted | _covered(words, at[is_long], at[is_long] + _RUN), np.unique(keys[is_long & is_shared])


def _in_low_stretches(
    words: Words, at: np.ndarray, hits: np.ndarray, window: tuple[int, int], least: float
) -> np.ndarray:
    """Whether each word lies in a window of the places `at` whose mean of `hits` is under `least`.

    A text with too few places for a whole window is judged as one, and a window at a text's edge reaches that edge.
    """
    fewest, most = window
    text = words.text[at]
    bounds = np.searchsorted(text, np.arange(words.tokens.n_texts + 1))
    firsts = np.arange(len(at))
    widths = np.minimum(np.diff(bounds), most)[text]
    fits = (firsts + widths <= bounds[text + 1]) & (widths >= fewest)
    firsts, widths, text = firsts[fits], widths[fits], text[fits]
    before = np.concatenate([[0], np.cumsum(hits)])
    is_low = before[firsts + widths] - before[firsts] < least * widths
    firsts, lasts, text = firsts[is_low], (firsts + widths - 1)[is_low], text[is_low]
    starts = np.where(firsts == bounds[text], words.tokens.starts[text], at[firsts])
    ends = np.where(lasts + 1 == bounds[text + 1], words.tokens.starts[text + 1], at[lasts] + 1)
    return _covered(words, starts, ends)


def _covered(words: Words, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Whether each word lies in any of these spans."""
    size = len(words.text) + 1
    return np.cumsum(np.bincount(starts, minlength=size) - np.bincount(ends, minlength=size))[:-1] > 0
