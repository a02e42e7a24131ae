"""Rankings of a topic's words."""

import numpy as np

from mixdiag.core.errors import InputError, listing
from mixdiag.topics.estimation.inference import SMALLEST_PROBABILITY

RANKINGS = ("probability", "frex", "lift", "score")

_FREX_WEIGHT = 0.5


def word_scores(topic_words: np.ndarray, word_totals: np.ndarray, by: str) -> np.ndarray:
    """What the ranking `by` sorts on, (K, words); `word_totals` are the corpus's counts."""
    if by == "probability":
        return topic_words
    if by == "frex":
        return frex(topic_words, _shrunk_shares(topic_words, word_totals), _FREX_WEIGHT)
    if by == "lift":
        return topic_words * word_totals.sum() / np.maximum(word_totals, 1)
    if by == "score":
        logs = np.log(np.maximum(topic_words, SMALLEST_PROBABILITY))
        return topic_words * (logs - logs.mean(axis=0))
    raise InputError(f'There is no ranking "{by}". Choose from {listing(RANKINGS)}.')


def top_columns(scores: np.ndarray, n_words: int) -> np.ndarray:
    """The columns of each row's highest scores, best first: (K, n_words)."""
    least = np.sort(scores)[:, -n_words:][:, :1]
    leading = np.maximum(scores, np.nextafter(least, -np.inf))  # all others tie, which a stable sort is quick with
    return np.argsort(-leading, axis=1, kind="stable")[:, :n_words]


def frex(topic_words: np.ndarray, shares: np.ndarray, weight: float, columns: np.ndarray | None = None) -> np.ndarray:
    """The harmonic mean of a word's percentiles, within a topic, by exclusivity (`shares`) and by probability.

    It is given for every word, or for each topic's `columns`.
    """
    return 1 / (weight / _percentiles(shares, columns) + (1 - weight) / _percentiles(topic_words, columns))


def _percentiles(values: np.ndarray, columns: np.ndarray | None) -> np.ndarray:
    """Ranks within each row, as shares of its length. Equal values have their mean rank."""
    wanted = values if columns is None else np.take_along_axis(values, columns, axis=1)
    pairs = zip(np.sort(values), wanted, strict=True)
    doubled = np.array([row.searchsorted(own) + row.searchsorted(own, side="right") + 1 for row, own in pairs])
    return doubled / (2 * values.shape[1])


def _shrunk_shares(topic_words: np.ndarray, word_totals: np.ndarray) -> np.ndarray:
    """Each word's shares of the topics, drawn toward equality as far as its count leaves them open (James-Stein)."""
    shares = topic_words / topic_words.sum(axis=0)
    equal = 1 / len(topic_words)
    noise = (shares * (1 - shares)).sum(axis=0) / np.maximum(word_totals - 1, 1)
    pull = np.minimum(noise / (((shares - equal) ** 2).sum(axis=0) + SMALLEST_PROBABILITY), 1)
    return shares + np.where(word_totals > 1, pull, 1) * (equal - shares)
