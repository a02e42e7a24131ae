"""Students' scores on items."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, listing, warn
from mixdiag.data.columns.answer_key import read_keys
from mixdiag.data.columns.ids import Identified, find_id, identify_students
from mixdiag.data.columns.item_columns import detect_items, named_items, refuse_totals, warn_of_unused_items
from mixdiag.data.columns.long_form import long_columns, long_form_needed, widen
from mixdiag.data.columns.names import NUMBERED, first_named, match_names, numbered
from mixdiag.data.columns.scores import BLANK, score_items
from mixdiag.data.columns.variables import variables
from mixdiag.data.items import check_item_count
from mixdiag.data.joining import exclusions
from mixdiag.data.layout import Layout
from mixdiag.data.reading.cells import Column, Table, as_name
from mixdiag.data.reading.sources import open_table

_ABSENT = "no responses"


@dataclass(frozen=True, kw_only=True, eq=False)
class Responses:
    """Checked scores of students who answered at least one item."""

    ids: pd.Index
    """Text, named as the input's id column."""
    items: tuple[str, ...]
    scores: np.ndarray
    """(students, items), int8; -1 is blank, and partial credit is kept."""
    extras: pd.DataFrame
    """The columns that are not items, typed, by id."""
    excluded: pd.DataFrame
    """The id and reason of each student who was left out."""
    source: str

    def take(self, rows: np.ndarray) -> "Responses":
        """The students at `rows`, which are positions or a mask."""
        return replace(self, ids=self.ids[rows], scores=self.scores[rows], extras=self.extras.iloc[rows])

    def to_frame(self) -> pd.DataFrame:
        """The scores by id and item, with blanks as NA."""
        columns = [pd.arrays.IntegerArray(scores.copy(), scores == BLANK) for scores in self.scores.T]
        return pd.DataFrame(dict(zip(self.items, columns, strict=True)), index=self.ids)


def as_responses(
    source: Any, layout: Layout | None = None, *, items: Sequence[str] | None = None, allow_absent: bool = False
) -> Responses:
    """Read scores or chosen options, wide or long.

    With `items`, those columns are the items, in that order and under those names, and the others become `extras`.
    With `allow_absent`, an item without a column is blank for everyone.
    """
    layout = layout or Layout()
    if isinstance(source, Responses):
        return source if items is None else _select(source, tuple(items), allow_absent)
    source = source if items is None else _as_one_row(source, items)
    return read_responses(open_table(source, layout, "responses"), layout, items, allow_absent=allow_absent)


def _as_one_row(source: Any, items: Sequence[str]) -> Any:
    """One student's scores, as a Series or mapping by item or as a flat list, in a table. Anything else as it is."""
    if isinstance(source, Mapping) and not any(map(pd.api.types.is_list_like, source.values())):
        source = pd.Series(source, dtype=object)
    if isinstance(source, pd.Series):
        is_by_item = first_named([source.name], items) is None and first_named(items, list(source.index)) is not None
        return source.to_frame().T if is_by_item else source
    is_flat = isinstance(source, list | tuple) or (isinstance(source, np.ndarray) and source.ndim == 1)
    return (
        [list(source)] if is_flat and len(source) == len(items) and all(map(pd.api.types.is_scalar, source)) else source
    )


def read_responses(
    table: Table, layout: Layout, items: Sequence[str] | None, *, allow_absent: bool = False
) -> Responses:
    """`as_responses` for a table that is open already."""
    students, long_items = _students(table, layout, items, allow_absent)
    table, keys = students.table, read_keys(layout, students.table.columns)
    columns: Sequence[Column | None]
    is_detected = items is None
    if items is None:
        columns = detect_items(table, layout, sure=[*keys, *long_items])
    else:
        columns = named_items(table, items, allow_absent=allow_absent)
    present = [column for column in columns if column is not None]
    check_item_count(len(columns), table.source)
    if items is None:
        items = [column.name for column in present] if table.has_header else numbered("item", len(present))
    else:
        warn_of_unused_items(table, present, layout)
        _warn_of_absent(table.source, [item for item, column in zip(items, columns, strict=True) if column is None])
    keys = {column: keys[column] for column in present if column in keys}
    by_level = dict(zip(present, score_items(table, present, layout, keys), strict=True))
    by_item = np.full((len(columns), len(students.ids)), BLANK, np.int8)
    for scores, column in zip(by_item, columns, strict=True):
        if column is not None:
            scores[:] = by_level[column][column.codes]
    responses = Responses(
        ids=students.ids,
        items=tuple(items),
        scores=np.ascontiguousarray(by_item.T),
        extras=variables(table.without(present), students.ids, layout, strict=False),
        excluded=exclusions(pd.Index(students.blank, name=students.ids.name), _ABSENT),
        source=table.source,
    )
    if is_detected:
        refuse_totals(table.source, responses.items, responses.scores, layout)
    table.announce(_describe(responses, by_item.max(axis=1)))
    return _without_absent_students(responses)


def _students(
    table: Table, layout: Layout, items: Sequence[str] | None, allow_absent: bool
) -> tuple[Identified, list[Column]]:
    """One row per student; and, from long form, the columns that are certainly items."""
    if long := long_columns(table, layout):
        students = widen(table, *long, layout)
        names = set(map(as_name, long[0].levels))
        return students, [column for column in students.table.columns if column.name in names]
    if layout.long and (ids := find_id(table, layout)) is not None and not ids.is_distinct:
        raise long_form_needed(table)
    known = [] if items is None else named_items(table, items, allow_absent=allow_absent)
    return identify_students(table, layout, known=[column for column in known if column]), []


def _select(responses: Responses, items: tuple[str, ...], allow_absent: bool) -> Responses:
    if items == responses.items:
        return responses
    found = match_names(items, responses.items)
    from_array = responses.ids.name == NUMBERED and responses.items == numbered("item", len(items))
    if from_array and found == [None] * len(items):
        return replace(responses, items=items)
    absent = [item for item, at in zip(items, found, strict=True) if at is None]
    if absent and (not allow_absent or len(absent) == len(items)):
        raise InputError(f"{responses.source} lacks the items {listing(absent)}; it has {listing(responses.items)}.")
    _warn_of_absent(responses.source, absent)
    scores = np.ascontiguousarray(responses.scores[:, [at or 0 for at in found]])
    scores[:, [at is None for at in found]] = BLANK
    return _without_absent_students(replace(responses, items=items, scores=scores))


def _warn_of_absent(source: str, items: Sequence[str]) -> None:
    if items:
        warn(f"{source} lacks the items {listing(items)}, which count as not given. If they were, check their names.")


def _without_absent_students(responses: Responses) -> Responses:
    answered = responses.scores.max(axis=1) > BLANK
    if answered.all():
        return responses
    if not answered.any():
        raise InputError(f"{responses.source}: every score is blank. Check the file, and the codes given to --missing.")
    absent = exclusions(responses.ids[~answered], _ABSENT)
    return replace(responses.take(answered), excluded=pd.concat([responses.excluded, absent], ignore_index=True))


def _describe(responses: Responses, highest: np.ndarray) -> str:
    """`highest` is each item's highest score."""
    text = f'{len(responses.ids):,} students by "{responses.ids.name}", {len(responses.items):,} items'
    if partial := [item for item, score in zip(responses.items, highest, strict=True) if score > 1]:
        text += f"; partial credit up to {highest.max()} on {listing(partial, 3)}"
    return text + (f"; not items: {listing(responses.extras, 6)}" if responses.extras.shape[1] else "")
