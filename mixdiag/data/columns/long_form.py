"""Responses with one row per student and item."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, listing
from mixdiag.data.columns.ids import Identified, find_id, identify
from mixdiag.data.columns.names import ITEM_NAMES, NUMBERED, STUDENT_NAMES, first_named, natural_order
from mixdiag.data.items import check_item_count
from mixdiag.data.layout import Layout
from mixdiag.data.limits import MAX_CELLS, check_limit
from mixdiag.data.reading.cells import Column, Table, as_name

_SCORE_NAMES = ("score", "points", "correct", "is correct", "resp", "value")
_CHOICE_NAMES = ("response", "answer", "option", "choice")


def long_columns(table: Table, layout: Layout) -> tuple[Column, Column] | None:
    """The columns of items and of scores, if the table is in long form."""
    items = [column for column in table.columns if column.key in ITEM_NAMES]
    names = _SCORE_NAMES + _CHOICE_NAMES if layout.key is None else _CHOICE_NAMES + _SCORE_NAMES
    if items and (score := first_named(names, table.names)) is not None:
        return min(items, key=lambda column: (column.key != "item", column.words_per_cell())), table.columns[score]
    return None


def widen(table: Table, item: Column, score: Column, layout: Layout) -> Identified:
    """One row per student and one column per item. Other columns are kept if they are the same for a student."""
    column = _id_column(table, item, score, layout)
    students = identify(table, column, "id", remedy_for_repeats=None)
    table = students.table
    if not {item.name, score.name} <= set(table.names):
        raise InputError(f'{table.source}: the column "{column.name}" holds items or scores. Check --id.')
    item, score = (table.columns[table.names.index(column.name)] for column in (item, score))
    item = Column.of(item.name, item.codes, [as_name(level) for level in item.levels])
    if "" in item.levels:
        raise InputError(f"{table.locate(item, item.levels.index(''))}, but every row needs its item.")
    check_item_count(len(item.levels), table.source)
    student_codes, ids = pd.factorize(students.ids)
    check_limit(len(ids) * len(item.levels), MAX_CELLS, "students times items", "Split the data.", source=table.source)
    first_rows = np.unique(student_codes, return_index=True)[1]

    columns = []
    by_item = np.split(np.argsort(item.codes, kind="stable"), np.cumsum(item.counts())[:-1])
    for name, rows in sorted(zip(item.texts(), by_item, strict=True), key=lambda pair: natural_order(pair[0])):
        _refuse_repeats(table, rows, student_codes[rows], ids, name)
        answers = score.take(rows)
        has_gaps = len(rows) < len(ids)
        codes = np.full(len(ids), len(answers.levels), np.min_scalar_type(len(answers.levels)))
        codes[student_codes[rows]] = answers.codes
        columns.append(Column.of(name, codes, answers.levels + [""] * has_gaps))
    taken = {column.name for column in columns}
    for other in table.columns:
        is_constant = (other.codes == other.codes[first_rows][student_codes]).all()
        if other.name not in (item.name, score.name, *taken) and is_constant:
            columns.append(other.take(first_rows))
    labels = ('of student "' + ids + '"').to_numpy()
    wide = replace(
        table, columns=tuple(columns), rows=labels, places=np.arange(len(ids)), index_name=None, is_long=True
    )
    return Identified(replace(wide, details=(*table.details, "long form")), ids.rename(students.ids.name))


def long_form_needed(table: Table) -> InputError:
    """The error for responses that repeat ids under --long, but do not say which column is what."""
    return InputError(
        f'{table.source}: responses in long form need columns named "item" and "score", but the columns are '
        f"{listing(table.names)}. Rename them."
    )


def _id_column(table: Table, item: Column, score: Column, layout: Layout) -> Column:
    """Here a column in which no two rows are alike counts the rows, and not the students."""
    counters = [column for column in table.columns if column.is_distinct and len(item.levels) > 1]
    others = [c for c in table.without([item, score, *counters]).columns if c.name not in ("", NUMBERED)]
    if layout.id and (asked := find_id(table, layout)) is not None:
        return asked
    named = [column for column in table.columns if column.key in STUDENT_NAMES]
    if len(candidates := [column for column in named if column in others] or others or named) == 1:
        return candidates[0]
    if not candidates:
        raise InputError(f'{table.source}: responses in long form need a column "student" beside "{item.name}".')
    raise table.ambiguity("the student ids", candidates, "--id")


def _refuse_repeats(table: Table, rows: np.ndarray, students: np.ndarray, ids: pd.Index, item: str) -> None:
    if (repeated := pd.Index(students).duplicated()).any():
        student = students[repeated.argmax()]
        first, second, *_ = table.rows[rows[students == student]]
        raise InputError(
            f'{table.source}: student "{ids[student]}" has the item "{item}" twice, in rows {first} and {second}. '
            "Keep one attempt."
        )
