"""Which features enter the regressions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, listing, option
from mixdiag.core.inputs import TableSource
from mixdiag.core.progress import note
from mixdiag.data import Layout, check_limit, match_names
from mixdiag.explanation.estimation.scores import BinaryTest
from mixdiag.features import ItemFeatures, item_features, screen_features
from mixdiag.features.items.screening import IS_STATISTIC, statistics_among
from mixdiag.features.items.stem_extractor import FeatureExtractor

MAX_FEATURES = 500
_FEWEST_ITEMS = 4
_ROUNDING = 1e-9
_TELLTALE_CORRELATION = 0.9
_ITEMS_TO_TELL = 10


@dataclass(frozen=True)
class ChosenFeatures:
    values: pd.DataFrame  # the test's items x features
    extractor: FeatureExtractor
    cautions: tuple[str, ...]


def choose_features(
    source: ItemFeatures | TableSource,
    test: BinaryTest,
    names: Sequence[str] | str | None,
    *,
    screen: bool,
    layout: Layout | None,
) -> ChosenFeatures:
    """The features of the test's items. Those asked for by name are used or refused, never left out.

    Without `names` they are the user's own columns and the features of the wording: with `screen`, only weakly
    correlated ones of these. `"all"` is every feature. Statistics of the answers are used only by name.
    """
    if len(test.items) < _FEWEST_ITEMS:
        raise InputError(f"A regression over items needs {_FEWEST_ITEMS} or more, but there are {len(test.items)}.")
    if isinstance(source, np.ndarray | list | tuple):
        source = _by_position(source, test.given.items)
    features = source if isinstance(source, ItemFeatures) else item_features(source, layout=layout)
    features = features.take(_rows_of(features.values, test.items))
    values, cautions = features.values.set_axis(test.items), []
    names = [names] if isinstance(names, str) else None if names is None else list(names)
    if names is not None and names != ["all"]:
        values = values[list(features.resolve(names))]
        for name, column in values.items():
            if fault := _fault(column):
                raise InputError(f'The feature "{name}" {fault}. Mend it, or leave it out of {option("features")}.')
    else:
        faults = {name: fault for name, column in values.items() if (fault := _fault(column))}
        faults |= dict.fromkeys(statistics_among(values), f"is {IS_STATISTIC} ({option('features')} can ask for it)")
        cautions = [
            f'The feature "{name}" is left out: it {faults[name]}.' for name in features.given if name in faults
        ]
        values = values.drop(columns=list(faults))
        if screen and names is None:
            values = _screened(values, features)
    if values.shape[1] == 0:
        raise InputError(
            "No feature varies over the items, is filled in for all of them, and is not a statistic of the answers. "
            f"Give the items' stems or numeric columns, or fit without features: {option('explain', 'none')}."
        )
    check_limit(values.shape[1], MAX_FEATURES, "features", f"Name those to use with {option('features')}.")
    cautions += _about_leaks(values[[name for name in values if name in features.given]], test)
    return ChosenFeatures(values, features.extractor, tuple(cautions))


def by_value(values: pd.DataFrame) -> pd.DataFrame:
    """The features in an order that follows from their values, so that the order of a file changes no draw."""
    return values.iloc[:, np.lexsort((values.columns.to_numpy(dtype=str), *values.to_numpy()))]


def _by_position(rows: Any, items: Sequence[str]) -> pd.DataFrame:
    table = pd.DataFrame(rows)
    if len(table) != len(items):
        raise InputError(
            f"The features have {len(table)} rows and no item names, but the Q-matrix has {len(items)} items. "
            "Pass a table that is indexed by item."
        )
    are_stems = table.shape[1] == 1 and not pd.api.types.is_numeric_dtype(table.iloc[:, 0])
    names = ["stem"] if are_stems else [f"feature_{number + 1}" for number in range(table.shape[1])]
    return table.set_axis(names, axis="columns").set_axis(pd.Index(items, name="item"))


def _rows_of(values: pd.DataFrame, items: pd.Index) -> list[int]:
    rows = match_names(list(items), list(values.index))
    if absent := sorted(item for item, row in zip(items, rows, strict=True) if row is None):
        raise InputError(
            f"The table of items has no stem or features for {listing(absent)}. Add a row for each, named as in the "
            f"Q-matrix; it has {listing(values.index, 5)}."
        )
    return [row for row in rows if row is not None]


def _about_leaks(given: pd.DataFrame, test: BinaryTest) -> list[str]:
    """Cautions for the user's columns that put the items in nearly the order of their shares of right answers."""
    if len(given) < _ITEMS_TO_TELL:
        return []
    shares = pd.Series((test.scores == 1).sum(axis=0) / (test.scores >= 0).sum(axis=0), test.items)
    return [
        f'The feature "{name}" correlates {correlation:.2f} with the items\' shares of right answers. If it was worked '
        "out from answers, it explains them by themselves, and new items will not have it: leave it out."
        for name, correlation in given.rank().corrwith(shares.rank()).items()
        if abs(correlation) > _TELLTALE_CORRELATION
    ]


def _fault(column: pd.Series) -> str | None:
    if column.name == "intercept":
        return "has the name of the regression's constant"
    if column.isna().any():
        return f"is blank for {listing(column.index[column.isna()])}"
    return "is the same for every item" if np.ptp(column) <= _ROUNDING * column.abs().max() else None


def _screened(values: pd.DataFrame, features: ItemFeatures) -> pd.DataFrame:
    if not (linguistic := [name for name in values if name not in features.given]):
        return values
    verdicts = screen_features(values, features.max_correlation).set_index("feature")["kept"]
    kept = [name for name in linguistic if verdicts[name]]
    note(
        f"Using {len(kept)} weakly correlated features of the wording, of {len(linguistic)}: {listing(kept, 30)}. "
        f"Choose others with {option('features')}, or use them all with {option('features', 'all')}."
    )
    return values.drop(columns=[name for name in linguistic if name not in kept])
