"""The Q-matrix: which attributes each item needs."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, listing
from mixdiag.core.saving import saved
from mixdiag.data.columns.codes import comparable
from mixdiag.data.columns.ids import Identified
from mixdiag.data.columns.names import (
    ATTRIBUTE_NAMES,
    ITEM_NAMES,
    family,
    first_named,
    match_names,
    name_key,
    natural_order,
    numbered,
)
from mixdiag.data.items import check_item_count, find_item_names, identify_items
from mixdiag.data.layout import Layout
from mixdiag.data.limits import MAX_ATTRIBUTES, check_limit
from mixdiag.data.reading.cells import Column, Table, as_name
from mixdiag.data.reading.numbers import BLANK_WORDS
from mixdiag.data.reading.sources import open_table

_MARKS: dict[str | float, bool] = {
    **dict.fromkeys((1.0, "x", "×", "✓", "✔", "true", "yes", "y"), True),
    **dict.fromkeys((0.0, "", "-", "false", "no", "n"), False),
}
_LIST_SEPARATORS = re.compile(r"\s*[,;|\n]\s*|\s+\+\s+")
_NOT_ATTRIBUTES = (
    "total", "summe", "gesamt", "nattributes", "nskills", "maxscore", "maxpoints", "points", "marks", "punkte", "key",
    "no", "nr",
)  # fmt: skip


@saved("data.qmatrix")
@dataclass(frozen=True, kw_only=True, eq=False)
class QMatrix:
    """Every item needs an attribute, and every attribute has an item."""

    items: tuple[str, ...]
    attributes: tuple[str, ...]
    matrix: np.ndarray
    """(items, attributes), bool."""

    def to_frame(self) -> pd.DataFrame:
        """Zeros and ones, by item and attribute."""
        return pd.DataFrame(self.matrix.astype(int), pd.Index(self.items, name="item"), list(self.attributes))


def as_qmatrix(source: Any, layout: Layout | None = None) -> QMatrix:
    """Read 0 and 1, x and blank, or the skills of each item as a list."""
    return read_qmatrix(source, layout or Layout(), tuple)[0]


def read_qmatrix(source: Any, layout: Layout, item_names: Callable[[], Sequence[str]]) -> tuple[QMatrix, bool]:
    """The Q-matrix, and whether it names its items. `item_names` gives the responses', to see if it is transposed."""
    if isinstance(source, QMatrix):
        may_be_unnamed = source.items == numbered("item", len(source.items))
        return source, not may_be_unnamed or first_named(source.items, item_names()) is not None
    table = open_table(pd.Series(source, name="skills") if _maps_skills(source) else source, layout, "qmatrix")
    marked = [column for column in table.columns if _holds_marks(column, table)]
    lists = [column for column in table.columns if column not in marked and _lists_skills(column, table)]
    marked = [column for column in marked if not lists or column.levels != [""]]
    if len(table.rows) <= MAX_ATTRIBUTES and _is_transposed(table, marked, item_names()):
        names = next((column for column in table.columns if column not in marked and column.name != "row"), None)
        found = identify_items(table, names)
        items, matrix = _read_marks(found, [column.name for column in marked])
        attributes = tuple(found.ids) if names else numbered("attribute", len(found.ids))
        matrix, how = matrix.T, ", transposed"
    elif lists and (len(marked) > 1 or any(_lists_skills(column, table) for column in marked)):
        raise InputError(
            f'{table.source} lists skills in "{lists[0].name}", and also marks them in '
            f"{listing(column.name for column in marked)}. Delete the one or the other."
        )
    elif lists:
        found = identify_items(table, names := find_item_names(table, lists), repeats=True)
        # With a row for each item and skill, a column of marks says which of the rows count.
        marked = [] if found.ids.is_unique else marked
        counts = _read_marks(found, [marked[0].name])[1][:, 0] if marked else np.ones(len(found.ids), bool)
        (items, attributes, matrix), how = _read_lists(found, [column.name for column in lists], counts), ""
    else:
        found = identify_items(table, names := find_item_names(table, marked))
        attributes, matrix = _read_marks(found, [column.name for column in marked])
        attributes = attributes if table.has_header else numbered("attribute", len(attributes))
        items, how = tuple(found.ids), ""
    qmatrix = _checked(QMatrix(items=items, attributes=attributes, matrix=np.ascontiguousarray(matrix)), table.source)
    unused = [name for name in found.table.names if name not in [column.name for column in (*marked, *lists)]]
    rest = f"; not attributes: {listing(unused)}" if unused else ""
    table.announce(f"{len(items):,} items and the attributes {listing(attributes, MAX_ATTRIBUTES)}{how}{rest}")
    return qmatrix, bool(names or how)


def _maps_skills(source: Any) -> bool:
    """Whether `source` is like `{"item 1": ["add", "carry"]}`, and not a mapping of columns."""
    if not isinstance(source, Mapping) or any(name_key(key) in ITEM_NAMES for key in source):
        return False
    cells = [cell for value in source.values() for cell in (value if pd.api.types.is_list_like(value) else [value])]
    return all(isinstance(cell, str) and comparable(cell) not in _MARKS for cell in cells)


def _holds_marks(column: Column, table: Table) -> bool:
    """Whether the column is one of the matrix. A few other cells do not change that: they are named as faults."""
    if not column.name or column.name == table.index_name or column.key in ("item", "items"):
        return False
    if column.levels == [""]:
        return column.key not in ("notes", "note", "comment", "comments", "remarks")
    cells, counts = [comparable(level) for level in column.levels], column.counts()
    is_mark = np.array([cell in _MARKS and cell != "" for cell in cells])
    is_other = np.array(
        [cell not in _MARKS and level not in BLANK_WORDS for cell, level in zip(cells, column.levels, strict=True)]
    )
    if column.key in _NOT_ATTRIBUTES:  # unless they are plainly one, as "points" may be in geometry
        return not is_other.any() and len(cells) > 1
    if counts[is_mark].sum() >= counts[is_other].sum() and not _lists_skills(column, table):
        return True
    if not is_other.any() or column.is_distinct or (_lists_skills(column, table) and 0.0 not in cells):
        return not is_other.any()
    if is_mark.any() and all(isinstance(cell, float) or cell == "" for cell in cells):
        return True
    return (0.0 in cells or "" in cells) and len(cells) < 5 and all(len(text) < 3 for text in column.texts())


def _lists_skills(column: Column, table: Table) -> bool:
    """`skills`, or one of `skill 1`, `skill 2`, ..."""
    return column.name != table.index_name and (family(column.name) or column.key) in ATTRIBUTE_NAMES


def _is_transposed(table: Table, marked: Sequence[Column], columns: Sequence[str]) -> bool:
    others = [column for column in table.columns if column not in marked]
    if not table.has_header or not marked:
        return False

    def n_known(names: Sequence[object]) -> int:
        return sum(at is not None for at in match_names(names, columns))

    across, down = n_known([column.name for column in marked]), max((n_known(c.texts()) for c in others), default=0)
    if max(across, down) > 1:
        return across > max(down, len(marked) / 2)
    names_attributes = any(column.key in ATTRIBUTE_NAMES and column.is_distinct for column in others[:2])
    has_item_column = any(column.key in ("item", "items") for column in others)
    return all(family(column.name) == "item" for column in marked) or (names_attributes and not has_item_column)


def _read_marks(found: Identified, names: Sequence[str]) -> tuple[tuple[str, ...], np.ndarray]:
    """The names, and the matrix (rows, names)."""
    table = found.table
    columns = [column for column in table.columns if column.name in names]
    if not columns:
        raise InputError(
            f"{table.source} has no attributes among the columns {listing(table.names) or 'beside the items'}. Give "
            'each attribute a column of 0 and 1, or list the skills of each item in a column named "skills".'
        )
    matrix = np.zeros((len(table.rows), len(columns)), bool)
    for j, column in enumerate(columns):
        cells = [comparable(level) for level in column.levels]
        # Among ones and zeros, a blank is more likely a slip than a zero.
        faults = np.array([cell not in _MARKS or (cell == "" and 0.0 in cells) for cell in cells])
        if faults.any():
            raise InputError(
                f"{table.locate(column, faults)}, but a Q-matrix holds 1 and 0, or x and blank. "
                "Correct the cell, or delete the column if it is no attribute."
            )
        matrix[:, j] = np.array([_MARKS[cell] for cell in cells])[column.codes]
    return tuple(column.name for column in columns), matrix


def _read_lists(
    found: Identified, names: Sequence[str], counts: np.ndarray
) -> tuple[tuple[str, ...], tuple[str, ...], np.ndarray]:
    """Items, attributes and matrix, from skills listed in one cell, in several columns, or in several rows."""
    needs: dict[str, set[str]] = {item: set() for item in found.ids}
    check_item_count(len(needs), found.table.source)
    spellings: dict[str, str] = {}
    for column in [column for column in found.table.columns if column.name in names]:
        listed = [_skills(text) for text in column.texts()]
        for skill in (skill for skills in listed for skill in skills):
            spellings[skill.casefold()] = min(skill, spellings.get(skill.casefold(), skill))
        for item, code in zip(found.ids[counts], column.codes[counts], strict=True):
            needs[item].update(skill.casefold() for skill in listed[code])
    _check_attribute_count(len(spellings), found.table.source)
    keys = sorted(spellings, key=natural_order)
    matrix = np.array([[key in needed for key in keys] for needed in needs.values()], bool)
    attributes = [f"attribute_{key}" if key.isdecimal() else spellings[key] for key in keys]
    return tuple(needs), tuple(attributes), matrix


def _skills(text: str) -> list[str]:
    parts = re.findall(r"\d+", text) if re.fullmatch(r"[\d\s,;|]+", text) else _LIST_SEPARATORS.split(text)
    return [as_name(part) for part in parts if part not in BLANK_WORDS]


def _check_attribute_count(count: int, source: str) -> None:
    remedy = "Merge attributes, or analyse parts of the test apart. Items belong in the rows."
    check_limit(count, MAX_ATTRIBUTES, "attributes", remedy, source=source)


def _checked(qmatrix: QMatrix, source: str) -> QMatrix:
    _check_attribute_count(len(qmatrix.attributes), source)
    check_item_count(len(qmatrix.items), source)
    if idle := [item for item, row in zip(qmatrix.items, qmatrix.matrix, strict=True) if not row.any()]:
        raise InputError(f"{source}: the items {listing(idle)} need no attribute. Mark one, or delete their rows.")
    if idle := [name for name, column in zip(qmatrix.attributes, qmatrix.matrix.T, strict=True) if not column.any()]:
        raise InputError(f"{source}: no item needs the attributes {listing(idle)}. Mark one, or delete their columns.")
    return qmatrix
