"""Columns other than scores, as numbers or labels: covariates, item features, and what stands beside items or texts."""

import re
import unicodedata
from collections import defaultdict

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, option
from mixdiag.core.progress import note
from mixdiag.data.columns.codes import Codes
from mixdiag.data.columns.names import fits_pattern
from mixdiag.data.layout import Layout
from mixdiag.data.reading.cells import Column, Table, as_text, tidy
from mixdiag.data.reading.frames import column_of
from mixdiag.data.reading.numbers import (
    BLANK_WORDS,
    TRUTH_VALUES,
    decimal_mark,
    plain_number,
    read_numbers,
    reads_either_way,
)

_LEADING_ZERO = re.compile(r"0\d+")
_AROUND_NUMBERS = "()<>~%$€£+- "
_USUAL_CODES = (-9999, -999, -99, -98, -9, -8, 97, 98, 99, 997, 998, 999, 9998, 9999, 99999)
_SHORT_CODES = (8, 9)  # usual only beside values that count from 0 or 1
_MOST_LABELS = 1_000


def variables(table: Table, index: pd.Index, layout: Layout, *, of_students: bool = True) -> pd.DataFrame:
    """Every column of `table`, typed, with NaN for blanks.

    A column of numbers with a cell in doubt may never be used, so it stays text for `check_unmixed` to refuse.
    Columns that are not `of_students` mostly count things, so that 9 is no code there.
    """
    columns = {column.name: _variable(table, column, layout, of_students) for column in table.columns if column.name}
    frame = pd.DataFrame(columns, index=index)
    frame.attrs["source"] = table.source
    return frame


def check_unmixed(values: pd.Series) -> None:
    """Refuse a column of numbers that stayed text: for a stray word, an unknown decimal mark or a likely code.

    Parameters
    ----------
    values : Series
        A column that is about to be used, by id.
    """
    if values.dtype != object and not isinstance(values.dtype, pd.StringDtype):
        return
    column = column_of(str(values.name), values)
    rows = ('of "' + values.index.to_flat_index().astype("str") + '"').to_numpy()
    source = values.attrs.get("source", "The table")
    # Nothing is known here of the file, whose separator may have been the reason to doubt 1.234.
    table = Table(source=source, columns=(column,), rows=rows, places=np.arange(len(rows)), separator=";")
    numbers = _numbers(table, column, Layout(), _blank_words(column), strict=True)
    if numbers is not None and (codes := _likely_codes(numbers)).any():
        code = as_text(column.levels[column.codes[codes[column.codes].argmax()]])
        raise InputError(
            f"{table.locate(column, codes)}, far from all the other values. If it means no value, pass "
            f"{option('missing', f'{column.name}={code}')}. If it is real, pass {option('numbers', column.name)}."
        )


def _variable(
    table: Table, column: Column, layout: Layout, of_students: bool
) -> np.ndarray | pd.api.extensions.ExtensionArray:
    own = Codes.of_column(layout.missing, column.name)
    general = Codes.general(layout.missing)
    blank = np.array([level == "" or level in own or level in column.declared_missing for level in column.levels])
    if general.values:  # a code that is a number may be a real value here, and is judged among the other numbers
        blank |= [level in general and plain_number(level) is None for level in column.levels]
    is_factor = column.categories is not None or any(fits_pattern(column.name, name) for name in layout.categories)
    numbers = None if is_factor else _numbers(table, column, layout, blank | _blank_words(column), strict=False)
    if general.values:
        blank |= _codes_among(table, column, read_numbers(column.levels, ".") if numbers is None else numbers, general)
    if numbers is not None:
        numbers[blank] = np.nan
        is_in_doubt = _likely_codes(numbers, _SHORT_CODES if of_students else ()).any()
        if not is_in_doubt or any(fits_pattern(column.name, name) for name in layout.numbers):
            is_whole = (numbers == np.rint(numbers)).all() and np.abs(numbers).max() < 2**53
            return (numbers.astype(np.int64) if is_whole else numbers)[column.codes]
        return pd.array([None if np.isnan(x) else as_text(x) for x in numbers.tolist()], dtype="str")[column.codes]
    if not table.marks_blanks and not is_factor:
        blank |= [level in BLANK_WORDS for level in column.levels]
    texts = column.texts() if is_factor else _one_spelling(table, column)
    labels = pd.array([None if no_value else text for text, no_value in zip(texts, blank, strict=True)], dtype="str")
    return _factor(labels, column)[column.codes] if is_factor else labels[column.codes]


def _blank_words(column: Column) -> np.ndarray:
    return np.array([level in BLANK_WORDS or level == "." for level in column.levels])


def _numbers(table: Table, column: Column, layout: Layout, blank: np.ndarray, strict: bool) -> np.ndarray | None:
    """The number of each level, or None for a column of labels."""
    texts = {i: level for i, level in enumerate(column.levels) if isinstance(level, str) and not blank[i]}
    if any(text[0] == "0" and _LEADING_ZERO.fullmatch(text) for text in texts.values()):
        return None  # such as school 007, or profile 010
    decimal = layout.decimal or decimal_mark(table, column)
    numbers = read_numbers(column.levels, decimal or ".")
    numbers[blank] = np.nan
    for i in np.flatnonzero(np.isnan(numbers) & ~blank).tolist():
        if len(text := as_text(column.levels[i])) < 6:
            numbers[i] = TRUTH_VALUES.get(unicodedata.normalize("NFKC", text).lower(), np.nan)
    strays = np.isnan(numbers) & ~blank
    if strict and strays.any() and _is_mostly_numbers(column, strays, blank):
        raise InputError(
            f"{table.locate(column, strays)} in a column of numbers. Write it as a plain number; or, if it means no "
            f"value, give it to {option('missing')}; or, if the values are labels, pass "
            f"{option('categories', column.name)}."
        )
    if strict and decimal is None and not strays.any():
        raise InputError(
            f"{table.locate(column, np.array(list(map(reads_either_way, column.levels))))}, which could be a little "
            f'or a thousand times as much. Give the decimal mark, "." or ",", with {option("decimal")}.'
        )
    return None if strays.any() or decimal is None else numbers


def _is_mostly_numbers(column: Column, strays: np.ndarray, blank: np.ndarray) -> bool:
    """Cells such as `12%` and `(0.5)` count as numbers here."""
    words = strays.copy()
    for i in np.flatnonzero(strays).tolist():
        bare = as_text(column.levels[i]).strip(_AROUND_NUMBERS)
        words[i] = np.isnan([read_numbers([bare], mark) for mark in ".,"]).all() if bare[:1].isdecimal() else True
    counts = column.counts()
    return bool(counts[words].sum() <= counts[~words & ~blank].sum())


def _likely_codes(numbers: np.ndarray, short_codes: tuple[int, ...] = _SHORT_CODES) -> np.ndarray:
    """Which levels are customary codes for no value, and lie far from all the other `numbers`."""
    is_usual = np.isin(numbers, _USUAL_CODES)
    is_short = np.isin(numbers, short_codes)
    others = numbers[~is_usual & ~np.isnan(numbers)]
    if not len(others):
        return np.zeros(len(numbers), bool)
    beyond = np.maximum(others.min() - numbers, numbers - others.max())
    is_far = (beyond > 3 * max(np.ptp(others), 5)) | ((numbers < 0) & (others.min() >= 0))
    small = others[~np.isin(others, _SHORT_CODES)]
    if len(small) and small.min() in (0, 1) and not (small % 1).any():
        return (is_usual & is_far) | (is_short & (numbers - small.max() >= max(np.ptp(small), 3)))
    return is_usual & is_far


def _codes_among(table: Table, column: Column, numbers: np.ndarray, codes: Codes) -> np.ndarray:
    """The levels that are codes for no value. `--missing 9`, given for the scores, must not blank the age of 9."""
    given = np.isin(numbers, [code for code in codes.values if isinstance(code, float)])
    others = numbers[~given & ~np.isnan(numbers)]
    if not given.any() or not len(others):
        return given
    beyond = np.maximum(others.min() - numbers, numbers - others.max())
    apart = (beyond > max(1, np.ptp(others) / 4)) | ((numbers < 0) & (others.min() >= 0))
    for level in np.flatnonzero(given & ~apart).tolist():
        remedy = option("missing", f"{column.name}={as_text(column.levels[level])}")
        note(f"{table.locate(column, level)}, and read it as a real value. If it means no value, pass {remedy}.")
    return given & apart


def _one_spelling(table: Table, column: Column) -> list[str]:
    """`Female`, `female` and `female.` become the commonest of them. Short codes such as `a` and `A` stay apart."""
    texts = column.texts()
    if len(texts) > _MOST_LABELS or column.words_per_cell() > 3:
        return texts
    spellings = defaultdict(list)
    counts = column.counts()
    for i, text in enumerate(texts):
        word = " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")
        if len(word) > 1 and not any(map(str.isdecimal, word)):
            spellings[word].append(i)
    for levels in spellings.values():
        usual, *others = sorted(levels, key=lambda i: (-counts[i], texts[i]))
        for i in others:
            note(f'{table.locate(column, i)}, and read it as "{texts[usual]}".')
            texts[i] = texts[usual]
    return texts


def _factor(labels: pd.api.extensions.ExtensionArray, column: Column) -> pd.Categorical:
    """The levels as categories, in the order that the user gave them, or else with numbers in their order."""
    present = set(labels.dropna())
    if column.categories is None:
        return pd.Categorical(labels, sorted(present, key=lambda label: (plain_number(label) or 0, label)))
    order = dict.fromkeys(as_text(tidy(category)) for category in column.categories.categories)
    return pd.Categorical(labels, [label for label in order if label in present], ordered=column.categories.ordered)
