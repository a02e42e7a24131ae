"""Written answers: a column of a table, or a folder with one text file per student."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, listing, option, warn
from mixdiag.core.inputs import TableSource
from mixdiag.core.progress import note
from mixdiag.data.columns.codes import Codes
from mixdiag.data.columns.ids import Identified, identify_students
from mixdiag.data.columns.names import STUDENT_NAMES, TEXT_NAMES, first_named, name_key, natural_order
from mixdiag.data.columns.variables import variables
from mixdiag.data.layout import Layout, split_list
from mixdiag.data.limits import MAX_TEXT_CHARACTERS, check_limit
from mixdiag.data.reading.cells import Column, Table, as_text, tidy
from mixdiag.data.reading.delimited import read_text
from mixdiag.data.reading.frames import table_of
from mixdiag.data.reading.numbers import plain_number
from mixdiag.data.reading.sources import locate, open_table

_WORDS_IN_PROSE = 3
_MOST_BYTES_PER_CHARACTER = 4


@dataclass(frozen=True, kw_only=True, eq=False)
class Texts:
    """Written answers by id, where no answer is "". An id repeats only in long form.

    Attributes
    ----------
    texts : Series
        The answers.
    extras : DataFrame
        The other columns, typed, row for row.
    source : str
        What messages call the input.
    """

    texts: pd.Series
    extras: pd.DataFrame
    source: str


def as_texts(source: TableSource | Texts, layout: Layout | None = None) -> Texts:
    """Read written answers.

    Parameters
    ----------
    source : path, table or Texts
        A table, a folder of .txt files named by id, a Series, a mapping or a list.
    layout : Layout, optional
        How to read it.

    Returns
    -------
    Texts
    """
    layout = layout or Layout()
    if isinstance(source, Texts):
        return source
    if isinstance(source, str | os.PathLike) and (folder := locate(source)) and folder.is_dir():
        table = _read_folder(folder, layout)
        layout = Layout(missing=layout.missing)
    else:
        table = open_table(source, layout, "texts")
    name = _find_text(table, layout).name
    students = identify_students(
        table,
        layout,
        known=[table.columns[table.names.index(name)]],
        repeats=layout.long,
        remedy_for_repeats=f"If there is one per answer, pass {option('long', True)}.",
    )
    if name not in students.table.names:
        raise InputError(f'{table.source}: the column "{name}" cannot be both id and text. Check {option("text")}.')
    column = students.table.columns[students.table.names.index(name)]
    check_text_length(students.table, column)
    _look_for_swallowed_rows(students, column)
    no_answer = Codes.applying_to(layout.missing, name)
    levels = ["" if len(text) < 30 and text in no_answer else text for text in column.texts()]
    if "NA" in levels and not table.marks_blanks:
        note(
            f"{students.table.locate(column, levels.index('NA'))}, and read it as text. "
            f"If blank: {option('missing', 'NA')}."
        )
    texts = pd.Series(np.array(levels, object)[column.codes], index=students.ids, name=name, dtype="str")
    table.announce(f'{len(texts):,} texts in "{name}", by "{students.ids.name}"')
    extras = variables(students.table.without([column]), students.ids, layout)
    return Texts(texts=texts, extras=extras, source=table.source)


def text_files(folder: Path) -> list[Path]:
    """The essays in a folder."""
    files = [file for file in folder.iterdir() if file.suffix.lower() == ".txt" and not file.name.startswith(".")]
    return sorted((file for file in files if file.is_file()), key=lambda file: natural_order(file.name))


def check_text_length(table: Table, column: Column) -> None:
    """Refuse a text that is longer than the limit."""
    lengths = [len(level) if isinstance(level, str) else 0 for level in column.levels]
    if max(lengths) > MAX_TEXT_CHARACTERS:
        row = table.rows[np.argmax(column.codes == np.argmax(lengths))]
        where = f'{table.source}, row {row}, column "{column.name}"'
        check_limit(max(lengths), MAX_TEXT_CHARACTERS, "characters in one text", "Shorten or split it.", source=where)


def _read_folder(folder: Path, layout: Layout) -> Table:
    if not (files := text_files(folder)):
        raise InputError(f"{folder} holds no .txt files. Name a table, or a folder with one such file per student.")
    for file in files:
        most_bytes = _MOST_BYTES_PER_CHARACTER * MAX_TEXT_CHARACTERS
        check_limit(file.stat().st_size, most_bytes, "bytes in one text", "Shorten or split it.", source=str(file))
    frame = pd.DataFrame({"id": [tidy(f.stem) for f in files], "text": [read_text(f, layout) for f in files]})
    return table_of(frame, str(folder), details=("one file per student",))


def _find_text(table: Table, layout: Layout) -> Column:
    columns = [column for column in table.columns if column.name and column.name != table.index_name]
    if layout.text:
        if (found := first_named([layout.text, *split_list(layout.text)], [c.name for c in columns])) is not None:
            return columns[found]
        if len(columns) > 1 or table.is_file:
            offered = listing([column.name for column in columns], 12)
            raise InputError(f'{table.source} has no column "{layout.text}". Give {option("text")} one of {offered}.')
    if len(columns) == 1 and columns[0].key not in STUDENT_NAMES:
        return columns[0]
    keys = set(map(name_key, TEXT_NAMES))
    worded = [column for column in columns if column.key not in STUDENT_NAMES and _has_words(column)]
    prose = [column for column in worded if column.words_per_cell() > _WORDS_IN_PROSE]
    candidates = (
        [column for column in prose if column.key in keys]
        or [column for column in columns if column.key == name_key(TEXT_NAMES[0])]
        or [column for column in worded if column.key in keys or column in prose]
        or worded
    )
    if not candidates:
        raise InputError(
            f"{table.source} has no column of text, only {listing(table.names)}. Name one with {option('text')}."
        )
    if len(candidates) > 1:
        raise table.ambiguity("the text", candidates, option("text"))
    return candidates[0]


def _has_words(column: Column) -> bool:
    return any(isinstance(level, str) and len(level) > 2 and plain_number(level) is None for level in column.levels)


def _look_for_swallowed_rows(students: Identified, column: Column) -> None:
    """A quote that opens one essay and another that ends a later one make valid CSV, with the rows between inside."""
    if (separator := students.table.separator) in (None, " "):
        return
    shape = re.sub(r"\d+", r"\\d+", re.escape(students.ids[0]))
    row_start = re.compile(rf"\n({shape}){re.escape(separator)}(?!\s|\d{{3}}\b)")
    for level, text in enumerate(column.levels):
        if "\n" in (text := as_text(text)) and (found := row_start.search(text)) and found[1] not in students.ids:
            warn(
                f'{students.table.locate(column, level)}, with a line inside it that starts "{found[0][1:]}" as a '
                "student's row does. If it is one, a quote was left open: close it."
            )
            return
