"""What the diagnostic and the item response chapters say of groups, covariates and the sample's design."""

from collections.abc import Iterator

import pandas as pd

from mixdiag.plots.diagnosis import mastery_rates
from mixdiag.plots.drawing import Facts
from mixdiag.plots.wording import (
    counted,
    joined,
    names,
    number,
    percent,
    percent_range,
    points,
    points_range,
    quoted,
    sentences,
    significant,
    when,
)
from pipelines.report.blocks import Block, Heading, Headline, Point, table
from pipelines.report.results import Results

_LEVEL = 0.05
_NAMED = 3
_REPLICATES = {
    "fay": "Fay’s balanced repeated replication",
    "brr": "balanced repeated replication",
    "jk1": "the delete-one jackknife",
    "jk2": "the paired jackknife",
}
_TEST = {"interval": "95% interval|n", "p_adjusted": "Adj. p|p"}


def _clear(rows: pd.DataFrame, size: pd.Series) -> pd.DataFrame:
    """The rows that stay significant after adjustment, the largest first."""
    return rows.loc[size[rows["p_adjusted"] < _LEVEL].abs().sort_values(ascending=False, kind="stable").index]


def mastery_findings(results: Results) -> Iterator[Point]:
    if len(differences := results.table("group_differences")):
        yield Point(_group_finding(differences))
    if len(effects := results.table("covariate_effects")):
        yield Point(_covariate_finding(effects))


def mastery_headline(results: Results) -> Headline | None:
    if (figure := next(results.figures("mastery_by_group"), None)) is None:
        return None
    differences = results.table("group_differences")
    answer = _group_finding(differences) if len(differences) else ""
    caption = sentences("Lines are 95% intervals.", answer)
    return Headline(f"How does mastery differ by {results.facts['groups']}?", answer, figure, caption)


def _group_finding(differences: pd.DataFrame) -> str:
    variable, clear = quoted(differences["variable"].iloc[0]), _clear(differences, differences["difference"])
    if differences["p_adjusted"].isna().all():
        return f"The data do not determine whether mastery differs by {variable}."
    if clear.empty:
        return f"No difference in mastery by {variable} is clear. That does not show that there is none."
    first = next(clear.itertuples())
    others = clear.loc[clear["attribute"] != first.attribute, "attribute"].unique()
    return sentences(
        f"Mastery differs by {variable}, most for {quoted(first.attribute)}: {percent(first.rate)} of "
        f"{quoted(first.group)} against {percent(first.reference_rate)} of {quoted(first.reference)}, a difference of "
        f"{points(first.difference)} points (95% interval {points_range(first.lower, first.upper)}).",
        len(others) and f"There are clear differences for {names(others)} too.",
    )


def _covariate_finding(effects: pd.DataFrame) -> str:
    unit = effects["sd"].fillna(1)
    if (clear := _clear(effects, effects["estimate"] * unit)).empty:
        variables = names(effects["variable"].unique(), conjunction="or")
        return f"No effect of {variables} on mastery is clear. That does not show that there is none."
    claims = []
    for row in clear.drop_duplicates("term").head(_NAMED).itertuples():
        size, lower, upper = (unit[row.Index] * value for value in (row.estimate, row.lower, row.upper))
        claims.append(
            f"{_subject(row.term, row.reference, row.sd)} goes with {points(size)} points in mastery of "
            f"{quoted(row.attribute)} (95% interval {points_range(lower, upper)})"
        )
    rest = len(clear) - len(claims)
    return sentences(
        f"Other variables being equal, {'; '.join(claims)}.",
        rest and f"The table has {counted(rest, 'more clear effect')}.",
    )


def _subject(term: str, reference: object, sd: float) -> str:
    if pd.notna(sd):
        return f"one standard deviation ({significant(sd, 2)}) more of {quoted(term)}"
    return quoted(term) + when(pd.notna(reference) and reference != "", f", against {quoted(reference)},")


def _tested(rows: pd.DataFrame) -> pd.DataFrame:
    status = rows.reindex(columns=["status"])["status"].replace("estimated", "")
    return rows.assign(interval=list(map(points_range, rows["lower"], rows["upper"])), status=status)


def mastery_blocks(results: Results) -> Iterator[Block]:
    if "groups" in results.tables:
        variable = results.facts["groups"]
        yield Heading("Groups", f"mastery by {variable}")
        yield from results.figures("mastery_by_group", "group_differences")
        rates = mastery_rates(results.tables["groups"])
        rates["interval"] = list(map(percent_range, rates["lower"], rates["upper"]))
        columns = {"group": "Group", "n_students": "Students|0", "attribute": "Skill", "mastery_rate": "Mastered|%"}
        yield from table(f"Mastery by {variable}", rates, columns | {"interval": "95% interval|n"})
        if len(differences := results.table("group_differences")):
            columns = {"attribute": "Skill", "group": "Group", "reference": "Against", "n": "Students|n"}
            columns |= {"difference": "Points|pp", **_TEST, "status": "Status"}
            yield from table(f"Differences by {variable}", _with_sizes(_tested(differences), rates), columns)
    if len(effects := results.table("covariate_effects")):
        yield Heading("What goes with mastery", joined(effects["variable"].unique()))
        yield from results.figures("covariate_effects")
        columns = {"attribute": "Skill", "term": "Term", "reference": "Against", "estimate": "Points|pp", **_TEST}
        note = "The change in the share who master: against the reference level, or per unit of the variable."
        columns |= {"sd": "SD of the variable|g", "status": "Status"}
        yield from table("Effects on the share who master", _tested(effects), columns, note=note)


def _with_sizes(differences: pd.DataFrame, groups: pd.DataFrame) -> pd.DataFrame:
    """With `n`: the students on each side."""
    if "n_students" not in groups:
        return differences
    sizes = groups.groupby("group")["n_students"].first().map("{:,.0f}".format)
    return differences.assign(n=differences["group"].map(sizes) + " and " + differences["reference"].map(sizes))


def mastery_methods(results: Results) -> str:
    return sentences(
        "group_differences" in results.tables
        and "Groups were compared by their differences in mastery rates, with Holm’s adjustment (Holm, 1979).",
        "covariate_effects" in results.tables
        and "Effects of covariates are average marginal effects on the share of students who master an attribute.",
    )


def ability_findings(results: Results) -> Iterator[Point]:
    if len(differences := results.table("group_differences")):
        variable = quoted(differences["variable"].iloc[0])
        if (clear := _clear(differences, differences["difference"])).empty:
            yield Point(f"No difference in ability by {variable} is clear. That does not show that there is none.")
        else:
            first = next(clear.itertuples())
            yield Point(
                f"Ability differs by {variable}: {quoted(first.group)} lies {number(abs(first.difference))} logits "
                f"{'above' if first.difference > 0 else 'below'} {quoted(first.reference)} (95% interval "
                f"{_logits(*sorted([abs(first.lower), abs(first.upper)]))})."
            )
    if len(effects := results.table("covariate_effects")) and len(clear := effects[effects["p_adjusted"] < _LEVEL]):
        claims = [f"{quoted(row.term)} ({significant(row.estimate, 2, signed=True)})" for row in clear.itertuples()]
        yield Point(f"Other variables being equal, ability goes with {joined(claims)}, in logits per unit.")


def _logits(lower: float, upper: float) -> str:
    return "" if pd.isna(lower) else f"{number(lower)} to {number(upper)}"


def ability_blocks(results: Results) -> Iterator[Block]:
    def with_intervals(name: str) -> pd.DataFrame:
        rows = results.table(name)
        return rows.assign(interval=list(map(_logits, rows["lower"], rows["upper"]))) if "lower" in rows else rows

    yield Heading("Groups and covariates", "who differs in ability")
    yield from results.figures("ability_by_group")
    columns = {
        "group": "Group",
        "n_students": "Students|0",
        "mean": "Mean|2",
        "interval": "95% interval|n",
        "sd": "SD|2",
    }
    yield from table("Ability by group", with_intervals("groups"), columns)
    if len(differences := with_intervals("group_differences")):
        columns = {"group": "Group", "reference": "Against", "n": "Students|n", "difference": "Logits|2", **_TEST}
        yield from table("Differences in ability", _with_sizes(differences, results.table("groups")), columns)
    columns = {"term": "Term", "estimate": "Logits|g", **_TEST}
    yield from table("Regression of ability on covariates", with_intervals("covariate_effects"), columns)


def design_methods(facts: Facts) -> str:
    """The sample's design, as far as it was used."""
    weighted = when(facts.get("weights"), f"Students were weighted by {quoted(facts.get('weights'))}.")
    if method := facts.get("replicate_method"):
        return sentences(
            weighted, f"Standard errors came from replicate weights, by {_REPLICATES[method]} (Wolter, 2007)."
        )
    allowed = []
    if facts.get("cluster"):
        size = f" ({facts['n_clusters']:,} clusters)" if facts.get("n_clusters") else ""
        allowed.append(f"clustering by {quoted(facts['cluster'])}{size}")
    if facts.get("strata"):
        allowed.append(f"stratification by {quoted(facts['strata'])}")
    return sentences(
        weighted, allowed and f"Standard errors allowed for {joined(allowed)}, by linearisation (Wolter, 2007)."
    )
