"""How the topics are used: overall, by score, together, and by their most typical essays."""

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError
from mixdiag.topics.parameters import Scores

_MOST_SCORES = 12
_SCORE_BANDS = 5
_WHISKER = 1.5  # interquartile ranges


def score_groups(scores: pd.Series) -> pd.Series:
    """The scores as ordered labels. Numbers with many values are cut into bands of about equal size."""
    if scores.isna().all():
        raise InputError(f'The score column "{scores.name}" is blank for every text. Name another, or none.')
    if pd.api.types.is_numeric_dtype(scores):
        numbers = scores.astype(float)
        if numbers.nunique() <= _MOST_SCORES:
            return numbers.astype("category").cat.rename_categories("{:.10g}".format)
        bands = ((numbers.rank(method="min") - 1) * _SCORE_BANDS // numbers.count()).astype("category")
        spans = numbers.groupby(bands.array).agg(["min", "max"]).to_numpy()
        return bands.cat.rename_categories([f"{low:.10g} to {high:.10g}" for low, high in spans])
    if scores.nunique() > _MOST_SCORES:
        raise InputError(
            f'The score column "{scores.name}" holds {scores.nunique():,} different values that are not all numbers. '
            f"Give numbers, or up to {_MOST_SCORES} grades."
        )
    return scores.astype("category")


def topic_use(proportions: np.ndarray) -> pd.DataFrame:
    """The figures of a box plot of each topic's proportions."""
    low, first, median, third, high = np.quantile(proportions, [0.05, 0.25, 0.5, 0.75, 0.95], axis=0)
    reach = _WHISKER * (third - first)
    inside = (proportions >= first - reach) & (proportions <= third + reach)
    columns = {
        "topic": np.arange(proportions.shape[1]) + 1,
        "n": len(proportions),
        "mean": proportions.mean(axis=0),
        "p05": low,
        "lower_whisker": proportions.min(axis=0, where=inside, initial=1),
        "q1": first,
        "median": median,
        "q3": third,
        "upper_whisker": proportions.max(axis=0, where=inside, initial=0),
        "p95": high,
    }
    return pd.DataFrame(columns)


def topic_use_by_score(proportions: np.ndarray, groups: pd.Series) -> pd.DataFrame:
    """`topic_use` within each of the `score_groups`, from the lowest score up."""
    codes, labels = groups.cat.codes.to_numpy(), groups.cat.categories
    parts = {str(labels[code]): topic_use(proportions[codes == code]) for code in np.unique(codes[codes >= 0])}
    table = pd.concat(parts, names=["score"]).reset_index("score").sort_values("topic", kind="stable")
    return table[["topic", *table.columns.drop("topic")]].reset_index(drop=True)


def topic_correlations(proportions: np.ndarray) -> pd.DataFrame:
    """For each pair of topics, the correlation of their proportions over the documents."""
    first, second = np.triu_indices(proportions.shape[1], 1)
    correlations = pd.DataFrame(proportions).corr().to_numpy()
    return pd.DataFrame({"topic": first + 1, "other_topic": second + 1, "correlation": correlations[first, second]})


def typical_essays(scores: Scores, top_words: dict[int, list[str]], n_essays: int) -> pd.DataFrame:
    """For each topic number in `top_words`, the documents that use it most, with those words marked in their text."""
    corpus, rows = scores.corpus, []
    for topic, words in top_words.items():
        shares = scores.proportions[:, topic - 1]
        for rank, row in enumerate(np.argsort(-shares, kind="stable")[:n_essays], start=1):
            marks = {} if corpus.texts is None else marked(corpus.vocabulary.mark(corpus.texts.iloc[row], words))
            rows.append({"topic": topic, "rank": rank, "proportion": shares[row], **marks, "row": row})
    table = pd.DataFrame(rows)
    return table.set_axis(corpus.ids[table.pop("row")])


def marked(pieces: list[tuple[str, bool]]) -> dict[str, str]:
    """The `text`, the same with its marked words in `**`, and their `spans` in it: start:end, counted from 0."""
    ends = np.cumsum([len(piece) for piece, _ in pieces])
    spans = [f"{end - len(piece)}:{end}" for (piece, is_marked), end in zip(pieces, ends, strict=True) if is_marked]
    return {
        "marked": "".join(f"**{piece}**" if is_marked else piece for piece, is_marked in pieces),
        "text": "".join(piece for piece, _ in pieces),
        "spans": " ".join(spans),
    }
