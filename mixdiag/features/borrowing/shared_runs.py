"""Runs of words that essays share with sources, and which words stand inside quotation marks."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from mixdiag.features.text import languages
from mixdiag.features.text.spelling import near_words, word_index
from mixdiag.features.text.tokens import CLOSING, MARKS, OPENING, PAUSE, QUOTE, SINGLE_OPENING, Tokens

_CONTENT_WORDS_IN_A_RUN = 2  # "it would be a" is nobody's property
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class RunFinder:
    """Finds the runs of `sources` in texts that are written in `forms`."""

    def __init__(self, sources: Tokens, forms: Sequence[str], language: str, min_words: int) -> None:
        self._min_words = min_words
        sources = sources.where(sources.codes >= len(MARKS))
        spelt = [form.replace("'", "") for form in sources.forms]
        stems = pd.Index(sorted(set(languages.stems(spelt, language))), dtype=object)
        stem_of_source_form = stems.get_indexer(languages.stems(spelt, language))
        stop_words = languages.stop_words(language)
        self._is_content = np.zeros(len(stems) + 1, bool)  # the last is for words of no source
        self._is_content[stem_of_source_form] = True
        stopped = [languages.without_clitics(form, language) in stop_words for form in sources.forms]
        self._is_content[stem_of_source_form[stopped]] = False

        # An essay's word stands for the source's word of the same stem, or else for the one that it misspells.
        written = [form.replace("'", "") for form in forms]
        self._stem_of_form = stems.get_indexer(languages.stems(written, language))
        index = word_index(Counter(spelt[code] for code in sources.codes if spelt[code].isalpha()))
        stem_of_spelling = dict(zip(spelt, stem_of_source_form, strict=True))
        for code in np.flatnonzero(self._stem_of_form < 0):
            word = written[code]
            if word.isalpha() and len(word) > 2 and word not in stop_words and (near := near_words(word, index)):
                self._stem_of_form[code] = stem_of_spelling[near[0]]

        at, keys = self._windows(sources, stem_of_source_form[sources.codes])
        self._keys = pd.Index(np.unique(keys))
        self._has_key = np.zeros((sources.n_texts, len(self._keys)), bool)
        self._has_key[sources.text_of_token()[at], self._keys.get_indexer(keys)] = True

    def sources_of(self, words: Tokens) -> np.ndarray:
        """The source that each word is taken from, or -1. Where two have it, the one with the longer run."""
        stems = self._stem_of_form[words.codes]
        at, keys = self._windows(words, stems)
        found = self._keys.get_indexer(keys)
        at, found = at[found >= 0], found[found >= 0]
        content_before = np.concatenate([[0], np.cumsum(self._is_content[stems])])
        source_of_word, longest = np.full(len(stems), -1), np.zeros(len(stems), int)
        for source, has_key in enumerate(self._has_key):
            if not len(matches := at[has_key[found]]):
                continue
            # A run is a chain of matching windows, each one word on from the last.
            breaks = np.flatnonzero(np.diff(matches) > 1)
            starts, ends = matches[np.r_[0, breaks + 1]], matches[np.r_[breaks, -1]] + self._min_words
            telling = content_before[ends] - content_before[starts] >= _CONTENT_WORDS_IN_A_RUN
            starts, lengths = starts[telling], (ends - starts)[telling]
            places = np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())
            run_length = np.zeros(len(stems), int)
            np.maximum.at(run_length, places, np.repeat(lengths, lengths))
            source_of_word[run_length > longest] = source
            longest = np.maximum(longest, run_length)
        return source_of_word

    def _windows(self, words: Tokens, stems: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where each stretch of `min_words` source words within one text starts, and a 64-bit key for its stems."""
        n_windows, text = max(len(stems) - self._min_words + 1, 0), words.text_of_token()
        whole = text[:n_windows] == text[len(text) - n_windows :]
        for offset in range(self._min_words):
            whole &= stems[offset : offset + n_windows] >= 0
        at = np.flatnonzero(whole)
        keys = np.zeros(len(at), np.uint64)
        for offset in range(self._min_words):
            keys = (keys + stems[at + offset].astype(np.uint64) + np.uint64(1)) * _MIXER
        return at, keys


def inside_quotes(tokens: Tokens) -> np.ndarray:
    """Whether each token stands between an opening quotation mark and its closing one. An unclosed mark is ignored."""
    at = np.flatnonzero((tokens.codes > PAUSE) & (tokens.codes < len(MARKS)))
    inside = np.zeros(len(tokens.codes), bool)
    current, double, single = -1, None, None  # the text, and where its open marks stand
    for place, mark, text in zip(
        at.tolist(), tokens.codes[at].tolist(), tokens.text_of_token()[at].tolist(), strict=True
    ):
        if text != current:
            current, double, single = text, None, None
        if mark == OPENING or (mark == QUOTE and double is None):
            double = place
        elif mark == SINGLE_OPENING:
            single = place
        elif mark in (CLOSING, QUOTE):
            inside[place if double is None else double : place] = True
            double = None
        elif single is not None:
            inside[single:place] = True
            single = None
    return inside
