"""Excel and OpenDocument workbooks."""

import posixpath
import re
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, cast
from xml.etree import ElementTree

from mixdiag.core.errors import InputError, listing, option
from mixdiag.data.columns.names import first_named, name_key
from mixdiag.data.layout import Layout, split_list
from mixdiag.data.reading.cells import Cell, Table, tidy
from mixdiag.data.reading.formulas import restore
from mixdiag.data.reading.grid import tabulate

if TYPE_CHECKING:
    from python_calamine import CalamineWorkbook

_SHEET_NAMES = {
    "responses": ("responses", "scores"),
    "qmatrix": ("qmatrix", "q"),
    "texts": ("texts", "essays"),
    "covariates": ("covariates", "students"),
    "items": ("items", "stems"),
    "key": ("key", "answer key"),
}
_NOT_DATA = ("notes", "readme", "info", "about", "codebook", "instructions")
# A cell with a formula: its place, its other attributes, and its value if it has one.
_FORMULA = re.compile(r'<c r="(\w+)"([^>]*)><f(?:[^>]*/>|[^>]*>[^<]*</f>)(<v ?/>|<v>[^<]*</v>)?')


def read_workbook(path: Path, layout: Layout, kind: str) -> Table:
    """The table on the sheet that holds this `kind` of input."""
    from python_calamine import CalamineWorkbook, CellError

    with path.open("rb") as file:
        workbook = CalamineWorkbook.from_filelike(file)
    name = choose_part(workbook.sheet_names, layout, kind) or _only_table(workbook, path, layout, kind)
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xlsm"):
        _refuse_uncalculated(path, workbook.sheet_names.index(name))
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=suffix != ".ods")
    # Without its errors, #DIV/0! would pass for no answer.
    rows = cast("list[list[object]]", sheet.to_python(skip_empty_area=False, preserve_errors=True))
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        # A cell merged down its column holds for each row. One merged across columns is a title.
        for row in rows[top + 1 : bottom + 1] if left == right < len(rows[0]) else ():
            row[left] = rows[top][left]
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
    return InputError(
        f"{path}: {fault}{'.' * bool(asked)} Choose from {listing(names)} with {option('sheet', f'{kind}=NAME')}."
    )


def _asked_for(layout: Layout, kind: str) -> str | None:
    by_kind = {name_key(key): name for key, _, name in (part.partition("=") for part in split_list(layout.sheet))}
    return by_kind.get(kind) if any(by_kind.get(key) for key in _SHEET_NAMES) else layout.sheet


def _only_table(workbook: "CalamineWorkbook", path: Path, layout: Layout, kind: str) -> str:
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


def _refuse_uncalculated(path: Path, sheet: int) -> None:
    """Programs write formulas without a value, or with 0 and a request to calculate them on opening."""
    with zipfile.ZipFile(path) as archive:
        main = _linked_part(archive, "", "Type", "officeDocument")
        workbook = ElementTree.fromstring(archive.read(main))
        link = next(value for key, value in workbook.findall(".//{*}sheet")[sheet].items() if key.endswith("}id"))
        cells = archive.read(_linked_part(archive, main, "Id", link)).decode(errors="replace")
    formulas = _FORMULA.findall(cells) if "<f" in cells else []
    empty = ("<v/>", "<v />", "<v></v>")
    places = [place for place, kind, value in formulas if not value or (value in empty and 't="str"' not in kind)]
    asks_to_calculate = any(entry.get("fullCalcOnLoad") in ("1", "true") for entry in workbook.findall("{*}calcPr"))
    if asks_to_calculate and all(value == "<v>0</v>" for _, _, value in formulas):
        places = [place for place, _, _ in formulas]
    if places:
        raise InputError(
            f"{path}: the formulas in {listing(places, 3)} were never calculated, so the file does not hold their "
            "values. Open it in a spreadsheet program, and save it."
        )


def _linked_part(archive: zipfile.ZipFile, part: str, attribute: str, ending: str) -> str:
    """The name of the part of the package that `part` links to, by the link whose `attribute` has this `ending`."""
    folder, name = posixpath.split(part)
    links = ElementTree.fromstring(archive.read(posixpath.join(folder, "_rels", f"{name}.rels")))
    target = next(link.attrib["Target"] for link in links if f"/{link.get(attribute)}".endswith(f"/{ending}"))
    return posixpath.normpath(posixpath.join("/", folder, target)).lstrip("/")


def _cell(value: object) -> Cell:
    return tidy(restore(value).replace("\r\n", "\n") if isinstance(value, str) else value)
