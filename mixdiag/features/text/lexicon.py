"""The words that a model knows, and all that is needed to find them in new texts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, listing
from mixdiag.features.text.analyzer import Analyzer
from mixdiag.features.text.filters import thinned, without_repeats
from mixdiag.features.text.phrases import join_phrases
from mixdiag.features.text.spelling import Speller
from mixdiag.features.text.tokens import Tokens


@dataclass(frozen=True, kw_only=True, repr=False)
class Lexicon:
    """The part of a `Vocabulary` that works on tokens, and knows nothing of corpora."""

    terms: tuple[str, ...]
    words: tuple[str, ...]
    analyzer: Analyzer | None = None
    speller: Speller | None = None
    phrases: tuple[str, ...] = ()
    word_limit: int | None = None
    coverage: float = 1.0

    def __len__(self) -> int:
        return len(self.terms)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({listing(self.words)})"

    def select(self, columns: Iterable[int]) -> Self:
        """The vocabulary of these columns alone."""
        columns = list(columns)
        return replace(self, terms=tuple(self.terms[c] for c in columns), words=tuple(self.words[c] for c in columns))

    def without_repeats(self, written: Tokens) -> Tokens:
        """`written` with pauses in place of what an overlong text repeats."""
        return written if self.word_limit is None else without_repeats(written, self.word_limit)

    def analyze(self, written: Tokens, students: np.ndarray | None = None) -> tuple[Tokens, list[str]]:
        """The tokens as they are counted, each in its place, and the term of each of their forms.

        Spelling is corrected and phrases are joined. Given each text's student, no student passes `word_limit`.
        """
        analyzer, tokens = self.text_analyzer(), written
        if students is not None and self.word_limit is not None:
            tokens = thinned(self.without_repeats(tokens), students, self.word_limit)
        tokens = analyzer.join_listed(self.speller.correct(tokens, analyzer) if self.speller else tokens)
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
        written, places = self.text_analyzer().locate([text])
        tokens, terms = self.analyze(written)
        shown = set(words)
        wanted = {term for term, word in zip(self.terms, self.words, strict=True) if word in shown}
        pieces, done = [], 0
        for at, code in enumerate(tokens.codes):
            if terms[code] in wanted:
                start = max(places[at][0], done)
                end = max(places[at + tokens.forms[code].count(" ")][1], start)
                pieces += [(text[done:start], False), (text[start:end], True)]
                done = end
        return [piece for piece in (*pieces, (text[done:], False)) if piece[0]]
