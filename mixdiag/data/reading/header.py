"""Finding the row of column names among titles and group headings, and reading the names of quiz exports."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import median_low

from mixdiag.data.columns.names import KNOWN_NAMES, STUDENT_NAMES, family, name_key
from mixdiag.data.reading.cells import Cell, Table, as_name
from mixdiag.data.reading.numbers import plain_number

_DEEPEST_HEADER = 20
_OF_QUALTRICS = ("startdate", "recordeddate", "responseid")
_SCORE = " [Score]"  # as Google Forms writes it
_CANVAS_QUESTION = re.compile(r"(\d+): ")


def find_header(rows: Sequence[Sequence[Cell]]) -> int:
    """The position of the table's first row among the first `rows` of a file, at least one of which is not blank."""
    filled = {i: [j for j, cell in enumerate(row) if cell != ""] for i, row in enumerate(rows)}
    filled = {i: columns for i, columns in filled.items() if columns}
    left_edge = min(columns[0] for columns in filled.values())
    # A header may leave the corner above the row names empty.
    reach = {i: len(columns) + (columns[0] > left_edge) for i, columns in filled.items()}
    sizes = [len(columns) for columns in filled.values()]
    enough = max(median_low(sizes[len(sizes) // 2 :]) - 1, min(max(sizes), 2))
    first = next(i for i in filled if reach[i] >= enough)

    first_is_known = _has_known_name(rows[first])
    for i in [i for i in filled if i > first][:_DEEPEST_HEADER]:
        if _has_known_name(rows[i]) and not _has_repeats(rows[i]):
            is_wider = len(filled[i]) > max(reach[above] for above in filled if above < i) + first_is_known
            is_set_off = i - 1 not in filled or (i - 1 == first and _has_repeats(rows[first]))
            if is_wider or (is_set_off and not first_is_known and _has_known_name([rows[i][filled[i][0]]])):
                return i
    return first


def count_label_rows(names: Sequence[str], below: Sequence[Sequence[Cell]]) -> int:
    """How many of the rows `below` the names go on describing the columns, as the two of a Qualtrics export do."""
    for n_rows, row in enumerate(below[:2], start=1):
        if any(as_name(cell).startswith('{"ImportId"') for cell in row):
            return n_rows
    pairs = [(name_key(name), as_name(cell)) for name, cell in zip(names, below[0] if below else (), strict=False)]
    # "Student number" under `id` is a label; "Sid" may be a student.
    return any(
        (key in _OF_QUALTRICS and name_key(cell) == key) or (" " in cell and {key, name_key(cell)} <= STUDENT_NAMES)
        for key, cell in pairs
    )


def is_data(row: Sequence[Cell], following: Sequence[Cell]) -> bool:
    """Whether a table's first row is already a student or an item, as the `following` row is."""
    if _has_known_name(row):
        return False
    first = as_name(row[0])
    second = as_name(following[0])
    if " " not in first and family(first) and family(first) == family(second):  # S1 above S2
        return True
    if numbers := [number for cell in row if (number := plain_number(cell)) is not None]:
        return not (_are_item_numbers(numbers, len(row), plain_number(second)) or (second and not first))
    return len(row) == 1 and first.count(" ") > 2 and not first.endswith(("?", ":"))


def named_scores(names: list[str]) -> list[str]:
    """Canvas heads a question's scores with the points possible. They are named after the question's number."""
    named = names[:1]
    for before, name in pairwise(names):
        question = _CANVAS_QUESTION.match(before)
        named.append(question[1] + _SCORE if question and plain_number(name) is not None else name)
    return named


def with_scores_as_items(table: Table) -> Table:
    """Give each column of scores its question's name, and the answers beside it another."""
    questions = [name.removesuffix(_SCORE) for name in table.names if name.endswith(_SCORE)]
    if not questions:
        return table
    renamed = {question + _SCORE: question for question in questions}
    renamed |= {question: f"{question} [Answer]" for question in questions}
    columns = tuple(replace(column, name=renamed.get(column.name, column.name)) for column in table.columns)
    ungraded = {column.name for column in columns if all(text.endswith("/ 0") or not text for text in column.texts())}
    return replace(table, columns=columns, exported_items=tuple(name for name in questions if name not in ungraded))


def _are_item_numbers(numbers: list[float], width: int, next_id: float | None) -> bool:
    """Whole numbers that differ: 1, 2, 3, or too many high ones to be scores, unless the first is an id."""
    if len(set(numbers)) < max(len(numbers), 2) or any(number % 1 for number in numbers):
        return False
    if 0 in numbers:  # as pandas names the columns of an array
        return width > 2 and numbers == list(range(width))
    if max(numbers) - min(numbers) == len(numbers) - 1:
        return True
    return len(numbers) > 3 and max(numbers[1:]) > 4 and next_id != numbers[0] + 1


def _has_known_name(row: Sequence[Cell]) -> bool:
    return any(isinstance(cell, str) and len(cell) < 30 and name_key(cell) in KNOWN_NAMES for cell in row)


def _has_repeats(row: Sequence[Cell]) -> bool:
    names = [as_name(cell) for cell in row if cell != ""]
    return len(set(names)) < len(names)
