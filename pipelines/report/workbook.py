"""All tables that name no student, as one workbook."""

import io
import math
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import pandas as pd
import xlsxwriter

from pipelines.report.parts import Part

_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_NAME = 1_048_575, 16_384, 31
_REMARKS = ("reason", "note", "notes")  # columns that may quote a path
_PREFIXES = {"item-explanations": "explain", "item-features": "features", "comparison": "compare"}


def workbook(parts: Sequence[Part], *, most_cells: int) -> bytes:
    """A sheet for each table, after a sheet of contents that also points to the tables of over `most_cells` cells."""
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})  # so that the same results give the same bytes
        bold = book.add_format({"bold": True, "bottom": 1})
        contents = book.add_worksheet("contents")
        listed: list[tuple[str, str, int]] = []
        for part in parts:
            folder = part.results.folder
            for name, table in part.results.tables.items():
                fits = table.size <= most_cells and len(table) <= _EXCEL_ROWS and table.shape[1] <= _EXCEL_COLUMNS
                title = f"{_PREFIXES.get(folder, folder)} {name}" if len(parts) > 1 else name
                if len(title) > _EXCEL_NAME:
                    title = f"{title[: _EXCEL_NAME - 4]} {len(listed) + 1}"
                if fits:
                    remarks = table.filter(_REMARKS).map(part.without_folders, na_action="ignore")
                    _fill(book.add_worksheet(title), table.assign(**remarks), bold)
                listed.append((title if fits else "too large: see the file", f"{folder}/{name}.csv", len(table)))
        _fill(contents, pd.DataFrame(listed, columns=["sheet", "file", "rows"]), bold)
    return content.getvalue()


def _fill(sheet: Any, table: pd.DataFrame, bold: Any) -> None:
    """Each cell is written by its type, so text never becomes a formula, a link or a number."""
    sheet.freeze_panes(1, 0)
    for column, (name, values) in enumerate(table.items()):
        _write_text(sheet, 0, column, str(name), bold)
        width = len(str(name))
        for row, value in enumerate(values.tolist(), start=1):
            if isinstance(value, bool):
                sheet.write_boolean(row, column, value)
            elif isinstance(value, int | float) and math.isfinite(value):
                sheet.write_number(row, column, value)
            elif not pd.isna(value) and value != "":
                _write_text(sheet, row, column, str(value))
                width = max(width, len(str(value)))
        sheet.set_column(column, column, min(max(width, 9) + 2, 50))


def _write_text(sheet: Any, row: int, column: int, text: str, *style: Any) -> None:
    # XlsxWriter takes text within these tags for its own rich-text markup, and would not escape it.
    sheet.write_string(row, column, f"{text} " if text.startswith("<r>") and text.endswith("</r>") else text, *style)
