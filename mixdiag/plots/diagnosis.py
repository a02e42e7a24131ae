"""Figures of a diagnosis: mastery rates, differences between groups, profiles and items."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from mixdiag.plots.drawing import Axis, Chart, Facts, Panel, Picture, Tables, marks
from mixdiag.plots.drawing.marks import BLUE, GREY, ORANGE, PALE, SKY, Style
from mixdiag.plots.wording import (
    bracketed,
    difference_in_words,
    percent,
    percent_range,
    profile_in_words,
    when,
)

LIMITS = ["estimate", "lower", "upper"]

_MOST_PROFILES = 16
_MOST_GROUPS = 6
_MOST_CONTRASTS = 12
_ITEMS_PER_FIGURE, _MOST_ITEM_FIGURES = 48, 5
_RATE = ["mastery_rate", "lower", "upper"]
_MASTERS = Axis(label="Students who have mastered the skill", low=0, high=1, percent=True)
_SKILLS_HELD = {
    "with none of the item’s skills": Style(ORANGE, "square", 3.6),
    "with some": Style(SKY, "diamond", 3.2),
    "with all": Style(BLUE),
}


def charts(tables: Tables, facts: Facts) -> Iterator[Chart]:
    if "classes" not in tables:  # new data that a saved model has scored, from which nothing is estimated
        yield from _verdicts(tables.get("attributes", pd.DataFrame()))
        return
    yield from _mastery(tables["attributes"])
    yield from _group_charts(tables, facts)
    if not is_undetermined(tables["classes"]).all():
        yield _profiles(tables["classes"], facts)
    if not is_undetermined(tables["probabilities"]).all():
        yield from _item_charts(tables["probabilities"])


def is_unidentified(facts: Facts) -> bool:
    return facts.get("identifiability") == "not identified"


def is_undetermined(table: pd.DataFrame) -> pd.Series:
    """The rows whose estimate is one of many that fit equally well."""
    return table.reindex(columns=["status"])["status"] == "undetermined"


def mastery_rates(table: pd.DataFrame) -> pd.DataFrame:
    """`table` with a blank for each undetermined rate, whose `lower` and `upper` are then its bounds, if it has any."""
    found = table.reindex(columns=[*_RATE, "rate_lower", "rate_upper"]).astype(float)
    is_withheld = is_undetermined(table) | found["mastery_rate"].isna()
    has_bounds = found["rate_upper"] - found["rate_lower"] > 0.001
    return table.assign(
        mastery_rate=found["mastery_rate"].mask(is_withheld),
        **{end: found[end].mask(is_withheld, found[f"rate_{end}"].where(has_bounds)) for end in ("lower", "upper")},
    )


def rate_in_words(rate: float, lower: float, upper: float) -> str:
    if pd.isna(rate):
        return bracketed("not determined", percent_range(lower, upper))
    return bracketed(percent(rate), percent_range(lower, upper))


def _verdicts(attributes: pd.DataFrame) -> Iterator[Chart]:
    if "classified_masters" in attributes and (shares := attributes["classified_masters"]).notna().any():
        panel = Panel(
            marks.bars([shares]), values=["no verdicts" if pd.isna(each) else percent(each) for each in shares]
        )
        axis = Axis(label="Students called masters", low=0, high=1, percent=True)
        text = "Of the students with a verdict on a skill, the share who are called masters."
        yield Chart("verdicts", "Verdicts", text, Picture(panels=[panel], rows=list(attributes["attribute"]), x=axis))


def _mastery(attributes: pd.DataFrame) -> Iterator[Chart]:
    rates = mastery_rates(attributes)
    if rates[_RATE].isna().all(axis=None):
        return
    text = "The estimated share of students who have mastered each skill, with its 95% interval."
    if (rates["mastery_rate"].isna() & rates["lower"].notna()).any():
        text += " An undetermined rate has no dot; a line alone spans its bounds, before sampling error."
    drawn = [*marks.bars([rates["mastery_rate"]], [PALE]), *marks.intervals([rates[_RATE]], reference=None)]
    panel = Panel(drawn, values=[rate_in_words(*row) for row in rates[_RATE].to_numpy()])
    picture = Picture(
        panels=[panel], rows=list(rates["attribute"]), x=_MASTERS, row_height=40 if len(rates) <= 4 else 28
    )
    yield Chart("mastery", "Mastery rates", text, picture)


def _group_charts(tables: Tables, facts: Facts) -> Iterator[Chart]:
    if "groups" in tables and tables["groups"]["group"].nunique() <= _MOST_GROUPS:
        rates = mastery_rates(tables["groups"])
        groups = list(rates["group"].unique())
        if rates[_RATE].notna().any(axis=None):
            by_group = [rates[rates["group"] == group].set_index("attribute") for group in groups]
            drawn = marks.intervals([rows.reindex(facts["attributes"])[_RATE] for rows in by_group], reference=None)
            picture = Picture(
                panels=[Panel(drawn)],
                rows=facts["attributes"],
                row_height=14 + 12 * len(groups),
                x=_MASTERS,
                key={str(group): marks.series(number) for number, group in enumerate(groups)},
            )
            text = "The estimated share of each group who have mastered each skill, with its 95% interval."
            yield Chart("mastery_by_group", f"Mastery rates by {facts['groups']}", text, picture)
    if len(differences := tables.get("group_differences", pd.DataFrame())):
        titles = differences["group"].astype(str) + " against " + differences["reference"].astype(str)
        text = "The difference in the share who have mastered each skill, with its 95% interval."
        rows = differences.rename(columns={"difference": "estimate"})
        yield from _contrasts("group_differences", f"Differences by {facts['groups']}", text, rows, titles)
    if len(effects := tables.get("covariate_effects", pd.DataFrame())):
        text = (
            "The change in the share who master each skill, per unit of a variable or against its reference level, "
            "with its 95% interval. The other variables are held equal."
        )
        yield from _contrasts(
            "covariate_effects", "What goes with mastery", text, effects, effects.apply(_compared, axis=1)
        )


def _compared(effect: pd.Series) -> str:
    variable, _, level = effect["term"].removesuffix("]").partition("[")
    has_reference = pd.notna(effect["reference"]) and effect["reference"] != ""
    return f"{variable}: {level} against {effect['reference']}" if level and has_reference else effect["term"]


def _contrasts(name: str, title: str, text: str, rows: pd.DataFrame, titles: pd.Series) -> Iterator[Chart]:
    """A panel for each distinct title, and a row for each skill."""
    if rows["estimate"].isna().all():
        return
    skills = list(rows["attribute"].unique())
    panels = []
    for heading in titles.unique()[:_MOST_CONTRASTS]:
        found = rows[titles == heading].set_index("attribute").reindex(skills)[LIMITS].astype(float)
        values = [difference_in_words(*row) for row in found.to_numpy()]
        panels.append(Panel(marks.intervals([100 * found]), heading, values))
    text += when(titles.nunique() > _MOST_CONTRASTS, f" The first {_MOST_CONTRASTS} are shown; the table has all.")
    axis = Axis(label="Percentage points", shared=name == "group_differences")
    yield Chart(name, title, text, Picture(panels=panels, rows=skills, x=axis))


def _profiles(classes: pd.DataFrame, facts: Facts) -> Chart:
    shown = classes.nlargest(_MOST_PROFILES, "proportion")
    shares = shown["proportion"].mask(is_undetermined(shown))
    text = (
        "The estimated share of students who have just these skills."
        + when(len(shown) < len(classes), f" The {len(shown)} commonest of {len(classes):,} profiles are shown.")
        + when(is_unidentified(facts), " The model is not identified, so other shares may fit as well.")
    )
    values = ["not determined" if pd.isna(share) else percent(share) for share in shares]
    picture = Picture(
        panels=[Panel(marks.bars([shares]), values=values)],
        rows=[profile_in_words(profile, facts["attributes"]) for profile in shown["profile"]],
        x=Axis(label="Students", low=0, percent=True),
    )
    return Chart("profiles", "Mastery profiles", text, picture)


def of_the_key(probabilities: pd.DataFrame) -> pd.DataFrame:
    """The chances of success. Where they are given by option, the key's, as the one step and without its label."""
    if "option" not in probabilities:
        return probabilities
    is_key = probabilities["step"] == probabilities.groupby("item")["step"].transform("max")
    has_options = probabilities["option"].notna() & probabilities["option"].ne("")
    kept = probabilities.assign(step=probabilities["step"].mask(has_options, 1))[is_key | ~has_options]
    return kept.drop(columns="option")


def _item_charts(probabilities: pd.DataFrame) -> Iterator[Chart]:
    table = of_the_key(probabilities)
    items = table["item"].astype(str)
    has_steps = items.isin(items[table["step"] > 1])
    text = "Each item’s chance of success, by the skills that a student has. A good item has a long line." + when(
        has_steps.any(), " With partial credit, a step shows the chance of going on from the score below."
    )
    labels = items.mask(has_steps, items + ", step " + table["step"].astype(str))
    yield from _in_parts(Chart("items", "Chance of success, by item", text, Picture(panels=[])), table, labels)
    if "option" in probabilities:
        table = probabilities.dropna(subset="option")
        text = "The chance of choosing each option, by the skills that a student has. An item’s key comes last."
        chart = Chart("option_chances", "Chance of each option", text, Picture(panels=[]), is_secure=True)
        yield from _in_parts(chart, table, table["item"].astype(str) + ", option " + table["option"].astype(str))


def _in_parts(chart: Chart, probabilities: pd.DataFrame, labels: pd.Series) -> Iterator[Chart]:
    """`chart` with a row for each distinct label, continued in further figures where one would be too long."""
    row, distinct = pd.factorize(labels)
    starts = range(0, len(distinct), _ITEMS_PER_FIGURE)[:_MOST_ITEM_FIGURES]
    for number, start in enumerate(starts, start=1):
        shown = list(distinct[start : start + _ITEMS_PER_FIGURE])
        some = probabilities.assign(row=row - start)[(row >= start) & (row < start + len(shown))]
        yield replace(
            chart,
            name=chart.name + when(number > 1, f"_{number}"),
            title=chart.title + when(len(starts) > 1, f" ({start + 1} to {start + len(shown)} of {len(distinct):,})"),
            description=chart.description
            + when(is_undetermined(some).any(), " Chances that the data do not determine are left out."),
            picture=_items(some, shown),
        )


def _items(table: pd.DataFrame, labels: Sequence[str]) -> Picture:
    n_held = table["pattern"].str.count("1")
    held = np.sign(n_held) + (n_held == n_held.groupby(table["row"]).transform("max"))  # none, some or all
    chance = table["probability"].mask(is_undetermined(table))
    ends = chance.groupby(table["row"]).agg(["min", "max"])
    drawn = [marks.segments(ends["min"], ends.index, ends["max"], ends.index, GREY, width=1.4)]
    key = {name: (level, style) for level, (name, style) in enumerate(_SKILLS_HELD.items()) if (held == level).any()}
    for level, style in sorted(key.values(), key=lambda entry: entry[0] != 1):
        drawn.append(marks.dots(chance[held == level], table["row"][held == level], style))
    return Picture(
        panels=[Panel(drawn)],
        rows=labels,
        row_height=18,
        x=Axis(label="Chance", low=0, high=1, percent=True),
        key={name: style for name, (_, style) in key.items()},
    )
