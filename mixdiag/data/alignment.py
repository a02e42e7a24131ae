"""A test: responses and Q-matrix, with the same items in the same order."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from mixdiag.core.errors import InputError, listing
from mixdiag.core.inputs import TableSource
from mixdiag.data.columns.long_form import long_columns
from mixdiag.data.columns.names import match_names
from mixdiag.data.layout import Layout
from mixdiag.data.qmatrix import QMatrix, read_qmatrix
from mixdiag.data.reading.cells import Table
from mixdiag.data.reading.sources import open_table
from mixdiag.data.responses import Responses, as_responses, read_responses


def as_test(
    responses: TableSource | Responses,
    qmatrix: TableSource | QMatrix,
    layout: Layout | None = None,
    *,
    beside: Iterable[object] = (),
    time: str | None = None,
    partial: bool = False,
) -> tuple[Responses, QMatrix]:
    """Read responses and their Q-matrix, and match the items by name; by position only if it gives them no names.

    Parameters
    ----------
    responses : path, table or Responses
        Scores or chosen options, wide or long.
    qmatrix : path, table or QMatrix
        It says which columns are items, and gives their order.
    layout : Layout, optional
        How to read both.
    beside : iterable of str, optional
        Columns that have another use, as in `as_responses`.
    time : str, optional
        The column of occasions, where a student has a row for each.
    partial : bool, default False
        Whether entries of the Q-matrix may be left open, as in `as_qmatrix`.

    Returns
    -------
    responses : Responses
    qmatrix : QMatrix
    """
    layout = layout or Layout()

    @cache  # the Q-matrix is read first, so that its faults do not wait for a million students
    def opened() -> Table:
        return open_table(responses, layout, "responses")

    def item_names() -> Sequence[str]:
        if isinstance(responses, Responses):
            return responses.items
        return long[0].texts() if (long := long_columns(opened(), layout)) else opened().names

    matrix, is_named = read_qmatrix(qmatrix, layout, item_names, partial=partial)
    # Without names the items are item_1, item_2, ..., which the responses may be called too.
    items = matrix if is_named or None not in match_names(matrix.items, item_names()) else None
    if isinstance(responses, Responses):
        scores = as_responses(responses, items=items)
    else:
        has_own_order = opened().has_header and not long_columns(opened(), layout)
        scores = read_responses(opened(), layout, items if has_own_order else matrix, beside=beside, time=time)
    if len(scores.items) != len(matrix.items):
        raise InputError(
            f"The Q-matrix has {len(matrix.items)} rows without the names of the items, but {len(scores.items)} items "
            f'are in {scores.source} ({listing(scores.items, 4)}). Name the items in a column "item" of the Q-matrix.'
        )
    if matrix.step_needs:
        _check_steps(scores, matrix.step_needs)
    return scores, replace(matrix, items=scores.items, half_points=scores.half_points)


def _check_steps(responses: Responses, step_needs: Sequence[np.ndarray]) -> None:
    for item, highest, needs in zip(responses.items, responses.scores.max(axis=0), step_needs, strict=True):
        if highest > len(needs):
            unit = " of half a point" if item in responses.half_points else ""
            raise InputError(
                f'{responses.source}: the item "{item}" has {highest} steps{unit}, but the Q-matrix gives it '
                f"{len(needs)}. Add a row for each step."
            )
