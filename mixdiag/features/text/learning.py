"""Choosing a corpus's words, so that what is saved holds none that only a few students wrote."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from mixdiag.core.errors import InputError, listing, option
from mixdiag.core.privacy import FEWEST_AUTHORS
from mixdiag.core.progress import note
from mixdiag.data import Texts, check_limit
from mixdiag.data.limits import MAX_VOCABULARY
from mixdiag.features.text import filters
from mixdiag.features.text.analyzer import Analyzer
from mixdiag.features.text.languages import LANGUAGES
from mixdiag.features.text.languages.detection import detect_language
from mixdiag.features.text.lexicon import Lexicon
from mixdiag.features.text.phrases import find_phrases, join_phrases
from mixdiag.features.text.spelling import Speller, correction_log
from mixdiag.features.text.tokens import Tokens, students_using


@dataclass(frozen=True, kw_only=True)
class LearntWords:
    """What `learn_words` found. `lengths` has every row of the input, and `counts` those that remain."""

    lexicon: Lexicon
    counts: sparse.csr_array
    lengths: np.ndarray
    n_shortened: int
    some_too_short: bool
    corrections: pd.DataFrame | None
    cautions: tuple[str, ...]


def learn_words(
    selection: filters.Selection,
    texts: Texts,
    analyzer: Analyzer,
    sources: Sequence[str],
    *,
    min_count: int,
    min_students: int,
    min_length: int,
) -> LearntWords:
    """Choose the words of the selected texts and count them. Texts that are too short leave `selection`."""
    student_of_row = pd.factorize(selection.ids)[0]
    students = student_of_row[selection.rows]
    fewest = min(min_students, FEWEST_AUTHORS)

    written = analyzer.tokenize(selection.remaining(texts.texts))
    authors = _authors(written, students, analyzer)
    limit = filters.word_limit(written, students)
    once = filters.without_repeats(written, limit)
    lengths = np.zeros(len(selection.ids), int)
    lengths[selection.rows] = once.lengths()
    tokens = filters.thinned(once, students, limit)
    n_shortened = int((tokens.lengths() < written.lengths()).sum())

    speller = None
    if analyzer.spelling:
        given = set(map(analyzer.word, analyzer.tokenize([*sources, *analyzer.entries()]).forms))
        speller = Speller.learn(authors, given, analyzer)
        tokens = speller.correct(tokens, analyzer, given)
    corrections = correction_log(written, tokens) if speller else None

    analyzer = _with_spaced_lists_split(analyzer, tokens)
    tokens = analyzer.join_listed(tokens)
    if len(tokens.forms) > len(written.forms):
        authors = _authors(tokens, students, analyzer) | authors
    cautions = _check_lists(analyzer, tokens)
    listed_forms = _shareable_forms(analyzer, authors, FEWEST_AUTHORS if min_students >= FEWEST_AUTHORS else 1)
    analyzer = _with_shareable_heads(analyzer, listed_forms)
    terms = analyzer.terms(tokens.forms)

    n_terms = filters.n_terms(tokens, terms)
    has_words = selection.drop(n_terms == 0, filters.NO_WORDS)
    too_short = n_terms[has_words] < min_length
    long_enough = selection.drop(too_short, f"fewer than {min_length} words are left after stop words")
    selection.require_some(f"Check {option('text')}, {option('language')} and {option('min_length')}.")
    tokens = tokens.take(has_words).take(long_enough)
    students = student_of_row[selection.rows]
    phrases: tuple[str, ...] = ()
    if analyzer.phrases:
        phrases = find_phrases(tokens, terms, students, min_count, min_students)
        tokens, terms = join_phrases(tokens, terms, phrases)

    column_of_form, names = pd.Index([term or None for term in terms], dtype=object).factorize(sort=True)
    counts = tokens.count(column_of_form, len(names))
    totals, users = counts.sum(axis=0), students_using(counts, students)
    common = (totals >= min_count) & (users >= min_students)
    asked_for = names.isin(analyzer.terms(analyzer.keep)) & (users >= fewest)
    wanted = (common | asked_for) & (totals > 0)
    check_limit(wanted.sum(), MAX_VOCABULARY, "different words", f"Raise {option('min_count')}.", source=texts.source)

    ranked = _ranked_words(tokens, terms, analyzer)
    shown = _display_words(ranked, {word for word, n in authors.items() if n >= FEWEST_AUTHORS})
    if min_students < FEWEST_AUTHORS:
        shown = _display_words(ranked, set(map(analyzer.word, tokens.forms))) | shown
    columns = np.flatnonzero(wanted & names.isin(shown.keys()))
    chosen = tuple(names[columns])
    lexicon = Lexicon(terms=chosen, words=tuple(shown[term] for term in chosen), speller=speller, phrases=phrases)
    counts = counts[:, columns]
    counts = counts[selection.drop(np.diff(counts.indptr) == 0, filters.ONLY_RARE_WORDS)]
    selection.require_some(f"Lower {option('min_students', min_students)} or {option('min_count', min_count)}.")

    if exposed := sum(0 < authors.get(word, 0) < FEWEST_AUTHORS for word in lexicon.words):
        cautions.append(
            f"With {option('min_students', min_students)}, the model and its tables hold {exposed:,} words that fewer "
            f"than {FEWEST_AUTHORS} students wrote, which may be names. Do not pass them on."
        )
    saved_analyzer = _for_saving(analyzer, listed_forms, lexicon.terms)
    coverage = float(counts.sum() / filters.n_terms(tokens, terms).sum())
    return LearntWords(
        lexicon=replace(lexicon, analyzer=saved_analyzer, word_limit=limit, coverage=coverage),
        counts=counts,
        lengths=lengths,
        n_shortened=n_shortened,
        some_too_short=bool(too_short.any()),
        corrections=corrections,
        cautions=tuple(cautions),
    )


def in_their_language(analyzer: Analyzer, texts: Sequence[str], source: str) -> Analyzer:
    """`analyzer` with the language of `texts`, unless the user named one."""
    if not analyzer.detect_language:
        return analyzer
    language = detect_language(texts, source)
    if language == "tr" and analyzer.entries():  # the lists were put in lower case by other rules
        raise InputError(f"{source}: the texts seem to be Turkish. If so, give {option('language', 'tr')}.")
    if language != "en":
        note(f"{source}: read as {LANGUAGES[language].title()}. If it is not, give {option('language')}.")
    return replace(analyzer, language=language, detect_language=False)


def _authors(tokens: Tokens, students: np.ndarray, analyzer: Analyzer) -> dict[str, int]:
    """How many students wrote each word or joined phrase of `tokens`, clitics aside."""
    columns, words = pd.factorize(np.array([analyzer.word(form) for form in tokens.forms], dtype=object))
    authors = students_using(tokens.count(columns, len(words)), students)
    return {word: n for word, n in zip(words, authors.tolist(), strict=True) if word and n}


def _with_spaced_lists_split(analyzer: Analyzer, tokens: Tokens) -> Analyzer:
    """Take an entry to keep or stop as separate words if nobody wrote it as a phrase: `stop="author passage"`."""
    if not any(" " in entry for entry in (*analyzer.keep, *analyzer.stop)):
        return analyzer
    phrases = set(analyzer.roots(analyzer.join_listed(tokens).forms[len(tokens.forms) :]))

    def split(entries: Sequence[str]) -> list[str]:
        pairs = zip(entries, analyzer.roots(entries), strict=True)
        return [part for entry, root in pairs for part in ([entry] if root in phrases else entry.split(" "))]

    keep, stop = split(analyzer.keep), split(analyzer.stop)
    if apart := sorted({*analyzer.keep, *analyzer.stop} - {*keep, *stop}):
        note(f"No text has the phrase {listing(apart)}, so each of its words was taken by itself.")
    return replace(analyzer, keep=tuple(keep), stop=tuple(stop))


def _check_lists(analyzer: Analyzer, tokens: Tokens) -> list[str]:
    """Cautions about lists that matched nothing. They are passed on, so only the console is told the words."""
    written = set(analyzer.roots(tokens.forms)) if analyzer.entries() else set()
    members = [entry for group in analyzer.merge for entry in group[1:]]
    cautions = []
    for name, entries in {"keep": analyzer.keep, "stop": analyzer.stop, "merge": members}.items():
        unused = [entry for entry, root in zip(entries, analyzer.roots(entries), strict=True) if root not in written]
        if not unused:
            continue
        files = sorted(file.name for file in Path().glob("*.*") if file.stem.lower() in unused)
        meant = f" If you meant the file, write {option(name, files[0])}." if files else ""
        note(f"{option(name)}: {listing(unused)} matched no word of the texts.{meant}")
        if len(unused) == len(entries):
            cautions.append(f"The {name} list matched no word of the texts, so it changed nothing. Check its words.")
    return cautions


def _ranked_words(tokens: Tokens, terms: Sequence[str], analyzer: Analyzer) -> list[tuple[str, str]]:
    """Each term with each word that could show it: the head of its merge group, and then its commonest whole words."""
    uses: Counter[tuple[str, str]] = Counter()
    for form, term, frequency in zip(tokens.forms, terms, tokens.frequencies().tolist(), strict=True):
        if term and frequency:
            uses[term, analyzer.word(form)] += frequency
    heads = [group[0] for group in analyzer.merge]
    commonest_first = sorted(uses, key=lambda use: (-uses[use], len(use[1]), use[1]))
    return [*zip(analyzer.terms(heads), heads, strict=True), *commonest_first]


def _display_words(ranked: Sequence[tuple[str, str]], shareable: set[str]) -> dict[str, str]:
    """How each term is shown: as the first of its `ranked` words that is `shareable`. One with none is left out."""
    shown: dict[str, str] = {}
    for term, word in ranked:
        if term and shareable.issuperset(word.split(" ")):
            shown.setdefault(term, word)
    return shown


def _shareable_forms(analyzer: Analyzer, authors: Mapping[str, int], fewest: int) -> dict[str, str]:
    """For each entry of the lists, itself or another form of it that `fewest` students wrote, if there is one."""
    if not (entries := analyzer.entries()):
        return {}
    common = [word for word in authors if all(authors.get(part, 0) >= fewest for part in word.split(" "))]
    common.sort(key=lambda word: (authors[word], word))
    commonest: dict[str, str] = {}
    in_any_form: Counter[str] = Counter()
    for word, root in zip(common, analyzer.roots(common), strict=True):
        commonest[root] = word
        in_any_form[root] += authors[word]
    forms = {}
    for entry, root in zip(entries, analyzer.roots(entries), strict=True):
        if in_any_form[root] >= fewest:
            forms[entry] = entry if authors.get(entry, 0) >= fewest else commonest[root]
    return forms


def _with_shareable_heads(analyzer: Analyzer, forms: Mapping[str, str]) -> Analyzer:
    """The same merges, with each group headed by a word that may be saved, since the head names the term."""
    merged = analyzer.merged_roots()
    groups: dict[str, list[str]] = {}
    for group in analyzer.merge:
        groups.setdefault(merged[analyzer.roots(group)[0]], []).extend(forms.get(entry, entry) for entry in group)
    shareable = set(forms.values())
    ordered = [sorted(group, key=lambda word: word not in shareable) for group in groups.values()]
    return replace(analyzer, merge=tuple(map(tuple, ordered)))


def _for_saving(analyzer: Analyzer, forms: Mapping[str, str], terms: Sequence[str]) -> Analyzer:
    """`analyzer` with only the entries that new texts need and that many students wrote.

    A stopped word is not among the `terms`, so it goes uncounted without being listed. A stopped phrase is needed only
    if one of its words counts elsewhere.
    """
    if not analyzer.entries():
        return analyzer
    shareable, counted = set(forms.values()), set(terms)
    phrases = [forms[entry] for entry in analyzer.stop if " " in entry and entry in forms]
    # A phrase that is left alone in its group must still be joined, so it is merged with itself.
    groups = [[entry for entry in group if entry in shareable] for group in analyzer.merge]
    return replace(
        analyzer,
        keep=tuple(forms[entry] for entry in analyzer.keep if entry in forms),
        stop=tuple(phrase for phrase in phrases if counted.intersection(analyzer.terms(phrase.split(" ")))),
        merge=tuple(tuple(group * 2 if len(group) == 1 else group) for group in groups if group),
        list_lengths=analyzer.lengths_of_lists(),
    )
