"""A large text table of short cells, with one row on each line, cut into columns by NumPy instead of cell by cell."""

import re
from collections.abc import Callable
from functools import partial
from typing import TextIO, cast

import numpy as np
import pandas as pd

from mixdiag.core.parallel import map_blocks
from mixdiag.data.reading.cells import Cell, Column

_BLOCK_CHARACTERS = 500_000
_LONGEST_CELL = 64  # bytes
_NEEDS_TIDYING = re.compile(r"[^\w\n.@+-]", re.ASCII)
_NEWLINE = ord("\n")


def read_regular(
    stream: TextIO, names: list[str], separator: str, cell: Callable[[str], Cell]
) -> tuple[Column, ...] | None:
    """The rest of `stream` as columns; None if any line needs the csv module, which also names the faults.

    `cell` is given each distinct cell as it stands in the file, with any quotes around it.
    """
    parts: list[list[np.ndarray]] = [[] for _ in names]
    blocks = iter(lambda: stream.read(_BLOCK_CHARACTERS) + stream.readline(), "")
    for cells in map_blocks(partial(_cut, separator=separator, width=len(names)), blocks):
        if cells is None:
            return None
        for part, column_cells in zip(parts, cells, strict=True):
            part.append(column_cells)
    if not any(parts):  # no line follows the header
        return None
    columns = []
    for name, (codes, joined) in zip(names, map_blocks(_distinct, parts), strict=True):
        texts = joined.split("\n")
        if not _NEEDS_TIDYING.search(joined) and "NA" not in texts:
            columns.append(Column(name, codes, cast("list[Cell]", texts)))
        elif all('"' not in text or (text.count('"') == 2 and text[0] == text[-1] == '"') for text in texts):
            columns.append(Column.of(name, codes, list(map(cell, texts))))
        else:
            return None
    return tuple(columns)


def _cut(block: str, separator: str, width: int) -> list[np.ndarray] | None:
    """Each column's cells as strings of bytes, if every line has `width` short cells."""
    if "\0" in block:
        return None
    block = block.removesuffix("\n") + "\n"
    data = np.frombuffer(block.encode() + bytes(_LONGEST_CELL), np.uint8)
    ends = np.flatnonzero((data == ord(separator)) | (data == _NEWLINE))
    if len(ends) != width * block.count("\n") or (data[ends[width - 1 :: width]] != _NEWLINE).any():
        return None
    lengths = ends.copy()
    lengths[1:] -= ends[:-1]
    lengths[1:] -= 1
    if lengths.max() > _LONGEST_CELL:
        return None
    starts = (ends - lengths).reshape(-1, width)
    sizes = lengths.reshape(-1, width)
    widths = sizes.max(axis=0).clip(1)
    columns: dict[int, np.ndarray] = {}
    for size in np.unique(widths):  # columns that are equally wide are cut together
        alike = np.flatnonzero(widths == size)
        offsets = np.arange(size)
        padded = data.take(starts.take(alike, axis=1)[..., None] + offsets)
        padded *= offsets < sizes.take(alike, axis=1)[..., None]
        columns |= zip(alike, map(np.copy, padded.view(f"S{size}")[..., 0].T), strict=True)
    return [columns[place] for place in range(width)]


def _distinct(parts: list[np.ndarray]) -> tuple[np.ndarray, str]:
    """The code of each cell, and the distinct cells in order of appearance, one to a line. Empties `parts`."""
    cells = np.concatenate(parts)
    parts.clear()
    size = next((size for size in (1, 8) if cells.itemsize <= size), None)
    if size is None:
        codes, distinct = pd.factorize(cells.astype(object))
    else:  # whole numbers are hashed faster
        codes, numbers = pd.factorize(cells.astype(f"S{size}").view(f"u{size}"))
        distinct = numbers.view(f"S{size}")
    return codes.astype(np.min_scalar_type(len(distinct))), b"\n".join(distinct.tolist()).decode()
