"""Figures of a topic model: the choice of the number of topics, their use, effects on it, and borrowing."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from mixdiag.plots.diagnosis import LIMITS
from mixdiag.plots.drawing import Axis, Chart, Facts, Panel, Picture, Tables, marks
from mixdiag.plots.drawing.marks import BLUE, COLOURS, GREY, ORANGE, PALE, Style
from mixdiag.plots.wording import difference_in_words, percent, when

LEVEL = 0.05
MOST_PROMPTS = 8  # that get figures

_TERMS_ACROSS, _MOST_TERMS, _MAIN_EFFECTS = 3, 12, 4
_MAIN_TOPICS = 5
_MOST_SOURCES = 6
_LABEL_WORDS = 3
_AT_EQUAL_LENGTH = [f"{name}_equal_length" for name in LIMITS]
_BY_MASTERY = "between masters and non-masters of a skill"
_BY_VARIABLE = "per unit of a variable or against its reference level"
_POINTS = "Difference in the topic’s share, in percentage points"


def charts(tables: Tables, facts: Facts) -> Iterator[Chart]:
    if facts.get("prompts"):
        for number, (prompt, own_tables, own_facts) in enumerate(by_prompt(tables, facts)[:MOST_PROMPTS], start=1):
            for chart in charts(own_tables, own_facts):
                yield replace(chart, name=f"prompt{number}_{chart.name}", title=f"{chart.title}, prompt {prompt}")
        return
    labels = numbered_labels(tables, facts)
    use = tables["topic_use"]
    panel = Panel(marks.boxes(use), values=[percent(mean) for mean in use["mean"]])
    picture = Picture(panels=[panel], rows=list(labels.values()), x=Axis(label="Share of a text", low=0, percent=True))
    text = f"The share of each text that belongs to each topic, with its mean. {marks.BOX_KEY}"
    yield Chart("topic_use", "Topic use", text, picture)
    if (by_score := tables.get("topic_use_by_score", pd.DataFrame(columns=["score"])))["score"].nunique() > 1:
        text = f"Each topic’s share of a text, by the text’s score. {marks.BOX_KEY}"
        yield Chart("topic_use_by_score", "Topic use by score", text, _use_by_score(by_score, labels, facts))
    yield from _quality_charts(tables, facts)
    yield from _effect_charts(tables["effects"], labels, facts)
    yield from _main_effects(tables["effects"], topic_labels(tables, facts), facts)
    yield _main_topics(tables["topic_summary"], labels)
    if "borrowing_by_topic" in tables:
        text = "Of the words that belong to each topic, the share that stands in runs taken from each source."
        yield Chart("borrowing", "Borrowing by topic", text, _borrowing(tables["borrowing_by_topic"], labels))


def by_prompt(tables: Tables, facts: Facts) -> list[tuple[str, Tables, Facts]]:
    """Each prompt of a fit with several, with tables and facts as if it had been fitted alone."""
    found: list[tuple[str, Tables, Facts]] = []
    prompts = {name: table["prompt"].astype(str) for name, table in tables.items() if "prompt" in table}
    for prompt, own in facts["prompts"].items():
        parts = {name: tables[name][column == str(prompt)] for name, column in prompts.items()}
        kept = {name: rows.drop(columns="prompt").reset_index(drop=True) for name, rows in parts.items() if len(rows)}
        found.append((str(prompt), kept, {**facts, **own, "prompts": None}))
    return found


def topic_labels(tables: Tables, facts: Facts) -> dict[int, str]:
    """For each topic's number, the user's name for it, or else its most telling words."""
    names = dict(enumerate(facts.get("topic_names", ()), start=1))
    if "topic_summary" not in tables:
        return names
    topics = tables["topic_summary"].set_index("topic")
    words = (
        topics["label"] if "label" in topics else topics["frex_words"].str.split(", ").str[:_LABEL_WORDS].str.join(", ")
    )
    return {int(topic): names.get(topic) or label for topic, label in words.items()}


def is_stable(rows: pd.DataFrame) -> pd.Series:
    """False only for the rows of a topic that was tested for stability, and failed."""
    return rows.reindex(columns=["stable"])["stable"].astype(str) != "False"


def numbered_labels(tables: Tables, facts: Facts) -> dict[int, str]:
    topics = tables["topic_summary"]
    unstable = set(topics.loc[~is_stable(topics), "topic"])
    labels = topic_labels(tables, facts)
    return {topic: f"{topic}. {label}{when(topic in unstable, ' (unstable)')}" for topic, label in labels.items()}


def corrected(effects: pd.DataFrame) -> pd.DataFrame:
    """The effects to rely on, without the intercept."""
    return effects[(effects["method"] == "corrected") & (effects["term"] != "intercept")]


def largest_first(effects: pd.DataFrame) -> pd.DataFrame:
    """Of two topics, each gains what the other loses: rounding leaves the choice to their order, and not to noise."""
    return effects.sort_values("estimate", key=lambda estimates: -estimates.abs().round(9), kind="stable")


def vanishes(effects: pd.DataFrame) -> pd.Series:
    """The effects that are no longer clear, or change their sign, among texts of equal length."""
    held = effects.reindex(columns=["estimate_equal_length", "p_adjusted_equal_length"]).astype(float)
    return (held["p_adjusted_equal_length"] >= LEVEL) | (held["estimate_equal_length"] * effects["estimate"] < 0)


def is_made_of(variable: str, terms: Iterable[str]) -> bool:
    """Whether a term is made of `variable`: `age`, `log(age)`, `age^2` and `girl:age` are, and `wage` is not."""
    return any(re.search(rf"(^|[:(]){re.escape(variable)}($|[:)\[^])", term) for term in terms)


def stands_alone(term: str, facts: Facts) -> bool:
    """Whether a term's coefficient can be read apart from other terms."""
    built = [
        other for other in facts["terms"] if other not in facts["effects"]["attributes"] and re.search("[:(^]", other)
    ]
    return term not in built and not is_made_of(term.partition("[")[0], built)


def _quality_charts(tables: Tables, facts: Facts) -> Iterator[Chart]:
    reading = "To the right, top words occur together more; higher up, they are more their own topic’s."
    if "search" in tables:
        search = tables["search"].dropna(subset="held_out")
        text = f"Each dot is a model, named by its number of topics; the orange square was chosen. {reading}"
        quality = _quality(search, search["n_topics"], search["n_topics"] == facts["n_topics"])
        yield Chart("coherence_exclusivity", "Coherence and exclusivity", text, quality)
        text = (
            "How much of the best gain in predicting held-out words each number of topics reaches (a loss counts as "
            "none), and how well its topics recur. "
            f"The upright line marks the choice, {facts['n_topics']}, and the level one the share needed."
        )
        yield Chart("search", "Choosing the number of topics", text, _search(search, facts))
    else:
        topics = tables["topic_summary"]
        quality = _quality(topics, topics["topic"], topics["topic"] < 0)
        yield Chart("coherence_exclusivity", "Coherence and exclusivity", f"Each dot is a topic. {reading}", quality)


def _quality(table: pd.DataFrame, names: pd.Series, is_chosen: pd.Series) -> Picture:
    drawn = [
        marks.dots(table["coherence"][rows], table["exclusivity"][rows], style, names=names[rows])
        for rows, style in ((is_chosen, Style(ORANGE, "square")), (~is_chosen, Style(BLUE, size=3)))
    ]
    return Picture(panels=[Panel(drawn)], x=Axis(label="Semantic coherence"), y=Axis(label="Exclusivity"))


def _search(search: pd.DataFrame, facts: Facts) -> Picture:
    panels = []
    for name, title in {"gain_share": "Share of the best gain", "stability": "Stability"}.items():
        if name in search and search[name].notna().any():
            drawn = [marks.rule(x=facts["n_topics"], colour=ORANGE)]
            drawn += [marks.rule(y=facts["search"]["threshold"])] if name == "gain_share" else []
            x, y = search["n_topics"], search[name].clip(lower=0)
            panels.append(Panel([*drawn, marks.line(x, y), marks.dots(x, y, Style(size=3.2))], title))
    axis = Axis(label="Number of topics", whole=True)
    return Picture(panels=panels or [Panel([])], x=axis, y=Axis(shared=False), height=150, least_width=220)


def _use_by_score(use: pd.DataFrame, labels: dict[int, str], facts: Facts) -> Picture:
    scores = use.drop_duplicates("score")
    panels = [
        Panel(marks.boxes(use[use["topic"] == topic].set_index("score").reindex(scores["score"])), label)
        for topic, label in labels.items()
    ]
    return Picture(
        panels=panels,
        rows=[f"{facts['score_column']} {row.score} (n = {row.n:,})" for row in scores.itertuples()],
        row_height=19,
        x=Axis(label="Share of a text", low=0, percent=True),
    )


def _effect_charts(effects: pd.DataFrame, labels: dict[int, str], facts: Facts) -> Iterator[Chart]:
    attributes = facts["effects"]["attributes"]
    estimated = effects[(effects["term"] != "intercept") & effects["estimate"].notna()]
    terms = sorted(estimated["term"].unique(), key=lambda term: term not in attributes)
    for number, start in enumerate(range(0, min(len(terms), _MOST_TERMS), _TERMS_ACROSS), start=1):
        some = terms[start : start + _TERMS_ACROSS]
        compared = dict.fromkeys(_BY_MASTERY if term in attributes else _BY_VARIABLE for term in some)
        withheld = [term for term in some if term not in corrected(estimated)["term"].array]
        text = (
            f"The difference in each topic’s share, with its 95% interval: {', or '.join(compared)}. "
            "Rely on the corrected estimates; the naive ones are for comparison."
            + when(withheld, f" There is no corrected estimate for {', '.join(withheld)}.")
            + when(facts["effects"]["among_essays_kept"], " They hold among the essays kept.")
            + when(start + _TERMS_ACROSS == _MOST_TERMS < len(terms), " Further terms are in the table.")
        )
        picture = _effects(effects, some, labels, share_scale=set(some) <= set(attributes))
        title = "Effects on topic use" + when(number > 1, ", continued")
        yield Chart("effects" + when(number > 1, f"_{number}"), title, text, picture)


def _effects(effects: pd.DataFrame, terms: list[str], labels: dict[int, str], *, share_scale: bool) -> Picture:
    series = {"corrected": ("corrected", LIMITS), "corrected, at equal length": ("corrected", _AT_EQUAL_LENGTH)}
    series = {name: pair for name, pair in series.items() if pair[1][0] in effects} | {"naive": ("naive", LIMITS)}
    panels = []
    for term in terms:
        rows = effects[effects["term"] == term].set_index("topic")
        found = [rows.loc[rows["method"] == method, columns].reindex(labels) for method, columns in series.values()]
        panels.append(Panel(marks.intervals([100 * each.astype(float) for each in found]), term))
    return Picture(
        panels=panels,
        rows=list(labels.values()),
        row_height=12 + 9 * len(series),
        least_width=110,
        x=Axis(label=_POINTS, shared=share_scale),
        key={name: marks.series(number) for number, name in enumerate(series)},
    )


def _main_effects(effects: pd.DataFrame, labels: dict[int, str], facts: Facts) -> Iterator[Chart]:
    """Each skill's largest effect on a stable topic. Without skills, the largest clear effects of other terms."""
    attributes = facts["effects"]["attributes"]
    rows = corrected(effects).dropna(subset=["estimate", "p_adjusted"])
    rows = largest_first(rows[is_stable(rows) & rows["term"].map(lambda term: stands_alone(term, facts)).astype(bool)])
    rows = rows.assign(is_clear=rows["p_adjusted"] < LEVEL).sort_values("is_clear", ascending=False, kind="stable")
    rows = rows[rows["term"].isin(attributes)].drop_duplicates("term") if attributes else rows[rows["is_clear"]]
    if (rows := rows.head(_MAIN_EFFECTS).reset_index(drop=True)).empty:
        return
    has_length = _AT_EQUAL_LENGTH[0] in rows
    at = np.arange(len(rows)) - 0.2 * has_length
    key = {"clear": Style(), "not clear": Style(GREY, hollow=True)}
    drawn = [*marks.bars([100 * rows["estimate"].where(rows["is_clear"])], [PALE]), marks.rule(x=0)]
    for style, some in zip(key.values(), (rows["is_clear"], ~rows["is_clear"]), strict=True):
        drawn += marks.interval(100 * rows.loc[some, LIMITS], at[some], style)
    key = {"in all": Style()} if rows["is_clear"].all() else key
    if has_length:
        key["at equal length"] = Style(ORANGE, "square", 3)
        drawn += marks.interval(100 * rows[_AT_EQUAL_LENGTH].astype(float), at + 0.4, key["at equal length"])
    picture = Picture(
        panels=[Panel(drawn, values=[difference_in_words(*limits) for limits in rows[LIMITS].to_numpy()])],
        rows=[_claim(row, labels) for _, row in rows.assign(vanishes=vanishes(rows)).iterrows()],
        row_height=32 if has_length else 26,
        least_width=260,
        x=Axis(label="Difference in the topic’s share, in points"),
        key=key if len(key) > 1 else {},
    )
    text = (
        "For each skill, the topic whose share of a text differs most between masters and non-masters"
        if attributes
        else f"The largest differences in a topic’s share of a text, {_BY_VARIABLE}"
    )
    yield Chart("main_effects", "The largest effects on writing", f"{text}, with 95% intervals.", picture)


def _claim(effect: pd.Series, labels: dict[int, str]) -> str:
    topic = f"“{labels[effect['topic']]}”"
    if not effect["is_clear"]:
        return f"{effect['term']}: no clear difference, at most in {topic}"
    way = "more" if effect["estimate"] > 0 else "less"
    return f"{effect['term']}: {way} {topic}{when(effect['vanishes'], ', but not clearly at equal length')}"


def _main_topics(topics: pd.DataFrame, labels: dict[int, str]) -> Chart:
    ranked = topics.assign(stable=is_stable(topics)).sort_values(["stable", "proportion"], ascending=False)
    shown = ranked.head(_MAIN_TOPICS)
    drawn = marks.bars(
        [shown["proportion"].where(shown["stable"] == stable) for stable in (True, False)], [BLUE, GREY], stacked=True
    )
    picture = Picture(
        panels=[Panel(drawn, values=[percent(share) for share in shown["proportion"]])],
        rows=[labels[topic] for topic in shown["topic"]],
        row_height=22,
        x=Axis(label="Mean share of a text", low=0, percent=True),
    )
    text = "Each topic’s mean share of a text." + when(len(shown) < len(topics), " The chapter has the other topics.")
    return Chart("main_topics", "The main topics", text, picture)


def _borrowing(borrowing: pd.DataFrame, labels: dict[int, str]) -> Picture:
    shares = borrowing.pivot_table("borrowed", "topic", "source", sort=False).reindex(list(labels))
    if shares.shape[1] > _MOST_SOURCES:
        largest = shares.sum().nlargest(_MOST_SOURCES - 1).index
        shares = shares[largest].assign(**{"other sources": shares.drop(columns=largest).sum(axis=1)})
    drawn = marks.bars([column for _, column in shares.items()], stacked=True)
    return Picture(
        panels=[Panel(drawn, values=[percent(share) for share in shares.sum(axis=1)])],
        rows=list(labels.values()),
        x=Axis(label="Words borrowed", low=0, percent=True),
        key={str(source): marks.block(colour) for source, colour in zip(shares.columns, COLOURS, strict=False)},
    )
