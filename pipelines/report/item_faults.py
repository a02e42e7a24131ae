"""An item's faults, each tied to the feature of its wording that acts on that fault."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from mixdiag.plots.explanation import ACTS
from mixdiag.plots.features import is_measured, plain_name
from mixdiag.plots.wording import percent, quoted, significant
from pipelines.report.results import Results

WEAK_ITEM = 0.2  # masters' chance of success less non-masters'

_LOW_QUALITY = 0.25
_HIGH = {"guess": 0.35, "slip": 0.25}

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
    for parameter in ACTS:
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
    return next(
        (
            step
            for step in steps
            if not _MARKS_OF_ITEMS.isdisjoint(step.table("items").columns) and step.folder != "comparison"
        ),
        None,
    )
