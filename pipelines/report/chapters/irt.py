"""The chapter on ability."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pandas as pd

from mixdiag.plots.comparison import model_title
from mixdiag.plots.wording import counted, joined, number, quoted, sentences, when
from pipelines.report.blocks import Block, Chapter, Heading, Headline, table
from pipelines.report.chapters import checks, groups
from pipelines.report.references import cited_model
from pipelines.report.results import Results

if TYPE_CHECKING:
    from mixdiag.irt.reporting.facts import IRTFacts


def chapters(results: "Results[IRTFacts]") -> Iterator[Chapter]:
    facts, items = results.facts, results.tables["items"]
    known = items.dropna(subset=["difficulty", "difficulty_se"]).sort_values("difficulty", kind="stable")
    answer = sentences(
        f"As a measure of one ability ({model_title(facts['model'])} model), the test has a reliability of "
        f"{number(facts['eap_reliability'])}.",
        len(known) > 1
        and "Its easiest item is {} and its hardest {}.".format(*map(quoted, known["item"].iloc[[0, -1]])),
    )
    figure = next(results.figures("students_and_items"), None)
    yield Chapter(
        title="Ability",
        analysed=f"{counted(facts['n_students'], 'student')}, {counted(facts['n_items'], 'item')}",
        headline=Headline("How well does the test measure one ability?", answer, figure, answer),
        findings=[*groups.ability_findings(results), checks.dif_finding(results), checks.finding(facts)],
        blocks=list(_blocks(results, items)),
        methods=_methods(results),
        yields_to=["lcdm", "growth"],
    )


def _blocks(results: "Results[IRTFacts]", items: pd.DataFrame) -> Iterator[Block]:
    yield Heading("Students and items", "on one scale, with the test’s precision")
    yield from results.figures("students_and_items", "curves")
    columns = {"item": "Item", "difficulty": "Difficulty|2", "difficulty_se": "SE|2"}
    columns |= {"discrimination": "Discrimination|2"} if items["discrimination"].nunique() > 1 else {}
    columns |= {"guessing": "Guessing|2"}
    columns |= {
        name: f"Threshold {name.removeprefix('threshold_')}|2" for name in items.filter(regex=r"^threshold_\d+$")
    }
    columns |= {"infit": "Infit|2", "outfit": "Outfit|2"} | checks.ITEM_FIT
    columns |= {"status": "Status"} if results.facts.get("n_fixed_items") else {}
    note = "Infit and outfit are 1 for an item that fits."
    yield from table("Item parameters on one ability", checks.with_misfit(items), columns, note=note)
    yield from groups.ability_blocks(results)
    yield from checks.blocks(results)


def _methods(results: "Results[IRTFacts]") -> str:
    facts = results.facts
    return sentences(
        f"The {cited_model(facts['model'])} was fitted to {counted(facts['n_students'], 'student')} and "
        f"{counted(facts['n_items'], 'item')} by {facts['method']} maximum likelihood"
        + when(
            facts["method"] == "marginal",
            f" (Bock & Aitkin, 1981), with a normal ability distribution on {facts['n_nodes']} quadrature nodes",
        )
        + ("." if facts["converged"] else "; it did not converge."),
        facts["model"] == "3pl" and "Slopes and guessing parameters had weak priors.",
        results.tables["items"]["max_score"].max() > 1
        and "Scores above 1 kept their partial credit, with adjacent-category logits (Masters, 1982).",
        facts.get("forms_differ") and "Each linked form had its own ability distribution.",
        facts.get("groups") and f"Each group of {quoted(facts['groups'])} had its own ability distribution.",
        facts.get("covariates") and f"Ability was regressed on {joined(facts['covariates'], 30)}.",
        facts.get("n_fixed_items") and f"{counted(facts['n_fixed_items'], 'item')} kept an earlier calibration.",
        groups.design_methods(facts),
        "Abilities were estimated as posterior means (Bock & Mislevy, 1982) and by weighted likelihood (Warm, 1989).",
        "plausible_values" in results.student_tables and "Plausible values were drawn (Mislevy, 1991).",
        checks.methods(results),
    )
