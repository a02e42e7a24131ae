"""A test: responses and Q-matrix, with the same items in the same order."""

from dataclasses import replace
from typing import Any

from mixdiag.core.errors import InputError, listing
from mixdiag.data.layout import Layout
from mixdiag.data.long_form import long_columns
from mixdiag.data.names import match_names
from mixdiag.data.qmatrix import QMatrix, read_qmatrix
from mixdiag.data.responses import Responses, as_responses, read_responses
from mixdiag.data.sources import open_table


def as_test(responses: Any, qmatrix: Any, layout: Layout | None = None) -> tuple[Responses, QMatrix]:
    """Match the items by name, in the order of the Q-matrix; by position only if it gives them no names."""
    layout = layout or Layout()
    if isinstance(responses, Responses):
        table, long, names = None, None, list(responses.items)
    else:
        table = open_table(responses, layout, "responses")
        long = long_columns(table, layout)
        names = long[0].texts() if long else table.names
    matrix, named = read_qmatrix(qmatrix, layout, names)
    by_position = not named and not long and (table is None or table.has_header)
    if by_position and None not in match_names(matrix.items, names):
        by_position = False  # the columns are item_1, item_2, ... too
    items = None if by_position else matrix.items
    scores = as_responses(responses, items=items) if table is None else read_responses(table, layout, items)
    if len(scores.items) != len(matrix.items):
        raise InputError(
            f"The Q-matrix has {len(matrix.items)} rows without the names of the items, but {len(scores.items)} items "
            f'are in {scores.source} ({listing(scores.items, 4)}). Name the items in a column "item" of the Q-matrix.'
        )
    return scores, replace(matrix, items=scores.items)
