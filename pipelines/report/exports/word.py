"""Tables, figures and methods as Word documents, in the plain style that journals ask for."""

import copy
import io
import zipfile
from collections.abc import Mapping, Sequence
from datetime import datetime

import docx
from docx.document import Document
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.oxml.xmlchemy import BaseOxmlElement
from docx.shared import Inches, Pt
from docx.table import _Row

from mixdiag.plots.drawing.text import printable
from pipelines.report.blocks import Figure, Table
from pipelines.report.parts import Report

_TEXT_WIDTH, _TEXT_HEIGHT = Inches(6.5), Inches(7.8)
_UNDATED = datetime(2000, 1, 1)  # so that the same results give the same bytes
_WIDEST_COLUMN = 36  # characters


def tables(report: Report) -> bytes:
    document = _document(report, "Tables")
    for table, number in report.tables.items():
        _caption(document, f"Table {number}", table.title)
        _add_table(document, table)
        _note(document, table.note)
    return _saved(document)


def figures(report: Report, pictures: Mapping[Figure, bytes]) -> bytes:
    document = _document(report, "Figures")
    for figure, number in report.figures.items():
        _caption(document, f"Figure {number}", figure.chart.title)
        shape = document.add_picture(io.BytesIO(pictures[figure]), width=_TEXT_WIDTH)
        if shape.height > _TEXT_HEIGHT:
            shape.width, shape.height = int(shape.width * _TEXT_HEIGHT / shape.height), _TEXT_HEIGHT
        _note(document, figure.chart.description)
    return _saved(document)


def methods(report: Report) -> bytes:
    document = _document(report, "Methods")
    for paragraph in report.methods:
        document.add_paragraph(printable(paragraph))
    document.add_paragraph().add_run("References").bold = True
    for reference in report.references:
        hanging = document.add_paragraph(reference).paragraph_format
        hanging.left_indent = Inches(0.5)
        hanging.first_line_indent = Inches(-0.5)
    return _saved(document)


def _document(report: Report, title: str) -> Document:
    document = docx.Document()
    properties = document.core_properties
    properties.author = properties.comments = ""
    properties.created = properties.modified = _UNDATED
    document.sections[0].left_margin = document.sections[0].right_margin = Inches(1)
    document.styles["Normal"].font.name = "Times New Roman"
    document.styles["Normal"].font.size = Pt(11)
    for name, alignment in (("Cell", WD_ALIGN_PARAGRAPH.LEFT), ("Number", WD_ALIGN_PARAGRAPH.RIGHT)):
        style = document.styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        style.base_style = document.styles["Normal"]
        style.font.size = Pt(9)
        style.paragraph_format.alignment = alignment
        style.paragraph_format.space_before = style.paragraph_format.space_after = Pt(1.5)
    document.add_paragraph().add_run(printable(f"{report.title}: {title}")).bold = True
    document.add_paragraph(report.date)
    return document


def _caption(document: Document, number: str, title: str) -> None:
    paragraph = document.add_paragraph()
    paragraph.add_run(f"{number}\n").bold = True
    paragraph.add_run(printable(title)).italic = True
    paragraph.paragraph_format.keep_with_next = True
    paragraph.paragraph_format.space_before = Pt(18)


def _note(document: Document, note: str) -> None:
    if note:
        paragraph = document.add_paragraph(style="Cell")
        paragraph.add_run("Note. ").italic = True
        paragraph.add_run(printable(note))


def _add_table(document: Document, table: Table) -> None:
    """With rules above and below the headings and at the foot, and the headings repeated on every page."""
    grid = document.add_table(rows=2, cols=len(table.headings))
    columns = zip(table.headings, zip(*table.rows, strict=True), strict=True)
    lengths = [min(max(map(len, (*heading.split(), *cells))), _WIDEST_COLUMN) + 3 for heading, cells in columns]
    for column, length, style in zip(grid.columns, lengths, table.styles, strict=True):
        column.width = int(_TEXT_WIDTH * length / sum(lengths))
        for cell in column.cells:
            cell.width = column.width
            cell.paragraphs[0].style = "Number" if style == "number" else "Cell"
            cell.paragraphs[0].add_run(" ")
    headings, pattern = grid.rows
    _fill(headings._tr, table.headings)
    headings._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))
    _add_rules(headings, ("top", "bottom"))
    pattern._tr.get_or_add_trPr().append(OxmlElement("w:cantSplit"))
    for cells in table.rows:  # copying a row is many times as quick as building one
        pattern._tr.addprevious(_fill(copy.deepcopy(pattern._tr), cells))
    grid._tbl.remove(pattern._tr)
    _add_rules(grid.rows[len(table.rows)], ("bottom",))


def _fill(row: BaseOxmlElement, cells: Sequence[str]) -> BaseOxmlElement:
    for text, cell in zip(row.iter(qn("w:t")), cells, strict=True):
        text.text = printable(cell)
    return row


def _add_rules(row: _Row, sides: Sequence[str]) -> None:
    for cell in row.cells:
        borders = OxmlElement("w:tcBorders")
        borders.extend(OxmlElement(f"w:{side}", {qn("w:val"): "single", qn("w:sz"): "6"}) for side in sides)
        cell._tc.get_or_add_tcPr().append(borders)


def _saved(document: Document) -> bytes:
    """Without the time of writing, which the library gives to each part of the archive."""
    document.save(dated := io.BytesIO())
    undated = io.BytesIO()
    with zipfile.ZipFile(dated) as source, zipfile.ZipFile(undated, "w") as target:
        for name in source.namelist():
            target.writestr(zipfile.ZipInfo(name), source.read(name), zipfile.ZIP_DEFLATED)
    return undated.getvalue()
