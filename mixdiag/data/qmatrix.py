"""The Q-matrix: which attributes each item needs."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, listing
from mixdiag.core.inputs import TableSource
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
from mixdiag.data.reading.cells import Column, Table, as_name, as_text
from mixdiag.data.reading.numbers import BLANK_WORDS
from mixdiag.data.reading.sources import open_table

_MARKS: dict[str | float, bool] = {
    **dict.fromkeys((1.0, "x", "×", "✓", "✔", "true", "yes", "y"), True),
    **dict.fromkeys((0.0, "", "-", "false", "no", "n"), False),
}
_LIST_SEPARATORS = re.compile(r"\s*[,;|\n]\s*|\s+\+\s+")
_BRACKETS = re.compile(r"c?\((.*)\)|\[(.*)\]|\{(.*)\}", re.DOTALL)  # a list, as R, Python or JSON prints it
_UNKNOWN = BLANK_WORDS | {"?"}
_NOT_ATTRIBUTES = (
    "total", "summe", "gesamt", "nattributes", "nskills", "maxscore", "maxpoints", "points", "marks", "punkte", "key",
    "no", "nr",
)  # fmt: skip


@saved("data.qmatrix")
@dataclass(frozen=True, kw_only=True, eq=False)
class QMatrix:
    """Which attributes each item needs. Every item needs one, and every attribute has an item.

    Attributes
    ----------
    items, attributes : tuple of str
        The names.
    matrix : ndarray of bool, shape (items, attributes)
        What each item needs, on any of its steps or options.
    step_needs : tuple of ndarray
        From a Q-matrix by step: for each item, (steps, attributes). Else empty.
    option_labels : tuple of tuple of str
        From a Q-matrix by option: each item's options. Else empty.
    option_needs : tuple of ndarray
        From a Q-matrix by option: for each item, (options, attributes). Else empty.
    half_points : tuple of str
        The items on which a step is half a point, as the responses showed.
    unknown : ndarray of bool, shape (items, attributes), or None
        In a partial Q-matrix, the entries that were left open. They are False in `matrix`.
    """

    items: tuple[str, ...]
    attributes: tuple[str, ...]
    matrix: np.ndarray
    step_needs: tuple[np.ndarray, ...] = ()
    option_labels: tuple[tuple[str, ...], ...] = ()
    option_needs: tuple[np.ndarray, ...] = ()
    half_points: tuple[str, ...] = ()
    unknown: np.ndarray | None = None

    def take(self, rows: np.ndarray | Sequence[int]) -> "QMatrix":
        """The items at `rows`, which are positions or a mask."""
        kept = np.arange(len(self.items))[np.asarray(rows)].tolist()
        items = tuple(self.items[j] for j in kept)
        return replace(
            self,
            items=items,
            matrix=self.matrix[kept],
            step_needs=tuple(self.step_needs[j] for j in kept if self.step_needs),
            option_labels=tuple(self.option_labels[j] for j in kept if self.option_labels),
            option_needs=tuple(self.option_needs[j] for j in kept if self.option_needs),
            half_points=tuple(item for item in self.half_points if item in items),
            unknown=None if self.unknown is None else self.unknown[kept],
        )

    def to_frame(self) -> pd.DataFrame:
        """Zeros and ones, by item and attribute."""
        return pd.DataFrame(self.matrix.astype(int), pd.Index(self.items, name="item"), list(self.attributes))

    def to_table(self) -> pd.DataFrame:
        """The Q-matrix as a file holds it: a row for each item, or for each of its steps or options."""
        if not (needs := self.step_needs or self.option_needs):
            return self.to_frame().reset_index()
        labels = self.option_labels or [range(1, len(steps) + 1) for steps in needs]
        rows = [(item, label) for item, parts in zip(self.items, labels, strict=True) for label in parts]
        index = pd.MultiIndex.from_tuples(rows, names=["item", "step" if self.step_needs else "option"])
        return pd.DataFrame(np.vstack(needs).astype(int), index, list(self.attributes)).reset_index()


def as_qmatrix(source: TableSource | QMatrix, layout: Layout | None = None, *, partial: bool = False) -> QMatrix:
    """Read a Q-matrix of 0 and 1, of x and blank, or with the skills of each item as a list.

    Parameters
    ----------
    source : path, table or QMatrix
        A row for each item; or, with a column `step` or `option`, for each of its steps or options.
    layout : Layout, optional
        How to read it.
    partial : bool, default False
        Whether entries may be left open: a `?`, a blank among zeros and ones, or a row without a mark.

    Returns
    -------
    QMatrix
    """
    return read_qmatrix(source, layout or Layout(), tuple, partial=partial)[0]


def read_qmatrix(
    source: TableSource | QMatrix, layout: Layout, item_names: Callable[[], Sequence[str]], *, partial: bool = False
) -> tuple[QMatrix, bool]:
    """The Q-matrix, and whether it names its items. `item_names` gives the responses', to see if it is transposed."""
    if isinstance(source, QMatrix):
        may_be_unnamed = source.items == numbered("item", len(source.items))
        return source, not may_be_unnamed or first_named(source.items, item_names()) is not None
    table = open_table(pd.Series(source, name="skills") if _maps_skills(source) else source, layout, "qmatrix")
    part = next((column for column in table.columns if _names_parts(column, table)), None)
    marked = [column for column in table.columns if column is not part and _holds_marks(column, table)]
    lists = [column for column in table.columns if column not in marked and _lists_skills(column, table)]
    marked = [column for column in marked if not lists or column.levels != [""]]
    is_transposed = not part and len(table.rows) <= MAX_ATTRIBUTES and _is_transposed(table, marked, item_names())
    if is_transposed:
        names = next((column for column in table.columns if column not in marked and column.name != "row"), None)
        found = identify_items(table, names)
        items, marks = _read_marks(found, marked, partial=partial)
        attributes = tuple(found.ids) if names else numbered("attribute", len(found.ids))
        marks = marks.T
    elif lists and (len(marked) > 1 or any(_lists_skills(column, table) for column in marked)):
        raise InputError(
            f'{table.source} lists skills in "{lists[0].name}", and also marks them in '
            f"{listing(column.name for column in marked)}. Delete the one or the other."
        )
    elif lists:
        names = find_item_names(table.without([part]), lists)
        found = identify_items(table, names, repeats=True)
        # With a row for each item and skill, a column of marks says which of the rows count.
        marked = [] if found.ids.is_unique else marked
        attributes, marks = _read_lists(found, lists)
        marks = marks * _read_marks(found, marked[:1])[1] if marked else marks
        items = tuple(found.ids)
    else:
        names = find_item_names(table.without([part]), marked)
        found = identify_items(table, names, repeats=part is not None)
        attributes, marks = _read_marks(found, marked, partial=partial)
        attributes = attributes if table.has_header else numbered("attribute", len(attributes))
        items = tuple(found.ids)
    qmatrix = _by_item(items, attributes, marks, partial=partial)
    if part:
        qmatrix = _with_parts(qmatrix, found, found.table.columns[found.table.names.index(part.name)], marks == 1)
    _check(qmatrix, table.source)
    used = [column.name for column in (*marked, *lists, part) if column]
    unused = [name for name in found.table.names if name not in used]
    how = f", by {part.key}" if part else ", transposed" * is_transposed
    how += f"; not attributes: {listing(unused)}" if unused else ""
    table.announce(f"{len(qmatrix.items):,} items and the attributes {listing(attributes, MAX_ATTRIBUTES)}{how}")
    return qmatrix, bool(names) or is_transposed


def _names_parts(column: Column, table: Table) -> bool:
    """Whether the column numbers the steps, or names the options, of items that have a row for each."""
    if column.key not in ("step", "option") or set(column.texts()) <= {"0", "1", "x", "X", ""}:
        return column.key == "step" and column.texts() == ["1"] and len(table.columns) > 2
    names = find_item_names(table.without([column]))
    return names is not None and not names.is_distinct


def _by_item(rows: Sequence[str], attributes: tuple[str, ...], marks: np.ndarray, *, partial: bool) -> QMatrix:
    """Gather the `marks` (1, 0, or NaN where open) of all the rows of each item."""
    codes, items = pd.factorize(pd.Index(rows))
    needs = np.zeros((len(items), len(attributes)), bool)
    np.logical_or.at(needs, codes, marks == 1)
    unknown = None
    if partial:
        unknown = np.zeros_like(needs)
        np.logical_or.at(unknown, codes, np.isnan(marks))
        unknown[~needs.any(axis=1) & ~unknown.any(axis=1)] = True
        unknown &= ~needs
    return QMatrix(items=tuple(items), attributes=attributes, matrix=needs, unknown=unknown)


def _with_parts(qmatrix: QMatrix, found: Identified, part: Column, needs: np.ndarray) -> QMatrix:
    """Add what each step or option needs; `needs` has a row for each row of the table."""
    source = found.table.source
    cells = pd.Series([comparable(level) for level in part.levels], dtype=object).to_numpy()[part.codes]
    labels = []
    by_item = []
    for item in qmatrix.items:
        rows = np.flatnonzero(found.ids == item)
        parts = list(dict.fromkeys(cells[rows]))
        if part.key == "step":
            parts = [cell for cell in parts if cell != 0 or needs[rows[cells[rows] == 0]].any()]
            if set(parts) != set(range(1, len(parts) + 1)):
                raise InputError(
                    f'{source}: the item "{item}" has the steps {listing(map(as_text, parts))}. Number them 1, 2, 3 '
                    "and so on, where step 1 leads from no credit to the first."
                )
            parts.sort()
        elif "" in parts:
            raise InputError(f'{source}: a row of the item "{item}" has no option. Fill it in.')
        by_item.append(np.array([needs[rows[cells[rows] == cell]].any(axis=0) for cell in parts]))
        labels.append(tuple(as_text(cell).upper() if len(as_text(cell)) == 1 else as_text(cell) for cell in parts))
        if part.key == "step" and parts and not by_item[-1].any(axis=1).all():
            raise InputError(f'{source}: a step of the item "{item}" needs no attribute. Mark one.')
    if part.key == "step":
        return replace(qmatrix, step_needs=tuple(by_item))
    return replace(qmatrix, option_labels=tuple(labels), option_needs=tuple(by_item))


def _maps_skills(source: object) -> bool:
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
    cells = [comparable(level) for level in column.levels]
    counts = column.counts()
    is_mark = np.array([cell in _MARKS and cell != "" for cell in cells])
    is_other = np.array(
        [cell not in _MARKS and level not in _UNKNOWN for cell, level in zip(cells, column.levels, strict=True)]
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

    across = n_known([column.name for column in marked])
    down = max((n_known(c.texts()) for c in others), default=0)
    if max(across, down) > 1:
        return across > max(down, len(marked) / 2)
    names_attributes = any(column.key in ATTRIBUTE_NAMES and column.is_distinct for column in others[:2])
    has_item_column = any(column.key in ("item", "items") for column in others)
    return all(family(column.name) == "item" for column in marked) or (names_attributes and not has_item_column)


def _read_marks(
    found: Identified, marked: Sequence[Column], *, partial: bool = False
) -> tuple[tuple[str, ...], np.ndarray]:
    """The names of the `marked` columns, and their marks (rows, columns): 1, 0, or NaN where `partial` and open."""
    table = found.table
    columns = [column for column in table.columns if column.name in [each.name for each in marked]]
    if not columns:
        raise InputError(
            f"{table.source} has no attributes among the columns {listing(table.names) or 'beside the items'}. Give "
            'each attribute a column of 0 and 1, or list the skills of each item in a column named "skills".'
        )
    marks = np.zeros((len(table.rows), len(columns)))
    has_zeros = any(0.0 in map(comparable, column.levels) for column in columns)
    for j, column in enumerate(columns):
        cells = [comparable(level) for level in column.levels]
        by_level = np.array([_MARKS.get(cell, np.nan) for cell in cells], float)
        # Among ones and zeros, a blank is more likely a slip than a zero.
        if "" in cells and (0.0 in cells or (partial and (has_zeros or cells == [""]))):
            by_level[cells.index("")] = np.nan
        faults = np.isnan(by_level) & [not partial or level not in _UNKNOWN for level in column.levels]
        if faults.any():
            raise InputError(
                f"{table.locate(column, faults)}, but a Q-matrix holds 1 and 0, or x and blank. "
                "Correct the cell, or delete the column if it is no attribute."
            )
        marks[:, j] = by_level[column.codes]
    if partial:
        marks[~(marks == 1).any(axis=1) & (not has_zeros)] = np.nan
    return tuple(column.name for column in columns), marks


def _read_lists(found: Identified, lists: Sequence[Column]) -> tuple[tuple[str, ...], np.ndarray]:
    """The attributes and each row's marks, from skills listed in one cell or in several columns."""
    check_item_count(found.ids.nunique(), found.table.source)
    columns = [column for column in found.table.columns if column.name in [each.name for each in lists]]
    listed = {column: [_skills(text) for text in column.texts()] for column in columns}
    spellings: dict[str, str] = {}
    for skill in (skill for cells in listed.values() for skills in cells for skill in skills):
        spellings[skill.casefold()] = min(skill, spellings.get(skill.casefold(), skill))
    _check_attribute_count(len(spellings), found.table.source)
    keys = sorted(spellings, key=natural_order)
    marks = np.zeros((len(found.ids), len(keys)), bool)
    for column, cells in listed.items():
        by_level = np.array([[key in map(str.casefold, skills) for key in keys] for skills in cells], bool)
        marks |= by_level[column.codes]
    return tuple(f"attribute_{key}" if key.isdecimal() else spellings[key] for key in keys), marks.astype(float)


def _skills(text: str) -> list[str]:
    if bracketed := _BRACKETS.fullmatch(text):
        text = re.sub(r"""(?<=['"])\s+(?=['"])""", ",", "".join(filter(None, bracketed.groups())))
    parts = re.findall(r"\d+", text) if re.fullmatch(r"[\d\s,;|]+", text) else _LIST_SEPARATORS.split(text)
    skills = [as_name(part.strip("'\" ") if bracketed else part) for part in parts]
    return [skill for skill in skills if skill not in _UNKNOWN]


def _check_attribute_count(count: int, source: str) -> None:
    remedy = "Merge attributes, or analyse parts of the test apart. Items belong in the rows."
    check_limit(count, MAX_ATTRIBUTES, "attributes", remedy, source=source)


def _check(qmatrix: QMatrix, source: str) -> None:
    _check_attribute_count(len(qmatrix.attributes), source)
    check_item_count(len(qmatrix.items), source)
    if qmatrix.unknown is not None:
        return
    if idle := [item for item, row in zip(qmatrix.items, qmatrix.matrix, strict=True) if not row.any()]:
        raise InputError(f"{source}: the items {listing(idle)} need no attribute. Mark one, or delete their rows.")
    if idle := [name for name, column in zip(qmatrix.attributes, qmatrix.matrix.T, strict=True) if not column.any()]:
        raise InputError(f"{source}: no item needs the attributes {listing(idle)}. Mark one, or delete their columns.")
