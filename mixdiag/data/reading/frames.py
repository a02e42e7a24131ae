"""Tables that are already in memory: DataFrames, Series, mappings, arrays and lists."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError
from mixdiag.data.columns.names import NUMBERED, numbered
from mixdiag.data.reading.cells import Column, Table, as_name, tidy
from mixdiag.data.reading.grid import check_width, trimmed


def table_of(data: object, source: str, *, details: tuple[str, ...] = ()) -> Table:
    """`data` as a table whose first column is its index, named `row` if that only counts from 0.

    `details` name the format, for data that came from a file.
    """
    frame = _as_frame(data, source)
    check_width(frame.shape[1], source)
    if isinstance(frame.index, pd.MultiIndex):
        frame = frame.reset_index(allow_duplicates=True)
    has_header = not _counts_from_zero(frame.columns) or not len(frame.columns)
    names = [as_name(tidy(name)) for name in frame.columns] if has_header else numbered("column", frame.shape[1])
    # pandas gives this name to the row names of a file that R or pandas wrote.
    names = ["" if (j, name) == (0, "Unnamed: 0") else name for j, name in enumerate(names)]
    columns = [column_of(name, values) for name, (_, values) in zip(names, frame.items(), strict=True)]
    declared = getattr(data, "attrs", {}).get("declared_missing", {})
    columns = [replace(column, declared_missing=tuple(declared.get(column.name, ()))) for column in columns]
    index_name = as_name(tidy(frame.index.name))
    is_count = not index_name and _counts_from_zero(frame.index)
    if is_count and not details and NUMBERED not in map(str.casefold, names):
        index_name = NUMBERED
    has_index = bool(index_name or not is_count) and not {"", index_name.casefold()} & set(map(str.casefold, names))
    if has_index:
        columns.insert(0, column_of(index_name, frame.index))
    table = Table(
        source=source,
        columns=tuple(columns),
        rows=np.arange(1, len(frame) + 1) if details else frame.index.to_numpy(),
        places=np.arange(len(frame)),
        is_file=bool(details),
        details=details,
        has_header=has_header,
        index_name=index_name if has_index else None,
        marks_blanks=True,
    )
    return trimmed(table)


def column_of(name: str, values: pd.Series | pd.Index) -> Column:
    """One column of a DataFrame."""
    try:
        codes, distinct = pd.factorize(values, use_na_sentinel=False)
    except TypeError:  # lists, such as the skills of each item
        joined = ["; ".join(map(str, cell)) if pd.api.types.is_list_like(cell) else cell for cell in values]
        codes, distinct = pd.factorize(np.array(joined, object), use_na_sentinel=False)
    column = Column.of(name, codes.astype(np.min_scalar_type(len(distinct))), list(map(tidy, distinct.tolist())))
    return replace(column, categories=values.dtype) if isinstance(values.dtype, pd.CategoricalDtype) else column


def _as_frame(data: Any, source: str) -> pd.DataFrame:
    if isinstance(data, Mapping) and not any(map(pd.api.types.is_list_like, data.values())):
        data = pd.Series(data)
        if data.index.dtype.kind == "i" and not _counts_from_zero(data.index):
            data = data.rename_axis("id")  # keys were chosen, unlike what a filter leaves of a default index
    try:
        if pd.api.types.is_scalar(data) or data is None:
            raise TypeError
        is_foreign_frame = hasattr(data, "to_pandas") and not isinstance(data, pd.DataFrame | pd.Series)
        return pd.DataFrame(data.to_pandas() if is_foreign_frame else data)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{source[0].upper()}{source[1:]} must be a file name, a DataFrame or an array of one or two dimensions, "
            f"but this {type(data).__name__} is none of them."
        ) from error


def _counts_from_zero(labels: pd.Index) -> bool:
    return labels.dtype.kind in "iu" and labels.equals(pd.RangeIndex(len(labels)))
