"""Spelling correction from the students' own words and the sources, so that a rare right word is left alone."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mixdiag.core.privacy import FEWEST_AUTHORS
from mixdiag.core.saving import saved
from mixdiag.features.text.analyzer import Analyzer
from mixdiag.features.text.tokens import Tokens

if TYPE_CHECKING:
    from symspellpy import SymSpell

_SHORTEST = 4  # letters; a shorter word is one edit away from too many others
_SHORTEST_FOR_TWO_EDITS = 7
_MISSPELLING_RATIO = 3  # a word of no dictionary is trusted, unless its neighbour is this much more common


@saved("features.speller")
@dataclass(frozen=True)
class Speller:
    """The words that misspellings may be corrected to, with the number of students who used each."""

    words: tuple[str, ...]
    users: np.ndarray

    @classmethod
    def learn(cls, authors: Mapping[str, int], given: Collection[str], analyzer: Analyzer) -> "Speller":
        """Of the words that enough students wrote, trust the `given` ones, the dictionary's, and widely used new ones.

        `authors` has each word's number of students. Stopped words, which may be names, are never kept.
        """
        common = sorted(word for word, n in authors.items() if n >= FEWEST_AUTHORS and word[0].isalpha())
        stopped = set(analyzer.roots(analyzer.stop))
        pairs = zip(common, analyzer.roots(common), strict=True)
        users = {word: authors[word] for word, root in pairs if root not in stopped}
        trusted = {word: n for word, n in users.items() if word in given or _in_dictionary(word, analyzer)}
        index = word_index(trusted)
        for word in sorted(users, key=lambda word: (-users[word], word)):
            if word not in trusted:
                neighbour = _nearest(word, index)
                if neighbour == word or trusted[neighbour] < _MISSPELLING_RATIO * users[word]:
                    trusted[word] = users[word]
                    index.create_dictionary_entry(word, users[word])
        words = tuple(sorted(trusted))
        return cls(words, np.array([trusted[word] for word in words], np.int64))

    def correct(self, tokens: Tokens, analyzer: Analyzer, given: Collection[str] = ()) -> Tokens:
        """`tokens` with each misspelt form respelt in its place. The `given` words are right as they are."""
        trusted = dict(zip(self.words, self.users.tolist(), strict=True))
        index = word_index(trusted)

        def respelt(form: str) -> str:
            word = analyzer.word(form)
            if word in trusted or word in given or not word.isalpha() or _in_dictionary(word, analyzer):
                return form
            return form.replace(word, _nearest(word, index))

        return replace(tokens, forms=[respelt(form) for form in tokens.forms])


def correction_log(written: Tokens, corrected: Tokens) -> pd.DataFrame:
    """Every change, commonest first: `written`, `corrected`, `count`."""
    log = pd.DataFrame({"written": written.forms, "corrected": corrected.forms[: len(written.forms)]})
    log["count"] = written.frequencies()
    log = log[(log["written"] != log["corrected"]) & (log["count"] > 0)]
    return log.sort_values(["count", "written"], ascending=[False, True], ignore_index=True)


def _in_dictionary(word: str, analyzer: Analyzer) -> bool:
    from simplemma import is_known

    return word in analyzer.function_words() or is_known(word, lang=analyzer.language)


def word_index(frequencies: Mapping[str, int]) -> "SymSpell":
    """An index of words for `near_words`."""
    from symspellpy import SymSpell

    index = SymSpell(max_dictionary_edit_distance=2)
    for word, frequency in frequencies.items():
        index.create_dictionary_entry(word, frequency)
    return index


def near_words(word: str, index: "SymSpell") -> list[str]:
    """The words that `word` may misspell: the closest first, then the commonest."""
    from symspellpy import Verbosity

    found = index.lookup(word, Verbosity.ALL, 2 if len(word) >= _SHORTEST_FOR_TWO_EDITS else 1)
    return [near.term for near in sorted(found, key=lambda near: (near.distance, -near.count, near.term))]


def _nearest(word: str, index: "SymSpell") -> str:
    """The correction of `word`, or itself if there is none. Writers get the first letter right."""
    candidates = near_words(word, index) if len(word) >= _SHORTEST else []
    return next((near for near in candidates if near[0] == word[0]), word)
