"""A table as it was read, before its columns have a meaning.

A column keeps each distinct cell once, so that checking a million scores is checking three.
"""

import datetime
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, listing
from mixdiag.core.progress import note
from mixdiag.data.columns.names import name_key

Cell = str | float | int
"""Text without outer spaces, where "" is blank; or a number, from a format that has numbers."""

_INVISIBLE = {"\0": "", "\ufeff": "", "\u200b": "", "\xa0": " "}
_LONGEST_QUOTE = 60


def tidy(value: object) -> Cell:
    """The cell that a value from any format stands for."""
    if isinstance(value, str):
        if value.isascii() and "\0" not in value:
            return value.strip()
        for character, replacement in _INVISIBLE.items():
            value = value.replace(character, replacement)
        return unicodedata.normalize("NFC", value).strip()
    match value:
        case bool() | np.bool_():
            return "TRUE" if value else "FALSE"
        case int() | np.integer():
            return int(value)
        case float() | np.floating():
            return "" if value != value else float(value)
        case bytes():
            return tidy(value.decode(errors="replace"))
        case _ if value is None or value is pd.NA or value is pd.NaT:
            return ""
        case datetime.datetime():
            return value.isoformat(" ").removesuffix(" 00:00:00")
    return tidy(str(value))


def as_text(cell: Cell) -> str:
    """The cell as a spreadsheet shows it: 7.0 is `7`."""
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15 else str(cell)


def as_name(cell: Cell) -> str:
    """The cell as the name of a column, item or attribute, on one line."""
    return " ".join(as_text(cell).split())


@dataclass(frozen=True, eq=False)
class Column:
    """Row `i` holds `levels[codes[i]]`. The levels are distinct, and each occurs."""

    name: str
    codes: np.ndarray
    levels: list[Cell]
    categories: pd.CategoricalDtype | None = None  # of a column that came as a factor
    declared_missing: tuple[Cell, ...] = ()  # codes that the file says are no value, kept for scoring as wrong

    @classmethod
    def of(cls, name: str, codes: np.ndarray, levels: Sequence[Cell]) -> "Column":
        """A column from levels that may repeat."""
        distinct = dict.fromkeys(levels)
        if len(distinct) < len(levels):
            position = {level: code for code, level in enumerate(distinct)}
            codes = np.array([position[level] for level in levels], np.min_scalar_type(len(distinct)))[codes]
        return cls(name, codes, list(distinct))

    @property
    def key(self) -> str:
        return name_key(self.name)

    @property
    def is_distinct(self) -> bool:
        """Whether no two rows are alike."""
        return len(self.levels) == len(self.codes)

    def counts(self) -> np.ndarray:
        """The number of rows that hold each level."""
        return np.bincount(self.codes, minlength=len(self.levels))

    def texts(self) -> list[str]:
        """Each level as text."""
        if set(map(type, self.levels)) == {str}:
            return cast("list[str]", self.levels.copy())
        return [level if isinstance(level, str) else as_text(level) for level in self.levels]

    def holds(self, level: Cell) -> np.ndarray:
        """Which rows hold `level`."""
        return self.codes == self.levels.index(level) if level in self.levels else np.zeros(len(self.codes), bool)

    def words_per_cell(self) -> float:
        """The mean number of words in the cells that are not blank, counting each distinct cell once."""
        filled = [level for level in self.levels if level != ""]
        return sum(level.count(" ") + 1 for level in filled if isinstance(level, str)) / max(len(filled), 1)

    def take(self, rows: np.ndarray) -> "Column":
        codes, kept = pd.factorize(self.codes[rows])
        codes = codes.astype(np.min_scalar_type(len(kept)))
        return replace(self, codes=codes, levels=[self.levels[code] for code in kept.tolist()])


@dataclass(frozen=True, kw_only=True, eq=False)
class Table:
    """Columns of one length. A first column named "" holds the row names of R or the index of pandas."""

    source: str
    columns: tuple[Column, ...]
    rows: np.ndarray  # what messages call each row: its number in a spreadsheet, or its label in pandas
    places: np.ndarray  # each row's place among the rows of data, counting those that were left out as blank
    is_file: bool = False
    details: tuple[str, ...] = ()  # how the file was read
    separator: str | None = None
    has_header: bool = True
    is_long: bool = False  # whether it came with one row per student and item
    exported_items: tuple[str, ...] = ()  # the columns that a quiz program marked as scores
    index_name: str | None = None  # of the first column, when that was the index of a DataFrame
    marks_blanks: bool = False  # whether the format has its own mark for no value, so that "NA" is text

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def take(self, rows: np.ndarray) -> "Table":
        columns = tuple(column.take(rows) for column in self.columns)
        return replace(self, columns=columns, rows=self.rows[rows], places=self.places[rows])

    def without(self, columns: Iterable[Column | None]) -> "Table":
        gone = set(columns)
        return replace(self, columns=tuple(column for column in self.columns if column not in gone))

    def locate(self, column: Column, levels: np.ndarray | int) -> str:
        """The start of a message about the first cell that holds one of `levels` (a mask, or one position)."""
        hits = levels[column.codes] if isinstance(levels, np.ndarray) else column.codes == levels
        row = int(hits.argmax())
        n_others = int(hits.sum()) - 1
        text = re.sub(r"[\0-\x1f]", " ", as_text(column.levels[column.codes[row]]))
        shown = f'"{text[:_LONGEST_QUOTE]}{"..." * (len(text) > _LONGEST_QUOTE)}"' if text else "a blank"
        place = f'column "{column.name}"' if column.name else "the row names"
        others = f" (and {n_others:,} more like it)" if n_others else ""
        return f"{self.source}, row {self.rows[row]}, {place}: found {shown}{others}"

    def ambiguity(self, what: str, candidates: Iterable[Column], option: str) -> InputError:
        """The error for a column that could be any of `candidates`."""
        names = listing([column.name for column in candidates if column.name], 12)
        return InputError(f"{self.source}: which column holds {what}? It could be {names}. Say which with {option}.")

    def announce(self, contents: str) -> None:
        """Say in one line what was read from a file."""
        if self.is_file:
            note(f"Read {self.source} ({', '.join(self.details)}): {contents}.")
