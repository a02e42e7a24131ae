"""Telling the items of a response file from the columns beside them."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from mixdiag.core.errors import InputError, listing, warn
from mixdiag.data.columns.names import family, fits_pattern, match_names
from mixdiag.data.columns.scores import BLANK, NO_SCORE, level_scores
from mixdiag.data.columns.totals import summed_columns, words_of
from mixdiag.data.layout import Layout
from mixdiag.data.limits import MAX_SCORE
from mixdiag.data.reading.cells import Column, Table
from mixdiag.data.reading.numbers import plain_number

_ABOUT_STUDENTS = frozenset(
    "age block booklet boy class classroom cluster cohort condition country district ell esl ethnicity female form frl "  # noqa: SIM905
    "gender girl grade group id idbook iep itsex male race rater region school ses sex site state stratum teacher time "
    "treatment version wave year".split()
)
_SUMMARIES = frozenset({"total", "sum", "mean", "percent", "weight", "wgt", "raw", "theta", "subtotal"})
_MOST_LEVELS = 5 * MAX_SCORE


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
            "items, so they were left out. Add them, or name them with --not-items."
        )


def detect_items(table: Table, layout: Layout, *, sure: Collection[Column]) -> list[Column]:
    """The items of a table without its id column, when no Q-matrix names them. The `sure` columns are items."""
    for pattern in (*layout.item_columns, *layout.not_items):
        if not any(fits_pattern(name, pattern) for name in table.names):
            raise InputError(f'{table.source} has no column "{pattern}". Its columns are {listing(table.names, 12)}.')
    columns = _undeclared(table, layout)
    if layout.item_columns:
        columns = [c for c in columns if any(fits_pattern(c.name, pattern) for pattern in layout.item_columns)]
    elif table.has_header and not table.is_long:
        background = [column for column in columns if column not in sure and _is_background(column)]
        columns = _likely_items(table, [column for column in columns if column not in background], layout, sure)
        doubtful = [column.name for column in background if _holds_scores(column, layout)]
        if doubtful and not any(family(column.name) is not None for column in columns):
            warn(
                f"{table.source}: the columns {listing(doubtful)} were taken by their names to be no items. "
                "Settle it with --not-items or --item-columns."
            )
    elif table.is_long:
        columns = [column for column in columns if column in sure]
    if not columns:
        raise InputError(
            f"{table.source} has no columns of scores among {listing(table.names)}. "
            "Name the items with --item-columns; if they hold chosen options, pass the answer key with --key."
        )
    return columns


def refuse_totals(source: str, items: Sequence[str], scores: np.ndarray, layout: Layout) -> None:
    """A total or subscore under any name, which as an item would count its parts twice."""
    if not layout.item_columns and (totals := [items[j] for j in summed_columns(scores)]):
        raise InputError(
            f"{source}: the columns {listing(totals)} are sums of other items. If they are totals, pass "
            f'--not-items "{",".join([*layout.not_items, *totals])}". If not, name the items with --item-columns.'
        )


def _likely_items(table: Table, columns: list[Column], layout: Layout, sure: Collection[Column]) -> list[Column]:
    """Columns that hold scores or options, and those that are numbered like them, whose faults will be named."""
    scored = [column for column in columns if column in sure or _holds_scores(column, layout)]
    families = {family(column.name) for column in scored} - {None}
    # `item_3_text` and `item_3_time` are numbered like `item_3`, but hold essays and seconds.
    items = [
        column
        for column in columns
        if column in scored
        or (family(column.name) in families and column.words_per_cell() < 2 and not re.search(r"\d\D{2,}$", column.key))
    ]
    unnumbered = [column.name for column in items if family(column.name) is None and column not in sure]
    if unnumbered and len(unnumbered) <= len(items) / 4:
        names = ",".join(unnumbered)
        raise InputError(
            f"{table.source}: the columns {listing(unnumbered)} could hold scores, but are not numbered as the items "
            f'are. If they are no items, pass --not-items "{names}". If they are, name the items with --item-columns '
            '("*" is every column but the ids and those of --not-items).'
        )
    return items


def _undeclared(table: Table, layout: Layout) -> list[Column]:
    declared = (*layout.not_items, *layout.categories)
    return [column for column in table.columns if not any(fits_pattern(column.name, name) for name in declared)]


def _is_background(column: Column) -> bool:
    """Whether the name says that the column is about the student, or sums up the items."""
    words = words_of(column.name)
    if family(column.name) is not None:  # `race2` is no item, but `form1_q3` and `sum2` may be
        is_timing = re.search(r"\d(time|seconds|rt)$", column.key)
        return bool(is_timing or words & {"total", "subtotal"} or (words and words <= _ABOUT_STUDENTS))
    return bool(words & (_ABOUT_STUDENTS | _SUMMARIES)) or column.key in ("score", "schoolid", "classid", "totalscore")


def _holds_scores(column: Column, layout: Layout) -> bool:
    """Whether most answers are scores or single letters. An empty column counts if it is numbered."""
    if len(column.levels) > _MOST_LEVELS:
        return False
    scores, counts = level_scores(column, layout), column.counts()
    is_letter = [isinstance(level, str) and len(level) == 1 and level.isalpha() for level in column.levels]
    others = scores == NO_SCORE
    others[is_letter] = False
    numbers = [level for level, other in zip(column.levels, others, strict=True) if other and plain_number(level)]
    if len(numbers) > 4:  # a measurement that happens to start near 0
        return False
    return bool(counts[others].sum() < counts[~others & (scores != BLANK)].sum()) or (
        bool((scores == BLANK).all()) and family(column.name) is not None
    )
