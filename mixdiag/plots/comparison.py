"""Figures that set an item response model against a diagnosis."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from mixdiag.plots import marks
from mixdiag.plots.canvas import Chart, Facts, Plot, Tables, panels
from mixdiag.plots.phrases import when

ITEM_FACTS = {"hit": "hit", "guess": "guess", "mastery_rate": "mastery rate"}

_TITLES = {"rasch": "Rasch", "crum": "C-RUM", "rrum": "reduced RUM"}
_MOST_PROFILES = 20


def charts(tables: Tables, facts: Facts) -> Iterator[Chart]:
    if "ability_by_profile" not in tables:
        return
    model = tables["ability_by_profile"]["model"].iloc[0]
    reading = f"Ability is from {model_title(model)}, mastery from {model_title(facts['related_diagnosis'])}. "
    reading += when(has_open_mastery(tables), "The data do not determine every skill’s mastery. ") + marks.BOX_KEY
    if len(numbers := tables["ability_by_number_of_skills"].query("model == @model")):
        draw = partial(_abilities, numbers, [f"{count} mastered" for count in numbers["n_skills"]])
        yield Chart("ability_by_skills", "Ability by number of skills", reading, draw)
    profiles = tables["ability_by_profile"].query("model == @model")
    shown = profiles.nlargest(_MOST_PROFILES, "n").sort_values("mean", kind="stable")
    text = when(len(shown) < len(profiles), f"The {len(shown)} commonest profiles. ") + reading
    draw = partial(_abilities, shown, list(shown["profile"]))
    yield Chart("ability_by_profile", "Ability by most likely profile", text, draw)

    items = tables["items"]
    for quantity in ("difficulty", "discrimination") if items["hit"].notna().any() else ():
        for column in items.filter(like=f"_{quantity}").columns[:1]:
            text = (
                f"Each dot is an item. Its {model_title(column.partition('_')[0])} {quantity} is set against masters’ "
                "chance of success (hit), non-masters’ (guess), and the share of students who have its skills."
            )
            draw = partial(item_panels, items, items[column], quantity.capitalize())
            yield Chart(quantity, f"Item {quantity} against the diagnosis", text, draw)


def model_title(model: str) -> str:
    return _TITLES.get(model, model.upper())


def has_open_mastery(tables: Tables) -> bool:
    """Whether the diagnosis leaves some skill undetermined, so that other classifications fit as well."""
    return bool(tables["items"]["mastery_rate"].isna().any())


def _abilities(groups: pd.DataFrame, names: list[str]) -> Plot:
    labels = [f"{name}, n = {n:,}" for name, n in zip(names, groups["n"], strict=True)]
    figure, (axes,) = marks.rows(labels, xlabel="Ability")
    marks.boxes(axes, groups)
    return figure


def item_panels(items: pd.DataFrame, values: pd.Series, name: str) -> Plot:
    """`values` against each of the `ITEM_FACTS` that is known, with the correlation."""
    facts = [fact for fact in ITEM_FACTS if items[fact].notna().any()]
    titles = [ITEM_FACTS[fact] + _correlation(items[fact], values) for fact in facts]
    figure, grid = panels(len(facts), columns=3, height=1.8, gap=0.25, titles=titles, ylabel=name)
    for axes, fact in zip(grid, facts, strict=True):
        marks.points(axes, items[fact], values)
        axes.tick_params(labelleft=axes is grid[0])
        if axes is not grid[0]:
            axes.sharey(grid[0])
    return figure


def _correlation(first: pd.Series, second: pd.Series) -> str:
    both = pd.concat([first, second], axis="columns").dropna()
    varies = len(both) > 2 and both.std().min() > 1e-9
    return f", r = {both.corr().iloc[0, 1]:z.2f}".replace("-", "−") if varies else ""
