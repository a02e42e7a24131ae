"""Tables as CSV files that are safe in a spreadsheet, written without a Python call per probability or score."""

import codecs
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import groupby

import numpy as np
import pandas as pd

from mixdiag.core.parallel import map_blocks
from mixdiag.data.reading.formulas import protect

_CHUNK_BYTES = 1 << 21
_MANY_CHUNKS = 32  # from which compiled code is worth loading
_MANY_ROWS = 20_000
_LOOKED_AT = 1_000  # of those, to see whether values repeat
_LONG_FIELD = 64  # bytes, from which padding all values to the longest would waste memory
_LONGEST_FLOAT = 24
_ROUNDING = 1e-12  # by which a probability may lie outside 0 to 1
_FIVE_DIGITS = 100_000
_NEEDS_QUOTES = re.compile(r'[,;\t"\r\n]')  # a spreadsheet may split at any of these, and find a formula after it
_MAY_BE_FORMULA = re.compile("\0['=@+-]")


@dataclass(frozen=True)
class _Block:
    """Neighbouring columns. `render(rows)` gives their fields, each with its comma, padded by NULs: (rows, bytes)."""

    render: Callable[[slice], np.ndarray]
    width: int  # about that many bytes
    is_ascii: bool = True


def csv_chunks(table: pd.DataFrame, *, round_probabilities: bool = False) -> Iterator[bytes]:
    """The bytes of `table` without its index, in UTF-8.

    Numbers keep every digit, but with `round_probabilities` columns that lie within 0 to 1 keep ten decimals.
    """
    blocks: list[_Block] = []
    for is_float, run in groupby(range(table.shape[1]), (table.dtypes == np.float64).to_numpy().item):
        places = list(run)
        columns = table.iloc[:, places[0] : places[-1] + 1]
        blocks += _rounded(columns) if is_float and round_probabilities else _exact(columns)
    header = ",".join(_field(str(name)) for name in table.columns) + "\n"
    if not (header.isascii() and all(block.is_ascii for block in blocks)):
        yield codecs.BOM_UTF8  # without it, Excel garbles accents
    yield header.encode(errors="replace")
    n_rows = max(_CHUNK_BYTES // max(sum(block.width for block in blocks), 1), min(table.shape[1] // 64, 256), 1)

    def chunk(start: int) -> bytes:
        lines = np.hstack([block.render(slice(start, start + n_rows)) for block in blocks])
        lines[:, -1] = ord("\n")
        if len(table) < _MANY_CHUNKS * n_rows:
            return lines.tobytes().translate(None, b"\0")
        from mixdiag.numerics.padding import without_nuls

        return without_nuls(lines)

    yield from map_blocks(chunk, range(0, len(table) if blocks else 0, n_rows))


def text_columns(table: pd.DataFrame) -> list[str]:
    """The columns that must be read back as text, whatever they look like."""
    kinds = {str(name): pd.api.types.infer_dtype(column) for name, column in table.items()}
    numeric = ("floating", "integer", "mixed-integer-float", "boolean", "empty")
    return [name for name, kind in kinds.items() if kind not in numeric]


def _field(value: object) -> str:
    if isinstance(value, float | int | np.number):
        return str(value)
    text = protect(str(value))
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _encoded(values: pd.Series | pd.Index) -> list[bytes]:
    """The fields of `values`. Numbers, and text that needs no quote or apostrophe, are done in one piece."""
    items = values.tolist()
    is_number = values.dtype.kind in "iuf"
    if items and (is_number or values.dtype == "str"):
        whole = "\0".join(map(repr, items) if is_number else items)
        is_plain = is_number or not (_NEEDS_QUOTES.search(whole) or _MAY_BE_FORMULA.search(f"\0{whole}"))
        if is_plain and whole.count("\0") == len(items) - 1:
            return whole.encode(errors="replace").split(b"\0")
    return [_field(item).encode(errors="replace") for item in items]


def _coded(codes: np.ndarray, values: pd.Series | pd.Index) -> _Block:
    """A column whose cells are the `values` at `codes`, or blank at -1."""
    fields = [*_encoded(values), b""]
    width = max(map(len, fields)) + 1
    levels = np.array(fields, dtype=f"S{width}" if width < _LONG_FIELD else object)

    def render(rows: slice) -> np.ndarray:
        block = levels.take(codes[rows]).astype(f"S{width}", copy=False).view(np.uint8).reshape(-1, width)
        block[:, -1] = ord(",")
        return block

    return _Block(render, width, all(map(bytes.isascii, fields)))


def _one_by_one(column: pd.Series) -> _Block:
    is_given = column.notna().to_numpy()
    return _coded(np.where(is_given, is_given.cumsum() - 1, -1), column.dropna())


def _fields(column: pd.Series) -> _Block:
    """Any column. A value that is repeated is formatted once."""
    if column.dtype == object:  # where True and 1 would count as one value
        return _one_by_one(column)
    if len(column) > _MANY_ROWS and column.dtype in ("str", np.float64) and column.head(_LOOKED_AT).is_unique:
        # Ids and measurements are formatted a chunk at a time, and so never stand in memory as a million objects.
        is_text = column.dtype == "str"
        return _Block(
            lambda rows: _one_by_one(column.iloc[rows]).render(slice(None)),
            width=int(column.str.len().max()) if is_text else _LONGEST_FLOAT,
            is_ascii=not is_text or bool(column.dropna().str.isascii().all()),
        )
    codes, values = pd.factorize(column)
    return _coded(codes.astype(np.min_scalar_type(-len(values) - 1)), values)


def _exact(columns: pd.DataFrame) -> Iterator[_Block]:
    return (_fields(column) for _, column in columns.items())


def _rounded(columns: pd.DataFrame) -> Iterator[_Block]:
    """Columns of floats, of which those within 0 to 1 are rounded. A wide table of them is not copied."""
    values = columns.to_numpy()
    is_within = (np.fmin.reduce(values, initial=0) > -_ROUNDING) & (np.fmax.reduce(values, initial=1) < 1 + _ROUNDING)
    for are_probabilities, run in groupby(range(len(is_within)), is_within.item):
        places = list(run)
        part = slice(places[0], places[-1] + 1)
        yield from [_probabilities(values[:, part])] if are_probabilities else _exact(columns.iloc[:, part])


def _probabilities(columns: np.ndarray) -> _Block:
    """Columns within 0 to 1, to ten decimals: two look-ups of eight bytes for each value."""
    starts, ends = _digit_tables()

    def render(rows: slice) -> np.ndarray:
        values = columns[rows].copy()
        blank = np.isnan(values)
        values[blank] = 0
        decimals = np.rint(values * _FIVE_DIGITS**2).astype(np.int64)
        high = decimals // _FIVE_DIGITS
        low = decimals - high * _FIVE_DIGITS
        high += (low == 0) * (_FIVE_DIGITS + 1)
        high[blank] = -1
        return np.stack([starts.take(high), ends.take(low)], axis=2).view(np.uint8).reshape(len(values), -1)

    return _Block(render, 16 * columns.shape[1])


@cache
def _digit_tables() -> tuple[np.ndarray, np.ndarray]:
    """`0.12300`, then the same without trailing zeros, then a blank; and the last five decimals with the comma."""
    digits = np.indices((10,) * 5, dtype=np.uint8).reshape(5, -1) + ord("0")
    significant = np.logical_or.accumulate(digits[::-1] > ord("0"))[::-1]
    trimmed = digits * significant
    starts = np.zeros((2 * _FIVE_DIGITS + 3, 8), np.uint8)
    for half, decimals in zip(np.split(starts[:-1], 2), (digits, trimmed), strict=True):
        half[:, :3] = list(b"0.0")
        half[1:-1, 2:7] = decimals.T[1:]
        half[-1, 0] = ord("1")
    starts[0, 2:7] = ord("0")
    ends = np.zeros((_FIVE_DIGITS, 8), np.uint8)
    ends[:, :5], ends[:, 7] = trimmed.T, ord(",")
    return starts.view(np.uint64).ravel(), ends.view(np.uint64).ravel()
