"""How the topics are used: overall, by score, together, and by their most typical essays."""

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError
from mixdiag.core.privacy import FEWEST_STUDENTS, pool_small_groups
from mixdiag.topics.parameters import Scores

_MOST_SCORES = 12
_SCORE_BANDS = 5
_WHISKER = 1.5  # interquartile ranges
_TEXTS_AT_ONCE = 4_096  # whose words are located


def score_groups(scores: pd.Series) -> pd.Series:
    """The scores, by student, as ordered labels. Many values are cut into bands, and rare ones join a neighbour."""
    if scores.isna().all():
        raise InputError(f'The score column "{scores.name}" is blank for every text. Name another, or none.')
    if not pd.api.types.is_numeric_dtype(scores):
        if scores.nunique() > _MOST_SCORES:
            raise InputError(
                f'The score column "{scores.name}" holds {scores.nunique():,} different values that are not all '
                f"numbers. Give numbers, or up to {_MOST_SCORES} grades."
            )
        return pool_small_groups(scores, scores.index.to_series()).astype("category")
    numbers = scores.astype(float)
    bands = numbers
    if numbers.nunique() > _MOST_SCORES:
        bands = (numbers.rank(method="min") - 1) * _SCORE_BANDS // numbers.count()
    students = pd.Series(pd.factorize(scores.index)[0])
    while len(sizes := students.groupby(bands.to_numpy()).nunique()) > 1 and sizes.min() < FEWEST_STUDENTS:
        place = int(sizes.argmin())
        neighbours = sizes.iloc[[each for each in (place - 1, place + 1) if 0 <= each < len(sizes)]]
        bands = bands.replace(sizes.index[place], neighbours.idxmin())
    spans = numbers.groupby(bands.to_numpy()).agg(["min", "max"]).to_numpy()
    rounded = (spans.round(digits) for digits in range(2, 20))
    spans = next((each for each in rounded if len(np.unique(each)) == len(np.unique(spans))), spans)
    labels = [_band(low, high, place == 0, place == len(spans) - 1) for place, (low, high) in enumerate(spans)]
    return bands.astype("category").cat.rename_categories(labels)


def _band(low: float, high: float, is_first: bool, is_last: bool) -> str:
    """The outer ends are left open, since they may be one student's score."""
    if low == high:
        return f"{low:.10g}"
    if is_first:
        return "any" if is_last else f"up to {high:.10g}"
    return f"{low:.10g} or more" if is_last else f"{low:.10g} to {high:.10g}"


def topic_use(proportions: np.ndarray) -> pd.DataFrame:
    """The figures of a box plot of each topic's proportions. None lies beyond the mean of the ten most extreme."""
    ranked = np.sort(proportions, axis=0)
    lowest = ranked[:FEWEST_STUDENTS].mean(axis=0)
    highest = ranked[-FEWEST_STUDENTS:].mean(axis=0)
    low, first, median, third, high = np.quantile(ranked, [0.05, 0.25, 0.5, 0.75, 0.95], axis=0).clip(lowest, highest)
    reach = _WHISKER * (third - first)
    columns = {
        "topic": np.arange(proportions.shape[1]) + 1,
        "n": len(proportions),
        "mean": proportions.mean(axis=0),
        "p05": low,
        "lower_whisker": np.maximum(first - reach, lowest),
        "q1": first,
        "median": median,
        "q3": third,
        "upper_whisker": np.minimum(third + reach, highest),
        "p95": high,
    }
    return pd.DataFrame(columns)


def topic_use_by_score(proportions: np.ndarray, groups: pd.Series) -> pd.DataFrame:
    """`topic_use` within each of the `score_groups`, from the lowest score up."""
    codes = groups.cat.codes.to_numpy()
    labels = groups.cat.categories
    parts = {str(labels[code]): topic_use(proportions[codes == code]) for code in np.unique(codes[codes >= 0])}
    table = pd.concat(parts, names=["score"]).reset_index("score").sort_values("topic", kind="stable")
    return table[["topic", *table.columns.drop("topic")]].reset_index(drop=True)


def topic_correlations(proportions: np.ndarray) -> pd.DataFrame:
    """For each pair of topics, the correlation of their proportions over the documents."""
    first, second = np.triu_indices(proportions.shape[1], 1)
    correlations = pd.DataFrame(proportions).corr().to_numpy()
    return pd.DataFrame({"topic": first + 1, "other_topic": second + 1, "correlation": correlations[first, second]})


def typical_essays(scores: Scores, top_words: dict[int, list[str]], n_essays: int) -> pd.DataFrame:
    """For each topic number in `top_words`, the distinct texts that use it most, with those words marked."""
    corpus = scores.corpus
    answers = scores.answers
    is_copy = np.zeros(len(corpus), bool) if corpus.texts is None else corpus.texts.duplicated().to_numpy()
    distinct = np.flatnonzero(~is_copy)
    rows = []
    for topic, words in top_words.items():
        shares = scores.proportions[:, topic - 1]
        for rank, row in enumerate(distinct[np.argsort(-shares[distinct], kind="stable")[:n_essays]], start=1):
            marks = {} if corpus.texts is None else marked(corpus.vocabulary.mark(corpus.texts.iloc[row], words))
            answer = {name: values[row] for name, values in answers.items()}
            rows.append({**answer, "topic": topic, "rank": rank, "proportion": shares[row], **marks, "row": row})
    table = pd.DataFrame(rows)
    return table.set_axis(corpus.ids[table.pop("row")])


def essays(scores: Scores, top_columns: np.ndarray) -> pd.DataFrame:
    """Every text with its main `topic`, and the `spans` of that topic's `top_columns` (topics, words) in it."""
    corpus = scores.corpus
    assert corpus.texts is not None
    main = scores.proportions.argmax(axis=1)
    is_top = np.zeros((len(top_columns), len(corpus.words)), bool)
    np.put_along_axis(is_top, top_columns, True, axis=1)
    spans: list[list[str]] = [[] for _ in main]
    for first in range(0, len(main), _TEXTS_AT_ONCE):
        found = corpus.word_spans(slice(first, first + _TEXTS_AT_ONCE))
        found = found[is_top[main[found["document"]], found["column"]]]
        for document, start, end in zip(*(found[name].tolist() for name in ("document", "start", "end")), strict=True):
            spans[document].append(f"{start}:{end}")
    columns = {**scores.answers, "text": corpus.texts.array, "topic": main + 1, "spans": list(map(" ".join, spans))}
    return pd.DataFrame(columns, index=corpus.ids).reset_index(allow_duplicates=True)


def marked(pieces: list[tuple[str, bool]]) -> dict[str, str]:
    """The `text`, the same with its marked words in `**`, and their `spans` in it: start:end, counted from 0."""
    ends = np.cumsum([len(piece) for piece, _ in pieces])
    spans = [f"{end - len(piece)}:{end}" for (piece, is_marked), end in zip(pieces, ends, strict=True) if is_marked]
    return {
        "marked": "".join(f"**{piece}**" if is_marked else piece for piece, is_marked in pieces),
        "text": "".join(piece for piece, _ in pieces),
        "spans": " ".join(spans),
    }
