"""From the cells of an item to its scores. A cell that could be a code is never guessed at."""

import re
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from mixdiag.core.errors import InputError, option, warn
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
_OUT_OF = re.compile(r"(\d+[.,]\d+|--) / \d+(?:[.,]\d+)?")  # as Google Forms writes a score


def level_scores(column: Column, layout: Layout, key: Options | None = None) -> np.ndarray:
    """The points of each level, whole or half: BLANK for no answer, and NO_SCORE for a cell that is none."""
    missing = Codes.applying_to(layout.missing, column.name)
    wrong = Codes.applying_to(layout.wrong, column.name)

    def score(cell: Cell) -> float:
        if cell in wrong:
            return 0
        if cell in BLANK_WORDS or cell in missing:
            return BLANK
        if key is not None:
            return comparable(cell) in key
        if out_of := _OUT_OF.fullmatch(as_text(cell)):
            return BLANK if out_of[1] == "--" else score(out_of[1])
        number = _WORDS.get(as_text(cell).casefold(), plain_number(cell))
        return number if number is not None and number % 0.5 == 0 and 0 <= number <= MAX_SCORE else NO_SCORE

    return np.array([score(level) for level in column.levels], float)


def score_items(
    table: Table,
    columns: Sequence[Column],
    layout: Layout,
    keys: Mapping[Column, Options],
    halved: Collection[Column] | None,
    listed: Collection[Column],
) -> tuple[dict[Column, np.ndarray], Collection[Column]]:
    """The checked steps of each level of each column, and the columns whose step is half a point.

    Those are the `halved` columns where a fitted model says which, and else all that hold a half. The options of
    the `listed` columns are in a Q-matrix, and are checked against that.
    """
    points = {column: level_scores(column, layout, keys.get(column)) for column in columns}
    scored = [column for column in columns if column not in keys]
    if halved is None:
        halved = {column for column in scored if (points[column] % 1).any()}
    for column in scored:
        _check_scores(table, column, points[column], layout, in_halves=column in halved)
    _check_for_zeros(table, {column: points[column] for column in scored}, layout)
    _check_options(table, {column: points[column] for column in keys if column not in listed}, keys, layout)
    for column in halved:
        points[column][points[column] > 0] *= 2
    return {column: steps.astype(np.int8) for column, steps in points.items()}, halved


def _code_remedy() -> str:
    return f"If it is a code, give it to {option('missing')}, or to {option('wrong')} if it should score 0."


def _check_scores(table: Table, column: Column, scores: np.ndarray, layout: Layout, *, in_halves: bool) -> None:
    highest = min(layout.max_score or MAX_SCORE, MAX_SCORE // 2 if in_halves else MAX_SCORE)
    if not in_halves and (halves := scores % 1 > 0).any():
        raise InputError(f"{table.locate(column, halves)}, but the model knows only whole points on this item.")
    if (bad := (scores == NO_SCORE) | (scores > highest)).any():
        cell = column.levels[column.codes[bad[column.codes].argmax()]]
        remedy = ""
        if isinstance(cell, str) and len(cell) == 1 and cell.isalpha():
            remedy = f"If these are the options students chose, pass the answer key with {option('key')}. "
        elif (number := plain_number(cell)) and 0 < number < highest:
            remedy = "If it is partial credit, number the item's steps 0, 1, 2 and so on. "
        raise InputError(
            f"{table.locate(column, bad)}, but scores are blank, or whole or half points from 0 to {highest}. "
            f"{remedy}{_code_remedy()}"
        )
    seen = sorted(set(scores[scores >= 0].tolist()))
    for below, score in zip([0, *seen], seen, strict=False):
        has_gap = score - below > 1 and score > _NEVER_A_CODE
        has_wide_gap = score - below > 2 and column.counts()[scores >= 0].sum() >= _ENOUGH_TO_TELL
        if not has_gap and not has_wide_gap:
            continue
        fault = f"{table.locate(column, scores == score)}, but no score between that and {below:g}"
        if layout.max_score is None:
            vouch = option("max_score", int(np.ceil(seen[-1])))
            raise InputError(f"{fault}. {_code_remedy()} If it is a real score, pass {vouch}.")
        if has_wide_gap and score - below > _NEVER_A_CODE and len(seen) > 2:
            warn(f"{fault}; it was read as a score. {_code_remedy()}")


def _check_for_zeros(table: Table, scores: Mapping[Column, np.ndarray], layout: Layout) -> None:
    """A test on which nobody ever scores 0 holds options 1 to 4, or 1 for wrong and 2 for right."""
    if layout.max_score is not None or len(table.rows) < _ENOUGH_TO_TELL / 3:
        return
    wrong = Codes.general(layout.wrong)
    for column, levels in scores.items():
        if any(score == 0 and cell not in wrong for score, cell in zip(levels, column.levels, strict=True)):
            return
    if (highest := max((int(np.ceil(levels.max())) for levels in scores.values()), default=0)) > 1:
        raise InputError(
            f"{table.source}: the items hold 1 to {highest}, but never 0. If these are the options students chose, "
            f"pass the answer key with {option('key')}. If they are scores, pass {option('max_score', highest)}."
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
        {answer for options in chosen.values() for answer in options.values()}, set().union(*keys.values())
    )
    for column, options in chosen.items():
        key = keys[column]
        is_choice = all(map(is_option, key)) and sum(map(is_option, options.values())) * 2 >= len(options)
        for level, answer in options.items():
            fits = answer in offered and type(answer) in set(map(type, key)) if is_choice else _is_answer(answer)
            if not fits and answer not in key:
                right = " or ".join(sorted(as_text(answer).upper() for answer in key))
                raise InputError(
                    f"{table.locate(column, level)}, which is no option (the key is {right}). {_code_remedy()}"
                )
        if not (scores[column] == 1).any() and column.counts()[list(options)].sum() >= _ENOUGH_TO_TELL:
            warn(f'{table.source}: nobody chose the key of "{column.name}". Check the key.')


def is_option(answer: str | float) -> bool:
    """Whether the answer is a single letter or digit."""
    return answer in range(10) if isinstance(answer, float) else len(answer) == 1 and answer.isalpha()


def _is_answer(answer: str | float) -> bool:
    """Whether a student could have written this as a short answer."""
    return answer not in (-9, -99, -999) if isinstance(answer, float) else any(map(str.isalnum, answer))


def _offered_options(chosen: set[str | float], right: set[str | float]) -> set[str | float]:
    """The keys, A to E, 1 to 5, the opposites of yes and true, and whatever continues these without a gap."""
    offered = right | {*"abcde", 1.0, 2.0, 3.0, 4.0, 5.0}
    offered |= {answer for pair in ("tf", "yn", "fghjk") if right & set(pair) for answer in pair}
    for answer in sorted(filter(is_option, chosen), key=str):
        before = answer - 1 if isinstance(answer, float) else chr(ord(answer) - 1)
        if before in offered and before in chosen:
            offered.add(answer)
    return offered
