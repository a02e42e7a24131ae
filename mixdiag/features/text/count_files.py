"""Counts that another program made: LDA-C files, gensim corpora and scikit-learn matrices."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from mixdiag.core.errors import InputError, listing
from mixdiag.data import read_text

Counts: TypeAlias = ArrayLike | pd.DataFrame | sparse.sparray | sparse.spmatrix

_LDAC_LINE = re.compile(r"\s*[0-9]{1,9}(?:\s+[0-9]{1,9}:[0-9]{1,9})*\s*")


def read_ldac(path: str | Path, vocab: str | Path) -> tuple[sparse.csr_array, list[str]]:
    """The documents x words counts and the words. Line i reads `N word:count ...`, with words numbered from 0."""
    words = [line.strip() for line in read_text(vocab).rstrip().splitlines()]
    entries = []
    for number, line in enumerate(read_text(path).rstrip().splitlines(), start=1):
        where = f"{path}, line {number}"
        if not _LDAC_LINE.fullmatch(line):
            raise InputError(f'{where}: found "{line[:40]}", but a line of LDA-C reads like "2 0:3 17:1", or "0".')
        numbers = np.array(line.replace(":", " ").split(), np.int32)
        entries.append(pairs := numbers[1:].reshape(-1, 2))
        if numbers[0] != len(pairs):
            raise InputError(f"{where} announces {numbers[0]} words but has {len(pairs)}. Write the file again.")
        if len(pairs) and pairs[:, 0].max() >= len(words):
            raise InputError(
                f"{where} uses word {pairs[:, 0].max()}, but {vocab} has {len(words):,} words, numbered from 0. "
                "Give the vocabulary that was written with these counts."
            )
    return _matrix(entries, len(words)), words


def from_bags(
    bags: Iterable[Iterable[tuple[int, float]]], dictionary: Mapping[int, str]
) -> tuple[sparse.csr_array, list[str]]:
    """The counts and words of a gensim corpus and its dictionary."""
    entries = [np.array(list(bag), float).reshape(-1, 2) for bag in bags]
    numbers = np.array(sorted(dictionary.keys()), int)
    for row, pairs in enumerate(entries, start=1):
        columns = np.searchsorted(numbers, pairs[:, 0])
        if (columns == len(numbers)).any() or (numbers[columns] != pairs[:, 0]).any():
            raise InputError(
                f"Document {row} uses a word that the dictionary lacks. Give the one that made the corpus."
            )
        pairs[:, 0] = columns
    return _matrix(entries, len(numbers)), [dictionary[number] for number in numbers.tolist()]


def _matrix(entries: list[np.ndarray], n_words: int) -> sparse.csr_array:
    pairs = np.concatenate([np.zeros((0, 2), np.int32), *entries])
    starts = np.cumsum([0, *map(len, entries)])
    return sparse.csr_array((pairs[:, 1], pairs[:, 0].astype(np.int32), starts), shape=(len(entries), n_words))


def checked_counts(matrix: Counts, words: Sequence[str], source: str) -> sparse.csr_array:
    """A copy of documents x words `matrix` as whole numbers, or an error that says what is wrong with it."""
    try:
        counts = sparse.csr_array(matrix if sparse.issparse(matrix) else np.asarray(matrix, float), copy=True)
    except (TypeError, ValueError):
        raise InputError(f"{source} must be a documents x words matrix of numbers.") from None
    if counts.ndim != 2 or counts.shape[1] != len(words):
        raise InputError(f"{source} has shape {counts.shape}, but there are {len(words):,} words. Give one per column.")
    if (names := pd.Index(words)).has_duplicates:
        raise InputError(f"{source}: the vocabulary repeats {listing(names[names.duplicated()])}. Name each word once.")
    counts.sum_duplicates()
    values = counts.data.astype(float)
    if len(wrong := np.flatnonzero(~((values >= 0) & (values < 2**31) & (values == np.round(values))))):
        row = np.searchsorted(counts.indptr, wrong[0], side="right")
        raise InputError(
            f'{source}, document {row}, word "{words[counts.indices[wrong[0]]]}": found {values[wrong[0]]:g}, but '
            "counts are whole numbers, 0 or more. Give raw counts, not tf-idf or other weights."
        )
    counts.eliminate_zeros()
    parts = (counts.data, counts.indices, counts.indptr)
    return sparse.csr_array(tuple(part.astype(np.int32) for part in parts), shape=counts.shape)
