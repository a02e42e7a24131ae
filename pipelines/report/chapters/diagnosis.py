"""The chapter on mastery."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from mixdiag.plots.diagnosis import is_undetermined, is_unidentified, mastery_rates
from mixdiag.plots.phrases import when
from pipelines.report.blocks import Block, Chapter, Heading, Paragraph, Results, table
from pipelines.report.chapters import model_fit
from pipelines.report.wording import counted, joined, names, number, percent, quoted, sentences, span

_MODELS = {
    "lcdm": "log-linear cognitive diagnosis model (LCDM; Henson et al., 2009)",
    "dina": "DINA model (see Rupp et al., 2010)",
    "dino": "DINO model (see Rupp et al., 2010)",
    "nida": "NIDA model (see Rupp et al., 2010)",
    "crum": "compensatory reparameterised unified model (C-RUM; see Rupp et al., 2010)",
    "rrum": "reduced reparameterised unified model (see Rupp et al., 2010)",
    "mixed": "log-linear cognitive diagnosis family (Henson et al., 2009), with a model chosen for each item",
}
_ERRORS = {
    "observed": "observed information",
    "outer-product": "outer product of the scores",
    "robust": "sandwich estimator",
}
_LISTED_SKILLS = 5
_WEAK_ITEM = 0.2
_RATES = {"attribute": "Skill", "mastery_rate": "Mastered|.1%", "lower": "From|.1%", "upper": "To|.1%"}
_QUALITY = ["classified_masters", "accuracy", "consistency", "reliability"]
_WALD = {"estimate": "Estimate|2", "se": "SE|2", "p_value": "p|p", "status": "Status"}


def chapter(results: Results) -> Chapter:
    facts = results.facts
    skills = mastery_rates(results.tables["attributes"], facts)
    skills.loc[skills["mastery_rate"].isna(), _QUALITY] = float("nan")
    return Chapter(
        title="Skills and mastery",
        analysed=f"{counted(facts['n_students'], 'student')}, {counted(facts['n_items'], 'item')}",
        findings=[
            _rates(skills),
            _profiles(results),
            _accuracy(skills, facts),
            _weak_items(results.tables["items"]),
            model_fit.finding(facts),
            model_fit.dif_finding(facts),
        ],
        cautions=list(facts["undetermined"].values()),
        blocks=list(_blocks(results, skills)),
        methods=_methods(facts),
    )


def _rates(skills: pd.DataFrame) -> str:
    known, open_ = skills.dropna(subset="mastery_rate"), skills.loc[skills["mastery_rate"].isna(), "attribute"]
    ranked = known.sort_values("mastery_rate", ascending=False, kind="stable")
    rates = [(percent(row.mastery_rate), quoted(row.attribute)) for row in ranked.itertuples()]
    found = ""
    if len(rates) > _LISTED_SKILLS:
        found = "Estimated mastery runs from {} of students for {} down to {} for {}.".format(*rates[0], *rates[-1])
    elif rates:
        first = "An estimated {} of students have mastered {}".format(*rates[0])
        found = joined([first, *map(" ".join, rates[1:])]) + "."
    return sentences(found, len(open_) and f"The data do not determine how many have mastered {names(open_)}.")


def _in_words(profile: str, skills: list[str]) -> str:
    digits = profile.strip("[]")
    mastered, unknown = ([skill for skill, digit in zip(skills, digits, strict=True) if digit == d] for d in "1?")
    if unknown:
        return f"{', '.join(mastered) or 'none'}; open: {', '.join(unknown)}"
    return "all" if len(mastered) == len(skills) else ", ".join(mastered) or "none"


def _profiles(results: Results) -> str:
    facts, classes = results.facts, results.tables["classes"]
    if (
        is_unidentified(facts)
        or facts["undetermined"]
        or is_undetermined(classes).any()
        or len(facts["attributes"]) < 2
    ):
        return ""
    every, none = (classes.loc[~classes["profile"].str.contains(digit), "proportion"].sum() for digit in "01")
    return f"An estimated {percent(every)} have mastered every skill, and {percent(none)} none."


def _accuracy(skills: pd.DataFrame, facts: Mapping[str, Any]) -> str:
    if facts["undetermined"] or is_unidentified(facts) or (accuracy := skills["accuracy"].dropna()).empty:
        return ""
    if facts["few_students"]:
        return "There are too few students to say how often the verdicts on skills are right."
    whole = when(len(accuracy) > 1, f", and the whole profile for {percent(facts['profile_accuracy'])}")
    return f"If the model holds, the verdict on a skill is right for {span(accuracy, percent)} of students{whole}."


def _weak_items(items: pd.DataFrame) -> str:
    weak = items[(items["discrimination"] < _WEAK_ITEM) & ~is_undetermined(items)].sort_values("discrimination")
    if weak.empty:
        return ""
    gap, items_named = f"{100 * _WEAK_ITEM:.0f} percentage points", names(weak["item"], 4)
    return f"On {counted(len(weak), 'item')}, masters do less than {gap} better than non-masters: {items_named}."


def _masked(rows: pd.DataFrame, *columns: str) -> pd.DataFrame:
    """Without the estimates that are one of many that fit equally well, and without the usual status."""
    if rows.empty:
        return rows
    blanks = {name: rows[name].mask(is_undetermined(rows)) for name in columns}
    return rows.assign(**blanks, status=rows["status"].replace("estimated", ""))


def _blocks(results: Results, skills: pd.DataFrame) -> Iterator[Block]:
    facts, tables = results.facts, results.tables
    yield Paragraph(f"Identifiability: {facts['identifiability']}. {facts['identifiability_reason']}")
    yield from results.figures("mastery")
    columns = {"n_items": "Items|0", "classified_masters": "Called masters|.1%", "accuracy": "Accuracy|2"}
    columns |= {"consistency": "Consistency|2", "reliability": "Reliability|2"}
    note = (
        "From and To are a 95% interval; where no rate is given, they are its bounds. Accuracy is the chance that a "
        "verdict is right, and consistency that a second, like test would repeat it."
    )
    yield from table("Mastery and reliability", skills, _RATES | columns, note=note)
    if "groups" in tables:
        yield from results.figures("mastery_by_group")
        yield from table("Mastery by group", mastery_rates(tables["groups"], facts), {"group": "Group"} | _RATES)
    columns = {"group": "Group", "attribute": "Skill", "term": "Term"} | _WALD
    yield from table("What mastery depends on, in log-odds", _masked(results.table("structure"), "estimate"), columns)

    yield Heading("Profiles")
    yield from results.figures("profiles")
    classes = _masked(tables["classes"].sort_values("proportion", ascending=False, kind="stable"), "proportion")
    classes["skills"] = classes["profile"].head(400).map(lambda profile: _in_words(profile, facts["attributes"]))
    columns = {"profile": "Profile", "skills": "Skills mastered", "proportion": "Share|.1%", "se": "SE|.1%"}
    yield from table("Every profile", classes, columns | {"n_most_likely": "Most likely for|0", "status": "Status"})
    columns = {"attribute": "Skill", "other": "With", "correlation": "Tetrachoric correlation|2", "status": "Status"}
    yield from table("How skills go together", _masked(tables["correlations"], "correlation"), columns)

    yield Heading("Items")
    yield from results.figures("items")
    columns = {"item": "Item", "attributes": "Requires", "n_responses": "Answers|0", "mean_score": "Mean|2"}
    columns |= {"guess": "Guess|2", "slip": "Slip|2", "discrimination": "1 − guess − slip|2"}
    items = _masked(tables["items"], "guess", "slip", "discrimination")
    note = "Guess is the chance of full credit with none of the required skills, and slip of missing it with all."
    yield from table(
        "Q-matrix and item statistics", items, columns | model_fit.ITEM_FIT | {"status": "Status"}, note=note
    )
    columns = {"item": "Item"} | ({"step": "Step|0"} if facts["n_partial_credit_items"] else {}) | {"term": "Term"}
    note = "A parameter on a boundary has no test; one that is undetermined has no estimate here."
    yield from table("Item parameters", _masked(tables["parameters"], "estimate"), columns | _WALD, note=note)
    if len(changes := results.table("qmatrix_validation")):
        columns = {"item": "Item", "attributes": "Requires", "suggested": "Suggested", "bic_gain": "Gain in BIC|1"}
        yield from table("Changes to the Q-matrix that the data suggest", changes[changes["bic_gain"] > 0], columns)

    yield Heading("Fit")
    yield from model_fit.blocks(results)


def _methods(facts: Mapping[str, Any]) -> str:
    settings, n_starts = facts["settings"], len(facts["start_objectives"])
    dropped = [f"{joined(terms)} of {item}" for item, terms in dict(settings.get("drop") or {}).items()]
    structure = facts["structure"] + when(facts["structure"] == "higher-order", " (de la Torre & Douglas, 2004)")
    return sentences(
        f"The responses of {counted(facts['n_students'], 'student')} to {counted(facts['n_items'], 'item')} measuring "
        f"{counted(len(facts['attributes']), 'attribute')} were analysed with the {_MODELS[facts['model']]}.",
        f"The attribute structure was {structure}"
        + when(facts["hierarchy"], f", under the hierarchy {joined(facts['hierarchy'], 30)}")
        + when(facts["groups"], f", with separate proportions by {facts['groups']}")
        + when(facts["covariates"], f", with mastery regressed on {joined(facts['covariates'], 30)}")
        + ".",
        settings.get("order") and f"Item terms involved at most {counted(settings['order'], 'attribute')}.",
        dropped and f"These terms were dropped: {joined(dropped, 30)}.",
        settings.get("fixed") and "Item parameters from an earlier calibration were held fixed.",
        "Blank responses were treated as not administered.",
        facts["n_partial_credit_items"]
        and f"Partial credit ({counted(facts['n_partial_credit_items'], 'item')}) was modelled as sequential steps.",
        "Estimation was by marginal maximum likelihood"
        + when(facts["prior"], f", penalised by a prior of weight {number(facts['prior'], 1)}")
        + f", {'with' if facts['monotone'] else 'without'} monotonicity constraints, using accelerated EM from "
        + f"{counted(n_starts, 'start')}"
        + when(n_starts > 1, f", of which {facts['starts_at_best']} reached the best value")
        + ("." if facts["converged"] else "; it did not converge."),
        facts["weights"] and f"Students were weighted by {facts['weights']}.",
        f"Standard errors came from the {_ERRORS[facts['standard_errors']]}"
        + when(facts["cluster"], f", clustered by {facts['cluster']}")
        + ".",
        {"identified": "The model was identified.", "not identified": "The model was not identified."}.get(
            facts["identifiability"], "Whether the model was identified could not be decided."
        ),
        "Reliability is the tetrachoric correlation between two replications (Templin & Bradshaw, 2013).",
        model_fit.methods(facts),
    )
