"""The exports of quiz programs, which give each question a column of answers and one of scores."""

import re
from dataclasses import replace
from itertools import pairwise

from mixdiag.data.reading.cells import Table
from mixdiag.data.reading.numbers import plain_number

_SCORE = " [Score]"  # as Google Forms writes it
_CANVAS_QUESTION = re.compile(r"(\d+): ")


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
