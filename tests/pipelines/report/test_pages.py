"""Whole studies' pages, as files and in a browser."""

import base64
import re
import shutil
import warnings
import xml.etree.ElementTree as ET
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from click.testing import CliRunner

import mixdiag as md
import pipelines
from mixdiag.plots import charts
from pipelines.cli import main
from pipelines.folders import read_folder
from tests.pipelines.report import marked_up
from tests.pipelines.report.browser import chromium
from tests.plots.layout import layout_faults

pytestmark = pytest.mark.filterwarnings("ignore:The default load_merged_cells")

_STEPS = ("lcdm", "stm", "item-explanations", "item-features", "irt", "comparison")
_MARKED_UP_STUDY = """
title = "<b>A & B</b>"
[inputs]
covariates = ["students.csv"]
sources = ["passage_a.txt", "prompt.txt"]
[fit-lcdm]
starts = 1
students = "students.csv"
groups = "group"
dif = "group"
[fit-stm]
topics = 20
starts = 1
tol = 1e-4
stop = ["zebulon", "injected", "script"]
name = {1 = "<s>$5 or $6</s> 中文"}
[explain-items]
method = "mode"
[compare-models]
models = ["dina", "2pl"]
starts = 1
"""
_CUT_OFF = """
[document.documentElement, ...document.querySelectorAll(".scroll")]
  .filter(part => part.scrollWidth > part.clientWidth + 1).map(part => part.ariaLabel)
"""
_QUICK_STUDY = """
[shared]
starts = 1
[explain-items]
method = "mode"
[compare-models]
models = ["dina", "rasch"]
"""


def _run(folder, toml):
    (folder / "study.toml").write_text(toml, encoding="utf-8")
    with warnings.catch_warnings(action="ignore", category=md.MixdiagWarning):
        return pipelines.run(folder).write()


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    outcome = CliRunner().invoke(main, ["demo", "--out", str(folder)], catch_exceptions=False)
    assert outcome.exit_code == 0, outcome.output
    return folder


@pytest.fixture(scope="module")
def marked(study, tmp_path_factory):
    return _run(marked_up.write_marked_up_study(study, tmp_path_factory.mktemp("marked")), _MARKED_UP_STUDY)


@pytest.fixture(scope="module", params=["mindca", "timss2011_stems"])
def real(request, data, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    for file in (data / request.param).glob("*.csv"):
        shutil.copyfile(file, folder / file.name)
    if request.param != "mindca":
        return _run(folder, _QUICK_STUDY)
    tutorial = (Path(__file__).parents[3] / "docs" / "tutorial.md").read_text(encoding="utf-8")
    return _run(folder, re.findall(r"```toml\n(.*?)```", tutorial, flags=re.DOTALL)[0])


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not (program := shutil.which("chromium")) or not shutil.which("sh"):
        pytest.skip("there is no chromium on PATH")
    with chromium(program, tmp_path_factory.mktemp("profile")) as opened:
        yield opened


def _figures_in(page):
    return [base64.b64decode(data).decode() for data in re.findall(r'svg\+xml;base64,([^"]+)"', page)]


def test_the_demo_runs_every_step_and_a_rerun_fits_none(demo):
    assert all((demo / step / "report.html").is_file() and any((demo / step / "figures").iterdir()) for step in _STEPS)
    stm = read_folder(demo / "stm").facts
    assert (stm["search"]["recommended"], len(stm["sources"])) == (4, 3)
    again = pipelines.run(demo)
    assert (set(again.unchanged), again.fitted) == (set(_STEPS), {})
    assert again.report() == (demo / "report.html").read_text(encoding="utf-8")


def test_the_findings_give_the_numbers_of_the_tables(demo):
    findings = (demo / "report.html").read_text(encoding="utf-8").partition('id="cautions"')[0]
    for row in pd.read_csv(demo / "lcdm/attributes.csv").itertuples():
        assert re.search(f"{row.mastery_rate:.0%}[a-z ]* “{row.attribute}”", findings)
    effects = pd.read_csv(demo / "stm/effects.csv").query("method == 'corrected' and term == 'inference'")
    top = effects.loc[effects["estimate"].idxmax()]
    size = (
        f"by {100 * top.estimate:.1f} percentage points \\(95% interval {100 * top.lower:.1f} to {100 * top.upper:.1f}"
    )
    assert re.search(f"Mastery of “inference” goes with more of topic {top.topic} [^<]*{size}", findings)


def test_the_workbook_holds_every_table_that_names_no_student(demo):
    sheets = pd.read_excel(demo / "tables.xlsx", sheet_name=None, engine="calamine")
    tables = {f"{step}/{name}.csv" for step in _STEPS for name in read_folder(demo / step).tables}
    assert set(sheets["contents"]["file"]) == tables
    assert list(sheets)[1:] == list(sheets["contents"]["sheet"])
    written = pd.read_csv(demo / "lcdm/parameters.csv")
    pd.testing.assert_frame_equal(sheets["lcdm parameters"], written, check_dtype=False)


def test_what_is_passed_on_names_no_student_and_no_folder(marked):
    shared = [*marked.rglob("report.html"), *marked.rglob("*.svg")]
    texts = [path.read_text(encoding="utf-8") for path in shared]
    texts += [figure for text in texts for figure in _figures_in(text)]
    for path in marked.rglob("tables.xlsx"):
        texts += [sheet.to_csv() for sheet in pd.read_excel(path, sheet_name=None, engine="calamine").values()]
    assert "not in texts.csv" in texts[shared.index(marked / "report.html")]
    for secret in ("pupil-", "zebulon", marked_up.FOLDER):
        assert not any(secret in text.lower() for text in texts), secret


def test_markup_is_text_in_figures_and_in_the_workbook(marked):
    words = {
        text
        for name in ("lcdm/figures/items", "stm/figures/topic_use")
        for text in ET.parse(marked / f"{name}.svg").getroot().itertext()
    }
    assert {marked_up.ITEMS["R02"], "1. <s>$5 or $6</s> 中文"} <= words
    cells = [row[0] for row in openpyxl.load_workbook(marked / "lcdm/tables.xlsx")["items"].iter_rows()]
    assert {cell.data_type for cell in cells} == {"s"}
    assert set(marked_up.ITEMS.values()) <= {cell.value.strip() for cell in cells}


@pytest.mark.filterwarnings("ignore:Glyph")
def test_no_text_overlaps_in_figures_of_twenty_topics_and_long_names(marked):
    for results in (read_folder(marked / step) for step in _STEPS):
        for chart in charts(results.path.name, dict(results.tables), results.facts):
            assert layout_faults(chart.draw()) == [], chart.name


def _check_in(browser, folder):
    for page in [folder / "report.html", *(folder / "confidential").glob("*.html")]:
        browser.open(page)
        browser.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
        assert browser.requests == [page.resolve().as_uri()]
        assert browser.evaluate("[...document.images].every(image => image.naturalWidth > 0 && image.alt.length > 40)")
        assert browser.evaluate("document.querySelectorAll('b, i, u, s, r, #injected, [onerror]').length") == 0
        for width in (360, 1200):
            browser.resize(width)
            assert browser.evaluate(_CUT_OFF) == [], (page.name, width)
        browser.resize(670)  # the text of an A4 page
        browser.call("Emulation.setEmulatedMedia", media="print")
        cut_off_in_print = browser.evaluate(_CUT_OFF)
        browser.call("Emulation.setEmulatedMedia", media="")
        assert (cut_off_in_print, browser.complaints) == ([], [])


def test_the_demo_shows_offline_whole_and_without_errors(browser, demo):
    _check_in(browser, demo)


def test_real_studies_show_offline_whole_and_without_errors(browser, real):
    _check_in(browser, real)


def test_markup_shows_as_text(browser, marked):
    _check_in(browser, marked)
    expected = {
        "report.html": ["<b>A & B</b>", marked_up.SKILL, *marked_up.ITEMS.values()],
        "confidential/essays.html": ["Confidential", marked_up.ESSAY.strip(), marked_up.ID_PREFIX],
        "confidential/students.html": ["Confidential", marked_up.SKILL, marked_up.ID_PREFIX],
    }
    for page, texts in expected.items():
        browser.open(marked / page)
        shown = browser.evaluate("document.querySelector('#data')?.remove(); document.body.textContent")
        assert [text for text in texts if text not in shown] == []


def test_a_student_is_found_with_their_own_results(browser, demo):
    def cells_of(student):
        browser.evaluate(f"document.getElementById('search').value = '{student}'; search()")
        return browser.evaluate("[...document.querySelector('#rows tr').cells].map(cell => cell.textContent)")

    browser.open(demo / "confidential/students.html")
    assert browser.evaluate("document.querySelectorAll('#rows tr').length") == 50
    profiles, topics = (pd.read_csv(demo / name, index_col=0) for name in ("profiles.csv", "stm/proportions.csv"))
    student = profiles.index[profiles["p_details"].between(0.3, 0.7) & profiles.index.isin(topics.index)][-1]
    cells, shares = cells_of(student), topics.loc[student]
    assert cells[:2] == [student, f"unsure ({profiles['p_details'][student]:.0%})"]
    assert re.fullmatch(rf"{shares.argmax() + 1}\. .* \({shares.max():.0%}\)", cells[4])
    absent, reason = pd.read_csv(demo / "lcdm/excluded.csv").iloc[0]
    assert cells_of(absent)[:3] == [absent, f"left out: {reason}", ""]
