"""Numbers as people write them: 1.5 and 1,5; 1,234.5 and 1.234,5 and 1 234,5."""

import math
import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from mixdiag.data.reading.cells import Cell, Column, Table

BLANK_WORDS = frozenset({"", "NA", "N/A", "n/a", "na", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null", "#NULL!"})
TRUTH_VALUES = {"true": 1.0, "false": 0.0}

_LONGEST_NUMBER = 40
_WITH_POINT = re.compile(r"[+-]?(\d+\.?\d*|\.\d+|[1-9]\d{0,2}([, '’])\d{3}(\2\d{3})*(\.\d*)?)([eE][+-]?\d+)?")
_SWAP_MARKS = str.maketrans(".,", ",.")
_GROUPING = str.maketrans("", "", ", '’")
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def plain_number(cell: Cell) -> float | None:
    """A score or a code, which is never in the thousands, so that a comma is a decimal mark."""
    number = _number(cell.replace(",", ".") if isinstance(cell, str) else cell, ".")
    return None if math.isnan(number) else number


def read_numbers(levels: Sequence[Cell], decimal: str) -> np.ndarray:
    """Each level as a finite number, or NaN."""
    return np.array([_number(level, decimal) for level in levels], float)


def _number(cell: Cell, decimal: str) -> float:
    if isinstance(cell, str):
        if len(cell) > _LONGEST_NUMBER:
            return math.nan
        if not cell.isascii():
            cell = unicodedata.normalize("NFKC", cell).replace("−", "-").replace("–", "-")
        if decimal == ",":
            cell = cell.translate(_SWAP_MARKS)
        if not (found := _WITH_POINT.fullmatch(cell)):
            return math.nan
        cell = float(cell.translate(_GROUPING) if found[2] else cell)
    return float(cell) if abs(cell) < 1e300 else math.nan


def decimal_mark(table: Table, column: Column) -> str | None:
    """The decimal mark that the column shows, or else the rest of the table; None if 1,234 could be either number."""
    if len(shown := _marks_shown(column)) == 1:
        return shown.pop()
    if shown:  # both: the rarer cells are then no numbers, and are named
        return min(".,", key=lambda mark: np.isnan(read_numbers(column.levels, mark)).sum())
    in_doubt = "".join(str(level) for level in column.levels if reads_either_way(level))
    if not in_doubt:
        return "."
    if len(shown := set().union(*map(_marks_shown, table.columns))) == 1:
        return shown.pop()
    return None if "," in in_doubt or table.separator == ";" else "."


def reads_either_way(cell: Cell) -> bool:
    """Whether the cell is one number with a decimal point and another with a decimal comma."""
    return isinstance(cell, str) and bool(_EITHER_WAY.fullmatch(cell))


def _marks_shown(column: Column) -> set[str]:
    """The decimal marks without which some cell of the column would be no number."""
    texts = [level for level in column.levels if isinstance(level, str) and len(level) <= _LONGEST_NUMBER]

    def needs(text: str, mark: str, other: str) -> bool:
        return math.isnan(_number(text, other)) and not math.isnan(_number(text, mark))

    return {
        mark
        for mark, other in (tuple(".,"), tuple(",."))
        if any(needs(text, mark, other) for text in texts if mark in text or text.count(other) > 1)
    }
