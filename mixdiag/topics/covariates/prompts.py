"""Telling which column beside the texts says what each one answers."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from mixdiag.core.privacy import FEWEST_STUDENTS
from mixdiag.features import Corpus
from mixdiag.features.borrowing.sources import names_a_prompt
from mixdiag.features.design.matrices import MAX_LEVELS
from mixdiag.stats.grouping import summing_matrix

_CLEAR = 0.9  # of the way from chance to certainty
_MOST_DOCUMENTS = 4000


def find_prompt(corpus: Corpus, compared: Collection[str]) -> str | None:
    """The column that is named like a prompt, or else one that the words give away. Those `compared` are no prompts."""
    columns = [
        str(name)
        for name, values in corpus.extras.items()
        if name not in compared and 1 < values.nunique() <= min(MAX_LEVELS, len(values) // 2)
    ]
    named = (name for name in columns if names_a_prompt(name))
    return next(named, None) or next((name for name in columns if _follows_from_words(corpus, name)), None)


def _follows_from_words(corpus: Corpus, name: str) -> bool:
    """Whether half of the texts teach naive Bayes the column's value for nearly all of the other half."""
    codes = pd.factorize(corpus.extras[name], use_na_sentinel=False)[0]
    if (codes.max() + 1) * FEWEST_STUDENTS > len(codes):
        return False
    rows = np.argsort(codes, kind="stable")[:: len(codes) // _MOST_DOCUMENTS + 1]
    taught = rows[::2]
    tested = rows[1::2]
    levels, groups = np.unique(codes[taught], return_inverse=True)
    uses = (summing_matrix(groups) @ corpus.counts[taught]).toarray() + 0.1
    guesses = levels[(corpus.counts[tested] @ np.log(uses / uses.sum(axis=1, keepdims=True)).T).argmax(axis=1)]
    chance = np.bincount(codes[tested]).max() / len(tested)
    return bool((guesses == codes[tested]).mean() > chance + _CLEAR * (1 - chance))
