"""Figures of a topic model: the choice of the number of topics, their use, effects on it, and borrowing."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from mixdiag.plots import marks
from mixdiag.plots.canvas import (
    BLUE,
    COLOURS,
    ORANGE,
    SMALL_FONT,
    Chart,
    Facts,
    Plot,
    Tables,
    as_percent,
    fitted,
    panels,
)
from mixdiag.plots.phrases import when

_TERMS_ACROSS, _MOST_TERMS = 3, 12
_MOST_SOURCES = 6
_LABEL_WORDS, _LONG_LABEL = 3, 25
_LIMITS = ["estimate", "lower", "upper"]


def charts(tables: Tables, facts: Facts) -> Iterator[Chart]:
    labels = topic_labels(tables, facts)
    text = f"The share of each text that belongs to each topic. {marks.BOX_KEY}"
    yield Chart("topic_use", "Topic use", text, partial(_use, tables["topic_use"], labels))
    if "topic_use_by_score" in tables:
        text = f"Each topic’s share of a text, by the text’s score. {marks.BOX_KEY}"
        by_score = partial(_use_by_score, tables["topic_use_by_score"], labels, facts["score_column"])
        yield Chart("topic_use_by_score", "Topic use by score", text, by_score)
    yield from _quality_charts(tables, facts)
    yield from _effect_charts(tables["effects"], labels, facts)
    if "borrowing_by_topic" in tables:
        text = "Of the words that belong to each topic, the share that stands in runs taken from each source."
        yield Chart("borrowing", "Borrowing by topic", text, partial(_borrowing, tables["borrowing_by_topic"], labels))


def topic_labels(tables: Tables, facts: Facts) -> dict[int, str]:
    """For each topic's number, the user's name for it, or else its commonest words."""
    words = tables["topics"].query(f"ranking == 'probability' and rank <= {_LABEL_WORDS}")
    lists = words.groupby("topic")["word"].agg(", ".join)
    return {topic: facts["topic_names"][topic - 1] or text for topic, text in lists.items()}


def _numbered(labels: dict[int, str]) -> list[str]:
    """For an axis. A long list of words loses its last, rather than its middle."""
    short = {topic: label.rsplit(", ", 1)[0] if len(label) > _LONG_LABEL else label for topic, label in labels.items()}
    return [f"{topic}. {label}" for topic, label in short.items()]


def _quality_charts(tables: Tables, facts: Facts) -> Iterator[Chart]:
    reading = "To the right, top words occur together more; higher up, they are more their own topic’s."
    if "search" in tables:
        search = tables["search"].dropna(subset="held_out")
        text = f"Each dot is a model, named by its number of topics; the orange one was chosen. {reading}"
        quality = partial(_quality, search, search["n_topics"], search["n_topics"] == facts["n_topics"])
        yield Chart("coherence_exclusivity", "Coherence and exclusivity", text, quality)
        text = (
            f"How well each number of topics predicts words that were held out, and how well its topics recur in "
            f"separate halves of the texts. Higher is better. The line marks the choice, {facts['n_topics']}."
        )
        yield Chart("search", "Choosing the number of topics", text, partial(_search, search, facts["n_topics"]))
    else:
        topics = tables["topic_summary"]
        quality = partial(_quality, topics, topics["topic"], topics["topic"] < 0)
        yield Chart("coherence_exclusivity", "Coherence and exclusivity", f"Each dot is a topic. {reading}", quality)


def _quality(table: pd.DataFrame, names: pd.Series, is_chosen: pd.Series) -> Plot:
    figure, (axes,) = panels(height=2.8, xlabel="Semantic coherence", ylabel="Exclusivity")
    order = is_chosen.sort_values(ascending=False, kind="stable").index  # so that the choice is sure to be named
    x, y = table.loc[order, "coherence"], table.loc[order, "exclusivity"]
    marks.points(axes, x, y, colour=[ORANGE if chosen else BLUE for chosen in is_chosen[order]])
    marks.name_points(axes, x, y, names[order])
    return figure


def _search(search: pd.DataFrame, chosen: int) -> Plot:
    measures = {"held_out": "Held-out log-likelihood per word", "stability": "Stability"}
    measures = {name: title for name, title in measures.items() if search[name].notna().any()}
    titles = list(measures.values())
    figure, grid = panels(len(titles), columns=2, height=1.7, left=0.8, gap=0.7, titles=titles, xlabel="Topics")
    for axes, name in zip(grid, measures, strict=True):
        axes.axvline(chosen, color=ORANGE, lw=1.2)
        axes.plot(search["n_topics"], search[name], "o-", color=BLUE, ms=3.5, lw=1.2)
        axes.set_xticks(search["n_topics"][:: len(search) // 11 + 1])
        axes.grid(axis="y")
    return figure


def _use(use: pd.DataFrame, labels: dict[int, str]) -> Plot:
    figure, (axes,) = marks.rows(_numbered(labels), xlabel="Share of a text")
    marks.boxes(axes, use)
    axes.set_xlim(left=0)
    as_percent(axes.xaxis)
    return figure


def _use_by_score(use: pd.DataFrame, labels: dict[int, str], score_column: str) -> Plot:
    scores = [str(score) for score in use["score"].unique()]
    columns = 2 if len(labels) <= 4 else 3
    ticks = marks.tick_labels(scores, room=5.6 / columns - 0.2)
    figure, grid = panels(
        len(labels),
        columns=columns,
        height=1.4 if columns == 2 else 0.8,
        gap=0.2,
        titles=_numbered(labels),
        xlabel=fitted(score_column, 5.0),
        ylabel="Share of a text",
        bottom=ticks.depth,
    )
    for number, (axes, (_, rows)) in enumerate(zip(grid, use.groupby("topic"), strict=True)):
        marks.boxes(axes, rows, upright=True)
        axes.set(xlim=(-0.6, len(scores) - 0.4), ylim=(0, min(1.08 * use["p95"].max(), 1.02)))
        axes.set_xticks(range(len(scores)), ticks.labels, size=SMALL_FONT, rotation=ticks.rotation)
        axes.tick_params(labelleft=number % columns == 0)
        axes.grid(axis="y")
        as_percent(axes.yaxis)
    return figure


def _effect_charts(effects: pd.DataFrame, labels: dict[int, str], facts: Facts) -> Iterator[Chart]:
    attributes = facts["effects"]["attributes"]
    estimated = effects[(effects["term"] != "intercept") & effects["estimate"].notna()]
    terms = sorted(estimated["term"].unique(), key=lambda term: term not in attributes)
    for number, start in enumerate(range(0, min(len(terms), _MOST_TERMS), _TERMS_ACROSS), start=1):
        some = terms[start : start + _TERMS_ACROSS]
        corrected = estimated.loc[estimated["method"] == "corrected", "term"]
        withheld = [term for term in some if term not in corrected.array]
        text = (
            "The difference in each topic’s share, with its 95% interval: between masters and non-masters of a skill, "
            "or per unit of another term. Rely on the corrected estimates; the naive ones are for comparison."
            + when(withheld, f" There is no corrected estimate for {', '.join(withheld)}.")
            + when(facts["effects"]["among_essays_kept"], " They hold among the essays kept.")
        )
        part = when(number > 1, ", continued")
        text += when(start + _TERMS_ACROSS == _MOST_TERMS < len(terms), " Further terms are in the table.")
        draw = partial(_effects, effects, some, labels, share_scale=set(some) <= set(attributes))
        yield Chart("effects" + when(number > 1, f"_{number}"), f"Effects on topic use{part}", text, draw)


def _effects(effects: pd.DataFrame, terms: list[str], labels: dict[int, str], *, share_scale: bool) -> Plot:
    methods = ("corrected", "naive")
    figure, grid = marks.rows(
        _numbered(labels),
        len(terms),
        row_height=0.32,
        titles=terms,
        xlabel="Difference in the topic’s share, in percentage points",
        legend=marks.marker_key(methods),
    )
    for axes, term in zip(grid, terms, strict=True):
        rows = effects[effects["term"] == term]
        marks.intervals(axes, [100 * rows.loc[rows["method"] == method, _LIMITS].astype(float) for method in methods])
    if share_scale:
        marks.share_x(grid)
    return figure


def _borrowing(borrowing: pd.DataFrame, labels: dict[int, str]) -> Plot:
    shares = borrowing.pivot_table("borrowed", "topic", "source", sort=False).reindex(list(labels))
    if shares.shape[1] > _MOST_SOURCES:
        largest = shares.sum().nlargest(_MOST_SOURCES - 1).index
        shares = shares[largest].assign(**{"other sources": shares.drop(columns=largest).sum(axis=1)})
    legend = marks.colour_key(dict(zip(shares.columns, COLOURS, strict=False)))
    figure, (axes,) = marks.rows(_numbered(labels), xlabel="Words copied or quoted", legend=legend)
    marks.bars(axes, [column for _, column in shares.items()], stacked=True)
    return figure
