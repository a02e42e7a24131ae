"""Text files: plain text, and tables with a separator."""

import codecs
import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from mixdiag.core.errors import InputError, option
from mixdiag.data.layout import Layout
from mixdiag.data.limits import MAX_TEXT_CHARACTERS
from mixdiag.data.reading.cells import Cell, Column, Table, tidy
from mixdiag.data.reading.formulas import restore
from mixdiag.data.reading.grid import tabulate
from mixdiag.data.reading.regular import read_regular

_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
_LARGE_BYTES = 1_000_000
_SAMPLE_CHARACTERS = 6_000
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*\n')
_ALL_QUOTED = re.compile(r'"[^"\n]*"(?:[,;\t ]"[^"\n]*")*\n')
_QUOTED = re.compile(r'"[^"]*"?')
_QUOTED_NA = re.compile(r'(?<![^,;\t ])"NA"(?!")')


def read_text(path: str | Path, layout: Layout | None = None) -> str:
    """Read a text file in any usual encoding.

    Parameters
    ----------
    path : str or Path
        The file.
    layout : Layout, optional
        Its `encoding` replaces the one detected.

    Returns
    -------
    str
        The text, with `\\n` for its line ends.
    """
    with _decoded(Path(path), layout or Layout()) as stream:
        return stream.read().removeprefix("\ufeff")


def read_delimited(path: Path, layout: Layout) -> Table:
    """The table in a CSV file or the like."""
    with _decoded(path, layout) as stream:
        sample = stream.read(_SAMPLE_CHARACTERS)
        stream.seek(0)
        stream.read(sample.startswith("\ufeff"))  # past the byte-order mark, if there is one
        sample = sample.removeprefix("\ufeff")
        hint = _EXCEL_HINT.match(sample)
        separator = layout.separator or (hint[1] if hint else _find_separator(sample, path))
        # R quotes every name and text, and writes no value as a bare NA. A space keeps the text "NA" apart from that.
        from_r = bool(_ALL_QUOTED.match(sample))
        lines = (_QUOTED_NA.sub('"NA "', line) if '"NA"' in line else line for line in stream) if from_r else stream
        earlier_limit = csv.field_size_limit(MAX_TEXT_CHARACTERS)
        try:
            rows = _rows(lines, separator, path, skip_first=bool(hint))
            cell = _cell_from_r if from_r else _cell
            at_once = partial(_read_at_once, path, stream.encoding, separator, cell)
            table = tabulate(rows, str(path), cell=cell, row_names=from_r or separator in "\t ", at_once=at_once)
        finally:
            csv.field_size_limit(earlier_limit)
        plain = stream.encoding == "ascii" or (
            sample.isascii() and all(str(cell).isascii() for column in table.columns for cell in column.levels)
        )
        encoding = () if plain else (stream.encoding,)
        details = (_SEPARATORS.get(separator, f'"{separator}"'), *encoding, *table.details)
    return replace(table, details=details, separator=separator, marks_blanks=from_r)


def _read_at_once(
    path: Path, encoding: str, separator: str, cell: Callable[[str], Cell], names: list[str], n_above: int
) -> tuple[Column, ...] | None:
    if path.stat().st_size < _LARGE_BYTES or separator == " " or not separator.isascii() or not n_above:
        return None
    with path.open(encoding=encoding) as stream:
        if any(stream.readline().count('"') % 2 for _ in range(n_above)):  # lines are then not rows
            return None
        return read_regular(stream, names, separator, lambda text: cell(text.replace('"NA"', "NA ").strip('"')))


def _detect_encoding(data: bytes) -> str | None:
    if data.isascii() and b"\0" not in data and b"\x1b" not in data:  # the usual case, which spares an import
        return "ascii"
    import chardet

    # The encodings that Windows, macOS and the web write; rarer ones would only be mistaken for these.
    eras = chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_MAC
    return chardet.detect(data, encoding_era=eras, prefer_superset=True, max_bytes=len(data) + 1)["encoding"]


@contextmanager
def _decoded(path: Path, layout: Layout) -> Iterator[io.TextIOWrapper]:
    remedy = f'Save it as "CSV UTF-8" or plain text, or give its encoding with {option("encoding")}.'
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    encoding = layout.encoding or _detect_encoding(data)
    if encoding is None:
        raise InputError(f"{path} is not a text file, or holds control characters. {remedy}")
    try:
        stream = io.TextIOWrapper(io.BytesIO(data), codecs.lookup(encoding).name)
    except LookupError:
        raise InputError(f'{path}: there is no encoding "{encoding}". Usual ones are utf-8 and cp1252.') from None
    try:
        yield stream
    except UnicodeError as error:
        raise InputError(f"{path} is not {encoding} text throughout. {remedy}") from error


def _find_separator(sample: str, path: Path) -> str:
    # Spaces separate the columns of Mplus and R's write.table, but in a .csv file they only separate words.
    candidates = [mark for mark in _SEPARATORS if mark != " " or path.suffix.lower() in (".txt", ".dat", ".prn")]
    # Quoted essays say nothing about the separator, and the sample may end inside one.
    bare = _QUOTED.sub("x", sample).replace("\0", "")
    if not any(mark in bare for mark in candidates if mark != ","):
        return ","
    from clevercsv import Detector

    dialect = Detector().detect(bare, delimiters=candidates)
    return (dialect and dialect.delimiter) or ","


def _rows(lines: Iterator[str], separator: str, path: Path, *, skip_first: bool) -> Iterator[list[str]]:
    """Strictly: a quote that is left open would else swallow the students after it."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = 0
    try:
        for number, row in enumerate(reader, start=1):
            yield [] if skip_first and number == 1 else row
    except csv.Error as error:
        if "field limit" in str(error):
            fault = f"a cell is longer than the limit of {MAX_TEXT_CHARACTERS:,} characters. Shorten it, or close its"
            raise InputError(f"{path}, row {number + 1}: {fault} quote.") from error
        raise InputError(
            f'{path}, row {number + 1}: a cell starts with a quote (") but does not end with one. '
            'Put the whole cell in quotes, and write each quote inside it twice ("").'
        ) from error


def _cell(value: str) -> Cell:
    return tidy(restore(value))


def _cell_from_r(value: str) -> Cell:
    return "" if value == "NA" else _cell(value)
