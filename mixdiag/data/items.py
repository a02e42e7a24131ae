"""Tables about items."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import pandas as pd

from mixdiag.core.errors import InputError, listing
from mixdiag.core.inputs import TableSource
from mixdiag.data.columns.ids import Identified, identify, whole_numbers
from mixdiag.data.columns.names import ITEM_NAMES, NUMBERED, first_named, match_names, numbered
from mixdiag.data.columns.variables import variables
from mixdiag.data.layout import Layout, split_list
from mixdiag.data.limits import MAX_ITEMS, check_limit
from mixdiag.data.reading.cells import Column, Table, as_name
from mixdiag.data.reading.numbers import plain_number
from mixdiag.data.reading.sources import open_table
from mixdiag.data.texts import check_text_length


def as_items(source: TableSource, layout: Layout | None = None, *, items: Sequence[str] | None = None) -> pd.DataFrame:
    """Read a table with one row per item.

    Parameters
    ----------
    source : path or table
        The items' names, stems and any other columns.
    layout : Layout, optional
        How to read it.
    items : sequence of str, optional
        Give only these rows, in this order and under these names.

    Returns
    -------
    DataFrame
        By item; numbers are numbers, blanks NaN, and `attrs` has `source`. Stems stay text, whatever they read.
    """
    layout = layout or Layout()
    table = open_table(source, layout, "items")
    if not table.has_header and table.names[1:] == ["column_1"] and not plain_number(table.columns[1].levels[0]):
        table = replace(table, columns=(table.columns[0], replace(table.columns[1], name="stem")))  # a list of stems
    found = identify_items(table, find_item_names(table))
    check_item_count(len(found.ids), table.source)
    frame = variables(found.table, found.ids, layout, of_students=False)
    for name in (*split_list(layout.text), "stem"):
        if (position := first_named([name], found.table.names)) is not None:
            stems = found.table.columns[position]
            check_text_length(found.table, stems)
            frame[stems.name] = pd.array([text or None for text in stems.texts()], dtype="str")[stems.codes]
    table.announce(f"{len(frame):,} items, with {listing(frame) or 'nothing else'}")
    if items is None:
        return frame
    rows = match_names(items, list(frame.index))
    if absent := [item for item, row in zip(items, rows, strict=True) if row is None]:
        raise InputError(
            f"{table.source} has no row for the items {listing(absent)}. Add them, or spell them as in the Q-matrix; "
            f"it has {listing(frame.index, 5)}."
        )
    return frame.iloc[rows].set_axis(pd.Index(items, dtype="str", name=frame.index.name))


def check_item_count(n_items: int, source: str) -> None:
    check_limit(n_items, MAX_ITEMS, "items", "Analyse one test at a time.", source=source)


def find_item_names(table: Table, known: Collection[Column] = ()) -> Column | None:
    """The column that names the items, which is none of the `known` columns."""
    columns = [column for column in table.columns if column not in known]
    short = [column for column in columns if not _holds_stems(column)]
    if named := [column for column in short if column.key in ITEM_NAMES]:
        return min(named, key=lambda column: (not column.is_distinct, column.key != "item", column.key))
    distinct = [column for column in short if column.is_distinct]
    if named := [column for column in distinct if column.key in ("id", "name", "label", "code", "variable")]:
        return min(named, key=lambda column: column.key)
    row_names = columns[0] if columns and columns[0].name in ("", NUMBERED, table.index_name) else None
    if row_names is not None and not _are_positions(row_names):
        return row_names
    distinct = [column for column in distinct if column is not row_names and (table.has_header or table.is_file)]
    labelled = [column for column in distinct if all(plain_number(level) is None for level in column.levels)]
    if len(labelled) == 1 or (labelled and labelled[0] in columns[:2]):
        return labelled[0]
    if labelled:
        raise table.ambiguity("the names of the items", labelled, 'the heading "item"')
    one_to_last = list(range(1, len(table.rows) + 1))
    counted = [column for column in distinct if sorted(whole_numbers(column) or ()) == one_to_last]
    return counted[0] if counted and table.is_file and len(table.rows) > 1 else None


def _holds_stems(column: Column) -> bool:
    asks = column.key != "item" and any(text.endswith("?") for text in column.texts())
    return asks or column.key in ("stem", "text") or column.words_per_cell() > (6 if column.key == "item" else 3)


def _are_positions(row_names: Column) -> bool:
    """Whether these are the rising numbers that R and pandas give to rows without names."""
    numbers = whole_numbers(row_names) if row_names.name in ("", NUMBERED) else None
    return numbers is not None and numbers == sorted(numbers)


def identify_items(table: Table, column: Column | None, *, repeats: bool = False) -> Identified:
    """Take the items' names off `table`. Without a column of names they are `item_1`, `item_2`, ..."""
    if column is None:
        row_names = [column for column in table.columns[:1] if column.name in ("", NUMBERED)]
        return Identified(table.without(row_names), pd.Index(numbered("item", len(table.rows)), name="item"))
    remedy = None if repeats else "Each item needs one row."
    found = identify(table, column, "item", remedy_for_repeats=remedy)
    return replace(found, ids=pd.Index([as_name(name) for name in found.ids], dtype="str", name="item"))
