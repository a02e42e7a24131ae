"""An item's faults, each tied to the feature of its wording that acts on that fault."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from mixdiag.plots.diagnosis import is_undetermined, of_the_key
from mixdiag.plots.items.explanation import ACTS
from mixdiag.plots.items.features import is_measured, plain_name
from mixdiag.plots.wording import percent, quoted, significant
from pipelines.report.results import Results

WEAK_ITEM = 0.2  # masters' chance of success less non-masters'

_LOW_QUALITY = 0.25
_HIGH = {"guess": 0.35, "slip": 0.25}

_ROUGH = 0.06  # a standard error above which guessing or slipping is too uncertain to be called a fault
_LEAST_EFFECT = 0.2  # logits
_MARKS_OF_ITEMS = frozenset({"slip", "difficulty"})  # columns of a table of items


class Cause(NamedTuple):
    """A feature whose value, for one item, clearly adds to its guessing or slipping."""

    feature: str
    value: float
    average: float
    parameter: str

    @property
    def text(self) -> str:
        write = percent if self.feature.endswith("_share") and is_measured(self.feature) else _amount
        name = plain_name(self.feature) if is_measured(self.feature) else f"value of {quoted(self.feature)}"
        return (
            f"Its {name} is {'high' if self.value > self.average else 'low'} ({write(self.value)}, against "
            f"{write(self.average)} on average), and in this test that goes with more {ACTS[self.parameter]}."
        )


def _amount(value: float) -> str:
    return f"{value:,.0f}" if value % 1 == 0 else significant(value, 2)


def fault_in_words(parameter: str, value: float) -> str:
    if parameter == "guess":
        return f"{percent(value)} of students without its skills get it right."
    return f"{percent(value)} of students with its skills get it wrong."


def is_worth_revising(qualities: pd.Series) -> pd.Series:
    """The items of low quality, and the test's weakest fifth. Elsewhere, being easy or hard is no fault."""
    return (qualities < _LOW_QUALITY) | (qualities <= qualities.quantile(0.2))


def is_uncertain(items: pd.DataFrame) -> pd.Series:
    """The items of whose guessing and slipping the data say too little to judge them by it."""
    return is_undetermined(items) | (items.reindex(columns=["guess_se", "slip_se"]) > _ROUGH).any(axis=1)


def predicts(explanation: Results, parameter: str) -> bool:
    """False if the features were tried on items left out, and predicted their `parameter` no better than the mean."""
    trials = explanation.table("cold_start").reindex(columns=["parameter", "verdict"])
    return bool((trials.loc[trials["parameter"] == parameter, "verdict"] == "better").all())


def high_parameters(guess: float, slip: float) -> Iterator[tuple[str, float]]:
    """Guessing, slipping, both or neither."""
    return ((name, value) for name, value in (("guess", guess), ("slip", slip)) if value >= _HIGH[name])


def causes(explanation: Results | None) -> dict[tuple[str, str], Cause]:
    """For an item and "guess" or "slip", the feature that adds most to it, among those that clearly act on it."""
    if explanation is None or not explanation.facts["residual"] or explanation.table("contributions").empty:
        return {}
    contributions, coefficients = explanation.tables["contributions"], explanation.tables["coefficients"]
    averages = contributions.groupby("feature")["value"].mean()
    clear = coefficients[coefficients["lower"] * coefficients["upper"] > 0]
    found = {}
    for parameter in (name for name in ACTS if predicts(explanation, name)):
        effect = contributions.reindex(columns=[f"{parameter}_effect"]).iloc[:, 0]
        acting = contributions["feature"].isin(clear.loc[clear["parameter"] == parameter, "term"])
        largest_last: pd.Index = effect[acting & (effect >= _LEAST_EFFECT)].sort_values(kind="stable").index
        for row in contributions.loc[largest_last].itertuples():
            found[str(row.item), parameter] = Cause(row.feature, row.value, averages[row.feature], parameter)
    return found


def items_by_option(step: Results) -> set[str]:
    """The items whose options are modelled, and whose scores are therefore no points."""
    qmatrix = step.table("qmatrix").reindex(columns=["item", "option"])
    return set(qmatrix.loc[qmatrix["option"].notna() & qmatrix["option"].ne(""), "item"])


def item_step(steps: Sequence[Results]) -> Results | None:
    """The step whose account of the items the item writers' page gives: the first that has one."""
    candidates = (step for step in steps if step.folder != "comparison")
    return next((step for step in candidates if _MARKS_OF_ITEMS.intersection(items_of(step).columns)), None)


def chances_of(step: Results) -> pd.DataFrame:
    """Each item's chances of success by the skills mastered. For growth, those of the item's first occasion."""
    if step.folder != "growth":
        return of_the_key(step.table("probabilities"))
    chances = step.tables["item_probabilities"]
    return chances[chances["time"] == chances.groupby("item")["time"].transform("first")]


def items_of(step: Results) -> pd.DataFrame:
    """A row for each item. Growth has no such table, so its guessing and slipping are taken from its chances."""
    if step.folder != "growth":
        return step.table("items")
    by_step = chances_of(step).groupby(["item", "step"], sort=False)
    without, with_all = (by_step.nth(end).groupby("item", sort=False) for end in (0, -1))
    return pd.DataFrame(
        {
            "attributes": with_all["mastered"].last(),
            "guess": without["probability"].prod(min_count=1),
            "slip": 1 - with_all["probability"].prod(min_count=1),
            "guess_se": without["se"].max(),
            "slip_se": with_all["se"].max(),
        }
    ).reset_index()
