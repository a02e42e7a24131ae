"""The chapter on writing: topics, their use, and borrowing. Effects have a module of their own."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from mixdiag.plots.phrases import when
from mixdiag.plots.topics import topic_labels
from pipelines.report.blocks import Block, Chapter, Heading, Paragraph, Results, table
from pipelines.report.chapters import effects
from pipelines.report.wording import counted, joined, percent, quoted, sentences, span

_LISTED_TOPICS = 5
_ENOUGH_TEXTS = 20  # with one score, for their mean to be quoted
_MOSTLY_BORROWED = 0.5


def chapter(results: Results) -> Chapter:
    facts = results.facts
    labels = topic_labels(results.tables, facts)
    called = {topic: f"topic {topic} ({quoted(label)})" for topic, label in labels.items()}
    writers = when(facts["n_students"] != facts["n_documents"], f" by {counted(facts['n_students'], 'student')}")
    is_revealing = facts["settings"].get("min_students") == 1
    return Chapter(
        title="Writing",
        analysed=counted(facts["n_documents"], "text") + writers,
        findings=[
            _topics(results, labels),
            *effects.findings(results, called),
            _by_score(results.table("topic_use_by_score"), called),
            _borrowing(results),
            *effects.borrowing_findings(results),
        ],
        cautions=[
            when(
                is_revealing,
                "Words that only one student used were kept (--min-students 1). Check the word lists for names before "
                "you pass this report on.",
            )
        ],
        blocks=list(_blocks(results, labels)),
        methods=sentences(_text_methods(facts), _model_methods(results), effects.methods(results)),
    )


def _topics(results: Results, labels: Mapping[int, str]) -> str:
    topics = results.tables["topic_summary"]
    shown = topics if len(topics) <= _LISTED_TOPICS else topics.nlargest(3, "proportion")
    listed = "; ".join(
        f"{row.topic}. {quoted(labels[row.topic])}, {percent(row.proportion)}" for row in shown.itertuples()
    )
    how = (
        "as asked"
        if not results.facts["search"]
        else f"a number chosen from {span(results.tables['search']['n_topics'], str)}"
    )
    which = "Their mean shares of a text are" if len(shown) == len(topics) else "The largest shares are"
    return f"The writing is described by {len(topics)} topics, {how}. {which}: {listed}."


def _by_score(use: pd.DataFrame, called: Mapping[int, str]) -> str:
    if use.empty or (use := use[use["n"] >= _ENOUGH_TEXTS])["score"].nunique() < 2:
        return ""
    low, high = (use.groupby("topic").nth(end).set_index("topic") for end in (0, -1))
    topic = (high["mean"] - low["mean"]).abs().round(9).idxmax()
    return (
        f"Between texts scored {low['score'][topic]} and texts scored {high['score'][topic]}, {called[topic]} differs "
        f"most: on average {percent(low['mean'][topic])} of a text against {percent(high['mean'][topic])}."
    )


def _borrowing(results: Results) -> str:
    if (sources := results.table("borrowing_by_source")).empty:
        return ""
    borrowed = results.tables["borrowing_by_topic"].groupby("topic")["borrowed"].sum()
    mostly = [f"{topic} ({percent(share)})" for topic, share in borrowed[borrowed > _MOSTLY_BORROWED].items()]
    return sentences(
        f"On average {percent(sources['copied'].sum())} of a text’s words are copied from the sources without "
        f"quotation marks, and {percent(sources['quoted'].sum())} are quoted.",
        mostly and f"Copied or quoted words make up most of topic{when(len(mostly) > 1, 's')} {joined(mostly)}.",
    )


def _blocks(results: Results, labels: Mapping[int, str]) -> Iterator[Block]:
    facts, tables = results.facts, results.tables
    yield Paragraph(
        "A topic is a set of words that tend to be used together, and each text is a mixture of topics. Read a topic’s "
        "typical essays, on the confidential page, before you name it."
    )
    words = tables["topics"].groupby(["ranking", "topic"])["word"].agg(", ".join)
    topics = tables["topic_summary"].assign(words=words["probability"].array, frex_words=words["frex"].array)
    columns = {"topic": "Topic|0", "topic_name": "Name", "proportion": "Share|%", "words": "Commonest words"}
    yield from table("The topics’ words", topics, columns | {"frex_words": "Common and distinctive words (FREX)"})
    yield from results.figures("topic_use", "topic_use_by_score")
    columns = {"topic": "Topic|0", "other_topic": "With|0", "correlation": "Correlation|2"}
    note = "Shares sum to 1, so correlations lean negative."
    yield from table("How topics go together", tables["topic_correlations"], columns, note=note, folded=True)
    if len(content := results.table("content_words")):
        preferred = content[content["log_ratio"] > 0].sort_values("log_ratio", ascending=False, kind="stable")
        lists = preferred.groupby(["topic", "level"])["word"].agg(lambda some: ", ".join(some[:10])).reset_index()
        columns = {"topic": "Topic|0", "level": "Group", "word": "Words that the group uses more"}
        yield from table(f"Wording by {facts['content']}", lists, columns)

    yield Heading("How many topics")
    if facts["search"]:
        yield Paragraph(facts["search"]["rule"])
    yield from results.figures("coherence_exclusivity", "search")
    measures = {"coherence": "Coherence|1", "exclusivity": "Exclusivity|2"}
    columns = {"n_topics": "Topics|0", "held_out": "Held-out|3", **measures, "cosine": "Cosine|2"}
    columns |= {"dispersion": "Dispersion|2", "stability": "Stability|2", "recommended": "Chosen", "note": "Note"}
    yield from table("The candidates", results.table("search"), columns, folded=True)
    columns = {"topic": "Topic|0", **measures, "starts_found": f"Found by starts, of {facts['starts']}|0"}
    yield from table("Each topic’s quality", topics, columns, folded=True)

    yield from effects.blocks(results, labels)
    if "borrowing_by_source" in tables:
        yield Heading("Borrowing")
        columns = {"source": "Source", "copied": "Words copied|.1%", "quoted": "Words quoted|.1%"}
        columns |= {"essays_copying": "Texts that copy|%", "essays_quoting": "Texts that quote|%"}
        note = "Borrowed words stand in runs that the source has too. They count as quoted inside quotation marks."
        yield from table("Borrowing by source", tables["borrowing_by_source"], columns, note=note)
        yield from results.figures("borrowing")
        yield from effects.borrowing_blocks(results)


def _text_methods(facts: Mapping[str, Any]) -> str:
    settings = facts["settings"]
    size = f"{facts['n_documents']:,} texts with {facts['n_tokens']:,} tokens of {facts['n_words']:,} terms"
    if not (analyzer := settings.get("analyzer")):
        return f"The topic model was fitted to ready word counts: {size}."
    has_language = analyzer["language"] != "none"
    steps = {
        "lower-cased": True,
        "corrected for spelling": analyzer["spelling"],
        "stripped of stop words": (analyzer["stop_words"] and has_language) or analyzer["stop"],
        "lemmatised": analyzer["lemmas"] and has_language,
        "stemmed": analyzer["stems"] and has_language,
        "searched for two-word phrases": analyzer["phrases"],
    }
    rare = [f"by fewer than {settings['min_students']} students"] * (settings["min_students"] > 1)
    rare += [f"fewer than {settings['min_count']} times"] * (settings["min_count"] > 1)
    dropped = [f"fewer than {settings['min_length']} terms" if settings["min_length"] > 1 else "no term left"]
    dropped += [f"a score under {settings['min_score']}"] * (settings["min_score"] is not None)
    return sentences(
        f"Texts (language: {analyzer['language']}) were {joined((step for step, done in steps.items() if done), 9)}.",
        (analyzer["keep"] or analyzer["stop"] or analyzer["merge"])
        and "Lists of words to keep, drop or merge were applied.",
        rare and f"Terms used {' or '.join(rare)} were dropped.",
        f"Texts with {' or '.join(dropped)} were left out. The analysis used {size}.",
        facts["sources"] and "Borrowing from the sources was measured as shared runs of 4 words or more.",
    )


def _model_methods(results: Results) -> str:
    facts, terms = results.facts, results.facts["terms"][1:]
    role = "shaped the topics and their prevalence" if facts["joint"] else "entered once the topics’ words were fixed"
    return sentences(
        f"A structural topic model (Roberts et al., 2019) with {facts['n_topics']} topics was fitted by variational EM "
        f"from {counted(facts['starts'], 'start')}"
        + when(facts["smoothing"], f", with topic words smoothed by {facts['smoothing']:.3g} pseudo-counts")
        + ("." if facts["converged"] else "; it did not converge."),
        terms and f"The prevalence terms ({joined(terms, 20)}) {role}.",
        facts["content"] and f"Topic words were allowed to differ by {facts['content']}.",
        facts["search"]
        and f"The number of topics was chosen among {span(results.tables['search']['n_topics'], str)}, on "
        f"{counted(facts['search']['n_documents'], 'text')}, by this rule. {facts['search']['rule']}",
        "Topics were described by semantic coherence (Mimno et al., 2011), exclusivity, "
        "and FREX (Bischof & Airoldi, 2012).",
    )
