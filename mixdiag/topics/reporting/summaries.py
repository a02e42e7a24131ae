"""A topic analysis in a few lines of text."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

_CLEAR_BORROWING = 0.1
_CONTENT_WORDS = 6


def summarize(facts: Mapping[str, Any], tables: Mapping[str, pd.DataFrame], effects: str) -> str:
    """The summary of a fit, from its facts and tables, and the summary of its effects."""
    who = "" if facts["n_students"] == facts["n_documents"] else f" by {facts['n_students']:,} students"
    left_out = f"; {facts['n_excluded']:,} left out" if facts["n_excluded"] else ""
    lines = [
        f"{facts['n_topics']} topics in {facts['n_documents']:,} texts{who} ({facts['n_words']:,} different words"
        f"{left_out}). {'Converged' if facts['converged'] else 'NOT converged'} after {facts['iterations']} iterations."
    ]
    if facts["search"]:
        tried = tables["search"].dropna(subset="held_out")["n_topics"]
        lines.append(
            f"Chosen from {tried.min()} to {tried.max()} topics by held-out likelihood, with a charge per topic."
        )
    parts = [lines, _topics(tables), _content(facts, tables), effects.splitlines()]
    return "\n\n".join("\n".join(part) for part in parts if part)


def topic_title(number: int, names: Sequence[str]) -> str:
    """`Topic 2`, or `Topic 2, Copying`."""
    return ", ".join(filter(None, [f"Topic {number}", names[number - 1]]))


def _topics(tables: Mapping[str, pd.DataFrame]) -> list[str]:
    topics, lines = tables["topic_summary"], []
    names = list(topics.get("topic_name", [""] * len(topics)))
    for row in topics.itertuples():
        lines += [f"{topic_title(row.topic, names)} ({row.proportion:.0%}): {row.words}", f"  FREX: {row.frex_words}"]
        if (borrowing := tables.get("borrowing_by_topic")) is not None:
            clear = borrowing[(borrowing["topic"] == row.topic) & (borrowing["borrowed"] >= _CLEAR_BORROWING)]
            if shares := [f"{each.borrowed:.0%} from {each.source}" for each in clear.itertuples()]:
                lines.append(f"  Word for word: {', '.join(shares)}")
    return lines


def _content(facts: Mapping[str, Any], tables: Mapping[str, pd.DataFrame]) -> list[str]:
    if (words := tables.get("content_words")) is None:
        return []
    if words.empty:
        return [f"No word of any topic differs clearly by {facts['content']}."]
    preferred = words[words["log_ratio"] > 0]
    preferred = preferred.iloc[(-preferred["probability"] * preferred["log_ratio"] ** 2).argsort(kind="stable")]
    lines = [
        f"  {level}: {', '.join(rows['word'].unique()[:_CONTENT_WORDS])}" for level, rows in preferred.groupby("level")
    ]
    return [f"Words that differ by {facts['content']}: {words['word'].nunique():,}. Used more by", *lines]
