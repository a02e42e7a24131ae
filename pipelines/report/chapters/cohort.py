"""The chapter on new students, essays or items that a saved model has scored."""

from collections.abc import Iterator

from mixdiag.plots.wording import counted, names, percent, sentences
from pipelines.report.blocks import Block, Chapter, Heading, Headline, Point, Weight, table
from pipelines.report.chapters import other
from pipelines.report.references import cited_model
from pipelines.report.results import Results


def chapters(results: Results) -> Iterator[Chapter]:
    sizes, is_diagnosis = other.sizes(results), results.facts.get("model_kind") == "lcdm"
    applied = sizes and f"A saved model was applied to {sizes}."
    figure = next(results.figures("verdicts"), None)
    caption = sentences(applied, figure and figure.chart.description)
    yield Chapter(
        title="Scores",
        analysed=sizes,
        headline=Headline("How many are called masters of each skill?", applied, figure, caption) if figure else None,
        findings=[Point(applied), _drift(results)],
        blocks=list(_blocks(results)) if is_diagnosis else other.all_blocks(results),
        methods=sentences(
            sizes and f"A model calibrated earlier was applied, unchanged, to {sizes}.",
            is_diagnosis
            and f"It was the {cited_model(results.facts['model'])}, fitted to "
            f"{counted(results.facts['n_calibration_students'], 'student')}.",
            "item_drift" in results.tables
            and "Each item’s scores were tested against those that the calibration expects, with Holm’s adjustment "
            "(Holm, 1979).",
        ),
    )


def _drift(results: Results) -> Point:
    if (drifting := results.facts.get("drifting_items")) is None or results.table("item_drift").empty:
        return Point("")
    unusual = results.facts.get("unusual_students")
    return Point(
        sentences(
            f"These items no longer work as they did in the calibration: {names(drifting)}."
            if drifting
            else "No item was found to work differently than in the calibration.",
            unusual is not None and f"{percent(unusual)} of students gave unusual answers (about 5% do by chance).",
        ),
        Weight.MINOR if drifting else Weight.MAJOR,  # where items drift, a caution says so
    )


def _blocks(results: Results) -> Iterator[Block]:
    yield Heading("Verdicts", "and their accuracy")
    yield from results.figures("verdicts")
    columns = {"attribute": "Skill", "n_items": "Items|0", "classified_masters": "Called masters|%"}
    columns |= {"accuracy": "Accuracy|%", "n_no_verdict": "Without a verdict|0"}
    note = "Accuracy is the chance that a verdict is right, if the calibration holds for these students."
    yield from table("Verdicts by skill", results.tables["attributes"], columns, note=note)
    drift = results.table("item_drift")
    yield Heading("Drift", f"{counted(len(drift), 'item')} against the calibration")
    yield from results.figures("item_drift")
    columns = {"item": "Item", "n_students": "Answers|0", "expected": "Expected|2", "observed": "Observed|2"}
    columns |= {"difference": "Difference|2", "se": "SE|2", "p_adjusted": "Adj. p|p", "drift": "Drift"}
    yield from table("Mean scores against the calibration", drift, columns)
