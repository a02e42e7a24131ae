"""A topic analysis in a few lines of text."""

from collections.abc import Mapping

import pandas as pd

from mixdiag.topics.reporting.facts import TopicFacts
from mixdiag.topics.reporting.naming import topic_title

_CLEAR_BORROWING = 0.1
_CONTENT_WORDS = 6
_MOST_EFFECTS = 12
_LEVEL = 0.05

Tables = Mapping[str, pd.DataFrame]


def summarize(facts: TopicFacts, tables: Tables) -> str:
    """The summary of a fit, from its facts and tables."""
    parts = [_fit(facts, tables), _topics(tables), _content(facts, tables), _beside(tables), _effects(facts, tables)]
    return "\n\n".join("\n".join(part) for part in parts if part)


def _fit(facts: TopicFacts, tables: Tables) -> list[str]:
    who = "" if facts["n_students"] == facts["n_documents"] else f" by {facts['n_students']:,} students"
    left_out = f"; {facts['n_excluded']:,} left out" if facts["n_excluded"] else ""
    lines = [
        f"{facts['n_topics']} topics in {facts['n_documents']:,} texts{who} ({facts['n_words']:,} different words"
        f"{left_out}). {'Converged' if facts['converged'] else 'NOT converged'} after {facts['iterations']} iterations."
    ]
    if facts["search"]:
        tried = tables["search"].dropna(subset="held_out")["n_topics"]
        lines.append(f"Chosen from {tried.min()} to {tried.max()} topics by held-out likelihood and stability.")
    if facts.get("n_stable") is not None:
        lines.append(f"Stable when a fifth of the students is left out: {facts['n_stable']} of {facts['n_topics']}.")
    return [*lines, *facts.get("losses", [])]


def _topics(tables: Tables) -> list[str]:
    topics = tables["topic_summary"]
    names = list(topics.get("topic_name", [""] * len(topics)))
    lines = []
    for row, holds in zip(topics.itertuples(), _holds(topics), strict=True):
        share = f"{row.proportion:.0%}{'' if holds else ', not stable'}"
        lines += [f"{topic_title(row.topic, names)} ({share}): {row.frex_words}", f"  Commonest: {row.words}"]
        if (borrowing := tables.get("borrowing_by_topic")) is not None:
            clear = borrowing[(borrowing["topic"] == row.topic) & (borrowing["borrowed"] >= _CLEAR_BORROWING)]
            if shares := [f"{each.borrowed:.0%} from {each.source}" for each in clear.itertuples()]:
                lines.append(f"  Word for word: {', '.join(shares)}")
    return lines


def _holds(table: pd.DataFrame) -> pd.Series:
    """The rows whose topic is not known to be unstable."""
    return table["stable"].fillna(True).astype(bool) if "stable" in table else pd.Series(True, table.index)


def _content(facts: TopicFacts, tables: Tables) -> list[str]:
    if (words := tables.get("content_words")) is None:
        return []
    if (words := words[_holds(words)]).empty:
        return [f"No word of a stable topic differs clearly by {facts['content']}."]
    preferred = words[words["log_ratio"] > 0]
    preferred = preferred.iloc[(-preferred["probability"] * preferred["log_ratio"] ** 2).argsort(kind="stable")]
    lines = [
        f"  {level}: {', '.join(rows['word'].unique()[:_CONTENT_WORDS])}" for level, rows in preferred.groupby("level")
    ]
    heading = f"Words that differ by {facts['content']} within a topic: {words['word'].nunique():,}. Used more by"
    return [heading, *lines]


def _beside(tables: Tables) -> list[str]:
    """Non-answers, and what predicts the score."""
    lines = []
    if (counts := tables.get("non_answers")) is not None:
        lines.append(
            f"Non-answers, kept out of the topics: {counts['non_answers'][0]:,.0f} ({counts['share'][0]:.1%})."
        )
    if (effects := tables.get("non_answer_effects")) is not None:
        lines += [f"  {row.term}: {_size(row)}" for _, row in effects[effects["p_adjusted"] < _LEVEL].iterrows()]
    if (prediction := tables.get("score_prediction")) is not None:
        each = ", ".join(f"{row.predictors} {row.r:.2f}" for row in prediction.itertuples())
        lines.append(f"Cross-validated correlation with the score: {each}.")
    return lines


def _effects(facts: TopicFacts, tables: Tables) -> list[str]:
    rows = tables["effects"].query("method == 'corrected' and term != 'intercept'")
    if rows.empty:
        return []
    clear = rows[(rows["p_adjusted"] < _LEVEL) & _holds(rows)].sort_values("p_value", kind="stable")
    scope = ", among essays kept" if facts["effects"]["among_essays_kept"] else ""
    lines = [f"Corrected effects on stable topics{scope} (95% intervals; shown if Holm-adjusted p < .05):"]
    for _, row in clear.head(_MOST_EFFECTS).iterrows():
        lines.append(f"  {row['term']} on topic {row['topic']}: {_size(row)}{_at_equal_length(row)}")
    if len(clear) > _MOST_EFFECTS:
        lines.append(f"  and {len(clear) - _MOST_EFFECTS} more")
    elif clear.empty:
        lines.append("  none" if rows["p_value"].notna().any() else "  none could be tested")
    return lines + [
        f"  {term}: {note}" for term, note in rows.groupby("term", sort=False)["note"].first().items() if note
    ]


def _size(row: pd.Series) -> str:
    return f"{row['estimate']:+.3g} ({row['lower']:+.3g} to {row['upper']:+.3g})"


def _at_equal_length(row: pd.Series) -> str:
    if pd.isna(row.get("p_adjusted_equal_length")):
        return ""
    doubt = "" if row["p_adjusted_equal_length"] < _LEVEL else ", not clear"
    return f"; at equal length {row['estimate_equal_length']:+.3g}{doubt}"
