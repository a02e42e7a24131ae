"""Responses with one row per student and item."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, listing, option
from mixdiag.data.columns.ids import OCCASIONS_REMEDY, Identified, find_id, identify
from mixdiag.data.columns.names import ITEM_NAMES, NUMBERED, STUDENT_NAMES, first_named, fits_pattern, natural_order
from mixdiag.data.items import check_item_count
from mixdiag.data.layout import Layout
from mixdiag.data.limits import MAX_CELLS, check_limit
from mixdiag.data.reading.cells import Column, Table, as_name

_SCORE_NAMES = ("score", "points", "correct", "is correct", "resp", "value")
_CHOICE_NAMES = ("response", "answer", "option", "choice")
_CHANGES_PER_ID = 1.2
_ROWS_PER_PERSON = 3


def long_columns(table: Table, layout: Layout) -> tuple[Column, Column] | None:
    """The columns of items and of scores, if the table is in long form."""
    items = [column for column in table.columns if column.key in ITEM_NAMES]
    names = _SCORE_NAMES + _CHOICE_NAMES if layout.key is None else _CHOICE_NAMES + _SCORE_NAMES
    if items and (score := first_named(names, table.names)) is not None:
        return min(items, key=lambda column: (column.key != "item", column.words_per_cell())), table.columns[score]
    return None


def widen(table: Table, item: Column, score: Column, layout: Layout, time: Column | None = None) -> Identified:
    """One row per student (and `time`), and one column per item. Other columns are kept if they are the same in it."""
    column = _id_column(table.without([time]), item, score, layout)
    students = identify(table, column, "id", remedy_for_repeats=None)
    table = students.table
    if not {item.name, score.name} <= set(table.names):
        raise InputError(f'{table.source}: the column "{column.name}" holds items or scores. Check {option("id")}.')
    item, score = (table.columns[table.names.index(column.name)] for column in (item, score))
    item = Column.of(item.name, item.codes, [as_name(level) for level in item.levels])
    if "" in item.levels:
        raise InputError(f"{table.locate(item, item.levels.index(''))}, but every row needs its item.")
    check_item_count(len(item.levels), table.source)
    student_codes, ids = pd.factorize(students.ids)
    if time is not None:
        time = table.columns[table.names.index(time.name)]
        student_codes, visits = pd.factorize(student_codes * len(time.levels) + time.codes)
        ids = ids[visits // len(time.levels)]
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
    _refuse_shared_ids(table, item, student_codes, ids, first_rows, (*layout.not_items, score.name))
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
        f"{listing(table.names)}. Rename them. {OCCASIONS_REMEDY}"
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
    raise table.ambiguity("the student ids", candidates, option("id"))


def _refuse_repeats(table: Table, rows: np.ndarray, students: np.ndarray, ids: pd.Index, item: str) -> None:
    if (repeated := pd.Index(students).duplicated()).any():
        student = students[repeated.argmax()]
        first, second, *_ = table.rows[rows[students == student]]
        raise InputError(
            f'{table.source}: student "{ids[student]}" has the item "{item}" twice, in rows {first} and {second}. '
            f"Keep one attempt. {OCCASIONS_REMEDY}"
        )


def _refuse_shared_ids(
    table: Table,
    items: Column,
    students: np.ndarray,
    ids: pd.Index,
    first_rows: np.ndarray,
    per_answer: tuple[str, ...],
) -> None:
    """Refuse ids that stand for two people, as when each booklet or school numbers its students from 1.

    A fact about people, such as age, takes one or two values within an id, over many rows. Unlike a fact about items,
    it differs between the students who answer one item; unlike an answer, it does not change back and forth.
    """
    one_row_of_item = np.unique(items.codes, return_index=True)[1]
    by_student = np.lexsort((items.codes, students))
    is_same_student = np.diff(students[by_student]) == 0
    for column in table.columns:
        is_filled = ~column.holds("")
        differs = (column.codes != column.codes[first_rows][students]) & is_filled & is_filled[first_rows][students]
        if not differs.any() or (column.codes == column.codes[one_row_of_item][items.codes]).all():
            continue
        as_filed = column.codes[np.argsort(students, kind="stable")]
        n_changes = min(
            np.count_nonzero((codes[1:] != codes[:-1]) & is_same_student)
            for codes in (as_filed, column.codes[by_student])
        )
        n_ids = len(np.unique(students[differs]))
        is_about_people = n_changes <= _CHANGES_PER_ID * n_ids and differs.sum() >= _ROWS_PER_PERSON * n_ids
        if is_about_people and not any(fits_pattern(column.name, name) for name in per_answer):
            row = differs.argmax()
            first = first_rows[students[row]]
            texts = column.texts()
            raise InputError(
                f'{table.source}: student "{ids[students[row]]}" has "{column.name}" {texts[column.codes[first]]} in '
                f"row {table.rows[first]} and {texts[column.codes[row]]} in row {table.rows[row]}, and "
                f"{n_ids:,} ids differ so. If one id stands for two people, give each "
                f"their own. If the column describes the answer, pass {option('not_items', column.name)}."
            )
