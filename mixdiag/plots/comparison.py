"""Figures that set an item response model against a diagnosis."""

from collections.abc import Iterator, Sequence

import pandas as pd

from mixdiag.plots.drawing import Axis, Chart, Facts, Panel, Picture, Tables, marks
from mixdiag.plots.wording import capitalised, counted, number, profile_in_words, when

ITEM_FACTS = {"hit": "masters’ success", "guess": "non-masters’ success", "mastery_rate": "mastery rate"}

_TITLES = {"rasch": "Rasch", "crum": "C-RUM", "rrum": "reduced RUM"}
_MOST_PROFILES = 20


def charts(tables: Tables, facts: Facts) -> Iterator[Chart]:
    if len(tables.get("ability_by_profile", ())):
        yield from _ability_charts(tables, facts)
    if "items" in tables and tables["items"]["hit"].notna().any():
        yield from _item_charts(tables["items"])
    if len(models := tables["models"].dropna(subset="bic").sort_values("bic", kind="stable")) > 1:
        yield _models(models)


def model_title(model: str) -> str:
    return _TITLES.get(model, model.upper())


def has_open_mastery(tables: Tables) -> bool:
    """Whether the diagnosis leaves some skill undetermined, so that other classifications fit as well."""
    return bool(tables["items"]["mastery_rate"].isna().any())


def _models(models: pd.DataFrame) -> Chart:
    behind = models["bic"] - models["bic"].min()
    families = {"diagnostic": "separate skills", "irt": "one ability"}
    drawn = marks.bars([behind.where(models["family"] == family) for family in families], stacked=True)
    picture = Picture(
        panels=[Panel(drawn, values=["best", *(number(gap, 0, signed=True) for gap in behind[1:])])],
        rows=[model_title(model) for model in models["model"]],
        x=Axis(label="BIC above the best model’s", low=0),
        key={name: marks.block(colour) for name, colour in zip(families.values(), marks.COLOURS, strict=False)},
    )
    text = "How far each model lies behind the best. A gap of over 10 in BIC is commonly taken as strong evidence."
    return Chart("models", "Models by BIC", text, picture)


def _ability_charts(tables: Tables, facts: Facts) -> Iterator[Chart]:
    model = tables["ability_by_profile"]["model"].iloc[0]
    reading = f"Ability is from {model_title(model)}, mastery from {model_title(facts['related_diagnosis'])}. "
    reading += "Students are counted by their verdicts, so their numbers differ from the estimated shares. "
    reading += when(has_open_mastery(tables), "The data do not determine every skill’s mastery. ") + marks.BOX_KEY
    by_number, by_profile = (tables[f"ability_by_{name}"] for name in ("number_of_skills", "profile"))
    if len(by_number := by_number[by_number["model"] == model]):
        picture = _abilities(by_number, [f"{count} mastered" for count in by_number["n_skills"]])
        yield Chart("ability_by_skills", "Ability by number of skills", reading, picture)
    by_profile = by_profile[by_profile["model"] == model]
    shown = by_profile.nlargest(_MOST_PROFILES, "n").sort_values("mean", kind="stable")
    text = when(len(shown) < len(by_profile), f"The {len(shown)} commonest profiles. ") + reading
    labels = [profile_label(profile, facts) for profile in shown["profile"]]
    yield Chart("ability_by_profile", "Ability by profile", text, _abilities(shown, labels))


def profile_label(profile: str, facts: Facts) -> str:
    """A profile in words; pooled profiles keep their label."""
    return profile_in_words(profile, facts["attributes"]) if "attributes" in facts and profile[:1] == "[" else profile


def _abilities(groups: pd.DataFrame, labels: Sequence[str]) -> Picture:
    panel = Panel(marks.boxes(groups), values=[counted(n, "student") for n in groups["n"]])
    return Picture(panels=[panel], rows=labels, x=Axis(label="Ability"))


def _item_charts(items: pd.DataFrame) -> Iterator[Chart]:
    for quantity in ("difficulty", "discrimination"):
        for column in items.filter(like=f"_{quantity}").columns[:1]:
            title = f"{model_title(column.partition('_')[0])} {quantity}"
            text = (
                f"Each dot is an item. Its {title} is set against masters’ and non-masters’ chances of success, and "
                "the share of students who have its skills."
            )
            yield Chart(quantity, f"{title} against the diagnosis", text, item_panels(items, items[column], title))


def item_panels(items: pd.DataFrame, values: pd.Series, name: str) -> Picture:
    """`values` against each of the `ITEM_FACTS` that is known, with the correlation."""
    panels = [
        Panel([marks.cloud(items[fact], values)], capitalised(title) + _correlation(items[fact], values))
        for fact, title in ITEM_FACTS.items()
        if items[fact].notna().any()
    ]
    return Picture(panels=panels, x=Axis(percent=True, shared=False), y=Axis(label=name), height=160)


def _correlation(first: pd.Series, second: pd.Series) -> str:
    both = pd.concat([first, second], axis="columns").dropna()
    varies = len(both) > 2 and both.std().min() > 1e-9
    return when(varies, f", r={number(both.corr().iloc[0, 1])}")
