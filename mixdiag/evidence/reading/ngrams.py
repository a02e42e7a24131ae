"""Which words, pairs of words and runs of letters a text has. How often is ignored, so repeats earn nothing."""

from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd
from scipy import sparse

from mixdiag.core.privacy import FEWEST_AUTHORS
from mixdiag.core.saving import saved
from mixdiag.evidence.reading.words import Words, common_keys, hashed

_SHORT_ANSWER = 40  # words; in longer ones, runs of letters cost much and add nothing
_LETTERS = (3, 4, 5)
_KIND_WEIGHTS = (1, 1, 2)
_RARITY_POWER = 0.3  # the full inverse document frequency gives rare n-grams more weight than they can bear


@saved("evidence.ngrams")
@dataclass(frozen=True, kw_only=True, eq=False)
class NGrams:
    """The n-grams that several students wrote, by their hashes.

    Attributes
    ----------
    keys : tuple of ndarray
        Of words, of pairs and, for short answers, of runs of letters.
    shares : tuple of ndarray
        The share of the students who wrote each.
    """

    keys: tuple[np.ndarray, ...]
    shares: tuple[np.ndarray, ...]

    @classmethod
    def learn(cls, words: Words) -> "NGrams":
        """From one text for each student."""
        authors = [common_keys(words, *words.runs(width)).sort_index() for width in (1, 2)]
        if np.median(words.lengths) < _SHORT_ANSWER:
            keys, has_run = _letter_runs(words)
            counts = pd.Series(has_run.sum(axis=0), keys).sort_index()
            authors.append(counts[counts >= FEWEST_AUTHORS])
        return cls(
            keys=tuple(counts.index.to_numpy() for counts in authors),
            shares=tuple(counts.to_numpy() / words.tokens.n_texts for counts in authors),
        )

    def columns(self, words: Words, width: int) -> tuple[np.ndarray, np.ndarray]:
        """Where each run of one or two words starts, and its column among those of its width, or -1."""
        at, keys = words.runs(width)
        return at, pd.Index(self.keys[width - 1]).get_indexer(keys)

    def presence(self, words: Words) -> list[sparse.csr_array]:
        """For each kind of n-gram, texts x n-grams with 1 where the text has it."""
        n_texts = words.tokens.n_texts
        parts = []
        for width, keys in enumerate(self.keys[:2], start=1):
            at, columns = self.columns(words, width)
            parts.append(_ones(words.text[at], columns, (n_texts, len(keys))))
        for keys in self.keys[2:]:
            found, has_run = _letter_runs(words)
            columns = pd.Index(keys).get_indexer(found)
            parts.append(has_run @ _ones(np.arange(len(found)), columns, (len(found), len(keys))))
        return parts

    def tf_idf(self, presence: list[sparse.csr_array]) -> sparse.csr_array:
        """Texts x n-grams. A row has length 1, of which each kind has a fixed part."""
        parts, weights = [], _KIND_WEIGHTS[: len(presence)]
        for part, shares, weight in zip(presence, self.shares, weights, strict=True):
            rarity = (1 - np.log(shares)) ** _RARITY_POWER
            norms = np.sqrt(sum(weights) / weight * np.maximum(part @ rarity**2, 1))
            parts.append(sparse.diags_array(1 / norms) @ part @ sparse.diags_array(rarity))
        return sparse.hstack(parts, format="csr")


def _ones(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    known = columns >= 0
    matrix = sparse.csr_array((np.ones(known.sum()), (rows[known], columns[known])), shape=shape)
    matrix.data[:] = 1
    return matrix


def _letter_runs(words: Words) -> tuple[np.ndarray, sparse.csr_array]:
    """The keys of the runs of letters within words, which survive misspelling, and which texts have each."""
    forms = [f" {form} " for form in words.tokens.forms]
    runs = [[form[i : i + n] for n in _LETTERS for i in range(len(form) - n + 1)] for form in forms]
    columns, distinct = pd.factorize(np.array(list(chain.from_iterable(runs)), object))
    of_forms = _ones(np.repeat(np.arange(len(forms)), list(map(len, runs))), columns, (len(forms), len(distinct)))
    has_run = _ones(words.text, words.tokens.codes, (words.tokens.n_texts, len(forms))) @ of_forms
    has_run.data[:] = 1
    return hashed(distinct), has_run
