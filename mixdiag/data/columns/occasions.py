"""Responses with a row for each student and occasion."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, listing
from mixdiag.data.columns.names import first_named, natural_order
from mixdiag.data.reading.cells import Column, Table
from mixdiag.data.reading.dates import iso_dates
from mixdiag.data.reading.numbers import BLANK_WORDS, plain_number

_RARE = 0.05


def time_column(table: Table, name: str) -> Column:
    """The column that says on which occasion each row was answered."""
    if (found := first_named([name], table.names)) is None:
        raise InputError(f'{table.source} has no column "{name}". Its columns are {listing(table.names, 12)}.')
    column = table.columns[found]
    if (blank := np.array([level in BLANK_WORDS for level in column.levels])).any():
        raise InputError(f"{table.locate(column, blank)}, but every row needs its occasion. Fill it in.")
    is_word = np.array([plain_number(level) is None for level in column.levels])
    if 0 < column.counts()[is_word].sum() < _RARE * len(column.codes):
        raise InputError(f"{table.locate(column, is_word)} among numbered occasions. Write it as a number.")
    return column


def check_one_row_each(table: Table, ids: pd.Index, time: Column) -> None:
    """Refuse a student who has two rows on one occasion."""
    visits = pd.factorize(ids)[0] * len(time.levels) + time.codes
    if (repeated := pd.Index(visits).duplicated()).any():
        row = repeated.argmax()
        first, second, *_ = table.rows[visits == visits[row]]
        raise InputError(
            f'{table.source}: student "{ids[row]}" has two rows for "{time.texts()[time.codes[row]]}", {first} and '
            f"{second}. Keep one attempt."
        )


def in_order(time: Column) -> pd.Categorical:
    """Each row's occasion. Numbers, dates and numbered names are sorted, and words keep the order of the file."""
    labels = time.texts()
    numbers = [plain_number(level) for level in time.levels]
    if time.categories is not None and time.categories.ordered:
        given = replace(time, levels=time.categories.categories.tolist()).texts()
        order = [label for label in given if label in labels]
    elif None not in numbers:
        order = [label for _, label in sorted(zip(numbers, labels, strict=True))]
    elif dates := iso_dates(labels):
        order = [label for _, label in sorted(zip(dates, labels, strict=True))]
    elif len({label.rstrip("0123456789") for label in labels}) == 1:
        order = sorted(labels, key=natural_order)
    else:
        order = [labels[code] for code in pd.unique(time.codes)]
    return pd.Categorical.from_codes(time.codes, pd.Index(labels)).reorder_categories(order, ordered=True)
