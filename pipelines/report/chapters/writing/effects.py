"""Effects on topic use. Only corrected estimates, on stable topics, that survive adjustment become findings."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import pandas as pd

from mixdiag.plots.topics import LEVEL, corrected, is_made_of, is_stable, largest_first, stands_alone, vanishes
from mixdiag.plots.wording import joined, names, points, points_range, profile_in_words, quoted, sentences, when
from pipelines.report.blocks import Block, Heading, Paragraph, Point, Weight, table
from pipelines.report.results import Results

if TYPE_CHECKING:
    from mixdiag.topics.reporting.facts import TopicFacts

TESTED = {"estimate": "Points|pp", "interval": "95% interval|n", "p_adjusted": "Adj. p|p"}

_TOPICS_ACROSS = 10
_MOST_TERMS = 5
_FEW_TOPICS = 3


def subject(term: str, facts: "TopicFacts") -> str:
    """What a term's coefficient compares; empty if it cannot be read apart from other terms."""
    if not stands_alone(term, facts):
        return ""
    if term in facts["effects"]["attributes"]:
        return f"Mastery of {quoted(term)}"
    variable, _, level = term.removesuffix("]").partition("[")
    if level:
        return f"{quoted(variable)} being {quoted(level)}, against its reference level,"
    return f"{quoted(term)} being higher by 1"


def direction(effect: pd.Series) -> str:
    return "more" if effect["estimate"] > 0 else "less"


def size(effect: pd.Series) -> str:
    limits = effect[["lower", "upper"]] if effect["estimate"] > 0 else -effect[["upper", "lower"]]
    return (
        f"by {points(abs(effect['estimate']), signed=False)} percentage points (95% interval {points_range(*limits)})"
    )


def scope(facts: "TopicFacts") -> str:
    held = when(len(facts["terms"]) > 2, ", other terms being equal")
    return held + when(facts["effects"]["among_essays_kept"], ", among the essays kept")


def findings(results: "Results[TopicFacts]", called: Mapping[int, str]) -> Iterator[Point]:
    facts, effects = results.facts, corrected(results.tables["effects"])
    attributes = facts["effects"]["attributes"]
    clear = largest_first(effects[is_stable(effects) & (effects["p_adjusted"] < LEVEL)])
    terms = sorted(clear["term"].unique(), key=lambda term: term not in attributes)
    tested = effects.dropna(subset="p_value")["term"].unique()
    unclear = [term for term in tested if term not in terms] if is_stable(effects).any() else []
    on = "a topic" if is_stable(effects).all() else "a stable topic"
    none = f"No effect of {names(unclear, conjunction='or')} on {on} is clear. That does not show that there is none."

    if unclear and attributes and not set(terms) & set(attributes):
        yield Point(none)
    for term in terms[:_MOST_TERMS]:
        # The first screen's figure shows the effects of mastery.
        weight = Weight.MINOR if term in attributes and stands_alone(term, facts) else Weight.MAJOR
        yield Point(_of_term(term, clear[clear["term"] == term], facts, called), weight)
    if len(terms) > _MOST_TERMS:
        yield Point(f"There are clear effects of {names(terms[_MOST_TERMS:])} too.", Weight.MINOR)
    if unclear:
        yield Point(none, Weight.MINOR)
    if unclear and not terms and facts["search"] and facts["n_topics"] <= _FEW_TOPICS:
        yield Point("So few topics can hide a difference that more topics would show.", Weight.MINOR)
    if len(tests := results.table("joint_tests")):
        differ = tests.loc[tests["p_adjusted"] < LEVEL, "variable"]
        if only_jointly := names(name for name in differ if is_made_of(name, tested) and not is_made_of(name, terms)):
            yield Point(
                f"Tested over all topics at once, though, topic use does differ by {only_jointly}.", Weight.MINOR
            )
    if withheld := [term for term in effects["term"].unique() if term not in tested]:
        yield Point(f"No effect of {names(withheld, conjunction='or')} can be given; the cautions say why.")


def _of_term(term: str, clear: pd.DataFrame, facts: "TopicFacts", called: Mapping[int, str]) -> str:
    if not (compared := subject(term, facts)):
        return (
            f"The term {quoted(term)} has a clear effect on topic {joined(sorted(clear['topic']))}. It cannot be read "
            "alone, as its variables are in other terms too: ask for a contrast."
        )
    largest = clear.iloc[0]
    others = clear[1:].sort_values("topic")
    rest = [
        f"{way} of {_topics(topics)}"
        for way, sign in (("more", 1), ("less", -1))
        if len(topics := others.loc[sign * others["estimate"] > 0, "topic"])
    ]
    return sentences(
        f"{compared} goes with {direction(largest)} of {called[largest['topic']]}, {size(largest)}{scope(facts)}.",
        _at_equal_length(largest) if vanishes(clear).iloc[0] else "",
        rest and facts["n_topics"] > 2 and f"It also goes with {', and '.join(rest)}.",
        facts["n_topics"] > 2
        and len(gone := others.loc[vanishes(others), "topic"])
        and f"At equal length that is no longer clear for {_topics(gone)}.",
    )


def _at_equal_length(effect: pd.Series) -> str:
    """Of an effect that is no longer clear among texts of equal length."""
    kept = effect["estimate_equal_length"] / effect["estimate"]
    may_be_zero = effect["lower_equal_length"] * effect["upper_equal_length"] <= 0
    if kept < 0 or (kept < 0.5 and may_be_zero):
        return "Among texts of equal length, this vanishes."
    left = points(abs(effect["estimate_equal_length"]), signed=False)
    return f"Among texts of equal length it is {left} points, and no longer clear."


def _topics(numbers: Sequence[int]) -> str:
    return f"topic{when(len(numbers) > 1, 's')} {joined(numbers, 12)}"


def written(rows: pd.DataFrame, labels: Mapping[int, str] | None = None) -> pd.DataFrame:
    """With `interval` as text in percentage points, and topics by label."""
    if rows.empty:
        return rows
    rows = rows.assign(interval=list(map(points_range, rows["lower"], rows["upper"])))
    return rows.assign(topic=rows["topic"].map(labels)) if labels else rows


def blocks(results: "Results[TopicFacts]", labels: Mapping[int, str]) -> Iterator[Block]:
    facts, effects = results.facts, results.tables["effects"]
    if effects.loc[effects["term"] != "intercept", "estimate"].isna().all():
        return
    yield Heading("What goes with topic use", joined(facts["terms"][1:], 5))
    yield Paragraph(
        sentences(
            "Effects are differences in a topic’s share of a text, in percentage points. They are associations, unless "
            "the variable was assigned at random.",
            "The naive method, which is the usual one, lets the covariates shape the proportions that they are then "
            "tested on, and so can find effects that are not there.",
            facts["effects"]["mastery"]
            and "It also takes each most likely profile as known, which shrinks real effects.",
        )
    )
    yield from results.figures("main_effects", "effects")
    naive = effects[effects["method"] == "naive"][["term", "topic", "estimate", "p_adjusted"]]
    both = effects[effects["method"] == "corrected"].merge(naive, "left", ["term", "topic"], suffixes=("", "_naive"))
    intercept_last = pd.Index([*facts["terms"][1:], facts["terms"][0]])
    both = both.iloc[intercept_last.get_indexer(both["term"]).argsort(kind="stable")]
    columns = {"term": "Term", "topic": "Topic", **TESTED}
    columns |= {"estimate_equal_length": "At equal length|pp", "p_adjusted_equal_length": "Its adj. p|p"}
    columns |= {"estimate_naive": "Naive|pp", "p_adjusted_naive": "Its adj. p|p", "note": "Note"}
    note = "The intercept is the topic’s share where every other term is 0. P-values are Holm-adjusted."
    yield from table("Corrected effects, beside the naive ones", written(both, labels), columns, note=note)
    columns = {"variable": "Variable", "p_value": "p|p", "p_adjusted": "Adj. p|p", "note": "Note"}
    yield from table("One test of each variable, over all topics", results.table("joint_tests"), columns, folded=True)
    columns = {"contrast": "Contrast", "n_first": "Students|0", "n_second": "Against|0", "topic": "Topic", **TESTED}
    note = "Students and Against count those at, or nearest to, each of the two settings."
    yield from table("Contrasts", written(results.table("contrasts"), labels), columns | {"note": "Note"}, note=note)
    columns = {"term": "Term", "topic": "Topic|0", "p_value": "p|p", "permutations": "Permutations|0", "note": "Note"}
    yield from table("Permutation tests", results.table("permutations"), columns, folded=True)
    yield from _by_profile(results.table("topics_by_profile"), facts["effects"]["attributes"])
    if len(left_out := results.table("left_out_by_mastery")) and left_out["share_left_out"].max() > 1e-4:
        shares = left_out.pivot(index="attribute", columns="mastered", values="share_left_out").rename(columns=str)
        columns = {"attribute": "Skill", "0": "Non-masters|%", "1": "Masters|%"}
        yield from table("Students whose writing was not analysed, by mastery", shares.reset_index(), columns)


def _by_profile(expected: pd.DataFrame, attributes: Sequence[str]) -> Iterator[Block]:
    if expected.empty or expected["estimate"].isna().all():
        return
    shares = expected.pivot(index="profile", columns="topic", values="estimate").rename(columns=str)
    shares.index = pd.Index([profile_in_words(profile, attributes) for profile in shares.index], name="profile")
    is_split = shares.shape[1] > _TOPICS_ACROSS
    for start in range(0, shares.shape[1], _TOPICS_ACROSS):
        topics = shares.columns[start : start + _TOPICS_ACROSS]
        columns = {"profile": "Skills mastered"} | {topic: f"Topic {topic}|%" for topic in topics}
        title = "Expected topic use by profile" + when(is_split, f", from topic {topics[0]}")
        yield from table(
            title, shares.reset_index(), columns, note="Other covariates are at their means.", folded=is_split
        )
