"""From the rows of a text file or a sheet to a table: the header, rows of equal length, and no empty parts."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, count, islice
from operator import itemgetter
from typing import TypeVar, cast

import numpy as np

from mixdiag.core.errors import InputError
from mixdiag.data.columns.names import numbered
from mixdiag.data.limits import MAX_COLUMNS, check_limit
from mixdiag.data.reading.cells import Cell, Column, Table, as_name, tidy
from mixdiag.data.reading.header import count_label_rows, find_header, is_data, named_scores

Raw = TypeVar("Raw")  # a cell as its format gives it

_HEAD_ROWS = 60
_CHUNK_CELLS = 30_000  # small enough to stay in the processor's cache
_CODE_FENCE = "```"


def tabulate(
    rows: Iterator[list[Raw]],
    source: str,
    *,
    cell: Callable[[Raw], Cell] = tidy,
    row_names: bool = False,
    at_once: Callable[[list[str], int], tuple[Column, ...] | None] | None = None,
) -> Table:
    """Read `rows`, passing each distinct value through `cell`.

    With `row_names`, a header that is one field short is taken as R's `write.table` means it.
    `at_once` is given the names and the number of rows above the data, and may return the columns by a faster way.
    """
    head, n_skipped = _first_rows(rows, source)
    cells = [[cell(value) for value in row] for row in head]
    start = find_header(cells)
    details: tuple[str, ...] = (
        (f"table from row {n_skipped + start + 1}",) if any(map(_is_filled, cells[:start])) else ()
    )
    has_header = not is_data(cells[start], next(filter(_is_filled, cells[start + 1 :]), [""]))
    names = [as_name(name) for name in cells[start]] if has_header else list(numbered("column", len(cells[start])))
    start += has_header
    if has_header and (n_labels := count_label_rows(names, cells[start:])):
        start += n_labels
        details += (f"data from row {n_skipped + start + 1}",)
    names = _fit_names(named_scores(names), [row for row in cells[start:] if _is_filled(row)], row_names)
    if at_once and (columns := at_once(names, n_skipped + start)):
        numbers = np.arange(len(columns[0].codes)) + n_skipped + start + 1
    else:
        columns, numbers = _read_columns(chain(head[start:], rows), names, n_skipped + start + 1, source, cell)
    details += () if has_header else ("no header",)
    table = Table(source=source, columns=columns, rows=numbers, places=np.arange(len(numbers)), is_file=True)
    return trimmed(replace(table, details=details, has_header=has_header))


def check_width(n_columns: int, source: str) -> None:
    """Refuse a table that is too wide, before its rows are read."""
    check_limit(n_columns, MAX_COLUMNS, "columns", "Each student needs a row, and each item a column.", source=source)


def trimmed(table: Table) -> Table:
    """`table` without its empty rows, repeated headers and unnamed empty columns; the rest must have distinct names."""
    columns = [column for column in table.columns if column.name or column.levels not in ([""], [])]
    for column in columns[1:]:
        if not column.name:
            cell = table.locate(column, np.array([level != "" for level in column.levels]))
            place = f"column {table.columns.index(column) + 1}"
            raise InputError(
                f"{cell.replace('the row names', place, 1)}, but the column has no name. "
                "Name or delete it; if the row has slipped to the right, mend the row."
            )
    for name, n_columns in Counter(column.name.casefold() for column in columns).items():
        if n_columns > 1:
            first, second, *_ = (j for j, column in enumerate(table.columns) if column.name.casefold() == name)
            raise InputError(
                f'{table.source}: columns {first + 1} and {second + 1} are both named "{table.names[first]}". '
                "Rename or delete one."
            )
    table = replace(table, columns=tuple(columns))
    if table.is_file and columns:
        idle = _rows_of(table, [""] * len(columns))
        if any(not column.name.isdecimal() for column in columns[1:]):
            idle |= _rows_of(table, table.names)
        table = table.take(~idle) if idle.any() else table
    if not columns or not len(table.rows):
        raise InputError(f"{table.source} has no rows of data. Check that it was saved or exported whole.")
    return table


def _rows_of(table: Table, cells: Sequence[Cell]) -> np.ndarray:
    """Which rows read exactly `cells`."""
    matches = np.ones(len(table.rows), bool)
    for column, cell in zip(table.columns, cells, strict=True):
        if matches.any():
            matches &= column.holds(cell)
    return matches


def _is_filled(row: Sequence[object]) -> bool:
    return any(tidy(value) not in ("", _CODE_FENCE) for value in row)


def _first_rows(rows: Iterator[list[Raw]], source: str) -> tuple[list[list[Raw]], int]:
    """The rows from the first that is not blank, and how many came before it."""
    for n_skipped, row in enumerate(rows):
        if _is_filled(row):
            head = []
            for later in chain([row], islice(rows, _HEAD_ROWS)):
                check_width(len(later), source)
                head.append(later)
            return head, n_skipped
    raise InputError(f"{source} is empty. Check that it was saved or exported whole.")


def _fit_names(names: list[str], rows: list[list[Cell]], row_names: bool) -> list[str]:
    """The header, lengthened or shortened by unnamed columns where no row has its length."""
    lengths = Counter(map(len, rows))
    if not rows or len(names) in lengths:
        return names
    width = lengths.most_common(1)[0][0]
    if width < len(names):
        return names if any(names[width:]) else names[:width]
    if row_names and width == len(names) + 1 and any(row[-1] != "" for row in rows):
        return ["", *names]
    return names + [""] * (width - len(names))


def _read_columns(
    rows: Iterator[list[Raw]], names: list[str], first_number: int, source: str, cell: Callable[[Raw], Cell]
) -> tuple[tuple[Column, ...], np.ndarray]:
    """The columns, and the number of each row in the file."""
    width = len(names)
    coders: list[dict[Raw, int]] = [defaultdict(count().__next__) for _ in names]
    codes: list[list[np.ndarray]] = [[np.empty(0, np.uint8)] for _ in names]
    numbers = [np.empty(0, int)]
    while chunk := list(islice(rows, max(_CHUNK_CELLS // width, 100))):
        chunk_numbers = first_number + np.arange(len(chunk))
        first_number += len(chunk)
        if set(map(len, chunk)) != {width}:
            # In a table of one column, an empty line is a blank cell.
            chunk = [row or [cast("Raw", "")] for row in chunk]
            kept = [i for i, row in enumerate(chunk) if _has_width(row, width, chunk_numbers[i], source)]
            chunk = [chunk[i] for i in kept]
            chunk_numbers = chunk_numbers[kept]
        numbers.append(chunk_numbers)
        flat: list[Raw] = []
        for row in chunk:
            flat += row
        for j, coder in enumerate(coders if chunk else ()):
            codes[j].append(_encode(flat[j::width], coder))
    columns = []
    for name in names:  # popped, so that each column's raw cells are freed before the next is made
        columns.append(Column.of(name, np.concatenate(codes.pop(0)), list(map(cell, coders.pop(0)))))
    return tuple(columns), np.concatenate(numbers)


def _encode(values: list[Raw], coder: dict[Raw, int]) -> np.ndarray:
    codes = itemgetter(*values)(coder) if len(values) > 1 else (coder[values[0]],)
    return np.frombuffer(bytes(codes), np.uint8) if len(coder) <= 256 else np.array(codes, np.int32)


def _has_width(row: list[Raw], width: int, number: int, source: str) -> bool:
    """True for a row of the table, False for a blank line. Any other row has cells in doubt."""
    if len(row) == width or not _is_filled(row):
        return len(row) == width
    remedy = (
        "A text or number that holds the separator must be in quotes."
        if len(row) > width
        else "Give blank cells their separators, put a text with line breaks in quotes, or delete a footnote."
    )
    raise InputError(
        f'{source}, row {number}: the row that starts "{as_name(tidy(row[0]))[:30]}" has {len(row)} '
        f"cell{'s' * (len(row) != 1)}, but the table has {width}. {remedy}"
    )
