"""Words that count as one: the phrases of the user's lists, and pairs that mostly occur together."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from mixdiag.core.privacy import FEWEST_AUTHORS
from mixdiag.features.text.tokens import PAUSE, Tokens

MIN_ASSOCIATION = 0.5  # normalised pointwise mutual information: 0 by chance, 1 if the two never occur apart


def find_phrases(
    tokens: Tokens, terms: Sequence[str], students: np.ndarray, min_count: int, min_students: int
) -> tuple[str, ...]:
    """The phrases of a corpus, each as two terms with a space between. `terms` gives each form's term."""
    term_of_form, names = _numbered(terms)
    at, pairs = _neighbours(tokens, term_of_form, len(names))
    if not len(at):
        return ()
    writers = students[np.searchsorted(tokens.starts, at, side="right") - 1]
    uses = pd.Series(writers).groupby(pairs).agg(["size", "nunique"])
    uses = uses[(uses["nunique"] >= max(FEWEST_AUTHORS, min_students)) & (uses["size"] >= min_count)]
    counted = term_of_form >= 0
    totals = np.bincount(term_of_form[counted], tokens.frequencies()[counted])
    first, second = np.divmod(uses.index.to_numpy(), len(names))
    together, alone = np.log(uses["size"].to_numpy() / totals.sum()), np.log(np.maximum(totals, 1) / totals.sum())
    strong = (together - alone[first] - alone[second]) / -together >= MIN_ASSOCIATION
    return tuple(sorted(f"{names[a]} {names[b]}" for a, b in zip(first[strong], second[strong], strict=True)))


def join_phrases(tokens: Tokens, terms: Sequence[str], phrases: Sequence[str]) -> tuple[Tokens, list[str]]:
    """Make one token of each use of a phrase, from left to right. Returns the tokens and the terms of their forms."""
    term_of_form, names = _numbered(terms)
    at, pairs = _neighbours(tokens, term_of_form, len(names))
    first, second = (names.get_indexer([phrase.split(" ")[part] for phrase in phrases]) for part in (0, 1))
    at = at[np.isin(pairs, (first * len(names) + second)[(first >= 0) & (second >= 0)])]
    # In a chain of overlapping phrases every other one is joined.
    chain_start = np.maximum.accumulate(np.where(np.diff(at, prepend=-2) > 1, at, 0))
    at = at[(at - chain_start) % 2 == 0]
    spellings, spelling = np.unique(
        np.column_stack([tokens.codes[at], tokens.codes[at + 1]]), axis=0, return_inverse=True
    )
    codes = tokens.codes.copy()
    codes[at], codes[at + 1] = len(tokens.forms) + spelling.ravel(), PAUSE
    forms = [*tokens.forms, *(f"{tokens.forms[a]} {tokens.forms[b]}" for a, b in spellings)]
    return Tokens(forms, codes, tokens.starts), [*terms, *(f"{terms[a]} {terms[b]}" for a, b in spellings)]


def join_listed(tokens: Tokens, roots: Sequence[str], phrases: Iterable[str]) -> Tokens:
    """Make one token of each use of `phrases`, the longest first. Each is its words' `roots`, with spaces between."""
    root_of_form, names = pd.factorize(np.array(roots, dtype=object))
    number_of_root = {root: number for number, root in enumerate(names)}
    numbers, text = root_of_form[tokens.codes], tokens.text_of_token()
    codes, forms = tokens.codes.copy(), list(tokens.forms)
    code_of_spelling: dict[str, int] = {}
    for phrase in sorted(set(phrases), key=lambda phrase: (-phrase.count(" "), phrase)):
        wanted = [number_of_root.get(root) for root in phrase.split(" ")]
        if None in wanted or len(wanted) > len(numbers):
            continue
        at = np.flatnonzero(numbers[: len(numbers) - len(wanted) + 1] == wanted[0])
        for offset, number in enumerate(wanted[1:], start=1):
            at = at[(numbers[at + offset] == number) & (text[at + offset] == text[at])]
        for start in at.tolist():
            place = slice(start, start + len(wanted))
            if numbers[start] >= 0:  # it may overlap the use before it
                spelling = " ".join(forms[code] for code in codes[place])
                codes[place], numbers[place] = PAUSE, -1
                codes[start] = code_of_spelling.setdefault(spelling, len(forms) + len(code_of_spelling))
    return Tokens([*forms, *code_of_spelling], codes, tokens.starts)


def _numbered(terms: Sequence[str]) -> tuple[np.ndarray, pd.Index]:
    names = pd.Index(sorted({term for term in terms if term and " " not in term}), dtype=object)
    return names.get_indexer(terms).astype(np.int32), names


def _neighbours(tokens: Tokens, term_of_form: np.ndarray, n_terms: int) -> tuple[np.ndarray, np.ndarray]:
    """Where a counted word is followed at once by another in the same text, and a number for that pair of terms."""
    terms = term_of_form[tokens.codes]
    followed = np.zeros(len(terms), bool)
    followed[:-1] = (terms[:-1] >= 0) & (terms[1:] >= 0) & (terms[:-1] != terms[1:])
    followed[tokens.starts[tokens.starts > 0] - 1] = False
    at = np.flatnonzero(followed)
    return at, terms[at].astype(np.int64) * n_terms + terms[at + 1]
