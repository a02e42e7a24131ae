"""All tables that name no student, as one workbook."""

import io
import math
from collections.abc import Callable
from datetime import datetime
from functools import cache

import numpy as np
import pandas as pd
import xlsxwriter
from xlsxwriter.format import Format
from xlsxwriter.worksheet import Worksheet

from pipelines.report.blocks import digits_for, is_p_value
from pipelines.report.parts import Report

_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_NAME = 1_048_575, 16_384, 31
_REMARKS = ["reason", "note", "notes"]  # columns that may quote a path
_PREFIXES = {"item-explanations": "explain", "item-features": "features", "comparison": "compare"}
_TOO_LARGE = "too large: see the file"
_ONLY_DRAWN = "the points of a figure: see the file"
_POINTS_OF_FIGURES = ("traces", "response_curves")  # nobody reads them, and they outnumber all other cells
_P_VALUE = '[<0.001]"<0.001";0.000'


def workbook(report: Report, *, most_cells: int) -> bytes:
    """A sheet for each table, after a sheet of contents.

    That also names the files of the tables that have no sheet: those of over `most_cells` cells, and the points of
    figures. Cells keep every digit, and show as many as make sense.
    """
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})  # so that the same results give the same bytes
        style = cache(lambda pattern: book.add_format({"num_format": pattern}))
        bold = book.add_format({"bold": True, "bottom": 1})
        contents = book.add_worksheet("contents")
        listed: list[tuple[str, str, int, str]] = []
        for step in report.steps:
            for name, table in step.tables.items():
                title = f"{_PREFIXES.get(step.folder, step.folder)} {name}" if len(report.steps) > 1 else name
                if len(title) > _EXCEL_NAME:
                    title = f"{title[: _EXCEL_NAME - 4]} {len(listed) + 1}"
                if name in _POINTS_OF_FIGURES:
                    sheet = _ONLY_DRAWN
                elif table.size > most_cells or len(table) > _EXCEL_ROWS or table.shape[1] > _EXCEL_COLUMNS:
                    sheet = _TOO_LARGE
                else:
                    sheet = title
                    remarks = table.columns.intersection(_REMARKS)
                    cleaned = {each: table[each].map(step.without_folders, na_action="ignore") for each in remarks}
                    _fill(book.add_worksheet(sheet), table.assign(**cleaned), bold, style)
                listed.append((sheet, f"{step.folder}/{name}.csv", len(table), step.facts.get("date", "")))
        _fill(contents, pd.DataFrame(listed, columns=["sheet", "file", "rows", "date"]), bold, style)
        for row, (sheet, *_) in enumerate(listed, start=1):
            if sheet not in (_TOO_LARGE, _ONLY_DRAWN):
                contents.write_url(row, 0, f"internal:'{sheet}'!A1", string=sheet)
    return content.getvalue()


def _number_pattern(name: object, values: pd.Series) -> str:
    if values.dtype.kind != "f":
        return "General"
    if is_p_value(name):
        return _P_VALUE
    largest = np.fmax.reduce(np.abs(values.to_numpy(dtype=float, na_value=np.nan)), initial=0)
    if 0 < largest < 0.01:  # three decimals would show little but zeros
        return "0.00E+00"
    return f"0.{'0' * digits_for(values)}".rstrip(".")


def _fill(sheet: Worksheet, table: pd.DataFrame, bold: Format, style: Callable[[str], Format]) -> None:
    """Each cell is written by its type, so text never becomes a formula, a link or a number."""
    sheet.freeze_panes(1, 0)
    for column, (name, values) in enumerate(table.items()):
        _write_text(sheet, 0, column, str(name), bold)
        width, digits = len(str(name)), style(_number_pattern(name, values))
        for row, value in enumerate(values.tolist(), start=1):
            if isinstance(value, bool):
                sheet.write_boolean(row, column, value)
            elif isinstance(value, int | float) and math.isfinite(value):
                sheet.write_number(row, column, value, digits)
            elif not pd.isna(value) and value != "":
                _write_text(sheet, row, column, str(value))
                width = max(width, len(str(value)))
        sheet.set_column(column, column, min(max(width, 9) + 2, 50))


def _write_text(sheet: Worksheet, row: int, column: int, text: str, *style: Format) -> None:
    # XlsxWriter takes text within these tags for its own rich-text markup, and would not escape it.
    sheet.write_string(row, column, f"{text} " if text.startswith("<r>") and text.endswith("</r>") else text, *style)
