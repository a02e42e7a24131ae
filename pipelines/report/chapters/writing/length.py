"""How much students wrote: length, what topics add to it, and texts that are no answer."""

from collections.abc import Iterator

import pandas as pd

from mixdiag.plots.topics import LEVEL, largest_first
from mixdiag.plots.wording import counted, natural_order, number, percent, sentences, significant
from pipelines.report.blocks import Block, Heading, Point, Weight, table
from pipelines.report.chapters.writing import effects
from pipelines.report.results import Results

_WORTH_NAMING = 0.02  # a gain in correlation, or a share of texts


def findings(results: Results) -> Iterator[Point]:
    yield Point(_prediction(results.table("score_prediction")))
    yield Point(_length(results), Weight.MINOR)
    yield _non_answers(results)


def _clearest(rows: pd.DataFrame, results: Results) -> pd.Series | None:
    """The largest clear effect that can be read alone, of mastery if there is one."""
    if rows.empty:
        return None
    is_readable = rows["term"].map(lambda term: term != "intercept" and bool(effects.subject(term, results.facts)))
    clear = largest_first(rows[is_readable & (rows["p_adjusted"] < LEVEL)])
    clear = pd.concat([clear[clear["term"].isin(results.facts["effects"]["attributes"])], clear])
    return clear.iloc[0] if len(clear) else None


def _prediction(prediction: pd.DataFrame) -> str:
    if prediction.empty:
        return ""
    r = prediction.set_index("predictors")["r"]
    if pd.isna(gain := r["topics and length"] - r["length"]):
        return ""
    if gain < _WORTH_NAMING:
        verdict = "The topics add next to nothing to length in predicting the score"
    else:
        verdict = "The topics tell something of the score that length does not"
    return (
        f"{verdict}: in texts left out, the correlation is {number(r['length'])} for length alone and "
        f"{number(r['topics and length'])} with the topics."
    )


def _length(results: Results) -> str:
    if not (length := results.facts.get("length")):
        return ""
    effect = _clearest(results.table("length_effects"), results)
    told = [f"A text has {number(length['mean'], 0)} words on average."]
    if effect is not None:
        limits = sorted(abs(effect[["lower", "upper"]]))
        told.append(
            f"{effects.subject(effect['term'], results.facts)} goes with {significant(abs(effect['estimate']), 2)} "
            f"words {'more' if effect['estimate'] > 0 else 'fewer'} (95% interval {significant(limits[0], 2)} to "
            f"{significant(limits[1], 2)})."
        )
    return sentences(*told)


def _non_answers(results: Results) -> Point:
    if (counts := results.table("non_answers")).empty:
        return Point("")
    everyone = counts.iloc[0]
    effect = _clearest(results.table("non_answer_effects"), results)
    text = sentences(
        f"Of {counted(everyone['texts'], 'text')}, {percent(everyone['share'])} are no answer, such as “I don’t know”, "
        "and are counted apart from the topics.",
        effect is not None
        and f"{effects.subject(effect['term'], results.facts)} goes with "
        f"{'more' if effect['estimate'] > 0 else 'fewer'} of them, {effects.size(effect)}.",
    )
    is_notable = effect is not None or everyone["share"] >= _WORTH_NAMING
    return Point(text if pd.notna(everyone["share"]) else "", Weight.MAJOR if is_notable else Weight.MINOR)


def blocks(results: Results) -> Iterator[Block]:
    yield Heading("Length and non-answers", "how much students wrote")
    if len(rows := results.table("length_effects")):
        columns = {
            "term": "Term",
            "estimate": "Words|1",
            "lower": "95% from|1",
            "upper": "to|1",
            "p_adjusted": "Adj. p|p",
        }
        yield from table("What goes with length", rows[rows["term"] != "intercept"], columns | {"note": "Note"})
    columns = {"predictors": "Predicted from", "r": "Correlation|2", "n": "Texts|0"}
    note = "Each text’s score is predicted by a regression that has not seen its student."
    yield from table("How well the score can be predicted", results.table("score_prediction"), columns, note=note)
    if len(counts := results.table("non_answers")):
        counts = counts.assign(variable=counts["variable"].fillna("").replace("", "everyone"))
        place = {variable: n for n, variable in enumerate(counts["variable"].unique())}
        keys = [(place[row.variable], natural_order(row.level)) for row in counts.itertuples()]
        counts = counts.iloc[sorted(range(len(counts)), key=keys.__getitem__)]
        columns = {"variable": "By", "level": "Group", "texts": "Texts|0", "share": "Non-answers|%"}
        yield from table("Texts that are no answer", counts, columns)
    if len(rows := results.table("non_answer_effects")):
        columns = {"term": "Term", **effects.TESTED, "note": "Note"}
        yield from table("What goes with giving no answer", effects.written(rows[rows["term"] != "intercept"]), columns)
