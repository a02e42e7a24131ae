"""The chapter on writing as evidence of mastery."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mixdiag.plots.wording import counted, joined, names, number, percent, quoted, sentences, when
from pipelines.report.blocks import Block, Chapter, Heading, Paragraph, Point, Weight, table
from pipelines.report.results import Results


def chapters(results: Results) -> Iterator[Chapter]:
    if (gain := results.tables.get("writing_gain")) is None:
        return
    yield Chapter(
        title="Writing as evidence",
        findings=[_main_finding(gain), *_other_findings(results, gain)],
        blocks=list(_blocks(results, gain)),
        methods=_methods(results, gain),
    )


def _main_finding(gain: pd.DataFrame) -> Point:
    used = gain[gain["status"] == "used"]
    if used.empty:
        return Point(f"Writing is not used ({'; '.join(gain['status'].unique())}). Verdicts rest on the items alone.")
    gains = [
        f"from {percent(row.accuracy_items)} to {percent(row.accuracy_with_writing)} for {quoted(row.attribute)}"
        for row in used.itertuples()
        if percent(row.accuracy_items) != percent(row.accuracy_with_writing)
    ]
    effect = f"raises their accuracy {joined(gains, 3)}" if gains else "adds little to their accuracy"
    return Point(f"The verdicts also use the students’ writing, which {effect}.", Weight.DECISIVE)


def _other_findings(results: Results, gain: pd.DataFrame) -> Iterator[str]:
    facts, used = results.facts, gain[gain["status"] == "used"]
    for row in used.itertuples():
        yield (
            f"For {quoted(row.attribute)}, writing is worth about {counted(row.items_worth, 'more item')}, and it "
            f"changed {counted(row.n_changed, 'verdict')}. The texts’ length alone would make the accuracy "
            f"{percent(row.accuracy_length_only)}."
        )
    if len(used) and len(idle := gain[gain["status"] == "adds nothing"]):
        yield f"Writing says nothing of its own about {names(idle['attribute'])}."
    if len(used) and "writing_fairness" not in results.tables:
        yield "Whether writing favours a group was not tested. Name the groups with --dif."
    if (rated := results.tables.get("writing_agreement")) is not None:
        yield f"Predicted scores agree with the raters’ at a cross-validated kappa of {number(rated['kappa'].mean())}."
    if listed := facts["n_texts_listed"]:
        yield f"A person should read {counted(listed, 'text')}, which writing_review.csv lists with the reason."


def _blocks(results: Results, gain: pd.DataFrame) -> Iterator[Block]:
    yield from results.figures("writing_gain")
    yield Heading("The gain", "as the model claims it, and on responses that were held out")
    columns = {"attribute": "Skill", "status": "Writing", "accuracy_items": "Items alone|.1%"}
    columns |= {"accuracy_length_only": "With length|.1%", "accuracy_with_writing": "With writing|.1%"}
    columns |= {"items_worth": "Worth, in items|1", "n_changed": "Verdicts changed|0"}
    yield from table("Accuracy of the verdicts", gain, columns)
    columns = {"attribute": "Skill", "held_out_items": "Other items|.1%", "held_out_length_only": "With length|.1%"}
    columns |= {"held_out_with_writing": "With writing|.1%", "held_out_gain": "Gain|pp"}
    note = "Each item’s responses were predicted without that item. This does not assume that the model is right."
    yield from table(
        "Variance of held-out responses that is predicted",
        gain,
        columns | {"lower": "From|pp", "upper": "To|pp"},
        note=note,
    )
    if (patterns := results.tables.get("writing_patterns")) is not None:
        yield Heading("Patterns", "the wording that carries the evidence")
        yield from results.figures("writing_patterns")
        columns = {"attribute": "Skill", "prompt": "Prompt", "pattern": "Wording", "log_odds": "Log-odds|2"}
        yield from table("Telling words and pairs", patterns, columns | {"n_students": "Students"}, folded=True)
    if (fairness := results.tables.get("writing_fairness")) is not None:
        yield Heading("Fairness", f"between the groups of {quoted(results.facts['writing_groups'])}")
        columns = {"attribute": "Skill", "evidence": "Evidence", "group": "Group", "reference": "Against"}
        columns |= {"difference": "Log-odds|2", "lower": "From|2", "upper": "To|2", "p_adjusted": "Adjusted p|p"}
        yield from table("Evidence from writing, at equal mastery", fairness, columns | {"is_unfair": "Withheld"})
    if (rated := results.tables.get("writing_agreement")) is not None:
        yield Heading("Predicted scores", "beside the raters’")
        columns = {"prompt": "Prompt", "n_answers": "Answers", "n_rated": "Rated", "kappa": "Quadratic kappa|2"}
        yield from table("Cross-validated agreement", rated, columns | {"exact": "Same score|%", "rmse": "Error|2"})
        yield Paragraph("predicted_scores.csv has each answer’s, and rate_next.csv those that a rater should see next.")


def _methods(results: Results, gain: pd.DataFrame) -> str:
    facts, used = results.facts, gain.loc[gain["status"] == "used", "attribute"]
    return sentences(
        f"The writing of {counted(facts['n_writers'], 'student')} was tried as further evidence of mastery.",
        "Without pasted, disordered and off-topic stretches, each text’s length and n-grams predicted the "
        "probabilities from the items by ridge regression (Hoerl & Kennard, 1970), cross-fitted in ten folds.",
        "The predictions"
        + when("writing_agreement" in results.tables, ", with raters’ scores or their predictions,")
        + " entered a latent regression (Dayton & Macready, 1988) whose only outcome was the item responses.",
        "writing_fairness" in results.tables
        and f"The evidence was compared between the groups of {quoted(facts['writing_groups'])} at equal mastery.",
        f"It was used for {names(used, 30)}, and moved the odds of mastery by a factor of at most "
        f"{np.exp(facts['writing_bound']):.0f}."
        if len(used)
        else "It was used for no skill.",
        "Mastery rates, item parameters and effects on topics rest on the items alone.",
    )
