"""The words that a model knows, and all that is needed to find them in new texts."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, listing
from mixdiag.core.saving import saved
from mixdiag.data import Layout
from mixdiag.features.text.analyzer import Analyzer
from mixdiag.features.text.phrases import join_phrases
from mixdiag.features.text.spelling import Speller
from mixdiag.features.text.tokens import WORD, Tokens, lowered

if TYPE_CHECKING:
    from mixdiag.features.text.corpus import Corpus


@saved("features.vocabulary")
@dataclass(frozen=True, kw_only=True)
class Vocabulary:
    """The columns of a corpus. It holds words that several students used, and nothing of any one of them."""

    terms: tuple[str, ...]  # what is counted: `pollut`
    words: tuple[str, ...]  # how each term is shown: `pollution`
    analyzer: Analyzer | None = None  # None when the counts were made elsewhere
    speller: Speller | None = None
    phrases: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.terms)

    def __repr__(self) -> str:
        return f"Vocabulary({listing(self.words)})"

    def select(self, columns: Iterable[int]) -> "Vocabulary":
        """The vocabulary of these columns alone."""
        columns = list(columns)
        return replace(self, terms=tuple(self.terms[c] for c in columns), words=tuple(self.words[c] for c in columns))

    def count(self, texts: Any, layout: Layout | None = None) -> "Corpus":
        """Count new texts, or a `Corpus`, in these columns. One text is counted as it would be among others."""
        from mixdiag.features.text.corpus import Corpus

        return Corpus.in_vocabulary(texts, self, layout=layout)

    def analyze(self, written: Tokens) -> tuple[Tokens, list[str]]:
        """The tokens after spelling correction and the joining of phrases, and the term of each of their forms."""
        analyzer = self.text_analyzer()
        tokens = self.speller.correct(written, analyzer) if self.speller else written
        terms = analyzer.terms(tokens.forms)
        return join_phrases(tokens, terms, self.phrases) if self.phrases else (tokens, terms)

    def columns(self, terms: Sequence[str]) -> np.ndarray:
        """The column of each term, or -1."""
        return pd.Index(self.terms, dtype=object).get_indexer(terms)

    def text_analyzer(self) -> Analyzer:
        """The analyzer, for work that cannot do without one."""
        if self.analyzer is None:
            raise InputError(
                "This model was fitted to ready counts, so it does not know how texts became words. "
                "Give it counts that were made in the same way, with their vocabulary."
            )
        return self.analyzer

    def mark(self, text: str, words: Iterable[str]) -> list[tuple[str, bool]]:
        """Cut `text` into pieces that join up to it again, with True for each use of any form of `words`."""
        analyzer, shown = self.text_analyzer(), set(words)
        found = list(WORD.finditer(text))
        # Whatever stands between two words, unless it is a space or a hyphen, keeps them from being a phrase.
        forms, places = ["."], [0]
        for place, word in enumerate(found):
            if place and text[found[place - 1].end() : word.start()].strip().strip("-"):
                forms.append(".")
                places.append(place)
            forms.append(lowered(word[0], analyzer.language))
            places.append(place)
        tokens, terms = self.analyze(Tokens(forms, np.arange(len(forms)), np.array([0, len(forms)])))
        wanted = {term for term, word in zip(self.terms, self.words, strict=True) if word in shown}
        pieces, done = [], 0
        for place, code in zip(places, tokens.codes, strict=True):
            if terms[code] in wanted:
                start, end = found[place].start(), found[place + (code >= len(forms))].end()
                pieces += [(text[done:start], False), (text[start:end], True)]
                done = end
        return [piece for piece in (*pieces, (text[done:], False)) if piece[0]]


def display_words(tokens: Tokens, terms: Sequence[str], analyzer: Analyzer) -> dict[str, str]:
    """How each term is shown: as its commonest whole word, or as the word that heads its merge group."""
    uses: Counter[tuple[str, str]] = Counter()
    for form, term, frequency in zip(tokens.forms, terms, tokens.frequencies().tolist(), strict=True):
        if term and frequency:
            uses[term, " ".join(map(analyzer.word, form.split(" ")))] += frequency
    shown: dict[str, str] = {}
    heads = [group[0] for group in analyzer.merge]
    commonest_first = sorted(uses, key=lambda use: (-uses[use], len(use[1]), use[1]))
    for term, word in (*zip(analyzer.terms(heads), heads, strict=True), *commonest_first):
        shown.setdefault(term, word)
    return shown
