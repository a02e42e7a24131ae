"""Texts as hashed words, so that a saved model can know words and runs of words without holding any."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from mixdiag.core.privacy import FEWEST_AUTHORS
from mixdiag.features.text.markup import without_html, without_tags
from mixdiag.features.text.tokens import NEGATION, Tokens, tokenize, window_keys


def hashed(strings: Sequence[str]) -> np.ndarray:
    """A 64-bit key for each string, the same on every machine."""
    return pd.util.hash_array(np.array(strings, dtype=object), categorize=False)


@dataclass(frozen=True)
class Words:
    """The words of some texts in their order, without punctuation, markup or an anonymiser's tags."""

    tokens: Tokens
    form_keys: np.ndarray  # (forms,)

    @classmethod
    def of(cls, texts: Iterable[str]) -> "Words":
        """Split `texts`. No rule is particular to a language, but that `isn't` also counts as a negation."""
        tokens = tokenize((without_tags(without_html(text)) for text in texts), "en", negation=True)
        return cls(tokens.where(tokens.codes >= NEGATION), hashed(tokens.forms))

    @cached_property
    def text(self) -> np.ndarray:
        """The number of each word's text."""
        return self.tokens.text_of_token()

    @property
    def lengths(self) -> np.ndarray:
        """How many words each text has."""
        return np.diff(self.tokens.starts)

    def without(self, dropped: np.ndarray) -> "Words":
        """The same texts without the words of the mask `dropped`."""
        return replace(self, tokens=self.tokens.where(~dropped))

    def runs(self, width: int) -> tuple[np.ndarray, np.ndarray]:
        """Where each run of `width` words within one text starts, and its key."""
        n_runs = max(len(self.text) - width + 1, 0)
        at = np.flatnonzero(self.text[:n_runs] == self.text[len(self.text) - n_runs :])
        return at, window_keys(self.form_keys[self.tokens.codes], at, width)

    def count(self, marked: np.ndarray) -> np.ndarray:
        """How many of each text's words are `marked`, by a mask or by their places."""
        return np.bincount(self.text[marked], minlength=self.tokens.n_texts)

    def first_uses(self, at: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """Whether each of these runs is the first of its kind in its text."""
        return ~pd.Index(keys + self.text[at].astype(np.uint64)).duplicated()


def common_keys(words: Words, at: np.ndarray, keys: np.ndarray) -> pd.Series:
    """How many texts have each run, for those that enough students wrote. Each text is another student's."""
    authors = pd.Series(keys[words.first_uses(at, keys)]).value_counts(sort=False)
    return authors[authors >= FEWEST_AUTHORS]
