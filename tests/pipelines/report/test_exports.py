"""The workbook, and the files for a paper."""

import io
import re
import zipfile

import docx
import openpyxl
import pandas as pd
import pytest

from pipelines.folders import read_folder
from pipelines.report import Results, study_files
from pipelines.report.exports import latex, word
from pipelines.report.parts import Report
from tests.pipelines.report import marked_up

pytestmark = pytest.mark.filterwarnings("ignore:The default load_merged_cells")


@pytest.fixture(scope="module")
def report(marked):
    steps = [Results.of_folder(read_folder(summary.parent)) for summary in marked.glob("*/summary.json")]
    return Report.of_study("<b>A & B</b>", steps, {})


def test_the_workbook_holds_every_table_whole_and_shows_sensible_digits(marked, report):
    sheets = pd.read_excel(marked / "tables.xlsx", sheet_name=None, engine="calamine")
    assert set(sheets["contents"]["file"]) == {
        f"{step.folder}/{name}.csv" for step in report.steps for name in step.tables
    }
    is_drawn = sheets["contents"]["file"].isin(["item-explanations/traces.csv", "irt/response_curves.csv"])
    assert list(sheets)[1:] == list(sheets["contents"]["sheet"][~is_drawn])
    written = pd.read_csv(marked / "lcdm/parameters.csv").drop(columns="item")
    pd.testing.assert_frame_equal(sheets["lcdm parameters"].drop(columns="item"), written, check_dtype=False)

    headings, *rows = openpyxl.load_workbook(marked / "lcdm/tables.xlsx")["items"].iter_rows()
    shown = {heading.value: cell.number_format for heading, cell in zip(headings, rows[0], strict=True)}
    assert (shown["guess"], shown["n_responses"], shown["fit_p_value"]) == (
        "0.000",
        "General",
        '[<0.001]"<0.001";0.000',
    )
    assert {row[0].data_type for row in rows} == {"s"}
    assert set(marked_up.ITEMS.values()) <= {row[0].value.strip() for row in rows}


def test_every_citation_in_the_methods_has_its_reference(report):
    cited = set(re.findall(r"([\w-]+)(?: et al\.)?, (\d{4})[;)]", " ".join(report.methods)))
    assert len(cited) > 10
    assert {
        (name, year) for name, year in cited if not any(name in work and year in work for work in report.references)
    } == set()


def test_figures_for_a_paper_have_the_numbers_of_the_report(report):
    files = study_files("Study", [report.step("irt")], paper=True)
    numbered = re.findall(
        r'Figure (\d+)</span> [^<]*</p>.*?href="irt/figures/(\w+)\.svg"', files["report.html"], re.DOTALL
    )
    assert numbered == [("1", "students_and_items"), ("2", "curves")]
    assert files["paper/figure-02-curves.pdf"].startswith(b"%PDF")
    assert files["paper/figure-02-curves.png"].startswith(b"\x89PNG")
    assert files["paper/figure-02-curves.svg"].startswith("<svg")
    assert "{figure-02-curves.pdf}" in files["paper/figures.tex"]
    assert len(docx.Document(io.BytesIO(files["paper/figures.docx"])).inline_shapes) == 2


def test_word_has_each_table_cell_for_cell_with_markup_as_text(report):
    content = word.tables(report)
    grids = docx.Document(io.BytesIO(content)).tables
    assert len(grids) == len(report.tables)
    table, number = next(pair for pair in report.tables.items() if pair[0].title == "Q-matrix and item statistics")
    cells = [tuple(cell.text for cell in row.cells) for row in grids[number - 1].rows]
    assert cells == [tuple(table.headings), *table.rows]
    assert set(marked_up.ITEMS.values()) <= {row[0] for row in cells}
    assert {part.date_time[0] for part in zipfile.ZipFile(io.BytesIO(content)).infolist()} == {1980}


def test_latex_prints_markup_and_runs_none_of_it(report):
    assert latex.escaped("\\input{x} 5% & $a_1^2$ #1\n[b]") == (
        r"\textbackslash{}input\{x\} 5\% \& \$a\_1\textasciicircum{}2\$ \#1 {[}b{]}"
    )
    tables = latex.tables(report)
    assert tables.count(r"\begin{longtable}") == len(report.tables)
    assert r"\$\textbackslash{}frac\{a\$ \& b & " in tables
    assert r"\frac" not in tables


def test_methods_cite_every_work_and_the_source_papers_without_code_names(report):
    text = " ".join(report.methods)
    cited = set(re.findall(r"([A-Z][\w-]+)(?: & [\w -]+| et al\.|,”)?,? (\d{4})[);]", text))
    assert len(cited) > 15
    assert [pair for pair in cited if not any(all(part in work for part in pair) for work in report.references)] == []
    for source in ("Choi, H.-J.", "Liao, M.", "Simplified CDM and IRT"):
        assert any(work.startswith(source) for work in report.references)
    assert set(re.findall(r"\w+_\w+|--\w+|\w+\.csv", text)) <= {"choose_two", "x_1"}  # the user's own names
