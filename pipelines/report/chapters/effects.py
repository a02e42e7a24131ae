"""The part of the writing chapter on effects. Only corrected estimates that survive adjustment become findings."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from mixdiag.plots.phrases import when
from pipelines.report.blocks import Block, Heading, Paragraph, Results, table
from pipelines.report.wording import joined, names, number, quoted, sentences, significant

_LEVEL = 0.05
_TOPICS_ACROSS = 10
_MOST_TERMS, _MOST_ON_COPYING = 5, 2
_TESTED = {"difference": "Points|n", "interval": "95% interval|n", "p_adjusted": "Adj. p|p"}


def _corrected(results: Results) -> pd.DataFrame:
    return results.tables["effects"].query("method == 'corrected' and term != 'intercept'")


def _points(share: float, *, signed: bool = True) -> str:
    """A difference of shares, in percentage points."""
    if pd.isna(share) or abs(share) >= 0.001 or abs(share) < 1e-12:
        return number(100 * share, 1, signed=signed)
    return significant(100 * share, digits=1, signed=signed)


def _subject(term: str, facts: Mapping[str, Any]) -> str:
    """What a term's coefficient compares; empty if it cannot be read apart from other terms."""
    variable, bracket, _ = term.partition("[")
    is_mastery, is_built = term in facts["effects"]["attributes"], re.compile(r"[:(^]").search
    built = [other for other in facts["terms"] if other not in facts["effects"]["attributes"] and is_built(other)]
    if term in built or _among(variable, built):
        return ""
    if is_mastery:
        return f"Mastery of {quoted(term)}"
    return f"{quoted(term)}, against its reference level," if bracket else f"One unit more of {quoted(term)}"


def findings(results: Results, called: Mapping[int, str]) -> Iterator[str]:
    facts, effects = results.facts, _corrected(results)
    # Of two topics, each gains what the other loses: rounding leaves the choice to their order, and not to noise.
    clear = effects[effects["p_adjusted"] < _LEVEL]
    clear = clear.sort_values("estimate", key=lambda estimates: -estimates.abs().round(9), kind="stable")
    terms = sorted(clear["term"].unique(), key=lambda term: term not in facts["effects"]["attributes"])
    for term in terms[:_MOST_TERMS]:
        rows = clear[clear["term"] == term]
        if not (subject := _subject(term, facts)):
            yield (
                f"The term {quoted(term)} has a clear effect on topic {joined(sorted(rows['topic']))}. It cannot be "
                "read alone, as its variables are in other terms too: ask for a contrast."
            )
            continue
        largest, others = next(rows.itertuples()), rows[1:].sort_values("topic")
        rest = [
            f"{direction} of topic{when(len(topics) > 1, 's')} {joined(topics)}"
            for direction, sign in (("more", 1), ("less", -1))
            if len(topics := others.loc[sign * others["estimate"] > 0, "topic"])
        ]
        yield sentences(
            f"{subject} goes with {_direction(largest)} of {called[largest.topic]}, {_size(largest)}{_scope(facts)}.",
            rest and f"It also goes with {', and '.join(rest)}.",
        )
    if len(terms) > _MOST_TERMS:
        yield f"There are clear effects of {names(terms[_MOST_TERMS:])} too."
    tested = effects.dropna(subset="p_value")["term"].unique()
    if unclear := names((term for term in tested if term not in terms), conjunction="or"):
        yield f"No effect of {unclear} on a topic is clear. That does not show that there is none."
    if len(tests := results.table("joint_tests")):
        differ = tests.loc[tests["p_adjusted"] < _LEVEL, "variable"]
        only_jointly = [name for name in differ if _among(name, tested) and not _among(name, terms)]
        if unnamed := names(only_jointly):
            yield f"Tested over all topics at once, though, topic use does differ by {unnamed}."
    if withheld := [term for term in effects["term"].unique() if term not in tested]:
        yield f"No effect of {names(withheld, conjunction='or')} can be given; the cautions say why."


def _among(variable: str, terms: Iterable[str]) -> bool:
    """Whether a term is made of `variable`: `age`, `log(age)`, `age^2` and `girl:age` are, and `wage` is not."""
    return any(re.search(rf"(^|[:(]){re.escape(variable)}($|[:)\[^])", term) for term in terms)


def _direction(row: Any) -> str:
    return "more" if row.estimate > 0 else "less"


def _size(row: Any) -> str:
    sign = 1 if row.estimate > 0 else -1
    size, low, high = (_points(sign * value, signed=False) for value in (row.estimate, *(row.lower, row.upper)[::sign]))
    return f"by {size} percentage points (95% interval {low} to {high})"


def _scope(facts: Mapping[str, Any]) -> str:
    return when(len(facts["terms"]) > 2, ", other terms being equal") + when(
        facts["effects"]["among_essays_kept"], ", among the essays kept"
    )


def borrowing_findings(results: Results) -> Iterator[str]:
    if (effects := results.table("borrowing_effects")).empty:
        return
    clear = effects[(effects["measure"] == "copied") & (effects["p_adjusted"] < _LEVEL)]
    clear = clear[clear["term"].isin(results.facts["effects"]["attributes"])]
    for row in clear.sort_values("estimate", key=abs, ascending=False).head(_MOST_ON_COPYING).itertuples():
        if subject := _subject(row.term, results.facts):
            yield f"{subject} goes with {_direction(row)} copying, {_size(row)}{_scope(results.facts)}."


def _written(rows: pd.DataFrame, labels: Mapping[int, str] | None = None) -> pd.DataFrame:
    """With `difference` and `interval` as text in percentage points, and topics by label."""
    if rows.empty:
        return rows
    pairs = rows[["lower", "upper"]].to_numpy(dtype=float)
    intervals = ["" if pd.isna(low) else f"{_points(low)} to {_points(high)}" for low, high in pairs]
    rows = rows.assign(difference=rows["estimate"].map(_points), interval=intervals)
    return rows.assign(topic=[f"{topic}. {labels[topic]}" for topic in rows["topic"]]) if labels else rows


def blocks(results: Results, labels: Mapping[int, str]) -> Iterator[Block]:
    if _corrected(results).empty:
        return
    facts, effects = results.facts, results.tables["effects"]
    yield Heading("What goes with topic use")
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
    yield from results.figures("effects")
    corrected, naive = (_written(effects[effects["method"] == name], labels) for name in ("corrected", "naive"))
    both = corrected.assign(naive=naive["difference"].array, naive_p=naive["p_adjusted"].array)
    both = both.iloc[pd.Index(facts["terms"]).get_indexer(both["term"]).argsort(kind="stable")]
    columns = {"term": "Term", "topic": "Topic", **_TESTED, "naive": "Naive|n", "naive_p": "Its adj. p|p"}
    note = "The intercept is the topic’s share where every other term is 0. P-values are Holm-adjusted."
    yield from table("Corrected effects, beside the naive ones", both, columns | {"note": "Note"}, note=note)
    columns = {"variable": "Variable", "p_value": "p|p", "p_adjusted": "Adj. p|p", "note": "Note"}
    yield from table("One test of each variable, over all topics", results.table("joint_tests"), columns, folded=True)
    columns = {"contrast": "Contrast", "topic": "Topic", **_TESTED, "note": "Note"}
    yield from table("Contrasts", _written(results.table("contrasts"), labels), columns)
    columns = {"term": "Term", "topic": "Topic|0", "p_value": "p|p", "permutations": "Permutations|0", "note": "Note"}
    yield from table("Permutation tests", results.table("permutations"), columns, folded=True)
    yield from _by_profile(results.table("topics_by_profile"), facts["effects"]["attributes"])
    if len(left_out := results.table("left_out_by_mastery")) and left_out["share_left_out"].max() > 1e-4:
        shares = left_out.pivot(index="attribute", columns="mastered", values="share_left_out").rename(columns=str)
        columns = {"attribute": "Skill", "0": "Non-masters|.1%", "1": "Masters|.1%"}
        yield from table("Students whose writing was not analysed, by mastery", shares.reset_index(), columns)


def _by_profile(expected: pd.DataFrame, attributes: Sequence[str]) -> Iterator[Block]:
    if len(expected) and expected["estimate"].notna().any():
        shares = expected.pivot(index="profile", columns="topic", values="estimate").rename(columns=str)
        note = f"The digits stand for {', '.join(attributes)}: 1 is mastered. Other covariates are at their means."
        is_split = shares.shape[1] > _TOPICS_ACROSS
        for start in range(0, shares.shape[1], _TOPICS_ACROSS):
            topics = shares.columns[start : start + _TOPICS_ACROSS]
            columns = {"profile": "Profile"} | {topic: f"Topic {topic}|%" for topic in topics}
            title = "Expected topic use by profile" + when(is_split, f", from topic {topics[0]}")
            yield from table(title, shares.reset_index(), columns, note=note, folded=is_split)


def borrowing_blocks(results: Results) -> Iterator[Block]:
    if len(effects := results.table("borrowing_effects")):
        rows = effects[effects["measure"].isin(["copied", "quoted"]) & (effects["term"] != "intercept")]
        columns = {"measure": "Words", "term": "Term", **_TESTED, "note": "Note"}
        yield from table("Corrected effects on borrowing", _written(rows), columns)


def methods(results: Results) -> str:
    if _corrected(results).empty:
        return ""
    used, n_permutations = results.facts["effects"], results.facts["settings"].get("permutations")
    has_items = used["mastery"] == "item parameters and responses"
    carried = ["sampling", "the topic words", *["the item parameters"] * has_items]
    return sentences(
        "For the corrected effects, each text’s topic proportions were estimated without shrinkage, from topics "
        "learned without covariates, and regressed on the terms.",
        used["mastery"] and "Mastery entered as posterior probabilities (regression calibration).",
        used["missing_essays_modelled"]
        and "Having a text in the analysis was modelled on mastery and the item scores.",
        f"The 95% intervals carry the uncertainty of {joined(carried)}"
        + when(used["cluster"], f", and are cluster-robust by {used['cluster']} ({used['n_clusters']:,} clusters)")
        + "; p-values were adjusted by Holm’s method.",
        used["weights"] and f"Sampling weights were used ({used['weights']}).",
        n_permutations and f"Effects were also tested with {n_permutations:,} permutations.",
        used["among_essays_kept"] and "Texts were selected by length or score, so effects hold among those kept.",
        "The naive effects regress the model’s own proportions on the terms"
        + when(used["mastery"], ", with each student’s most likely profile taken as known")
        + ".",
    )
