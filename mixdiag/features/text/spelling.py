"""Spelling correction from the students' own words and the sources, so that a rare right word is left alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mixdiag.core.saving import saved
from mixdiag.features.text import languages
from mixdiag.features.text.analyzer import Analyzer
from mixdiag.features.text.tokens import MARKS, Tokens, students_using, tokenize

_SHORTEST = 4  # letters; a shorter word is one edit away from too many others
_SHORTEST_FOR_TWO_EDITS = 7
_STUDENTS_FOR_A_NEW_WORD = 5  # a name or term that no dictionary holds, if this many students agree on it
_MISSPELLING_RATIO = 3  # unless its neighbour is this much more common


@saved("features.speller")
@dataclass(frozen=True)
class Speller:
    """The words that misspellings may be corrected to, with the number of students who used each."""

    words: tuple[str, ...]
    users: np.ndarray

    @classmethod
    def learn(cls, tokens: Tokens, students: np.ndarray, sources: Sequence[str], analyzer: Analyzer) -> "Speller":
        """Trust the sources, the user's lists, dictionary words of two students or more, and widely used new words."""
        names = sorted({analyzer.word(form) for form in tokens.forms if form[0].isalpha()})
        columns = pd.Index(names, dtype=object).get_indexer([analyzer.word(form) for form in tokens.forms])
        users = dict(zip(names, students_using(tokens.count(columns, len(names)), students).tolist(), strict=True))
        given = [*tokenize(sources, analyzer.language).forms[len(MARKS) :], *analyzer.keep, *analyzer.stop]
        given += [word for group in analyzer.merge for word in group]
        trusted = {word: users.get(word, 0) + 1 for word in map(analyzer.word, given) if word[0].isalpha()}
        trusted |= {word: n for word, n in users.items() if n >= 2 and _in_dictionary(word, analyzer.language)}
        index = word_index(trusted)
        for word in sorted(users, key=lambda word: (-users[word], word)):
            if users[word] >= _STUDENTS_FOR_A_NEW_WORD and word not in trusted:
                neighbour = _nearest(word, index)
                if neighbour == word or trusted[neighbour] < _MISSPELLING_RATIO * users[word]:
                    trusted[word] = users[word]
                    index.create_dictionary_entry(word, users[word])
        words = tuple(sorted(trusted))
        return cls(words, np.array([trusted[word] for word in words], np.int64))

    def correct(self, tokens: Tokens, analyzer: Analyzer) -> Tokens:
        """`tokens` with each misspelt form respelt in its place."""
        trusted = dict(zip(self.words, self.users.tolist(), strict=True))
        index = word_index(trusted)

        def respelt(form: str) -> str:
            word = analyzer.word(form)
            if word in trusted or not word.isalpha() or _in_dictionary(word, analyzer.language):
                return form
            return form.replace(word, _nearest(word, index))

        return replace(tokens, forms=[respelt(form) for form in tokens.forms])


def correction_log(written: Tokens, corrected: Tokens) -> pd.DataFrame:
    """Every change, commonest first: `written`, `corrected`, `count`."""
    log = pd.DataFrame({"written": written.forms, "corrected": corrected.forms[: len(written.forms)]})
    log["count"] = written.frequencies()
    log = log[(log["written"] != log["corrected"]) & (log["count"] > 0)]
    return log.sort_values(["count", "written"], ascending=[False, True], ignore_index=True)


def _in_dictionary(word: str, language: str) -> bool:
    from simplemma import is_known

    return word in languages.stop_words(language) or is_known(word, lang=language)


def word_index(frequencies: Mapping[str, int]) -> Any:
    """An index of words for `near_words`."""
    from symspellpy import SymSpell

    index = SymSpell(max_dictionary_edit_distance=2)
    for word, frequency in frequencies.items():
        index.create_dictionary_entry(word, frequency)
    return index


def near_words(word: str, index: Any) -> list[str]:
    """The words that `word` may misspell: the closest first, then the commonest."""
    from symspellpy import Verbosity

    found = index.lookup(word, Verbosity.ALL, 2 if len(word) >= _SHORTEST_FOR_TWO_EDITS else 1)
    return [near.term for near in sorted(found, key=lambda near: (near.distance, -near.count, near.term))]


def _nearest(word: str, index: Any) -> str:
    """The correction of `word`, or itself if there is none. Writers get the first letter right."""
    candidates = near_words(word, index) if len(word) >= _SHORTEST else []
    return next((near for near in candidates if near[0] == word[0]), word)
