"""The chapter on growth."""

from collections.abc import Iterator

import pandas as pd

from mixdiag.growth.reporting.summary import whole_spans
from mixdiag.plots.wording import counted, joined, names, p_clause, percent, points, points_range, quoted, sentences
from pipelines.report.blocks import Block, Chapter, Heading, Headline, Paragraph, Point, Weight, table
from pipelines.report.chapters import groups
from pipelines.report.references import cited_model
from pipelines.report.results import Results

_LEVEL = 0.05
_SPAN = {"group": "Group", "attribute": "Skill", "from_time": "From", "to_time": "To"}
_TEST = {"lower": "Lower|pp", "upper": "Upper|pp", "p_adjusted": "p, adjusted|p", "note": "Note"}
_LIMITS = {"lower": "Lower|%", "upper": "Upper|%"}
_RATES = {"group": "Group", "attribute": "Skill", "time": "Occasion", "mastery_rate": "Masters|%", **_LIMITS}
_RATES |= {"n_tested": "Tested|0", "note": "Note"}
_CHANGES = {**_SPAN, "change": "Change|pp", **_TEST, "change_if_freed": "With changed items set free|pp"}
_MOVES = {**_SPAN, "move": "Of those who", "probability": "Share|%", **_LIMITS, "note": "Note"}


def chapters(results: Results) -> Iterator[Chapter]:
    facts = results.facts
    figure = next(results.figures("growth"), None)
    answer = _answer(results.tables["changes"])
    yield Chapter(
        title="Growth",
        analysed=", ".join(
            [
                counted(facts["n_students"], "student"),
                counted(len(facts["times"]), "occasion"),
                counted(facts["n_items"], "item"),
            ]
        ),
        headline=Headline(
            "Did students learn?", answer, figure, sentences(answer, figure and figure.chart.description)
        ),
        findings=list(_findings(results)),
        blocks=list(_blocks(results)),
        methods=_methods(results),
    )


def _sizes(rows: pd.DataFrame, column: str) -> str:
    return joined(
        (
            f"{quoted(row['attribute'])} by {points(abs(row[column]), signed=False)} points "
            f"({points_range(*sorted([abs(row['lower']), abs(row['upper'])]))})"
            for row in rows.to_dict("records")
        ),
        most=5,
    )


def _answer(changes: pd.DataFrame) -> str:
    spans = whole_spans(changes).dropna(subset="change")
    if spans.empty:
        return "No change can be estimated."
    is_clear = spans["p_adjusted"] < _LEVEL
    rose, fell = spans[is_clear & (spans["change"] > 0)], spans[is_clear & (spans["change"] < 0)]
    unclear = spans["attribute"][spans["p_adjusted"] >= _LEVEL]
    unlinked = spans["attribute"][spans["status"] == "no common items"]
    return sentences(
        len(rose) and f"Mastery rose for {_sizes(rose, 'change')}.",
        len(fell) and f"Mastery fell for {_sizes(fell, 'change')}.",
        len(unclear) and f"There is no clear change in {names(unclear)}.",
        len(unlinked)
        and f"For {names(unlinked)} the occasions share no items, so change cannot be told from a difference in forms.",
    )


def _findings(results: Results) -> Iterator[str | Point]:
    facts, tables = results.facts, results.tables
    if "group_differences" in tables:
        spans = whole_spans(tables["group_differences"]).dropna(subset="p_adjusted")
        clear = spans[spans["p_adjusted"] < _LEVEL]
        for (group, is_more), rows in clear.groupby(["group", clear["difference"] > 0], sort=False):
            yield Point(
                f"By {quoted(facts['groups'])}, {quoted(group)} gained {'more' if is_more else 'less'} than "
                f"{quoted(rows['reference'].iloc[0])}: {_sizes(rows, 'difference')}.",
                Weight.MAJOR,
            )
        if len(spans) and clear.empty:
            yield Point(f"The groups of {quoted(facts['groups'])} do not clearly differ in growth.", Weight.MAJOR)
    for row in tables["retested"].dropna(subset="change").head(3).to_dict("records") if "retested" in tables else []:
        yield Point(
            f"Among the {counted(row['n_students'], 'student')} who were tested on {quoted(row['attribute'])} at both "
            f"{quoted(row['from_time'])} and {quoted(row['to_time'])}, mastery went from {percent(row['from_rate'])} "
            f"to {percent(row['to_rate'])} (a change of {points_range(row['lower'], row['upper'])} points)"
            + (", on different items." if row["status"] == "no common items" else "."),
            Weight.MAJOR,
        )
    if (p_value := facts["equal_items_p_value"]) is not None:
        changed = facts["changed_items"]
        subject = names(changed) if changed else "No item clearly"
        yield f"{subject} worked differently on different occasions ({p_clause(p_value)})."


def _noted(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(note=frame["status"].replace("estimated", ""))


def _moved(transitions: pd.DataFrame) -> pd.DataFrame:
    moved = _noted(transitions[transitions["from"] != transitions["to"]])
    return moved.assign(move=moved["from"].map({0: "lacked it: gained", 1: "had it: lost"}))


def _blocks(results: Results) -> Iterator[Block]:
    tables = results.tables
    yield from results.figures("changes")
    yield Heading("Mastery on each occasion", "and its change, with 95% intervals")
    yield from results.figures("growth")
    yield from table("Mastery by occasion", _noted(tables["mastery"]), _RATES)
    yield from table("Change in mastery", _noted(tables["changes"]), _CHANGES, note="In percentage points.")
    if "retested" in tables:
        columns = {**_SPAN, "n_students": "Students|0", "from_rate": "Before|%", "to_rate": "After|%", **_CHANGES}
        yield from table("Change among those who were tested both times", _noted(tables["retested"]), columns)
    if len(tables["transitions"]):
        yield Heading("Who gained and lost each skill", "corrected for errors of classification")
        yield from results.figures("transitions")
        yield from table("Gains and losses", _moved(tables["transitions"]), _MOVES)
    if "group_differences" in tables:
        yield Heading(
            f"Growth by {results.facts['groups']}", "a difference is an effect only if groups were randomised"
        )
        yield from results.figures("group_growth", "group_differences")
        columns = {**_SPAN, "reference": "Against", "difference": "Difference in growth|pp", **_TEST}
        yield from table("Differences in growth", _noted(tables["group_differences"]), columns)
        yield from table("Mastery by group and occasion", _noted(tables["group_mastery"]), _RATES, folded=True)
        yield from table("Gains and losses by group", _moved(tables["group_transitions"]), _MOVES, folded=True)
    yield Heading("Items over time", "their chances of success, and whether they worked alike on all occasions")
    if tables["invariance"].empty:
        yield Paragraph("No item could be tested for working alike on different occasions.")
    invariance = tables["invariance"].sort_values("p_value", kind="stable")
    columns = {
        "item": "Item",
        "statistic": "Statistic|1",
        "df": "df|0",
        "p_value": "p|p",
        "p_adjusted": "p, adjusted|p",
    }
    yield from table("Tests of equal items", invariance, columns)
    chances = tables["item_probabilities"]
    columns = {"step": "Step|0", "time": "Occasion"}
    columns = {"item": "Item"} | {name: heading for name, heading in columns.items() if chances[name].nunique() > 1}
    columns |= {"mastered": "Skills mastered", "probability": "Chance of success|2", "se": "SE|2"}
    yield from table("Chances of success", chances, columns, folded=True)


def _methods(results: Results) -> str:
    facts = results.facts
    transitions = {
        "saturated": "Every move between profiles had its own probability, estimated by maximum likelihood.",
        "pairwise": "The log odds of moves between profiles had terms for skills and pairs of skills, and estimates "
        "were posterior modes under weak priors.",
    }
    return sentences(
        f"A transition diagnostic classification model (Madison & Bradshaw, 2018) was fitted to "
        f"{counted(facts['n_students'], 'student')} on {len(facts['times'])} occasions"
        + ("." if facts["converged"] else "; it did not converge."),
        f"Items followed the {cited_model(facts['model'])}.",
        "Item parameters were monotone, and equal over time"
        + (f" but for {joined(facts['free_items'], 30)}." if facts["free_items"] else "."),
        facts["equal_items_p_value"] is not None and "That equality was checked by a score test for each item.",
        len(facts["times"]) > 2 and "Each profile depended on the one before it (a first-order Markov chain).",
        transitions[facts["structure"]],
        facts["groups"] and f"To compare the groups of {quoted(facts['groups'])}, each had its own transitions.",
        "Absent answers were taken as missing at random. Standard errors were obtained by linearisation, and p-values "
        "were adjusted within each table (Holm, 1979).",
        groups.design_methods(facts),
    )
