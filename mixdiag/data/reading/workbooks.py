"""Excel and OpenDocument workbooks."""

import re
import zipfile
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from mixdiag.core.errors import InputError, listing
from mixdiag.data.columns.names import first_named, name_key
from mixdiag.data.layout import Layout, split_list
from mixdiag.data.reading.cells import Cell, Table, tidy
from mixdiag.data.reading.formulas import restore
from mixdiag.data.reading.grid import tabulate

_SHEET_NAMES = {
    "responses": ("responses", "scores"),
    "qmatrix": ("qmatrix", "q"),
    "texts": ("texts", "essays"),
    "covariates": ("covariates", "students"),
    "items": ("items", "stems"),
    "key": ("key", "answer key"),
}
_NOT_DATA = ("notes", "readme", "info", "about", "codebook", "instructions")
# A formula that is no text and was saved without its value.
_NO_VALUE = re.compile(r'<c r="([A-Z]+)(\d+)"(?![^>]* t="str")[^>]*><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')


def read_workbook(path: Path, layout: Layout, kind: str) -> Table:
    """The table on the sheet that holds this `kind` of input."""
    from python_calamine import CalamineWorkbook, CellError

    with path.open("rb") as file:
        workbook = CalamineWorkbook.from_filelike(file)
    name = choose_part(workbook.sheet_names, layout, kind) or _only_table(workbook, path, layout, kind)
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)  # else #DIV/0! would pass for no answer
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        _mark_uncalculated(path, workbook.sheet_names.index(name), rows)
    shown = ([cell.value if isinstance(cell, CellError) else cell for cell in row] for row in rows)
    table = tabulate(shown, str(path), cell=_cell)
    return replace(table, details=(f'sheet "{name}"', *table.details))


def choose_part(names: list[str], layout: Layout, kind: str) -> str | None:
    """The sheet, or the R object, that the user asked for or that is named after `kind`."""
    asked = _asked_for(layout, kind)
    found = 0 if len(names) == 1 else first_named([asked] if asked else _SHEET_NAMES[kind], names)
    return None if found is None else names[found]


def part_needed(path: Path, names: list[str], layout: Layout, kind: str) -> InputError:
    """The error for a file with several tables, none of which was chosen."""
    asked = _asked_for(layout, kind)
    fault = f'there is no sheet "{asked}"' if asked else f"which sheet holds the {kind}?"
    return InputError(f"{path}: {fault}{'.' * bool(asked)} Choose from {listing(names)} with --sheet {kind}=NAME.")


def _asked_for(layout: Layout, kind: str) -> str | None:
    by_kind = {name_key(key): name for key, _, name in (part.partition("=") for part in split_list(layout.sheet))}
    return by_kind.get(kind) if any(by_kind.get(key) for key in _SHEET_NAMES) else layout.sheet


def _only_table(workbook: Any, path: Path, layout: Layout, kind: str) -> str:
    """The one sheet that is not empty, hidden or notes."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    shown = [
        sheet.name
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    filled = [name for name in shown if workbook.get_sheet_by_name(name, load_merged_cells=False).height]
    tables = [name for name in filled if name_key(name) not in _NOT_DATA] or filled
    if not tables:
        raise InputError(f"{path} is empty. Check that it was saved or exported whole.")
    if len(tables) > 1 or _asked_for(layout, kind):
        raise part_needed(path, workbook.sheet_names, layout, kind)
    return tables[0]


def _mark_uncalculated(path: Path, sheet: int, rows: list[list[Any]]) -> None:
    """Mark the formulas without a value in `rows`, where the library gives a blank."""
    with zipfile.ZipFile(path) as archive:
        sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).findall(".//{*}sheet")
        link = next(value for key, value in sheets[sheet].attrib.items() if key.endswith("}id"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        part = next(entry.attrib["Target"] for entry in links if entry.get("Id") == link)
        cells = archive.read(part[1:] if part.startswith("/") else f"xl/{part}").decode(errors="replace")
    for letters, number in _NO_VALUE.findall(cells) if "</f>" in cells else ():
        column = reduce(lambda total, letter: 26 * total + ord(letter) - ord("@"), letters, 0)
        if int(number) <= len(rows) and column <= len(rows[0]):
            rows[int(number) - 1][column - 1] = "#NOT CALCULATED"


def _cell(value: Any) -> Cell:
    return tidy(restore(value).replace("\r\n", "\n") if isinstance(value, str) else value)
