"""Excel and OpenDocument workbooks."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from mixdiag.core.errors import InputError, listing
from mixdiag.data.cells import Cell, Table, tidy
from mixdiag.data.formulas import restore
from mixdiag.data.grid import tabulate
from mixdiag.data.layout import Layout, split_list
from mixdiag.data.names import first_named, name_key

_SHEET_NAMES = {
    "responses": ("responses", "scores"),
    "qmatrix": ("qmatrix", "q"),
    "texts": ("texts", "essays"),
    "covariates": ("covariates", "students"),
    "items": ("items", "stems"),
    "key": ("key", "answer key"),
}
_NOT_DATA = ("notes", "readme", "info", "about", "codebook", "instructions")


def read_workbook(path: Path, layout: Layout, kind: str) -> Table:
    """The table on the sheet that holds this `kind` of input."""
    from python_calamine import CalamineWorkbook

    with path.open("rb") as file:
        workbook = CalamineWorkbook.from_filelike(file)
    name = choose_part(workbook.sheet_names, layout, kind) or _only_table(workbook, path, layout, kind)
    rows = workbook.get_sheet_by_name(name).to_python(skip_empty_area=False)
    table = tabulate(iter(rows), str(path), cell=_cell)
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
    filled = [name for name in shown if workbook.get_sheet_by_name(name).height]
    tables = [name for name in filled if name_key(name) not in _NOT_DATA] or filled
    if not tables:
        raise InputError(f"{path} is empty. Check that it was saved or exported whole.")
    if len(tables) > 1 or _asked_for(layout, kind):
        raise part_needed(path, workbook.sheet_names, layout, kind)
    return tables[0]


def _cell(value: Any) -> Cell:
    return tidy(restore(value).replace("\r\n", "\n") if isinstance(value, str) else value)
