"""From the cells of an item to its scores. A cell that could be a code is never guessed at."""

from collections.abc import Mapping, Sequence

import numpy as np

from mixdiag.core.errors import InputError, warn
from mixdiag.data.columns.codes import Codes, comparable
from mixdiag.data.layout import Layout
from mixdiag.data.limits import MAX_SCORE
from mixdiag.data.reading.cells import Cell, Column, Table, as_text
from mixdiag.data.reading.numbers import BLANK_WORDS, TRUTH_VALUES, plain_number

BLANK = -1
NO_SCORE = -2

Options = frozenset[str | float]
"""The right answers to one item, in their `comparable` form."""

_WORDS = {**TRUTH_VALUES, "correct": 1.0, "incorrect": 0.0, "right": 1.0, "wrong": 0.0}
_NEVER_A_CODE = 4  # scores up to this are common, and the usual codes start above it
_ENOUGH_TO_TELL = 30  # students, for a score that nobody has to mean something
_CODE_REMEDY = "If it is a code, give it to --missing, or to --wrong if it should score 0."


def level_scores(column: Column, layout: Layout, key: Options | None = None) -> np.ndarray:
    """The score of each level: BLANK for no answer, and NO_SCORE for a cell that is none."""
    missing, wrong = (Codes.applying_to(given, column.name) for given in (layout.missing, layout.wrong))

    def score(cell: Cell) -> float:
        if cell in wrong:
            return 0
        if cell in BLANK_WORDS or cell in missing:
            return BLANK
        if key is not None:
            return comparable(cell) in key
        number = _WORDS.get(as_text(cell).casefold(), plain_number(cell))
        return number if number is not None and number % 1 == 0 and 0 <= number <= MAX_SCORE else NO_SCORE

    return np.array([score(level) for level in column.levels], np.int8)


def score_items(
    table: Table, columns: Sequence[Column], layout: Layout, keys: Mapping[Column, Options]
) -> list[np.ndarray]:
    """The checked score of each level of each column."""
    scores = {column: level_scores(column, layout, keys.get(column)) for column in columns}
    scored = [column for column in columns if column not in keys]
    for column in scored:
        _check_scores(table, column, scores[column], layout)
    _check_for_zeros(table, {column: scores[column] for column in scored}, layout)
    _check_options(table, {column: scores[column] for column in keys}, keys, layout)
    return [scores[column] for column in columns]


def _check_scores(table: Table, column: Column, scores: np.ndarray, layout: Layout) -> None:
    highest = layout.max_score or MAX_SCORE
    if (bad := (scores == NO_SCORE) | (scores > highest)).any():
        cell = column.levels[column.codes[bad[column.codes].argmax()]]
        is_option = isinstance(cell, str) and len(cell) == 1 and cell.isalpha()
        remedy = "If these are the options students chose, pass the answer key with --key. " if is_option else ""
        raise InputError(
            f"{table.locate(column, bad)}, but scores are blank or whole numbers from 0 to {highest}. "
            f"{remedy}{_CODE_REMEDY}"
        )
    seen = sorted(set(scores[scores >= 0].tolist()))
    for below, score in zip([0, *seen], seen, strict=False):
        has_gap = score - below > 1 and score > _NEVER_A_CODE
        has_wide_gap = score - below > 2 and column.counts()[scores >= 0].sum() >= _ENOUGH_TO_TELL
        fault = (
            f"{table.locate(column, scores == score)}, but no score between that and {below}"
            if has_gap or has_wide_gap
            else ""
        )
        if fault and layout.max_score is None:
            raise InputError(f"{fault}. {_CODE_REMEDY} If it is a real score, pass --max-score {seen[-1]}.")
        if has_wide_gap and score - below > _NEVER_A_CODE and len(seen) > 2:
            warn(f"{fault}; it was read as a score. {_CODE_REMEDY}")


def _check_for_zeros(table: Table, scores: Mapping[Column, np.ndarray], layout: Layout) -> None:
    """A test on which nobody ever scores 0 holds options 1 to 4, or 1 for wrong and 2 for right."""
    if layout.max_score is not None or len(table.rows) < _ENOUGH_TO_TELL / 3:
        return
    wrong = Codes.general(layout.wrong)
    for column, levels in scores.items():
        if any(score == 0 and cell not in wrong for score, cell in zip(levels, column.levels, strict=True)):
            return
    if (highest := max((levels.max() for levels in scores.values()), default=0)) > 1:
        raise InputError(
            f"{table.source}: the items hold 1 to {highest}, but never 0. If these are the options students chose, "
            f"pass the answer key with --key. If they are scores, pass --max-score {highest}."
        )


def _check_options(
    table: Table, scores: Mapping[Column, np.ndarray], keys: Mapping[Column, Options], layout: Layout
) -> None:
    """Among A to D, a 9 or an X is a code, which must not count as a wrong answer unless the user says so."""
    chosen = {}
    for column, levels in scores.items():
        wrong = Codes.applying_to(layout.wrong, column.name)
        chosen[column] = {
            i: comparable(cell) for i, cell in enumerate(column.levels) if levels[i] != BLANK and cell not in wrong
        }
    offered = _offered_options(
        {option for options in chosen.values() for option in options.values()}, set().union(*keys.values())
    )
    for column, options in chosen.items():
        key = keys[column]
        is_choice = all(map(_is_option, key)) and sum(map(_is_option, options.values())) * 2 >= len(options)
        for level, option in options.items():
            fits = option in offered and type(option) in set(map(type, key)) if is_choice else _is_answer(option)
            if not fits and option not in key:
                right = " or ".join(sorted(as_text(answer).upper() for answer in key))
                raise InputError(
                    f"{table.locate(column, level)}, which is no option (the key is {right}). {_CODE_REMEDY}"
                )
        if not (scores[column] == 1).any() and column.counts()[list(options)].sum() >= _ENOUGH_TO_TELL:
            warn(f'{table.source}: nobody chose the key of "{column.name}". Check the key.')


def _is_option(answer: str | float) -> bool:
    return answer in range(10) if isinstance(answer, float) else len(answer) == 1 and answer.isalpha()


def _is_answer(answer: str | float) -> bool:
    """Whether a student could have written this as a short answer."""
    return answer not in (-9, -99, -999) if isinstance(answer, float) else any(map(str.isalnum, answer))


def _offered_options(chosen: set[str | float], right: set[str | float]) -> set[str | float]:
    """The keys, A to E, 1 to 5, the opposites of yes and true, and whatever continues these without a gap."""
    offered = right | {*"abcde", 1.0, 2.0, 3.0, 4.0, 5.0}
    offered |= {option for pair in ("tf", "yn", "fghjk") if right & set(pair) for option in pair}
    for option in sorted(filter(_is_option, chosen), key=str):
        before = option - 1 if isinstance(option, float) else chr(ord(option) - 1)
        if before in offered and before in chosen:
            offered.add(option)
    return offered
