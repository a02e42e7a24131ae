"""The chapter on ability."""

from collections.abc import Mapping
from typing import Any

from mixdiag.plots.phrases import when
from pipelines.report.blocks import Chapter, Results, table
from pipelines.report.chapters import model_fit
from pipelines.report.wording import counted, number, quoted, sentences

_MODELS = {
    "rasch": "Rasch model",
    "2pl": "two-parameter logistic model",
    "3pl": "three-parameter logistic model",
    "pcm": "partial-credit model",
    "gpcm": "generalised partial-credit model",
}


def chapter(results: Results) -> Chapter:
    facts, items = results.facts, results.tables["items"]
    known = items.dropna(subset=["difficulty", "difficulty_se"]).sort_values("difficulty", kind="stable")
    columns = {"item": "Item", "difficulty": "Difficulty|2", "difficulty_se": "SE|2"}
    columns |= {"discrimination": "Discrimination|2"} if items["discrimination"].nunique() > 1 else {}
    columns |= {"guessing": "Guessing|2"}
    columns |= {name: f"Threshold {name[10:]}|2" for name in items.filter(regex=r"^threshold_\d+$")}
    columns |= {"infit": "Infit|2", "outfit": "Outfit|2"} | model_fit.ITEM_FIT
    return Chapter(
        title="Ability",
        analysed=f"{counted(facts['n_students'], 'student')}, {counted(facts['n_items'], 'item')}",
        findings=[
            sentences(
                f"As a measure of one ability ({_MODELS[facts['model']]}), the test has a reliability of "
                f"{number(facts['eap_reliability'])}.",
                len(known) > 1
                and "Its easiest item is {} and its hardest {}.".format(*map(quoted, known["item"].iloc[[0, -1]])),
            ),
            model_fit.finding(facts),
            model_fit.dif_finding(facts),
        ],
        blocks=[
            *results.figures("students_and_items", "curves"),
            *table("Item parameters", items, columns, note="Infit and outfit are 1 for an item that fits."),
            *model_fit.blocks(results),
        ],
        methods=_methods(facts, has_partial_credit=items["max_score"].max() > 1),
    )


def _methods(facts: Mapping[str, Any], *, has_partial_credit: bool) -> str:
    settings = facts["settings"]
    return sentences(
        f"The {_MODELS[facts['model']]} was fitted to {counted(facts['n_students'], 'student')} and "
        f"{counted(facts['n_items'], 'item')} by {facts['method']} maximum likelihood"
        + when(
            facts["method"] == "marginal",
            f", with a normal ability distribution on {facts['n_nodes']} quadrature nodes",
        )
        + ("." if facts["converged"] else "; it did not converge."),
        facts["model"] == "3pl" and "Slopes and guessing parameters had weak priors.",
        has_partial_credit
        and "Scores above 1 kept their partial credit, with adjacent-category logits (Masters, 1982).",
        settings.get("weights") and "Sampling weights were used.",
        settings.get("cluster") and "Standard errors were cluster-robust.",
        "Abilities were estimated as posterior means (EAP) and by weighted likelihood.",
        model_fit.methods(facts),
    )
