"""The chapters on writing: the topics, their use, and what goes with it. With several prompts, one for each."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import pandas as pd

from mixdiag.plots.drawing import Facts
from mixdiag.plots.topics import LEVEL, MOST_PROMPTS, by_prompt, corrected, is_stable, numbered_labels, topic_labels
from mixdiag.plots.wording import counted, names, percent, quoted, sentences, span, when
from pipelines.report.blocks import Block, Chapter, Heading, Headline, Link, Paragraph, Point, Weight, table
from pipelines.report.chapters.writing import borrowing, effects, length, methods
from pipelines.report.results import Results

_LISTED_TOPICS = 5
_ENOUGH_TEXTS = 20  # with one score, for their mean to be quoted


def chapters(results: Results) -> Iterator[Chapter]:
    if not results.facts.get("prompts"):
        yield _chapter(results)
        return
    prompts = {
        prompt: results.part(tables, facts, figure_prefix=f"prompt{number}_")
        for number, (prompt, tables, facts) in enumerate(by_prompt(results.tables, results.facts), start=1)
    }
    written = {prompt: _chapter(own, prompt) for prompt, own in prompts.items()}
    yield _overview(results, prompts, written)
    for prompt, chapter in written.items() if len(written) <= MOST_PROMPTS else ():
        yield replace(chapter, title=f"Writing, prompt {prompt}", methods="", analysed="", cautions=())


def _analysed(facts: Facts) -> str:
    writers = when(facts["n_students"] != facts["n_documents"], f" by {counted(facts['n_students'], 'student')}")
    return counted(facts["n_documents"], "text") + writers


def _cautions(facts: Facts) -> list[str]:
    revealing = "Words that only one student used were kept. Check the word lists for names before you pass this on."
    return [when(facts["settings"].get("min_students") in (0, 1), revealing)]


def _chapter(results: Results, prompt: str = "") -> Chapter:
    labels = topic_labels(results.tables, results.facts)
    called = {topic: f"topic {topic} ({quoted(label)})" for topic, label in labels.items()}
    found = list(effects.findings(results, called))
    described = _topics(results, labels)
    headlines = _headlines(results, described, found)
    headlines = [each._replace(question=each.question + when(prompt, f" (prompt {prompt})")) for each in headlines]
    return Chapter(
        title="Writing",
        analysed=_analysed(results.facts),
        headline=headlines[0],
        second_headline=headlines[1] if headlines[1:] and not prompt else None,
        findings=[
            *found,
            described,
            *length.findings(results),
            _by_score(results.table("topic_use_by_score"), results.facts["score_column"], called),
            *borrowing.findings(results),
        ],
        cautions=_cautions(results.facts),
        blocks=list(_blocks(results, prompt)),
        methods=methods.paragraph(results),
    )


def _overview(results: Results, prompts: Mapping[str, Results], written: Mapping[str, Chapter]) -> Chapter:
    rows = [
        (prompt, own.facts["n_documents"], own.facts["n_topics"], int(is_stable(own.tables["topic_summary"]).sum()))
        for prompt, own in prompts.items()
    ]
    columns = {"prompt": "Prompt", "texts": "Texts|0", "topics": "Topics|0", "stable": "Stable|0"}
    blocks: list[Block] = [*table("The prompts", pd.DataFrame(rows, columns=list(columns)), columns)]
    for prompt, chapter in written.items() if len(written) > MOST_PROMPTS else ():
        texts = [chapter.headline.answer] if chapter.headline else []
        texts += [each.text if isinstance(each, Point) else each for each in chapter.findings]
        blocks += [Heading(prompt, chapter.analysed), *map(Paragraph, dict.fromkeys(filter(None, texts)))]
        blocks += _topic_table(prompts[prompt], prompt)
    return Chapter(
        title="Writing",
        analysed=_analysed(results.facts),
        findings=[
            Point(f"Each of the {len(prompts)} prompts has its own topics and effects; none is compared with another."),
            *_effects_over_prompts(results),
        ],
        cautions=_cautions(results.facts),
        blocks=blocks,
        methods=methods.paragraph_of_prompts(results, prompts),
    )


def _effects_over_prompts(results: Results) -> Iterator[Point]:
    rows = corrected(results.tables["effects"])
    tested = rows.dropna(subset="p_adjusted").groupby("term")["prompt"].nunique()
    clear = rows[is_stable(rows) & (rows["p_adjusted"] < LEVEL)].groupby("term")["prompt"].unique()
    for term, prompts in clear.items():
        yield Point(
            f"{quoted(term)} has a clear effect on the topics of {len(prompts)} of {counted(tested[term], 'prompt')}: "
            f"{names(prompts)}.",
            Weight.DECISIVE,
        )


def _headlines(results: Results, described: str, found: list[Point]) -> list[Headline]:
    """What goes with topic use, if there is a figure of that; and the topics, unless mastery is the question."""
    figure = next(results.figures("main_topics"), None)
    caption = sentences(figure and figure.chart.description, _stability(results))
    topics = Headline("What do students write about?", described, figure, caption)
    if (figure := next(results.figures("main_effects"), None)) is None:
        return [topics]
    caption = sentences(figure.chart.description, "These are associations.")
    if results.facts["effects"]["attributes"]:
        return [Headline("How do masters write differently?", found[0].text, figure, caption)]
    return [topics, Headline("What goes with what they write?", found[0].text, figure, caption)]


def _stability(results: Results) -> str:
    topics = results.tables["topic_summary"]
    if "stable" not in topics or topics["stable"].isna().all():
        return ""
    if (n_stable := int(is_stable(topics).sum())) == len(topics):
        return "Every topic recurs when some students are left out."
    if not n_stable:
        return "No topic recurs when some students are left out, so no finding is drawn from them."
    recur = f"Of the {len(topics)} topics, {n_stable} recur{when(n_stable == 1, 's')} when some students are left out"
    return f"{recur}; findings are drawn from {'it' if n_stable == 1 else 'these'} alone."


def _topics(results: Results, labels: Mapping[int, str]) -> str:
    topics = results.tables["topic_summary"]
    stable = topics[is_stable(topics)]
    shown = stable if len(stable) <= _LISTED_TOPICS else stable.nlargest(3, "proportion")
    listed = "; ".join(
        f"{row.topic}. {quoted(labels[row.topic])}, {percent(row.proportion)}" for row in shown.itertuples()
    )
    how = (
        f"a number chosen from {span(results.tables['search']['n_topics'], str)}"
        if results.facts["search"]
        else "as asked"
    )
    which = "Mean shares of a text" if len(shown) == len(stable) else "The largest shares"
    return sentences(
        f"The writing is described by {len(topics)} topics, {how}.",
        _stability(results),
        listed and f"{which}: {listed}.",
    )


def _by_score(use: pd.DataFrame, column: str, called: Mapping[int, str]) -> Point:
    if use.empty or (use := use[is_stable(use) & (use["n"] >= _ENOUGH_TEXTS)])["score"].nunique() < 2:
        return Point("")
    low, high = (use.groupby("topic").nth(end).set_index("topic") for end in (0, -1))
    topic = (high["mean"] - low["mean"]).abs().round(9).idxmax()
    return Point(
        f"Between texts with {quoted(column)} {low['score'][topic]} and {high['score'][topic]}, {called[topic]} "
        f"differs most: on average {percent(low['mean'][topic])} of a text against "
        f"{percent(high['mean'][topic])}, without allowing for length.",
        Weight.MINOR,
    )


def _topic_table(results: Results, prompt: str) -> Iterator[Block]:
    topics = results.tables["topic_summary"]
    topics = topics.assign(title=topics["topic"].map(numbered_labels(results.tables, results.facts)))
    columns = {"title": "Topic", "proportion": "Share|%", "words": "Commonest words", "frex_words": "Distinctive words"}
    note = "A topic is a set of words that tend to be used together, and each text is a mixture of topics."
    link = Link("essays", [f"{prompt} {topic}".strip() for topic in topics["topic"]])
    yield from table(
        "The topics" + when(prompt, f" of prompt {prompt}"), topics, columns, note=note, links={"title": link}
    )


def _blocks(results: Results, prompt: str) -> Iterator[Block]:
    facts, tables = results.facts, results.tables
    yield from _topic_table(results, prompt)
    yield Heading("Topic use", "overall" + when(any(results.figures("topic_use_by_score")), " and by score"))
    yield from results.figures("topic_use", "topic_use_by_score")
    columns = {"topic": "Topic|0", "other_topic": "With|0", "correlation": "Correlation|2"}
    note = "Shares sum to 1, so correlations lean negative."
    yield from table("How topics go together", results.table("topic_correlations"), columns, note=note, folded=True)
    if len(content := results.table("content_words")):
        preferred = content[content["log_ratio"] > 0].sort_values("log_ratio", ascending=False, kind="stable")
        lists = preferred.groupby(["topic", "level"])["word"].agg(lambda some: ", ".join(some[:10])).reset_index()
        columns = {"topic": "Topic|0", "level": "Group", "word": "Words that the group uses more"}
        note = "These hold within a topic: a group may prefer a word there and yet use it less overall."
        yield from table(f"Wording by {facts['content']}", lists, columns, note=note)

    yield from effects.blocks(results, numbered_labels(tables, facts))
    yield from length.blocks(results)
    yield from borrowing.blocks(results)

    yield Heading("How many topics", "and how well each holds up")
    if facts["search"]:
        yield Paragraph(facts["search"]["rule"])
    yield from results.figures("search", "coherence_exclusivity")
    measures = {"stability": "Stability|2", "coherence": "Coherence|1", "exclusivity": "Exclusivity|2"}
    columns = {"n_topics": "Topics|0", "held_out": "Held-out|3", "gain_share": "Share of gain|%", **measures}
    columns |= {"recommended": "Chosen", "note": "Note"}
    if len(search := results.table("search")):
        note = when((search["gain_share"] < 0).any(), "Where no share is given, one topic alone predicts better.")
        search = search.assign(gain_share=search["gain_share"].mask(search["gain_share"] < 0))
        yield from table("The candidates", search, columns, note=note, folded=True)
    columns = {
        "topic": "Topic|0",
        "stable": "Stable",
        **measures,
        "starts_found": f"Found by starts, of {facts['starts']}|0",
    }
    yield from table("Each topic’s quality", tables["topic_summary"], columns, folded=True)
