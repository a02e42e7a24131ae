"""Telling the items of a response file from the columns beside them."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import compress

import numpy as np

from mixdiag.core.errors import InputError, listing, option, warn
from mixdiag.data.columns.names import family, fits_pattern, match_names
from mixdiag.data.columns.scores import BLANK, NO_SCORE, level_scores
from mixdiag.data.columns.totals import summed_columns
from mixdiag.data.layout import Layout
from mixdiag.data.limits import MAX_SCORE
from mixdiag.data.reading.cells import Column, Table
from mixdiag.data.reading.numbers import plain_number

_MOST_LEVELS = 5 * MAX_SCORE
_SAMPLE_ROWS = 2_000
_CLEARLY = 3  # standard errors of a correlation
_WEAK = 0.1  # a correlation with the rest of the test that few items fall below
# Facts that are often 0 and 1, and may go with ability as an item does. Such a name is only a reason to ask.
_OFTEN_FLAGS = frozenset({"sex", "gender", "female", "male", "girl", "boy", "ell", "iep", "group", "treatment"})
_NUMBER_AND_WORD = re.compile(r"(.*\d)\D{2,}")


def named_items(table: Table, items: Sequence[str], *, allow_absent: bool) -> list[Column | None]:
    """The column of each of `items`: by name, or by position where the columns have no names."""
    columns = [column for column in table.columns if column.name and column.name != table.index_name]
    if not table.has_header:
        has_ids = len(columns) == len(items) + 1 and len(columns[0].levels) >= 0.95 * len(table.rows)
        if len(columns) - has_ids != len(items):
            raise InputError(
                f"{table.source}: {len(columns)} columns without names cannot be matched to {len(items)} items. "
                "Give the columns the names of the items."
            )
        return list(columns[has_ids:])
    found = match_names(items, [column.name for column in columns])
    absent = [item for item, at in zip(items, found, strict=True) if at is None]
    if absent and (not allow_absent or len(absent) == len(items)):
        spare = [column.name for at, column in enumerate(columns) if at not in found]
        raise InputError(
            f"{table.source} has no column for the items {listing(absent)}. "
            + (f"Its other columns are {listing(spare)}. " if spare else "")
            + "Give the items the same names in every file, or take those that were not given out of the Q-matrix."
        )
    return [None if at is None else columns[at] for at in found]


def warn_of_unused_items(table: Table, used: Collection[Column], layout: Layout) -> None:
    """Name the columns that look like items of the same test, but were not asked for."""
    families = {family(column.name) for column in used} - {None}
    unused = [column for column in _undeclared(table, layout) if column not in used]
    if alike := [c.name for c in unused if family(c.name) in families and _holds_scores(c, layout)]:
        warn(
            f"{table.source}: the columns {listing(alike)} look like items, but the Q-matrix or model has no such "
            f"items, so they were left out. Add them, or name them with {option('not_items')}."
        )


def detect_items(table: Table, layout: Layout, *, sure: Collection[Column], all_names: Sequence[str]) -> list[Column]:
    """The items of `table`, when no Q-matrix names them. The `sure` columns are items.

    `table` lacks the ids and the columns that have another use, which are among `all_names`.
    """
    for pattern in (*layout.item_columns, *layout.not_items):
        if not table.is_long and not any(fits_pattern(name, pattern) for name in all_names):
            raise InputError(f'{table.source} has no column "{pattern}". Its columns are {listing(all_names, 12)}.')
    columns = _undeclared(table, layout)
    if layout.item_columns:
        columns = [c for c in columns if any(fits_pattern(c.name, pattern) for pattern in layout.item_columns)]
    elif table.exported_items:
        columns = [column for column in columns if column.name in table.exported_items]
    elif table.is_long:
        columns = [column for column in columns if column in sure]
    elif table.has_header:
        columns = _likely_items(table, columns, layout, sure)
    if not columns:
        raise InputError(
            f"{table.source} has no columns of scores among {listing(table.names)}. Name the items with "
            f"{option('item_columns')}; if they hold chosen options, pass the answer key with {option('key')}."
        )
    return columns


def refuse_totals(
    source: str, items: Sequence[str], scores: np.ndarray, half_points: Collection[str], layout: Layout
) -> None:
    """A total or subscore under any name, which as an item would count its parts twice."""
    points = _some_rows(scores) / [1 + (item in half_points) for item in items]
    if not layout.item_columns and (totals := [items[j] for j in summed_columns(points)]):
        raise InputError(
            f"{source}: the columns {listing(totals)} are sums of other items. If they are totals, pass "
            f"{option('not_items', ','.join([*layout.not_items, *totals]))}. If not, name the items with "
            f"{option('item_columns')}."
        )


def _likely_items(table: Table, columns: list[Column], layout: Layout, sure: Collection[Column]) -> list[Column]:
    """The columns of scores, less those that their values show to be none. Any that could be either is asked about.

    No word in a name removes a column, but numbering counts: `q7` goes with `q1` to `q6`, whatever its faults.
    """
    scored = [column for column in columns if column in sure or _holds_scores(column, layout)]
    if not scored:
        return []
    keys = {column.key for column in scored}
    # `q3_conf` and `q3_time` say something about the item `q3`.
    companions = {c for c in columns if (found := _NUMBER_AND_WORD.fullmatch(c.key)) and found[1] in keys}
    sizes = Counter(family(column.name) for column in scored if column not in companions)
    names = Counter(family(column.name) for column in columns if column not in companions)
    series = {name for name in sizes if name is not None and names[name] > 1}
    in_series = {c for c in columns if family(c.name) in series and c not in companions and c.words_per_cell() < 2}
    following = str(len(in_series) + 1)  # as `essay7` follows `q6`
    in_series |= {column for column in scored if series and column.key == f"{family(column.name)}{following}"}
    is_numbered_test = bool(series) and len(in_series) >= 0.75 * len(set(scored) - companions)
    largest = max(sorted(series), key=sizes.__getitem__) if is_numbered_test else None
    settled = {*sure, *(column for column in in_series if family(column.name) == largest)}

    points = np.column_stack([level_scores(column, layout)[_some_rows(column.codes)] for column in scored])
    has_zero = {column: 0 in level_scores(column, layout) for column in scored}
    is_plain = [c in settled or (not settled and has_zero[c]) for c in scored]
    totals = [j for j in summed_columns(points) if scored[j] not in in_series and scored[j] not in sure]
    related = _correlations_with_rest(points, np.array(is_plain) & ~np.isin(np.arange(len(scored)), totals))
    known = related[np.array(is_plain) & ~np.isnan(related)]
    typical = np.median(known) if len(known) else 0
    margin = _CLEARLY / np.sqrt(np.maximum((points >= 0).sum(axis=0), 1))
    zeros_are_usual = any(has_zero[column] for column in compress(scored, is_plain))

    items = {*settled, *(in_series - set(scored))}
    doubtful = []
    for j, column in enumerate(scored):
        if column in settled or j in totals:
            continue
        is_odd = column in companions or (is_numbered_test and column not in in_series)
        is_full_credit = not is_odd and points[:, j].max() <= 1 and NO_SCORE not in points[:, j]
        if zeros_are_usual and not has_zero[column] and not is_full_credit:
            # Such as sex as 1 and 2, or M and F; but a rubric from 1 to 4 goes with the other scores.
            if related[j] > max(typical / 2, 2 * _WEAK, margin[j] / 2) or column in in_series:
                doubtful.append(column.name)
        elif is_odd and related[j] < min(typical / 2, typical - margin[j]):
            continue  # neither numbered like the items nor going with them
        elif is_odd or column.key in _OFTEN_FLAGS or related[j] < min(_WEAK, typical - margin[j]):
            doubtful.append(column.name)
        else:
            items.add(column)
    if doubtful:
        raise InputError(
            f"{table.source}: the columns {listing(doubtful)} could hold scores, but are unlike the other items in "
            "their numbering or values. If they are no items, pass "
            f"{option('not_items', ','.join([*layout.not_items, *doubtful]))}. If they are, name the items with "
            f'{option("item_columns")} ("*" is every column that has no other use).'
        )
    return [column for column in columns if column in items]


def _some_rows(values: np.ndarray) -> np.ndarray:
    return values[:: -(-len(values) // _SAMPLE_ROWS)]


def _correlations_with_rest(points: np.ndarray, is_item: np.ndarray) -> np.ndarray:
    """Each column's correlation with the sum of the other items, over the students who have a score in it."""
    is_given = points >= 0
    means = np.where(is_given, points, 0).sum(axis=0) / np.maximum(is_given.sum(axis=0), 1)
    centred = np.where(is_given, points - means, 0)
    rest = (centred[:, is_item].sum(axis=1, keepdims=True) - centred * is_item) * is_given
    lengths = np.linalg.norm(centred, axis=0) * np.linalg.norm(rest, axis=0)
    return np.divide((centred * rest).sum(axis=0), lengths, out=np.full(len(lengths), np.nan), where=lengths > 1e-9)


def _undeclared(table: Table, layout: Layout) -> list[Column]:
    declared = (*layout.not_items, *layout.categories)
    return [column for column in table.columns if not any(fits_pattern(column.name, name) for name in declared)]


def _holds_scores(column: Column, layout: Layout) -> bool:
    """Whether most answers are scores or single letters. An empty column counts if it is numbered."""
    if len(column.levels) > _MOST_LEVELS:
        return False
    scores = level_scores(column, layout)
    counts = column.counts()
    is_letter = [isinstance(level, str) and len(level) == 1 and level.isalpha() for level in column.levels]
    others = scores == NO_SCORE
    others[is_letter] = False
    numbers = [level for level, other in zip(column.levels, others, strict=True) if other and plain_number(level)]
    if len(numbers) > 4:  # a measurement that happens to start near 0
        return False
    return bool(counts[others].sum() < counts[~others & (scores != BLANK)].sum()) or (
        bool((scores == BLANK).all()) and family(column.name) is not None
    )
