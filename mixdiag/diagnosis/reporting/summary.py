"""A diagnosis in a few lines of text."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from mixdiag.diagnosis.estimation.item_models import ITEM_MODELS
from mixdiag.diagnosis.reporting.facts import LCDMFacts

_MOST_GROUPS = 8
_HEADINGS = {
    "attribute": "attribute",
    "n_items": "items",
    "mastery_rate": "mastery rate",
    "lower": "95% from",
    "upper": "to",
    "rate_lower": "at least",
    "rate_upper": "at most",
    "classified_masters": "classified masters",
    "n_no_verdict": "no verdict",
    "accuracy": "accuracy",
    "reliability": "reliability",
}


def attribute_lines(attributes: pd.DataFrame) -> str:
    """The main columns of a table of attributes. A rate that the data do not determine is not shown."""
    shown = attributes.filter(list(_HEADINGS))
    if "mastery_rate" in shown:
        shown = shown.drop(columns="classified_masters")
        shown["mastery_rate"] = shown["mastery_rate"].mask(attributes["status"] == "undetermined")
    if "n_no_verdict" in shown and not shown["n_no_verdict"].any():
        shown = shown.drop(columns="n_no_verdict")
    return shown.rename(columns=_HEADINGS).to_string(index=False, float_format="{:.3f}".format, na_rep="-")


def group_lines(groups: pd.DataFrame | None) -> list[str]:
    """The mastery rates by group that the data determine, unless the groups are many."""
    if groups is None or groups["group"].nunique() > _MOST_GROUPS:
        return []
    rates = groups.assign(mastery_rate=groups["mastery_rate"].mask(groups["status"] == "undetermined"))
    table = rates.pivot(index="attribute", columns="group", values="mastery_rate")
    table = table.loc[groups["attribute"].unique(), groups["group"].unique()].rename_axis(index=None, columns=None)
    return ["", "Mastery rates by group", table.to_string(float_format="{:.3f}".format, na_rep="-"), ""]


def _method(facts: LCDMFacts) -> str:
    if facts["method"] == "bayes":
        return "Bayesian estimates; students' probabilities are averaged over their uncertainty"
    line = (
        f"{'Converged' if facts['converged'] else 'NOT converged'}; "
        f"{facts['starts_at_best']} of {facts['starts']} starts reached this maximum"
    )
    if rivals := facts["rivals"]:
        line += (
            f"; the next is {rivals[0]['gap']:.2f} lower, and changes {rivals[0]['profiles_changed']:.0%} of profiles"
        )
    if facts["averaged"]:
        extent = "" if facts["averaged"] == 1 else "partly "
        line += f"\nStudents' probabilities are {extent}averaged over the uncertainty of the estimates"
    return line


def summary_lines(
    facts: LCDMFacts, item_models: Iterable[str], attributes: pd.DataFrame, classes: pd.DataFrame, of_fit: str
) -> list[str]:
    """What was fitted, how well it fits (`of_fit`), and what it finds."""
    title = " and ".join(ITEM_MODELS[name].title for name in dict.fromkeys(item_models))
    left_out = f" ({facts['n_excluded']:,} left out)" if facts["n_excluded"] else ""
    partial = f" ({n} with partial credit)" if (n := facts["n_partial_credit_items"]) else ""
    hierarchy = f" with {', '.join(facts['hierarchy'])}" if facts["hierarchy"] else ""
    lines = [
        f"{title}: {facts['n_students']:,} students{left_out}, {facts['n_items']} items{partial}, "
        f"{len(attributes)} attributes, {facts['structure']} structure{hierarchy}",
        f"Log-likelihood {facts['log_likelihood']:,.2f} with {facts['n_parameters']:,} parameters; "
        f"AIC {facts['aic']:,.1f}, BIC {facts['bic']:,.1f}",
        _method(facts),
        of_fit,
        f"Identifiability: {facts['identifiability']}. {facts['identifiability_reason']}",
        "",
        attribute_lines(attributes),
        "",
    ]
    commonest = classes.nlargest(4, "proportion")
    commonest = commonest.loc[commonest["status"] != "undetermined", ["profile", "proportion"]]
    if len(commonest):
        lines.append("Commonest profiles: " + ", ".join(f"{label} {share:.1%}" for label, share in commonest.values))
    if np.isfinite(accuracy := facts["profile_accuracy"]):
        lines.append(f"The most likely profile is right for an estimated {accuracy:.1%} of students")
    return lines
