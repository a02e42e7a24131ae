"""A test: responses and Q-matrix, with the same items in the same order."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from mixdiag.core.errors import InputError, listing
from mixdiag.data.columns.long_form import long_columns
from mixdiag.data.columns.names import match_names
from mixdiag.data.layout import Layout
from mixdiag.data.qmatrix import QMatrix, read_qmatrix
from mixdiag.data.reading.cells import Table
from mixdiag.data.reading.sources import open_table
from mixdiag.data.responses import Responses, as_responses, read_responses


def as_test(responses: Any, qmatrix: Any, layout: Layout | None = None) -> tuple[Responses, QMatrix]:
    """Match the items by name, in the order of the Q-matrix; by position only if it gives them no names."""
    layout = layout or Layout()

    @cache  # the Q-matrix is read first, so that its faults do not wait for a million students
    def opened() -> Table:
        return open_table(responses, layout, "responses")

    def item_names() -> Sequence[str]:
        if isinstance(responses, Responses):
            return responses.items
        return long[0].texts() if (long := long_columns(opened(), layout)) else opened().names

    matrix, is_named = read_qmatrix(qmatrix, layout, item_names)
    # Without names the items are item_1, item_2, ..., which the responses may be called too.
    items = matrix.items if is_named or None not in match_names(matrix.items, item_names()) else None
    if isinstance(responses, Responses):
        scores = as_responses(responses, items=items)
    else:
        has_own_order = opened().has_header and not long_columns(opened(), layout)
        scores = read_responses(opened(), layout, items if has_own_order else matrix.items)
    if len(scores.items) != len(matrix.items):
        raise InputError(
            f"The Q-matrix has {len(matrix.items)} rows without the names of the items, but {len(scores.items)} items "
            f'are in {scores.source} ({listing(scores.items, 4)}). Name the items in a column "item" of the Q-matrix.'
        )
    return scores, replace(matrix, items=scores.items)
