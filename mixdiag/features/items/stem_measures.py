"""The words and sentences of item stems, and the features that come from counting them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import pandas as pd
import regex

from mixdiag.features.text import languages
from mixdiag.features.text.tokens import WORD, lowered, plain, rejoined

LONG_WORD = 6  # letters
_CONTEXT = 30  # characters

_MARKUP = re.compile(r"</?(?:p|br|b|i|u|em|strong|su[bp]|span|div|img)(?: +\w+=[^<>]*)? ?/?>|&\w+;|\\[a-zA-Z]+")
_PARAGRAPH_END = re.compile(r"</p>")
# Where a sentence may end: after its mark and a space; or, where the space was lost, between two words.
_POSSIBLE_END = regex.compile(r"[.?!।][\"')\]]*\s+|(?<=\p{Ll}{2}|\d)[.?!](?=\p{Lu}\p{Ll}|[AI] )|\n\s*\n")
_TITLE = regex.compile(r"\b(?:Mrs?|Ms|Dr|St|Mt|Fig|No|vs|e\.g|i\.e)\Z")
_INITIALS = regex.compile(r"\b\p{L}\.\p{L}\Z|(?:^|\b\p{Lu}\. )\p{Lu}\Z")
_NEXT_INITIAL = regex.compile(r"\p{Lu}\.\s")
_TOKEN = regex.compile(rf"{WORD.pattern}|[.,;:?!]")
_SYMBOL = regex.compile(r"[\p{Sm}\p{Sc}\p{So}%^*/]|(?<!\p{L})-|-(?!\w)")


@dataclass(frozen=True)
class Stem:
    """A stem or an answer option, taken apart."""

    text: str
    sentences: list[list[str]]  # words, numbers and punctuation as written; only sentences that hold a word
    words: list[str]  # in lower case, without numbers and symbols

    @classmethod
    def parse(cls, text: str, language: str) -> "Stem":
        text = plain(rejoined(_MARKUP.sub(" ", _PARAGRAPH_END.sub("\n\n", text))))
        sentences = [_TOKEN.findall(sentence) for sentence in _sentences(text, language)]
        words = [[lowered(token, language) for token in tokens if is_word(token, language)] for tokens in sentences]
        worded = [tokens for tokens, found in zip(sentences, words, strict=True) if found]
        return cls(text, worded, [word for found in words for word in found])


def _sentences(text: str, language: str) -> list[str]:
    ends = [found.end() for found in _POSSIBLE_END.finditer(text) if _ends_sentence(found, language)]
    return [text[start:end] for start, end in pairwise([0, *ends, len(text)])]


def _ends_sentence(found: "regex.Match[str]", language: str) -> bool:
    """Whether the mark is more than that of an abbreviation or an initial."""
    before = found.string[max(found.start() - _CONTEXT, 0) : found.start()]
    after = found.string[found.end() : found.end() + _CONTEXT]
    if found[0].count("\n") > 1:
        return True
    next_word = word[0] if (word := WORD.match(after)) else ""
    if after[:1].islower():  # only a variable opens a sentence so: "Solve for y. x is twice as large."
        return next_word in ("x", "y", "z", "n") and not _INITIALS.search(before)
    if not found[0].startswith("."):
        return True
    if _INITIALS.search(before) and not _TITLE.search(before):  # "in the U.S. He", but not "at 7 a.m. Monday"
        is_common = language != languages.NO_LANGUAGE and next_word.lower() in languages.stop_words(language)
        return is_common and not _NEXT_INITIAL.match(after)
    return not _TITLE.search(before) and not (before[-1:].isupper() and _NEXT_INITIAL.match(after))


def is_word(token: str, language: str) -> bool:
    """A lone letter is a mathematical symbol or a label, unless the language has it as a word: a, I."""
    if len(token) == 1 and language != languages.NO_LANGUAGE:
        return token.lower() in languages.stop_words(language)
    return token[0].isalpha()


def n_letters(word: str) -> int:
    return len(word) - word.count("'")


def ratio(part: float, whole: float) -> float:
    """A share or a mean, which is 0 when there is nothing to take it of."""
    return part / whole if whole else 0.0


def mean(values: Sequence[float]) -> float:
    return ratio(sum(values), len(values))


def long_word_share(words: Iterable[str]) -> float:
    return mean([n_letters(word) >= LONG_WORD for word in words])


def token_features(stems: pd.Series, language: str) -> pd.DataFrame:
    """Items x the features of raw tokens."""
    return pd.DataFrame([token_measures(Stem.parse(text, language)) for text in stems], index=stems.index, dtype=float)


def token_measures(stem: Stem) -> dict[str, float]:
    """One stem's features of raw tokens."""
    lengths = [n_letters(word) for word in stem.words]
    tokens = _TOKEN.findall(stem.text)
    return {
        "word_count": len(lengths),
        "sentence_count": len(stem.sentences),
        "distinct_word_count": len(set(stem.words)),
        "type_token_ratio": ratio(len(set(stem.words)), len(lengths)),
        "letter_count": sum(lengths),
        "mean_word_length": mean(lengths),
        "longest_word_length": max(lengths, default=0),
        "mean_sentence_length": ratio(len(lengths), len(stem.sentences)),
        "long_word_count": sum(length >= LONG_WORD for length in lengths),
        "long_word_share": long_word_share(stem.words),
        "comma_count": tokens.count(","),
        "question_count": tokens.count("?"),
        "number_count": sum(token[0].isdigit() for token in tokens),
        "symbol_count": len(_SYMBOL.findall(stem.text)),
    }
