"""Runs of words that essays share with sources, and which words stand inside quotation marks."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from mixdiag.features.text import languages
from mixdiag.features.text.analyzer import Analyzer
from mixdiag.features.text.spelling import near_words, word_index
from mixdiag.features.text.tokens import (
    CLOSING,
    MARKS,
    OPENING,
    QUOTE,
    SINGLE_CLOSING,
    SINGLE_OPENING,
    Tokens,
    window_keys,
)

_CONTENT_WORDS_IN_A_RUN = 2  # "it would be a" is nobody's property
_WITHIN_NAMES = ("of", "de", "da", "do", "del", "van", "von")


class RunFinder:
    """Finds the runs of the sources `texts` in essays that are written in `forms`."""

    def __init__(self, texts: Sequence[str], forms: Sequence[str], analyzer: Analyzer, min_words: int) -> None:
        self._min_words = min_words
        language = analyzer.language
        sources = analyzer.tokenize(texts)
        continues_name = [flag for text in texts for flag in _continues_name(text, analyzer)]
        sources = sources.where(sources.codes >= len(MARKS))
        spelt = [form.replace("'", "") for form in sources.forms]
        stems = pd.Index(sorted(set(languages.stems(spelt, language))), dtype=object)
        stem_of_source_form = stems.get_indexer(languages.stems(spelt, language))
        stop_words = analyzer.function_words()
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

        source_stems = stem_of_source_form[sources.codes]
        self._name_pairs = window_keys(source_stems, np.flatnonzero(continues_name) - 1, 2)
        at, keys = self._windows(sources, source_stems)
        self._keys = pd.Index(np.unique(keys))
        self._has_key = np.zeros((sources.n_texts, len(self._keys)), bool)
        self._has_key[sources.text_of_token()[at], self._keys.get_indexer(keys)] = True

    def sources_of(self, words: Tokens) -> np.ndarray:
        """The source that each word is taken from, or -1. Where two have it, the longer run, then the earlier."""
        stems = self._stem_of_form[words.codes]
        at, keys = self._windows(words, stems)
        found = self._keys.get_indexer(keys)
        at, found = at[found >= 0], found[found >= 0]
        # A name is one word, however many it is written with.
        is_new = np.ones(len(stems), bool)
        is_new[1:] = ~np.isin(window_keys(stems, np.arange(len(stems) - 1), 2), self._name_pairs)
        words_before = np.concatenate([[0], np.cumsum(is_new)])
        content_before = np.concatenate([[0], np.cumsum(self._is_content[stems] & is_new)])
        source_of_word, longest = np.full(len(stems), -1), np.zeros(len(stems), int)
        for source, has_key in enumerate(self._has_key):
            if not len(matches := at[has_key[found]]):
                continue
            # A run is a chain of matching windows, each one word on from the last.
            breaks = np.flatnonzero(np.diff(matches) > 1)
            starts, ends = matches[np.r_[0, breaks + 1]], matches[np.r_[breaks, -1]] + self._min_words
            telling = content_before[ends] - content_before[starts] >= _CONTENT_WORDS_IN_A_RUN
            telling &= words_before[ends] - words_before[starts] >= self._min_words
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
        return at, window_keys(stems, at, self._min_words)


def _continues_name(text: str, analyzer: Analyzer) -> list[bool]:
    """Whether each word carries on a name or title: `State` and `Building` in `Empire State Building`."""
    tokens, all_places = analyzer.locate([text])
    places = all_places[tokens.codes >= len(MARKS)].tolist()
    words = [text[start:end] for start, end in places]
    if text.isupper() or not words:
        return [False] * len(words)
    continues, in_name, previous_end = [], False, 0
    for word, following, (start, end) in zip(words, [*words[1:], ""], places, strict=True):
        is_part = (word[0].isupper() and word != "I") or (word in _WITHIN_NAMES and following[:1].isupper())
        continues.append(in_name and is_part and not text[previous_end:start].strip(" :-"))
        in_name = continues[-1] or (is_part and word.lower() not in analyzer.function_words())
        previous_end = end
    return continues


def inside_quotes(tokens: Tokens) -> np.ndarray:
    """Whether each token stands between an opening quotation mark and its closing one. An unclosed mark is ignored."""
    at = np.flatnonzero((tokens.codes >= OPENING) & (tokens.codes <= SINGLE_CLOSING))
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
