"""The column that says whose row it is: a student's id or an item's name. Both are text, so `007` stays `007`."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, listing, option, warn
from mixdiag.data.columns.names import ITEM_NAMES, NUMBERED, STUDENT_NAMES, family, first_named
from mixdiag.data.columns.summary_rows import summary_rows
from mixdiag.data.layout import Layout, split_list
from mixdiag.data.limits import MAX_SCORE
from mixdiag.data.reading.cells import Column, Table

OCCASIONS_REMEDY = "If students were tested several times, use fit-growth --time COLUMN."

_LOGINS = ("email", "emailaddress", "emailadresse", "username")
_NO_ID = ("", "-", ".", "#N/A")
_LIKE_AN_ID = re.compile(r"(?i:(^|[\W_])id($|[\W_]))|[a-z](ID|Id)$|^ID[A-Z]")
_AS_A_NUMBER = re.compile(r"[1-9]\d*[.,]0+|0[.,]0+|\d([.,]\d+)?[eE]\+\d{1,3}")
_MONTH = "(?:Jan|Feb|Mar|Mrz|Apr|May|Mai|Jun|Jul|Aug|Sep|Oct|Okt|Nov|Dec|Dez)"
_AS_A_DATE = re.compile(rf"\d{{4}}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{{4}}|\d\d?(?:-|\. ){_MONTH}|{_MONTH}[- ]\d\d")
_EXCEL_ROUNDS_FROM = 10**11
_FIRST_ROWS = 100  # a filter seldom drops all of these
_FEW_STUDENTS = 10  # among fewer, any column may differ for everyone


@dataclass(frozen=True)
class Identified:
    """The other columns of a table, and whose each row is."""

    table: Table
    ids: pd.Index
    blank: tuple[str, ...] = ()  # the numbers of empty rows, where there are no ids
    summaries: tuple[str, ...] = ()  # the labels of rows that were left out, though a student could have such values


def identify_students(
    table: Table,
    layout: Layout,
    *,
    known: Collection[Column] = (),
    repeats: bool = False,
    required: bool = False,
    remedy_for_repeats: str = "",
) -> Identified:
    """Take the id column off `table`. It is none of the `known` columns; without one, the rows are numbered."""
    column = find_id(table, layout, known)
    if column is not None and column.key in ITEM_NAMES and not layout.id and not repeats:
        raise InputError(
            f'{table.source}: the rows are labelled by "{column.name}", but each must be a student. Transpose the '
            f"table; or, if these are students, pass {option('id', column.name)}."
        )
    if column is not None:
        remedy = f"Each student needs one row. {remedy_for_repeats}".strip()
        return identify(table, column, "id", remedy_for_repeats=None if repeats else remedy)
    if required and table.is_file and not layout.id:
        raise InputError(
            f"{table.source} has no id column to join by. Name one of {listing(table.names)} with {option('id')}, "
            f"or pass {option('id', 'none')} if row 1 is the same student in every file, and so on."
        )
    # Files count from 1 and Python from 0. A blank row keeps its number, so that nobody after it shifts.
    ids = pd.Index((np.arange(table.places[-1] + 1) + table.is_file).astype(str), dtype="str", name=NUMBERED)
    return Identified(_without_row_names(table), ids[table.places], tuple(ids.delete(table.places)))


def find_id(table: Table, layout: Layout, known: Collection[Column] = ()) -> Column | None:
    """The column of student ids: the one that the user names, or that has such a name, or whose values say so."""
    if layout.id:
        asked = [layout.id, *split_list(layout.id)]
        if (found := first_named(asked, table.names)) is not None:
            return table.columns[found]
        if "none" in map(str.lower, asked):
            return None
        if table.is_file or table.index_name == NUMBERED:  # an index of its own needs no name
            raise InputError(
                f'{table.source} has no column "{layout.id}". Its columns are {listing(filter(None, table.names), 12)}.'
                f" If the files name their ids differently, give each name: {option('id', f'{layout.id},OTHER')}."
            )
    columns = [column for column in table.columns if column not in known]
    index = next((column for column in columns[:1] if _is_index(table, column)), None)
    if named := [column for column in columns if column.key in STUDENT_NAMES and not _is_flag(column)]:
        return index if index in named else _the_one(table, [c for c in named if c.is_distinct] or named)
    if index is not None and index.name not in ("", NUMBERED):
        return index
    row_names = next((column for column in columns if column.name.casefold() in ("", NUMBERED)), None)
    distinct = [column for column in columns if column is not row_names and _could_be_ids(column)]
    if likely := [c for c in columns if _LIKE_AN_ID.search(c.name) and (c in distinct or c.is_distinct)]:
        return _the_one(table, likely)
    if row_names is not None and not _counts_rows(row_names):
        return row_names
    return _by_values(table, [column for column in columns if column is not row_names], distinct) or row_names


def _by_values(table: Table, columns: list[Column], distinct: list[Column]) -> Column | None:
    """Among columns that differ for everyone, but have no telling name: they may as well hold towns or incomes."""
    first = [column for column in distinct if column is columns[0]]
    labelled = [column for column in distinct if _has_labels(column) and column.words_per_cell() == 1]
    if not table.is_file:  # the index is then the natural id
        many = len(table.rows) >= _FEW_STUDENTS
        if labelled := [column for column in labelled if many or any(map(family, column.texts()))]:
            return _the_one(table, labelled)
        if first and many:
            warn(f'No id column in {table.source}, so the index is used. If "{first[0].name}" is one, name it "id".')
        return None
    # A form may be sent twice. Its logins are still the ids, so that those students are named and not counted twice.
    logins = [column for column in columns if column.key in _LOGINS and 2 * len(column.levels) > len(column.codes)]
    guessed = [] if logins and table.exported_items else list(dict.fromkeys(first + labelled))
    if plausible := guessed or logins:
        return _the_one(table, plausible)
    if len(distinct) == 1 and distinct[0] is columns[-1] and _is_dense(distinct[0]):
        return distinct[0]
    if (numbers := [column for column in distinct if not _has_labels(column)]) and "" not in table.names:
        raise table.ambiguity("the student ids, if any", numbers, f"{option('id')}, or {option('id', 'none')}")
    return None


def identify(table: Table, column: Column, default_name: str, *, remedy_for_repeats: str | None) -> Identified:
    """Take `column` off `table` as its ids, without the rows that sum the table up."""
    left_out: tuple[str, ...] = ()
    summaries, plausible = summary_rows(table, column, of_students=default_name == "id") if table.is_file else ((), ())
    if np.any(summaries):
        left_out = tuple(column.take(np.asarray(plausible)).texts())
        position = table.columns.index(column)
        table = table.take(np.logical_not(summaries))
        column = table.columns[position]
    texts = _id_texts(table, column)
    labels = column if texts == column.levels else Column.of(column.name, column.codes, texts)
    for no_id in _NO_ID:
        if no_id in labels.levels:
            found = table.locate(labels, labels.levels.index(no_id))
            raise InputError(f"{found}, but every row needs its {default_name}. Fill it in, or delete the row.")
    if remedy_for_repeats and not labels.is_distinct:
        repeated = np.flatnonzero(labels.counts() > 1)
        first, second, *_ = table.rows[labels.codes == repeated[0]]
        others = f" So do {len(repeated) - 1:,} more." if len(repeated) > 1 else ""
        raise InputError(
            f'{table.source}, column "{column.name}": "{labels.levels[repeated[0]]}" appears twice, in rows {first} '
            f"and {second}.{others} {remedy_for_repeats}"
        )
    if table.is_file:
        _warn_of_dates(table, labels, default_name)
    name = column.name if table.has_header or column.name == NUMBERED else ""
    name = name or (NUMBERED if _holds_row_numbers(table, column, default_name) else default_name)
    ids = pd.Index(labels.levels, dtype="str", name=name).take(labels.codes)
    return Identified(_without_row_names(table.without([column])), ids, summaries=left_out)


def _id_texts(table: Table, column: Column) -> list[str]:
    """Each level as text, with whole numbers that software rewrote (`12.0`, `1e+05`) put back."""
    texts = column.texts()
    joined = "".join(texts)
    if not any(mark in joined for mark in ".,+"):
        return texts
    are_decimals = any(re.fullmatch(r"\d+[.,]\d*[1-9]\d*", text) for text in texts)  # items 1.0, 1.1, 1.2
    for i, text in enumerate(texts):
        if not are_decimals and _AS_A_NUMBER.fullmatch(text):
            number = Decimal(text.replace(",", "."))
            is_exact = isinstance(column.levels[i], str) and number.as_tuple().exponent == 0
            if number >= _EXCEL_ROUNDS_FROM and "e" in text.lower() and not is_exact:
                raise InputError(
                    f"{table.locate(column, i)}: a spreadsheet has rounded this id, and its last digits are lost. "
                    "Export the file again, with the column formatted as text."
                )
            texts[i] = str(int(number)) if number == int(number) else text
    return texts


def _warn_of_dates(table: Table, labels: Column, what: str) -> None:
    """A spreadsheet makes 1-Mar of 3-1, and leaves 3-45 alone."""
    texts = labels.texts()
    joined = "".join(texts)
    if any(mark in joined for mark in "-./ "):
        dates = np.array([bool(_AS_A_DATE.fullmatch(text)) for text in texts])
        if dates.any() and not dates.all():
            warn(
                f"{table.locate(labels, dates)}. If a spreadsheet has made a date of this {what}, it will not match "
                "in other files: export the file again, with the column formatted as text."
            )


def _the_one(table: Table, candidates: list[Column]) -> Column:
    if len(candidates) > 1:
        raise table.ambiguity("the student ids", candidates, option("id"))
    return candidates[0]


def _is_flag(column: Column) -> bool:
    """Such as mastery of an attribute that is called `id`."""
    return len(column.levels) < _FEW_STUDENTS < len(column.codes) and set(column.texts()) <= {"0", "1", ""}


def _is_index(table: Table, column: Column) -> bool:
    return column.name == table.index_name


def _without_row_names(table: Table) -> Table:
    return table.without(c for c in table.columns[:1] if not c.name or (c.name == NUMBERED and _is_index(table, c)))


def whole_numbers(column: Column) -> list[int] | None:
    """The levels, if all are plain whole numbers."""
    texts = column.texts()
    return list(map(int, texts)) if all(text.isdecimal() and len(text) < 30 for text in texts) else None


def _counts_rows(column: Column) -> bool:
    """Whether the column reads 1, 2, 3, ... or 0, 1, 2, ..."""
    numbers = whole_numbers(column) if column.is_distinct else None
    return numbers is not None and numbers[0] < 2 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))


def _holds_row_numbers(table: Table, column: Column, default_name: str) -> bool:
    """Unnamed row names that count, or what filtering or sorting has left of the default index of students."""
    if column.name:
        return False
    if table.is_file:
        return _counts_rows(column)
    if default_name != "id" or not (numbers := whole_numbers(column)):
        return False
    has_gaps = max(numbers) > len(numbers) >= _FEW_STUDENTS  # 1, 2, 3, ... without gaps was set by the user
    return min(numbers) == 0 or (has_gaps and min(numbers) < _FIRST_ROWS)


def _is_dense(column: Column) -> bool:
    numbers = whole_numbers(column) or []
    return bool(numbers) and max(numbers) - min(numbers) < 2 * len(numbers)


def _has_labels(column: Column) -> bool:
    """Whether the cells are more than numbers: they have letters, or leading zeros."""
    return any(text[:1].isalpha() or text[-1:].isalpha() or re.fullmatch(r"0\d+", text) for text in column.texts())


def _could_be_ids(column: Column) -> bool:
    """Short cells that differ, but for a few mistakes that will be named, and that are no scores or measurements."""
    if len(column.levels) < 0.95 * len(column.codes) or column.words_per_cell() > 3:
        return False
    if (numbers := whole_numbers(column)) is not None:
        return max(numbers) > MAX_SCORE or (len(numbers) > 3 and min(numbers) > 0) or len(numbers) > 5
    texts = [text for text in column.texts() if text]
    if all(len(text) == 1 or text.lower() in ("true", "false", "na") for text in texts):
        return len(texts) > 5
    return _has_labels(column) or all(re.fullmatch(r"\d{3,}(-\d{3,})*|\d+(\.0)?", text) for text in texts)
