"""Students' scores on items."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, listing, option, warn
from mixdiag.core.inputs import TableSource
from mixdiag.data.columns.answer_key import read_keys
from mixdiag.data.columns.choices import Choices, read_choices
from mixdiag.data.columns.codes import comparable
from mixdiag.data.columns.ids import OCCASIONS_REMEDY, Identified, find_id, identify_students
from mixdiag.data.columns.item_columns import detect_items, named_items, refuse_totals, warn_of_unused_items
from mixdiag.data.columns.long_form import long_columns, long_form_needed, widen
from mixdiag.data.columns.names import NUMBERED, STUDENT_NAMES, first_named, fits_pattern, match_names, numbered
from mixdiag.data.columns.occasions import check_one_row_each, in_order, time_column
from mixdiag.data.columns.scores import BLANK, Options, score_items
from mixdiag.data.columns.variables import variables
from mixdiag.data.items import check_item_count
from mixdiag.data.joining import SUMMARY_ROW, exclusions
from mixdiag.data.layout import Layout
from mixdiag.data.qmatrix import QMatrix
from mixdiag.data.reading.cells import Column, Table, as_name
from mixdiag.data.reading.sources import open_table

_ABSENT = "no responses"


@dataclass(frozen=True, kw_only=True, eq=False)
class Responses:
    """Checked scores of students who answered at least one item.

    Attributes
    ----------
    ids : Index
        Text, named as the input's id column. An id repeats only where there are `times`.
    items : tuple of str
        The names of the items.
    scores : ndarray of int8, shape (students, items)
        The steps of credit reached; -1 is blank.
    extras : DataFrame
        The columns that are not items, typed, by id.
    excluded : DataFrame
        The id and reason of each row that was left out.
    source : str
        What messages call the input.
    half_points : tuple of str
        The items on which a step is half a point, so that `scores` holds twice the points.
    choices : Choices or None
        The options chosen, where there is a key.
    times : Categorical or None
        Each row's occasion, with the occasions in order, where a column of them was named.
    absent : DataFrame or None
        The `extras` of the students who answered no item, if there are any.
    """

    ids: pd.Index
    items: tuple[str, ...]
    scores: np.ndarray
    extras: pd.DataFrame
    excluded: pd.DataFrame
    source: str
    half_points: tuple[str, ...] = ()
    choices: Choices | None = None
    times: pd.Categorical | None = None
    absent: pd.DataFrame | None = None

    def take(self, rows: np.ndarray) -> "Responses":
        """The students at `rows`, which are positions or a mask."""
        return replace(
            self,
            ids=self.ids[rows],
            scores=self.scores[rows],
            extras=self.extras.iloc[rows],
            choices=self.choices and self.choices.take(rows),
            times=None if self.times is None else self.times[rows],
        )

    def to_frame(self) -> pd.DataFrame:
        """The points by id and item, with blanks as NA."""
        columns = [pd.arrays.IntegerArray(scores.copy(), scores == BLANK) for scores in self.scores.T]
        frame = pd.DataFrame(dict(zip(self.items, columns, strict=True)), index=self.ids)
        return frame.assign(**{item: frame[item] / 2 for item in self.half_points})


def as_responses(
    source: TableSource | Responses,
    layout: Layout | None = None,
    *,
    items: Sequence[str] | QMatrix | None = None,
    allow_absent: bool = False,
    half_points: Collection[str] | None = None,
    beside: Iterable[object] = (),
    time: str | None = None,
) -> Responses:
    """Read scores or chosen options, wide or long.

    Parameters
    ----------
    source : path, table or Responses
        A row for each student, or for each student and item.
    layout : Layout, optional
        How to read it.
    items : sequence of str or QMatrix, optional
        The items, in order; the other columns become `extras`. By default they are told from the values.
    allow_absent : bool, default False
        Whether these are new students for a fitted model, so that an item without a column is blank for everyone.
    half_points : collection of str, optional
        The items on which a fitted model's step is half a point. For new students, a QMatrix as `items` gives them.
    beside : iterable of str, optional
        Columns that have another use, such as weights, and so are no items or ids. `*` stands for any characters.
        A name that is absent, and anything but text, is passed over.
    time : str, optional
        The column of occasions, where a student has a row for each.

    Returns
    -------
    Responses
    """
    layout = layout or Layout()
    names = items.items if isinstance(items, QMatrix) else items
    if half_points is None and allow_absent:
        half_points = items.half_points if isinstance(items, QMatrix) else ()
    if isinstance(source, Responses):
        selected = source if names is None else _select(source, tuple(names), allow_absent)
        return selected if half_points is None else _in_steps(selected, half_points)
    table = open_table(source if names is None else _as_one_row(source, names), layout, "responses")
    return read_responses(
        table, layout, items, allow_absent=allow_absent, half_points=half_points, beside=beside, time=time
    )


def _as_one_row(source: TableSource, items: Sequence[str]) -> TableSource:
    """One student's scores, as a Series or mapping by item or as a flat list, in a table. Anything else as it is."""
    if isinstance(source, Mapping) and not any(map(pd.api.types.is_list_like, source.values())):
        source = pd.Series(source, dtype=object)
    if isinstance(source, pd.Series):
        is_by_item = first_named([source.name], items) is None and first_named(items, list(source.index)) is not None
        return source.to_frame().T if is_by_item else source
    if isinstance(source, list | tuple | np.ndarray) and len(source) == len(items):
        return [list(source)] if all(map(pd.api.types.is_scalar, source)) else source
    return source


def read_responses(
    table: Table,
    layout: Layout,
    items: Sequence[str] | QMatrix | None,
    *,
    allow_absent: bool = False,
    half_points: Collection[str] | None = None,
    beside: Iterable[object] = (),
    time: str | None = None,
) -> Responses:
    """`as_responses` for a table that is open already."""
    names = items.items if isinstance(items, QMatrix) else items
    patterns = [name for name in (*beside, time) if isinstance(name, str)]
    reserved = {name for name in table.names if name and any(fits_pattern(name, pattern) for pattern in patterns)}
    students, long_items = _students(table, layout, names, allow_absent, reserved, time)
    table = students.table
    keys = read_keys(layout, table.columns)
    offered = table.without(column for column in table.columns if column.name in reserved)
    columns: Sequence[Column | None]
    if names is None:
        columns = detect_items(offered, layout, sure=[*keys, *long_items], all_names=table.names)
        names = [column.name for column in columns if column] if table.has_header else numbered("item", len(columns))
    else:
        columns = named_items(table, names, allow_absent=allow_absent)
        warn_of_unused_items(offered, [column for column in columns if column], layout)
        _warn_of_absent(table.source, [item for item, column in zip(names, columns, strict=True) if column is None])
    check_item_count(len(columns), table.source)
    item_of = {column: item for item, column in zip(names, columns, strict=True) if column}
    keys = {column: keys[column] for column in item_of if column in keys}
    listed = {}
    if isinstance(items, QMatrix) and items.option_labels:
        listed = {column: items.option_labels[j] for j, column in enumerate(columns) if column}
        keys = {column: keys.get(column) or _neediest(items, j) for j, column in enumerate(columns) if column}
    known = None if half_points is None else {column for column, item in item_of.items() if item in half_points}
    steps, halved = score_items(table, list(item_of), layout, keys, known, listed)
    by_item = np.full((len(columns), len(students.ids)), BLANK, np.int8)
    for scores, column in zip(by_item, columns, strict=True):
        if column is not None:
            scores[:] = steps[column][column.codes]
    responses = Responses(
        ids=students.ids,
        items=tuple(names),
        scores=np.ascontiguousarray(by_item.T),
        extras=variables(table.without(item_of), students.ids, layout),
        excluded=exclusions(
            pd.Index(students.blank + students.summaries, name=students.ids.name),
            [_ABSENT] * len(students.blank) + [SUMMARY_ROW] * len(students.summaries),
        ),
        source=table.source,
        half_points=tuple(item for column, item in item_of.items() if column in halved),
        choices=read_choices(table, columns, keys, listed, layout) if keys else None,
        times=None if time is None else in_order(time_column(table, time)),
    )
    if items is None:
        refuse_totals(table.source, responses.items, responses.scores, responses.half_points, layout)
    table.announce(_describe(responses, by_item.max(axis=1)))
    return _without_absent_students(responses)


def _neediest(qmatrix: QMatrix, j: int) -> Options:
    """The key of item `j` in a Q-matrix by option: the options that need all that any of them does."""
    is_key = (qmatrix.option_needs[j] == qmatrix.matrix[j]).all(axis=1)
    if not is_key.any():
        raise InputError(
            f'No option of the item "{qmatrix.items[j]}" needs all the attributes that its other options need, so the '
            f"Q-matrix does not show its key. Pass the answer key with {option('key')}."
        )
    return frozenset(comparable(qmatrix.option_labels[j][at]) for at in np.flatnonzero(is_key))


def _students(
    table: Table,
    layout: Layout,
    items: Sequence[str] | None,
    allow_absent: bool,
    reserved: Collection[str],
    time: str | None,
) -> tuple[Identified, list[Column]]:
    """One row per student, or per student and occasion; and, from long form, the columns that are certainly items."""
    occasion = None if time is None else time_column(table, time)
    if long := long_columns(table, layout):
        students = widen(table, *long, layout, occasion)
        names = set(map(as_name, long[0].levels))
        return students, [column for column in students.table.columns if column.name in names]
    if layout.long and not time and (ids := find_id(table, layout)) is not None and not ids.is_distinct:
        raise long_form_needed(table)
    known = [] if items is None else named_items(table, items, allow_absent=allow_absent)
    known += [column for column in table.columns if column.name in reserved and column.key not in STUDENT_NAMES]
    students = identify_students(
        table,
        layout,
        known=[column for column in known if column],
        repeats=bool(time),
        remedy_for_repeats=OCCASIONS_REMEDY,
    )
    if time and students.ids.name == NUMBERED:
        raise InputError(f"{table.source} has no ids to follow students over time. Name them with {option('id')}.")
    if time:
        check_one_row_each(students.table, students.ids, time_column(students.table, time))
    return students, []


def _in_steps(responses: Responses, half_points: Collection[str]) -> Responses:
    """Count in half points on the items on which a fitted model does."""
    if unknown := [item for item in responses.half_points if item not in half_points]:
        raise InputError(f"{responses.source} has half points on {listing(unknown)}, where the model knows none.")
    doubled = np.array([item in half_points and item not in responses.half_points for item in responses.items])
    if not doubled.any():
        return responses
    scores = np.where(doubled & (responses.scores > 0), 2 * responses.scores, responses.scores)
    return replace(responses, scores=scores, half_points=tuple(item for item in responses.items if item in half_points))


def _select(responses: Responses, items: tuple[str, ...], allow_absent: bool) -> Responses:
    if items == responses.items:
        return responses
    found = match_names(items, responses.items)
    from_array = responses.ids.name == NUMBERED and responses.items == numbered("item", len(items))
    if from_array and found == [None] * len(items):
        found = list(range(len(items)))
    absent = [item for item, at in zip(items, found, strict=True) if at is None]
    if absent and (not allow_absent or len(absent) == len(items)):
        raise InputError(f"{responses.source} lacks the items {listing(absent)}; it has {listing(responses.items)}.")
    _warn_of_absent(responses.source, absent)
    scores = np.ascontiguousarray(responses.scores[:, [at or 0 for at in found]])
    scores[:, [at is None for at in found]] = BLANK
    halved = [at is not None and responses.items[at] in responses.half_points for at in found]
    selected = replace(
        responses,
        items=items,
        scores=scores,
        half_points=tuple(compress(items, halved)),
        choices=responses.choices and responses.choices.of_items(found),
    )
    return _without_absent_students(selected)


def _warn_of_absent(source: str, items: Sequence[str]) -> None:
    if items:
        warn(f"{source} lacks the items {listing(items)}, which count as not given. If they were, check their names.")


def _without_absent_students(responses: Responses) -> Responses:
    answered = responses.scores.max(axis=1) > BLANK
    if answered.all():
        return responses
    if not answered.any():
        raise InputError(
            f"{responses.source}: every score is blank. Check the file, and the codes given to {option('missing')}."
        )
    absent = exclusions(responses.ids[~answered].difference(responses.ids[answered], sort=False), _ABSENT)
    excluded = pd.concat([responses.excluded, absent], ignore_index=True)
    return replace(responses.take(answered), excluded=excluded, absent=responses.extras[~answered])


def _describe(responses: Responses, highest: np.ndarray) -> str:
    """`highest` is each item's highest score."""
    n_students = len(responses.ids) if responses.times is None else responses.ids.nunique()
    text = f'{n_students:,} students by "{responses.ids.name}", {len(responses.items):,} items'
    if responses.times is not None:
        text += f"; occasions in the order {listing(responses.times.categories)}"
    if responses.half_points:
        text += f"; steps of half a point on {listing(responses.half_points, 3)}"
    highest = highest / [1 + (item in responses.half_points) for item in responses.items]
    if partial := [item for item, score in zip(responses.items, highest, strict=True) if score > 1]:
        text += f"; partial credit up to {highest.max():g} on {listing(partial, 3)}"
    return text + (f"; not items: {listing(responses.extras, 6)}" if responses.extras.shape[1] else "")
