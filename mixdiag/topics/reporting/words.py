"""The words by which a fitted model's topics are shown."""

import numpy as np
import pandas as pd

from mixdiag.core.arguments import check_whole_number
from mixdiag.topics.parameters import TopicModel
from mixdiag.topics.reporting.labels import RANKINGS, top_columns, word_scores

LISTED_WORDS = 15

_SUMMARY_WORDS = 8
_LABEL_WORDS = 3


def top_words(model: TopicModel, by: str = "probability", n: int = LISTED_WORDS) -> np.ndarray:
    """(K, n): each topic's first words in the ranking `by`."""
    check_whole_number("n", n)
    return _words(model, top_columns(word_scores(model.topic_words, model.word_totals, by), n))


def word_table(model: TopicModel) -> pd.DataFrame:
    """The listed words of every topic in every ranking."""
    parts = []
    for ranking in RANKINGS:
        scores = word_scores(model.topic_words, model.word_totals, ranking)
        columns = top_columns(scores, LISTED_WORDS)
        topics, ranks = np.indices(columns.shape).reshape(2, -1)
        part = {"topic": topics + 1, "ranking": ranking, "rank": ranks + 1, "word": _words(model, columns.ravel())}
        cells = topics, columns.ravel()
        parts.append(pd.DataFrame({**part, "value": scores[cells], "probability": model.topic_words[cells]}))
    return pd.concat(parts).sort_values("topic", kind="stable").reset_index(drop=True)


def summary_words(table: pd.DataFrame) -> dict[str, list[str]]:
    """The columns of words in `topic_summary`, from a `word_table`."""

    def joined(by: str, n: int) -> list[str]:
        rows = table[(table["ranking"] == by) & (table["rank"] <= n)]
        return rows.groupby("topic")["word"].agg(", ".join).tolist()

    return {
        "label": joined("frex", _LABEL_WORDS),
        "words": joined("probability", _SUMMARY_WORDS),
        "frex_words": joined("frex", _SUMMARY_WORDS),
    }


def _words(model: TopicModel, columns: np.ndarray) -> np.ndarray:
    return np.array(model.vocabulary.words, dtype=object)[columns]
