"""Whole studies' pages, as files and in a browser."""

import os
import re
import shutil
import xml.etree.ElementTree as ET
from pathlib import Path
from urllib.parse import unquote

import pytest

import pipelines
from mixdiag.plots import charts
from pipelines.folders import read_folder
from pipelines.report import audience
from tests.pipelines.report import marked_up
from tests.plots.layout import layout_faults

_STEPS = ("lcdm", "stm", "item-explanations", "item-features", "irt", "comparison")
_UNFOLD = "document.querySelectorAll('details').forEach(part => part.open = true)"
_CUT_OFF = """
[document.documentElement, ...document.querySelectorAll(".scroll")]
  .filter(part => part.scrollWidth > part.clientWidth + 1).map(part => part.ariaLabel)
"""
# Of the figures in view: the text that is small, runs off its figure, or covers other text.
_UNREADABLE = """
[...document.querySelectorAll(".picture > div > svg")].filter(figure => figure.checkVisibility()).flatMap(figure => {
  const page = figure.getBoundingClientRect(), scale = page.width / figure.viewBox.baseVal.width;
  const texts = [...figure.querySelectorAll("text")].map(text => [text, text.getBoundingClientRect()]);
  const covers = (a, b) => a !== b && a.left < b.right - 1 && b.left < a.right - 1 && Math.abs(a.top - b.top) < 10;
  return texts.filter(([text, box]) =>
    scale * parseFloat(getComputedStyle(text).fontSize) < 11 || box.left < page.left - 1 || box.right > page.right + 1
    || texts.some(([, other]) => covers(box, other))).map(([text]) => text.textContent);
})
"""
# The check is slow, and further rows and items are like the first.
_SHORTEN = """
document.querySelectorAll("#rows tr:nth-child(n + 16), .item:nth-of-type(n + 18), .essays .chapter:nth-of-type(n + 3)")
  .forEach(part => part.remove())
"""
_SERIOUS_FAULTS = """
axe.run({resultTypes: ["violations"]}).then(found => found.violations
  .filter(fault => ["serious", "critical"].includes(fault.impact)).map(fault => `${fault.id}: ${fault.nodes[0].html}`))
"""
_QUICK_STUDY = """
[shared]
starts = 1
[fit-stm]
topics = 2
[explain-items]
method = "mode"
[compare-models]
models = ["lcdm", "rasch"]
"""


def _pages(folder):
    """The study's pages, with one of its classes."""
    names = ("report.html", "items.html", "secure/items.html", "confidential/students.html", "confidential/essays.html")
    return [folder / name for name in names if (folder / name).exists()] + sorted(
        folder.glob("confidential/classes/*")
    )[:1]


def _check_in(chromium, folder):
    for page in _pages(folder):
        chromium.open(page)
        chromium.evaluate(_UNFOLD)
        assert chromium.requests == [page.resolve().as_uri()]
        assert chromium.texts("b, i, u, s, r, img, #injected, [onerror]") == []
        for width in (360, 1280):
            chromium.resize(width)
            assert (chromium.evaluate(_CUT_OFF), chromium.evaluate(_UNREADABLE)) == ([], []), (page.name, width)
        chromium.resize(680)  # the text of an A4 page
        chromium.call("Emulation.setEmulatedMedia", media="print")
        cut_off_in_print = chromium.evaluate(_CUT_OFF)
        chromium.call("Emulation.setEmulatedMedia", media="")
        chromium.resize(1280)
        assert (cut_off_in_print, chromium.complaints) == ([], []), page.name


def test_pages_show_offline_whole_readable_and_without_errors(chromium, marked):
    _check_in(chromium, marked)


def test_a_real_study_opens_with_its_intervals_and_the_caution_that_matters(chromium, data, run, tmp_path):
    for name in ("responses.csv", "qmatrix.csv", "texts.csv"):
        shutil.copyfile(data / "mindca" / name, tmp_path / name)
    _check_in(chromium, run(tmp_path, _QUICK_STUDY))
    chromium.open(tmp_path / "report.html")
    assert re.search(r"5\d% \(3\d–6\d%\)", chromium.texts(".headline .large")[0])
    assert chromium.texts("#cautions li")[0].startswith("One ability describes the answers better")
    assert chromium.evaluate("document.getElementById('cautions').getBoundingClientRect().bottom") < 800


@pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")
def test_results_read_back_give_the_page_that_fresh_ones_gave(marked):
    again = pipelines.run(marked)
    assert (set(again.unchanged), again.fitted) == (set(_STEPS), {})
    assert again.report() == (marked / "report.html").read_text(encoding="utf-8")


def test_the_demo_has_pages_for_every_reader_and_no_caution_on_a_side_analysis_at_the_top(cli):
    cli("demo", "--out", "demo")
    assert len(_pages(Path("demo"))) == 6
    assert all(
        Path("demo", step, "report.html").is_file() and any(Path("demo", step, "figures").iterdir()) for step in _STEPS
    )
    first_screen = Path("demo/report.html").read_text(encoding="utf-8").partition("<main")[2].partition("<details>")[0]
    assert "How do masters write differently?" in first_screen
    assert 'href="#irt"' not in first_screen


def test_markup_shows_as_text(chromium, marked):
    expected = {
        "report.html": ["<b>A & B</b>", marked_up.SKILL, marked_up.TOPIC, *marked_up.ITEMS.values()],
        "items.html": [marked_up.SKILL, *marked_up.ITEMS.values()],
        "secure/items.html": [marked_up.STEM, marked_up.OPTION],
        "confidential/essays.html": ["{{ 7*7 }}", marked_up.ID_PREFIX, marked_up.TOPIC],
        "confidential/students.html": [marked_up.SKILL, marked_up.ID_PREFIX, marked_up.NAME, marked_up.CLASS],
    }
    for page, texts in expected.items():
        chromium.open(marked / page)
        assert [text for text in texts if text not in chromium.texts("main")[0]] == []
    chromium.use("#rows a")
    assert all(text in chromium.texts("#screen")[0] for text in (marked_up.NAME, marked_up.CLASS, "{{ 7*7 }}"))
    assert chromium.texts("b, i, u, s, r, img, #injected") == []


def test_an_accessibility_check_finds_no_serious_fault(chromium, marked):
    places = [*os.environ.get("NODE_PATH", "").split(os.pathsep), Path(__file__).parents[3] / "node_modules"]
    scripts = [script for place in places if (script := Path(place, "axe-core/axe.min.js")).is_file()]
    if not scripts:
        pytest.skip("axe-core is absent: npm install axe-core")
    for page in _pages(marked):
        chromium.open(page)
        chromium.evaluate("document.querySelectorAll('#lcdm .fold').forEach(part => part.open = true)")
        chromium.evaluate(_SHORTEN)
        chromium.evaluate(scripts[0].read_text(encoding="utf-8"))
        assert chromium.evaluate(_SERIOUS_FAULTS) == [], page.name
    chromium.use("#rows a")
    assert chromium.evaluate(_SERIOUS_FAULTS) == []


def test_folded_tables_print_open_and_fold_again(any_browser, classroom):
    any_browser.open(classroom / "report.html")
    cells = any_browser.texts("#lcdm details details tr:last-child")
    assert any_browser.texts("details[open]") == []
    printed = re.sub(r"\s", "", "".join(any_browser.printed()))
    assert len(cells) >= 2
    assert [row for row in cells if re.sub(r"\s", "", row) not in printed] == []
    assert any_browser.texts("details[open]") == []


def test_a_fold_opens_by_keyboard_and_by_a_link_into_it(any_browser, classroom):
    any_browser.open(classroom / "report.html")
    any_browser.use("#methods summary")
    assert any_browser.texts("details[open] h3") == ["Methods and references"]
    any_browser.evaluate("new Promise(done => { location.hash = '#figure-2'; setTimeout(done, 100) })")
    assert any_browser.evaluate("document.getElementById('figure-2').checkVisibility()")


def test_every_link_leads_somewhere_and_topics_to_their_essays(marked):
    pages = {page: page.read_text(encoding="utf-8") for page in marked.rglob("*.html")}
    for page, text in pages.items():
        assert re.search(r'id="source">\d+ \w+ 20\d\d\.', text), "each page carries its date"
        for path, place in set(re.findall(r'<a [^>]*href="([^"#]*)#?([^"]*)"', text)):
            target = Path(os.path.normpath(page.parent / unquote(path))) if path else page
            assert target.is_file(), (page, path)
            assert not place or place.startswith("student=") or f'id="{place}"' in pages[target], (page, place)
    assert 'href="confidential/essays.html#at-12"' in pages[marked / "report.html"]


def test_what_is_passed_on_holds_no_student_folder_stem_or_option(marked):
    files = [path for path in marked.rglob("*") if path.suffix in (".html", ".svg")]
    shared = [path for path in files if audience(path.relative_to(marked)) == "shareable"]
    assert {marked / "items.html", marked / "lcdm/figures/items.svg"} <= set(shared)
    text = " ".join(path.read_text(encoding="utf-8") for path in shared).lower()
    assert [
        secret for secret in ("pupil-", "neil", "zebulon", marked_up.FOLDER, "xylo", "marimba") if secret in text
    ] == []


def test_a_figure_keeps_a_long_name_whole(marked):
    lines = [text.text for text in ET.parse(marked / "stm/figures/topic_use.svg").findall(".//{*}text")]
    assert f"1. {marked_up.TOPIC}" in " ".join(lines)


@pytest.mark.filterwarnings("ignore:Glyph")
def test_no_text_overlaps_in_matplotlib_either(marked):
    for results in (read_folder(marked / step) for step in _STEPS):
        for chart in charts(results.path.name, dict(results.tables), results.facts):
            assert layout_faults(chart.draw()) == [], chart.name
