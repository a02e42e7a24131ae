"""The chapter on mastery."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pandas as pd

from mixdiag.core.cautions import Caution, Concern
from mixdiag.plots.diagnosis import is_undetermined, mastery_rates, rate_in_words
from mixdiag.plots.wording import (
    counted,
    joined,
    names,
    number,
    percent,
    percent_range,
    profile_in_words,
    quoted,
    sentences,
    span,
    when,
)
from pipelines.report.blocks import Block, Chapter, Heading, Headline, Paragraph, Point, table
from pipelines.report.chapters import checks, groups
from pipelines.report.item_faults import WEAK_ITEM, is_uncertain
from pipelines.report.references import cited_model
from pipelines.report.results import Results
from pipelines.report.verdicts import accuracies, is_open, used_writing

if TYPE_CHECKING:
    from mixdiag.diagnosis.reporting.facts import LCDMFacts

_ERRORS = {
    "observed": "observed information",
    "outer-product": "outer product of the scores",
    "robust": "sandwich estimator",
    "posterior": "posterior distribution",
}
_LISTED_SKILLS = 5
_PROFILES_IN_WORDS = 400
_QUALITY = ["classified_masters", "accuracy", "consistency", "reliability"]
_WALD = {"estimate": "Estimate|2", "se": "SE|2", "p_value": "p|p", "status": "Status"}


def chapters(results: "Results[LCDMFacts]") -> Iterator[Chapter]:
    facts, skills = results.facts, _skill_table(results)
    yield Chapter(
        title="Skills and mastery",
        analysed=f"{counted(facts['n_students'], 'student')}, {counted(facts['n_items'], 'item')}",
        headline=_headline(results, skills),
        second_headline=groups.mastery_headline(results),
        findings=[
            *groups.mastery_findings(results),
            _profiles(results),
            _accuracy(results),
            checks.dif_finding(results),
            Point(_weak_items(results.tables["items"])),
            checks.finding(facts),
        ],
        cautions=[Caution(Concern.IDENTIFICATION, reason) for reason in facts["undetermined"].values()],
        blocks=list(_blocks(results, skills)),
        methods=_methods(results),
    )


def _skill_table(results: "Results[LCDMFacts]") -> pd.DataFrame:
    """The attributes, with blanks for all that an undetermined rate would make arbitrary."""
    skills = mastery_rates(results.tables["attributes"])
    is_blank = skills["mastery_rate"].isna()
    skills = skills.assign(**{name: skills[name].mask(is_blank) for name in _QUALITY if name in skills})
    return skills.assign(interval=list(map(percent_range, skills["lower"], skills["upper"])))


def _headline(results: "Results[LCDMFacts]", skills: pd.DataFrame) -> Headline:
    caption = sentences(
        f"From {counted(results.facts['n_students'], 'student')}.",
        skills.dropna(subset="mastery_rate")["lower"].notna().any() and "Lines and brackets are 95% intervals.",
        skills["mastery_rate"].isna().any() and "A line without a dot spans all the rates that fit the data.",
        _accuracy(results),
    )
    question = "How many students have mastered each skill?"
    return Headline(question, _rates(skills), next(results.figures("mastery"), None), caption)


def _rates(skills: pd.DataFrame) -> str:
    is_blank = skills["mastery_rate"].isna()
    ranked = skills[~is_blank].sort_values("mastery_rate", ascending=False, kind="stable")
    rates = [
        (rate_in_words(row.mastery_rate, row.lower, row.upper), quoted(row.attribute)) for row in ranked.itertuples()
    ]
    found = ""
    if len(rates) > _LISTED_SKILLS:
        found = "Estimated mastery runs from {} of students for {} down to {} for {}.".format(*rates[0], *rates[-1])
    elif rates:
        first = "An estimated {} of students have mastered {}".format(*rates[0])
        found = joined([first, *map(" ".join, rates[1:])]) + "."
    return sentences(
        found,
        ranked["lower"].notna().any() and "Brackets hold 95% intervals.",
        is_blank.any() and f"The data do not determine how many have mastered {names(skills['attribute'][is_blank])}.",
    )


def _profiles(results: "Results[LCDMFacts]") -> str:
    facts, classes = results.facts, results.tables["classes"]
    if is_open(facts) or is_undetermined(classes).any() or len(facts["attributes"]) < 2:
        return ""
    every, none = (classes.loc[~classes["profile"].str.contains(digit), "proportion"].sum() for digit in "01")
    return f"An estimated {percent(every)} have mastered every skill, and {percent(none)} none."


def _accuracy(results: "Results[LCDMFacts]") -> str:
    facts, skills = results.facts, accuracies(results)
    if is_open(facts) or facts.get("few_students") or (accuracy := skills["accuracy"].dropna()).empty:
        return ""
    return f"If the model holds, the verdict on a skill is right for {span(accuracy, percent)} of students."


def _weak_items(items: pd.DataFrame) -> str:
    weak = items[(items["discrimination"] < WEAK_ITEM) & ~is_uncertain(items)].sort_values("discrimination")
    if weak.empty:
        return ""
    gap, items_named = f"{100 * WEAK_ITEM:.0f} percentage points", names(weak["item"], 4)
    return f"On {counted(len(weak), 'item')}, masters do less than {gap} better than non-masters: {items_named}."


def _masked(rows: pd.DataFrame, *columns: str) -> pd.DataFrame:
    """Without the estimates that are one of many that fit equally well, and without the usual status."""
    if rows.empty:
        return rows
    blanks = {name: rows[name].mask(is_undetermined(rows)) for name in columns}
    return rows.assign(**blanks, status=rows["status"].replace("estimated", ""))


def _mastery_blocks(results: "Results[LCDMFacts]", skills: pd.DataFrame) -> Iterator[Block]:
    yield from results.figures("mastery")
    columns = {"attribute": "Skill", "mastery_rate": "Mastered|%", "interval": "95% interval|n", "n_items": "Items|0"}
    columns |= {"classified_masters": "Called masters|%", "accuracy": "Accuracy|%", "consistency": "Consistency|%"}
    columns |= {"n_no_verdict": "No verdict|0"} if skills.get("n_no_verdict", pd.Series()).any() else {}
    note = sentences(
        "Mastered is the estimated share, in which an unsure student counts in part. Called masters counts whole "
        "verdicts, and so can differ.",
        "Accuracy is the chance that a verdict is right.",
        used_writing(results.facts) and "All of this table is from the items alone, without the writing.",
        "consistency" in skills and "Consistency is the chance that a second, like test would repeat it.",
        skills["mastery_rate"].isna().any() and "Where no rate is given, the interval is its bounds.",
    )
    yield from table("Mastery and reliability", skills, columns | {"reliability": "Reliability|2"}, note=note)


def _blocks(results: "Results[LCDMFacts]", skills: pd.DataFrame) -> Iterator[Block]:
    facts, tables = results.facts, results.tables
    if not is_open(facts) and len(skills) > 1:
        yield from results.figures("profiles")
    yield Heading("Mastery rates", "with the accuracy and reliability of verdicts")
    yield from _mastery_blocks(results, skills)
    yield Paragraph(f"Identifiability: {facts['identifiability']}. {facts['identifiability_reason']}")
    yield from groups.mastery_blocks(results)

    yield Heading("Profiles", "which skills go together")
    if is_open(facts) or len(skills) == 1:
        yield from results.figures("profiles")
    classes = _masked(tables["classes"].sort_values("proportion", ascending=False, kind="stable"), "proportion")
    classes["skills"] = (
        classes["profile"].head(_PROFILES_IN_WORDS).map(lambda code: profile_in_words(code, facts["attributes"]))
    )
    columns = {
        "skills": "Skills mastered",
        "profile": "Code",
        "proportion": "Share|%",
        "se": "SE|.1%",
        "status": "Status",
    }
    note = sentences(
        f"The digits of a code stand for {joined(facts['attributes'], 40)}, in that order: 1 is mastered, 0 is not"
        + when(classes["profile"].str.contains("?", regex=False).any(), ", and ? cannot be told")
        + ".",
        not is_open(facts)
        and facts.get("profile_accuracy")
        and f"The whole profile is right for {percent(facts['profile_accuracy'])} of students.",
    )
    yield from table("Every profile", classes, columns, note=note)
    columns = {"attribute": "Skill", "other": "With", "correlation": "Tetrachoric correlation|2", "status": "Status"}
    yield from table("How skills go together", _masked(tables["correlations"], "correlation"), columns)
    columns = {"group": "Group", "attribute": "Skill", "term": "Term"} | _WALD
    note = "Each coefficient holds given the skills before it, so it is no effect on the share who master."
    structure = _masked(results.table("structure"), "estimate")
    yield from table("Parameters of the attribute structure, in log-odds", structure, columns, note=note, folded=True)

    yield Heading("Items", "chances of success, statistics and parameters")
    yield from _item_blocks(results)
    yield from checks.blocks(results)


def _item_blocks(results: "Results[LCDMFacts]") -> Iterator[Block]:
    facts, tables = results.facts, results.tables
    yield from results.figures("items")
    columns = {"item": "Item", "attributes": "Requires", "n_responses": "Answers|0", "mean_score": "Mean|2"}
    columns |= {"guess": "Guess|2", "slip": "Slip|2", "discrimination": "Quality|2"}
    items = checks.with_misfit(_masked(tables["items"], "guess", "slip", "discrimination"))
    note = (
        "Guess is the chance of full credit with none of the required skills, and slip of missing it with all. "
        "Quality is 1 − guess − slip."
    )
    yield from table("Q-matrix and item statistics", items, columns | checks.ITEM_FIT | {"status": "Status"}, note=note)
    columns = {"item": "Item"} | ({"step": "Step|0"} if facts["n_partial_credit_items"] else {}) | {"term": "Term"}
    note = "In log-odds. A parameter on a boundary has no test; one that is undetermined has no estimate here."
    parameters = _masked(tables["parameters"], "estimate")
    yield from table("Item parameters", parameters, columns | _WALD, note=note, folded=True)
    if len(changes := results.table("qmatrix_validation")):
        columns = {"item": "Item", "attributes": "Requires", "suggested": "Suggested", "bic_gain": "Gain in BIC|1"}
        yield from table("Changes to the Q-matrix that the data suggest", changes[changes["bic_gain"] > 0], columns)


def _methods(results: "Results[LCDMFacts]") -> str:
    facts, settings = results.facts, results.settings
    dropped = [f"{joined(terms)} of {item}" for item, terms in dict(settings.get("drop") or {}).items()]
    structure = facts["structure"] + when(facts["structure"] == "higher-order", " (de la Torre & Douglas, 2004)")
    return sentences(
        f"The responses of {counted(facts['n_students'], 'student')} to {counted(facts['n_items'], 'item')} measuring "
        f"{counted(len(facts['attributes']), 'attribute')} were analysed with the "
        f"{cited_model(facts['model'])}.",
        f"The attribute structure was {structure}"
        + when(facts["hierarchy"], f", under the hierarchy {joined(facts['hierarchy'], 30)}")
        + when(facts["groups"], f", with separate proportions by {facts['groups']}")
        + when(facts["covariates"], f", with mastery regressed on {joined(facts['covariates'], 30)}")
        + ".",
        settings.get("order") and f"Item terms involved at most {counted(settings['order'], 'attribute')}.",
        dropped and f"These terms were dropped: {joined(dropped, 30)}.",
        settings.get("fixed") and "Item parameters from an earlier calibration were held fixed.",
        "Blank responses were treated as not administered.",
        "option" in results.tables["probabilities"]
        and "Wrong options counted as evidence, as in the multiple-choice DINA model (de la Torre, 2009).",
        "option" not in results.tables["probabilities"]
        and facts["n_partial_credit_items"]
        and f"Partial credit ({counted(facts['n_partial_credit_items'], 'item')}) was modelled as sequential steps "
        "(Ma & de la Torre, 2016).",
        _estimation(facts),
        not facts.get("replicate_method")
        and facts["standard_errors"] in _ERRORS
        and f"Standard errors came from the {_ERRORS[facts['standard_errors']]}.",
        "se_sampling" in results.tables["attributes"]
        and "Standard errors of mastery rates, differences and effects also included the variance between local "
        "maxima, each weighted by its chance of being the highest in another sample (after Vuong, 1989).",
        groups.design_methods(facts),
        groups.mastery_methods(results),
        (facts["groups"] or facts["covariates"])
        and f"Background {'also entered' if facts.get('use_background') else 'did not enter'} students’ verdicts.",
        {"identified": "The model was identified.", "not identified": "The model was not identified."}.get(
            facts["identifiability"], "Whether the model was identified could not be decided."
        ),
        "Reliability is the tetrachoric correlation between two replications (Templin & Bradshaw, 2013).",
        "qmatrix_validation" in results.tables
        and "Other Q-matrix entries were sought from the data (cf. de la Torre & Chiu, 2016) and judged by BIC "
        "(Schwarz, 1978).",
        checks.methods(results),
    )


def _estimation(facts: "LCDMFacts") -> str:
    constraints = f"{'with' if facts['monotone'] else 'without'} monotonicity constraints"
    ending = "." if facts["converged"] else "; it did not converge."
    averaged = when(
        facts.get("averaged"),
        " Each student’s probabilities of mastery, and the accuracy of verdicts, were averaged"
        f"{when(facts.get('averaged', 1) < 1, ' in part')} over the posterior of the parameters.",
    )
    if facts.get("method") == "bayes":
        return (
            f"Estimation was Bayesian, by Metropolis-within-Gibbs sampling in two or more chains, {constraints} and "
            f"with hierarchical priors for the items{ending} Estimates are posterior means; the log-likelihood and the "
            f"information criteria are those at the maximum.{averaged}"
        )
    n_starts = len(facts["start_objectives"])
    return (
        "Estimation was by marginal maximum likelihood"
        + when(facts["prior"], f", penalised by a prior of weight {number(facts['prior'], 1)}")
        + f", {constraints}, using accelerated EM (Jamshidian & Jennrich, 1997) from {counted(n_starts, 'start')}"
        + when(n_starts > 1, f", of which {facts['starts_at_best']} reached the best value")
        + ending
        + averaged
    )
