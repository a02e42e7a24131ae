"""Rows and columns that sum up a table, and would else pass for a student or an item."""

import re

import numpy as np

from mixdiag.core.progress import note
from mixdiag.data.reading.cells import Cell, Column, Table

_SUMMING_UP = frozenset(
    "total totals subtotal sum mean average avg median sd stdev min minimum max maximum n count correct key possible "  # noqa: SIM905
    "of summe gesamt mittelwert durchschnitt somme moyenne suma promedio".split()
)
_BESIDE_THEM = frozenset("answer class grand group item marks out overall percent points school score".split())  # noqa: SIM905
_ALSO_PEOPLE = ({"max"}, {"min"}, {"n"})
_DIGIT, _WORD = re.compile(r"\d"), re.compile(r"[^\W\d_]+")
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])")
_SAMPLE_ROWS = 300
_ENOUGH_TO_TELL = 15  # students with points, for a sum to be no accident


def words_of(name: str) -> set[str]:
    """The words in `Max points`, `max_points` or `MaxPoints`."""
    return set(_WORD.findall(_CAMEL.sub(" ", name).casefold()))


def summary_rows(table: Table, ids: Column, *, of_students: bool) -> np.ndarray:
    """Which rows hold totals, means, the key or the points possible. Each label is reported."""
    wordy = [
        i
        for i, level in enumerate(ids.levels)
        if isinstance(level, str) and level and not level[-1].isdecimal() and not _DIGIT.search(level)
    ]
    labels = [i for i in wordy if _sums_up(ids.levels[i])]
    rows = np.isin(ids.codes, labels)
    if len(labels) < len(wordy):
        rows = _among_names(ids, {i: words_of(str(ids.levels[i])) for i in labels}, of_students)
    if rows.all():
        return ~rows
    _report(table, ids, rows)
    if (blank := ids.holds("")).any():  # Moodle and Canvas put the label under the names
        first = table.columns[0]
        is_label = [_sums_up(level) and words_of(str(level)) not in _ALSO_PEOPLE for level in first.levels]
        blank &= np.array(is_label)[first.codes]
        _report(table, first, blank)
    return rows | blank


def _among_names(ids: Column, labels: dict[int, set[str]], of_students: bool) -> np.ndarray:
    """Max may be a child and "mean" an item, so only the rows at either end count."""
    if of_students:
        sure = np.isin(ids.codes, [i for i, words in labels.items() if words not in _ALSO_PEOPLE])
        last = _at_the_end(np.isin(ids.codes, list(labels)))
        first = last.argmax()
        last[first] &= sure[first] or not sure[first + 1 : first + 2].all()  # Min and Max together are no children
    else:
        sure = np.isin(ids.codes, [i for i, words in labels.items() if words <= {"grand", "total", "totals"}])
        last = _at_the_end(sure)
    return np.logical_and.accumulate(sure) | last


def _at_the_end(rows: np.ndarray) -> np.ndarray:
    return np.logical_and.accumulate(rows[::-1])[::-1]


def _sums_up(label: Cell) -> bool:
    if not isinstance(label, str) or _DIGIT.search(label):
        return False
    words = words_of(label) - _BESIDE_THEM
    return bool(words) and words <= _SUMMING_UP


def _report(table: Table, column: Column, rows: np.ndarray) -> None:
    for level in np.unique(column.codes[rows]).tolist():
        note(f"{table.locate(column, level)}, and left that row out.")


def summed_columns(scores: np.ndarray) -> list[int]:
    """The columns of `scores` (students, items; negative if blank) that are the sum of two or more others."""
    sample = scores[:: -(-len(scores) // _SAMPLE_ROWS)]
    points = np.maximum(sample, 0)
    sums: list[int] = []
    for j in np.argsort(points.sum(axis=0)).tolist():  # subtotals before their total
        if points[:, j].max() > 1 and np.count_nonzero(points[:, j]) >= _ENOUGH_TO_TELL:
            given = points[sample[:, j] >= 0]
            could_be_part = (given <= given[:, [j]]).all(axis=0) & given.any(axis=0)
            could_be_part[[j, *sums]] = False
            if could_be_part.sum() > 1 and _is_sum_of_some(given[:, j], given[:, could_be_part]):
                sums.append(j)
    return sorted(sums)


def _is_sum_of_some(total: np.ndarray, parts: np.ndarray) -> bool:
    from scipy.optimize import nnls

    if (parts.sum(axis=1) == total).all():  # with more items than students, least squares would find another solution
        return True
    chosen = nnls(parts, total, maxiter=100 * parts.shape[1])[0] > 0.5
    return bool(chosen.sum() > 1 and (parts[:, chosen].sum(axis=1) == total).all())
