"""Tables about students."""

from collections.abc import Collection

import pandas as pd

from mixdiag.core.errors import InputError, listing, option
from mixdiag.core.inputs import TableSource
from mixdiag.data.columns.ids import identify_students
from mixdiag.data.columns.names import fits_pattern
from mixdiag.data.columns.variables import check_unmixed, variables
from mixdiag.data.layout import Layout
from mixdiag.data.reading.numbers import plain_number
from mixdiag.data.reading.sources import open_table

_MOST_BLANK = 0.2
_EXCLUDE = "exclude"


def as_covariates(source: TableSource, layout: Layout | None = None) -> pd.DataFrame:
    """Read a table with one row per student.

    Parameters
    ----------
    source : path or table
        Its ids, and any other columns.
    layout : Layout, optional
        How to read it.

    Returns
    -------
    DataFrame
        By id; numbers are numbers, blanks NaN, and `attrs` has `source`. A column of numbers with a cell in doubt is
        text, so that it blocks nothing until it is used: `usable` refuses it then.
    """
    layout = layout or Layout()
    students = identify_students(open_table(source, layout, "covariates"), layout, required=True)
    frame = variables(students.table, students.ids, layout)
    students.table.announce(f'{len(frame):,} students by "{frame.index.name}", with {listing(frame) or "nothing else"}')
    return frame


def usable(table: pd.DataFrame, layout: Layout | None = None, *, labels: Collection[str | None] = ()) -> pd.DataFrame:
    """Check the columns that a model is about to use, and fill in the blanks whose meaning the user gave.

    Parameters
    ----------
    table : DataFrame
        Those columns, with a row for everyone who could be analysed, and NaN for students that a file lacks.
    layout : Layout, optional
        Its `blanks` say what blanks mean.
    labels : collection of str, optional
        Columns such as clusters, in which any value is only a name.

    Returns
    -------
    DataFrame
        The rows that are still blank are for the caller to leave out.

    Raises
    ------
    InputError
        For a cell in doubt, or a column whose blanks would cost over a fifth of the rows.
    """
    meanings = [given.split("=", 1) for given in (layout or Layout()).blanks]
    table = table.copy(deep=False)
    for name in table.columns:
        if name not in labels:
            check_unmixed(table[name])
        meaning = next((value.strip() for column, value in meanings if fits_pattern(name, column)), None)
        n_blank = int(table[name].isna().sum())
        if meaning is None and n_blank > _MOST_BLANK * len(table):
            raise InputError(
                f'"{name}" is blank or absent for {n_blank:,} of {len(table):,}, who would all be left out. What does '
                f'a blank mean? If a value such as "none" or 0, pass {option("blanks", f"{name}=none")}. If it is '
                f"unknown, do without the column, or pass {option('blanks', f'{name}={_EXCLUDE}')} to leave them out."
            )
        if n_blank and meaning not in (None, _EXCLUDE):
            table[name] = _filled(table[name], str(meaning))
    return table


def _filled(values: pd.Series, meaning: str) -> pd.Series:
    if isinstance(values.dtype, pd.CategoricalDtype):
        return (values if meaning in values.cat.categories else values.cat.add_categories(meaning)).fillna(meaning)
    if not pd.api.types.is_numeric_dtype(values):
        return values.fillna(meaning)
    if (number := plain_number(meaning)) is None:
        raise InputError(
            f'"{values.name}" holds numbers, so its blanks cannot be "{meaning}". Give a number, such as '
            f"{option('blanks', f'{values.name}=0')}; or, if its values are labels, pass "
            f"{option('categories', values.name)} too."
        )
    return values.fillna(number)
