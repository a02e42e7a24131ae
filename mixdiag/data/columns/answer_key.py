"""The answer key, for responses that are the options students chose."""

import re
from collections.abc import Sequence

from mixdiag.core.errors import InputError, listing, warn
from mixdiag.data.columns.codes import comparable
from mixdiag.data.columns.names import first_named, match_names
from mixdiag.data.columns.scores import Options
from mixdiag.data.items import find_item_names, identify_items
from mixdiag.data.layout import Layout
from mixdiag.data.reading.cells import Cell, Column, Table, as_text
from mixdiag.data.reading.numbers import BLANK_WORDS
from mixdiag.data.reading.sources import open_table

_KEY_NAMES = ("key", "answer key", "correct", "correct answer", "correct option", "correct response", "answer")


def read_keys(layout: Layout, columns: Sequence[Column]) -> dict[Column, Options]:
    """The right answers of those `columns` that the key names. The other items are taken as scored already."""
    if layout.key is None:
        return {}
    table = open_table(layout.key, layout, "key")
    names = [column.name for column in columns]
    answers = {item: cell for item, cell in _answers(table, names).items() if cell not in BLANK_WORDS}
    found = match_names(names, list(answers))
    cells = list(answers.values())
    keys = {column: _options(cells[at]) for column, at in zip(columns, found, strict=True) if at is not None}
    if not keys:
        raise InputError(
            f"{table.source} gives keys for {listing(answers, 4) or 'no item'}, but the responses have "
            f"{listing(names, 4)}. Give the items the same names in both."
        )
    if unused := [item for at, item in enumerate(answers) if at not in found]:
        warn(f"{table.source} has keys for {listing(unused)}, which the responses lack. Check their names.")
    table.announce(f"the keys of {len(keys):,} items")
    return keys


def _answers(table: Table, items: Sequence[str]) -> dict[str, Cell]:
    """From a row per item, or from one row under the names of the items."""
    if len(table.rows) == 1 and first_named(items, table.names) is not None:
        return {column.name: column.levels[0] for column in table.columns}
    named = first_named(_KEY_NAMES, table.names)
    known = table.columns[-1:] if named is None else [table.columns[named]]
    found = identify_items(table, find_item_names(table, known))
    if (position := first_named(_KEY_NAMES, found.table.names)) is None and len(found.table.columns) != 1:
        raise InputError(f'{table.source} needs the columns "item" and "key", but has {listing(table.names)}.')
    column = found.table.columns[position or 0]
    return {item: column.levels[code] for item, code in zip(found.ids, column.codes, strict=True)}


def _options(cell: Cell) -> Options:
    """`A|C` accepts either."""
    return frozenset(comparable(option) for option in re.split(r"\s*\|\s*", as_text(cell)))
