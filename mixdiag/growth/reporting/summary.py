"""The facts of a transition model, its cautions, and its summary for a terminal."""

from collections.abc import Iterator, Mapping
from typing import TypedDict

import pandas as pd

from mixdiag.core.cautions import Caution, Concern
from mixdiag.core.errors import listing, option
from mixdiag.growth.reporting.shares import FEW_TESTED, UNDETERMINED, UNLINKED

_MOST_LISTED = 12


class GrowthFacts(TypedDict):
    """The entries of `summary.json`. With groups, `structure` to `bic` are those of the model that has them."""

    model: str
    attributes: list[str]
    time: str
    times: list[str]
    n_students: int
    n_items: int
    n_complete: int | None
    structure: str
    log_likelihood: float
    n_parameters: int
    aic: float
    bic: float
    converged: bool
    iterations: int
    averaged: bool
    free_items: list[str]
    changed_items: list[str]
    equal_items_p_value: float | None
    groups: str | None
    use_background: bool
    weights: str | None
    cluster: str | None
    n_clusters: int | None
    strata: str | None
    replicate_method: str | None
    n_excluded: int
    excluded_by_reason: dict[str, int]
    losses: list[str]
    fit_seconds: float
    cautions: list[str]


def cautions(tables: Mapping[str, pd.DataFrame], facts: GrowthFacts) -> Iterator[str]:
    """What the tables and the other facts say should not be trusted."""
    n_students = facts["n_students"]
    if not facts["converged"]:
        yield Caution(Concern.CONVERGENCE, f"The fit did not converge. Raise {option('max_iterations')}.")
    if facts["structure"] == "saturated" and facts["n_parameters"] > n_students / 2:
        yield (
            f"With {facts['n_parameters']:,} parameters for {n_students:,} students, saturated transitions make errors "
            f"too small and paths too certain. Use {option('structure', 'pairwise')}."
        )
    if (facts["n_complete"] or 0) < n_students / 2:
        yield (
            "Under half of the students were tested on every occasion. If that surprises you, check that each student "
            "has the same id throughout, and each occasion one name."
        )
    mastery, changes, invariance = tables["mastery"], tables["changes"], tables["invariance"]
    if changes.empty:
        yield "No attribute was tested on two occasions, so there is no change to estimate."
    if len(changed := invariance["item"][invariance["changed"]]):
        moved = (changes["change_if_freed"] - changes["change"]).abs().max()
        yield Caution(
            Concern.SUSPECT_ITEMS,
            f"{listing(changed)} did not work alike on all occasions. "
            + (f"Allowing for that moves a change by up to {100 * moved:.1f} points. " if moved >= 0 else "")
            + "Look for exposure, teaching to the item or a changed key, and set such items free with "
            f"{option('free', ','.join(changed[:8]))}.",
        )
    if len(unlinked := changes["attribute"][changes["status"] == UNLINKED].unique()):
        yield Caution(
            Concern.IDENTIFICATION,
            f"No common items link the occasions for {listing(unlinked)}, so a change cannot be told from a difference "
            "between the forms, and is not tested. An easier form can pass for growth of 10 points or more. Next time, "
            "repeat some items.",
        )
    for row in mastery[mastery["status"] == FEW_TESTED].head(3).itertuples():
        yield (
            f'Only {row.n_tested:,} of {n_students:,} students were tested on "{row.attribute}" at "{row.time}". The '
            "rate for all students takes the others to be like tested students with the same remaining answers."
        )
    if len(unsettled := mastery[mastery["status"] == UNDETERMINED]):
        yield Caution(
            Concern.IDENTIFICATION,
            f"The answers do not determine {listing(unsettled['attribute'] + ' at ' + unsettled['time'])}, which "
            "has no rate and may have no verdicts. That takes more students, or more items that require it alone.",
        )
    for name in ("group_changes", "group_differences"):
        if name in tables and (tables[name]["se"].isna() & (tables[name]["status"] != UNDETERMINED)).any():
            yield "A group lies within one cluster, so its growth cannot be told from that cluster's, and has no error."
            break


def summary(tables: Mapping[str, pd.DataFrame], facts: GrowthFacts) -> str:
    """The findings as text."""
    mastery = tables["mastery"]
    rates = mastery.assign(rate=[f"{rate:.0%}" if rate == rate else "-" for rate in mastery["mastery_rate"]])
    grid = rates.pivot(index="attribute", columns="time", values="rate").loc[facts["attributes"], facts["times"]]
    lines = [
        f"Transition model ({facts['model'].upper()} items, {facts['structure']} transitions): "
        f"{facts['n_students']:,} students, {len(facts['times'])} occasions, {facts['n_items']} items",
        f"Log-likelihood {facts['log_likelihood']:,.2f} with {facts['n_parameters']:,} parameters",
        "",
        "Share who master",
        grid.rename_axis(index=None, columns=None).to_string(),
        *_listed("Change, in points (95% interval)", whole_spans(tables["changes"]), "change"),
        *_listed("Among those who were tested both times", tables.get("retested"), "change"),
    ]
    if (differences := tables.get("group_differences")) is not None:
        lines += _listed(f'Differences in growth by "{facts["groups"]}"', whole_spans(differences), "difference")
    if (p_value := facts["equal_items_p_value"]) is not None:
        verdict = f"{listing(facts['changed_items'])} changed" if facts["changed_items"] else "no item clearly changed"
        lines += ["", f"Equal items over time: {verdict} (p = {p_value:.2g})"]
    return "\n".join(lines)


def whole_spans(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of a table of changes that run from an attribute's first test to its last."""
    return table.drop_duplicates([name for name in ("group", "attribute") if name in table], keep="last")


def _listed(heading: str, table: pd.DataFrame | None, column: str) -> list[str]:
    if table is None or table.empty:
        return []
    lines = ["", heading]
    for row in table.head(_MOST_LISTED).to_dict("records"):
        name = f"{row['attribute']}, {row['from_time']} to {row['to_time']}"
        name += f", {row['group']} against {row['reference']}" if "group" in row else ""
        name += f", {row['n_students']:,} students" if "n_students" in row else ""
        size = "" if pd.isna(row[column]) else f" {100 * row[column]:+.1f}"
        size += "" if pd.isna(row["se"]) else f" ({100 * row['lower']:+.1f} to {100 * row['upper']:+.1f})"
        lines.append(f"  {name}:{size}" + ("" if row["status"] == "estimated" else f" [{row['status']}]"))
    return lines + [f"  and {len(table) - _MOST_LISTED} more"] * (len(table) > _MOST_LISTED)
