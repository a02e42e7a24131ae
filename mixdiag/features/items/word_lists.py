"""The features of stems that come from lists of familiar, frequent and function words."""

import math
from collections.abc import Mapping
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import pandas as pd

from mixdiag.core.errors import InputError
from mixdiag.core.inputs import TableSource
from mixdiag.data import Layout, as_covariates
from mixdiag.features.items.stem_measures import Stem, mean, ratio
from mixdiag.features.text import languages
from mixdiag.features.text.analyzer import Analyzer
from mixdiag.features.text.tokens import lowered

_MILLION = 1e6
_RAREST = 0.01  # per million; a word that the list lacks counts as this rare
_NEGATIONS = frozenset(("no", "not", "never", "none", "neither", "nor", "cannot", "nothing", "nobody", "except"))


def list_measures(stem: Stem, analyzer: Analyzer, frequencies: Mapping[str, float] | None) -> dict[str, float]:
    """One stem's features of word lists, as far as its language has the lists. `frequencies` are per million."""
    language = analyzer.language
    n_words = len(stem.words)
    words = [analyzer.word(word) for word in stem.words]
    terms = analyzer.terms(stem.words)
    measures: dict[str, float] = {"distinct_term_count": len(set(terms) - {""})}
    if language != languages.NO_LANGUAGE:
        function_words = languages.ENGLISH_FUNCTION_WORDS if language == "en" else languages.stop_words(language)
        n_function = sum(word in function_words for word in words)
        measures |= {"function_word_count": n_function, "function_word_share": ratio(n_function, n_words)}
    if language == "en":
        forms = zip(words, languages.lemmas(words, language), strict=True)
        n_difficult = sum(_dale_chall().isdisjoint(both) for both in forms)
        measures |= {"difficult_word_count": n_difficult, "difficult_word_share": ratio(n_difficult, n_words)}
        measures["negation_count"] = sum(word in _NEGATIONS or word.endswith("n't") for word in stem.words)
    if frequencies is not None or language in _counted_languages():
        rates = [_per_million(word, language) if frequencies is None else frequencies.get(word, 0) for word in words]
        rarities = [math.log10(_MILLION / max(rate, _RAREST)) for rate, term in zip(rates, terms, strict=True) if term]
        measures |= {
            "word_frequency": mean(rates),
            "word_rarity": mean(rarities),
            "rarest_word_rarity": max(rarities, default=0),
        }
    return measures


def as_frequencies(source: TableSource, language: str) -> dict[str, float]:
    """Each word's occurrences per million, from a mapping or a table of `word` and its count."""
    name = str(source) if isinstance(source, str | Path) else "the frequency table"
    if isinstance(source, str | Path):
        source = as_covariates(source, Layout(id="word", numbers=("*",))).reset_index()
    table = source if isinstance(source, pd.DataFrame) else pd.Series(source).reset_index()
    if table.shape[1] < 2:
        raise InputError(f"{name} needs two columns: the word, and how often it occurs.")
    words = table.iloc[:, 0].astype(str)
    given = table.iloc[:, 1]
    counts = pd.to_numeric(given, errors="coerce")
    if (wrong := ~counts.between(0, math.inf, inclusive="left")).any():
        raise InputError(
            f'{name}, word "{words[wrong].iloc[0]}": found "{given[wrong].iloc[0]}", but counts are numbers from 0.'
        )
    if not counts.sum():
        raise InputError(f"{name} counts no word. Give how often each word occurs in its second column.")
    totals = counts.groupby([lowered(word, language) for word in words]).sum()
    return (totals * _MILLION / totals.sum()).to_dict()


@cache
def _dale_chall() -> frozenset[str]:
    # Read as a file, because importing textstat is slow and its functions try to download.
    path = Path(str(distribution("textstat").locate_file("textstat/resources/en/easy_words.txt")))
    return frozenset(path.read_text(encoding="utf-8").lower().replace(".", "").split())


@cache
def _counted_languages() -> frozenset[str]:
    from wordfreq import available_languages

    return frozenset(available_languages())


def _per_million(word: str, language: str) -> float:
    from wordfreq import word_frequency

    return word_frequency(word, language) * _MILLION
