"""Rows that sum up a table, and would else pass for a student or an item. A label alone never removes a name."""

import re

import numpy as np

from mixdiag.core.errors import InputError
from mixdiag.core.progress import note
from mixdiag.data.reading.cells import Cell, Column, Table
from mixdiag.data.reading.numbers import plain_number

_SUMMING_UP = frozenset(
    "total totals subtotal sum mean average avg median sd stdev min minimum max maximum n count correct key "  # noqa: SIM905
    "possible answer marks points score".split()
)
_ALSO_NAMES = frozenset({"max", "min", "n", "key", "sum", "marks"})
_NO_DIGIT = re.compile(r"\D+")
_WORD = re.compile(r"[A-Z]?[^\W\dA-Z_]+|[A-Z]+")
_EDGE_ROWS = 8
_NUMBERED_SHARE = 0.9


def summary_rows(table: Table, ids: Column, *, of_students: bool) -> tuple[np.ndarray, np.ndarray]:
    """Which rows hold totals, means, the key or the points possible; and which of those a student could have had."""
    rows = _without_id(table, ids)
    is_wordy = np.fromiter(map(_NO_DIGIT.fullmatch, ids.texts()), bool, len(ids.levels))[ids.codes]
    is_plausible = np.zeros(len(rows), bool)
    if is_wordy.any() and len(rows) > 2:
        labels = {row: _words(ids.levels[ids.codes[row]]) for row in _at_the_edges(is_wordy)}
        is_labelled = {row: bool(words & _SUMMING_UP) for row, words in labels.items()}
        is_odd = is_wordy.sum() - sum(is_labelled.values()) <= (1 - _NUMBERED_SHARE) * len(rows) and not is_wordy.all()
        in_body = ~rows
        in_body[[row for row in labels if is_labelled[row] and not labels[row] <= _ALSO_NAMES]] = False
        has_range = {"min"} in labels.values() and {"max"} in labels.values()
        numbers = _numbers(table.without([ids]))
        for row, words in labels.items():
            others = in_body & ~rows
            others[row] = False
            if row > len(rows) - _EDGE_ROWS and others[:row].sum() > 1:
                others[row:] = False
            if not others.any():
                continue
            is_new, is_computed, is_extreme = _compare(numbers[row], numbers[others])
            is_name = not of_students or (len(words) == 1 and words <= _ALSO_NAMES)
            is_counted = not is_name or rows[row - 1] or (words <= _SUMMING_UP - _ALSO_NAMES and row == len(rows) - 1)
            is_sure = is_odd and words <= _SUMMING_UP
            if is_labelled[row] and (
                is_sure
                or (is_new and (is_computed or is_counted))
                or (not is_name and (is_extreme or words <= _SUMMING_UP))
            ):
                rows[row] = True
            elif words in ({"min"}, {"max"}) and has_range and of_students:
                rows[row] = is_extreme and {"max", "min"} - words in (labels.get(row - 1), labels.get(row + 1))
            elif is_odd and is_extreme and of_students and len(rows) > _EDGE_ROWS and np.nanmin(numbers[row]) > 0:
                raise InputError(
                    f"{table.locate(ids, ids.codes[row])} among numbered ids, with the highest score everywhere. If "
                    "the row holds the points possible, delete it. If it is a student, give it an id like the others."
                )
            else:
                rows[row] = is_new and is_computed and row > len(rows) / 2
            is_plausible[row] = rows[row] and not is_new
    if rows.all():
        return ~rows, ~rows
    for row in np.flatnonzero(rows & ~ids.holds("")).tolist():
        note(f"{table.locate(ids, ids.codes[row])}, and left that row out as a summary.")
    return rows, is_plausible


def _words(label: Cell) -> set[str]:
    """The words in `Max points`, `max_points` or `MaxPoints`."""
    return {word.casefold() for word in _WORD.findall(str(label))}


def _without_id(table: Table, ids: Column) -> np.ndarray:
    """Moodle and Canvas leave the id blank, and put the label under the names."""
    rows = ids.holds("")
    first = table.columns[0]
    for row in np.flatnonzero(rows).tolist():
        rows[row] = bool(_words(first.levels[first.codes[row]]) & (_SUMMING_UP - _ALSO_NAMES))
        if rows[row]:
            note(f"{table.locate(first, first.codes[row])}, and left that row out as a summary.")
    return rows


def _at_the_edges(is_wordy: np.ndarray) -> list[int]:
    """The rows without a digit in their id: all if they are few, as subtotals may be anywhere, else the outer ones."""
    rows = np.flatnonzero(is_wordy)
    if len(rows) > max(2 * _EDGE_ROWS, (1 - _NUMBERED_SHARE) * min(len(is_wordy), 2_000)):
        rows = np.concatenate([rows[:_EDGE_ROWS], rows[-_EDGE_ROWS:]])
    return rows.tolist()


def _numbers(table: Table) -> np.ndarray:
    """The columns that hold some number, (rows, columns), with NaN for all other cells."""
    by_level = {column: np.array(list(map(plain_number, column.levels)), np.float32) for column in table.columns}
    columns = [numbers[column.codes] for column, numbers in by_level.items() if not np.isnan(numbers).all()]
    return np.column_stack(columns) if columns else np.empty((len(table.rows), 0))


def _compare(row: np.ndarray, others: np.ndarray) -> tuple[bool, bool, bool]:
    """Whether most of the row's numbers are in no other row; are their sum or mean; are their highest or lowest."""
    filled = ~np.isnan(row)
    row = row[filled]
    others = others[:, filled]
    if not len(row):
        return False, False, False
    counts = np.maximum((~np.isnan(others)).sum(axis=0), 1)
    sums = np.nansum(others, axis=0)
    is_new = (others != row).all(axis=0).mean() >= 0.5
    matches = [np.abs(row - sums) < 1e-3, np.abs(row - sums / counts) < 0.051, np.abs(row - 100 * sums / counts) < 0.51]
    is_computed = len(row) > 1 and len(others) > 3 and any(match.all() for match in matches)
    is_extreme = not (others > row).any() or not (others < row).any()
    return bool(is_new), bool(is_computed), bool(is_extreme)
