"""Makes the manual's pictures, all of simulated data: `python -m docs.images.draw [NAME...]`. It needs Chromium."""

import html
import io
import re
import shlex
import shutil
import sys
import tempfile
import textwrap
from contextlib import chdir
from pathlib import Path

import pandas as pd
from click.testing import CliRunner
from PIL import Image

import corpora
from pipelines.cli import main
from pipelines.folders import read_folder, write_files
from pipelines.report import Results
from tests.pipelines.report.browser import chromium

HERE = Path(__file__).resolve().parent
_TOPICS = "fit-stm --covariates profiles.csv --sources passage_a.txt passage_b.txt prompt.txt"
_EXPLAIN = "explain-items responses.csv --qmatrix qmatrix.csv --items items.csv"
_GROWTH = "fit-growth terms.csv --qmatrix terms_qmatrix.csv --time term --groups arm"
_WITH_GROUPS = "fit-lcdm --students students.csv"

# picture: the command, its results folder, and the figure
FIGURES = {
    "mastery": ("fit-lcdm", "lcdm", "mastery"),
    "topic_use": (_TOPICS, "stm", "topic_use"),
    "topic_search": (_TOPICS, "stm", "search"),
    "topic_effects": (_TOPICS, "stm", "effects"),
    "dif": (f"{_WITH_GROUPS} --dif group --out dif", "dif/lcdm", "dif"),
    "comparison": ("compare-models --models lcdm,dina,rasch,2pl", "comparison", "models"),
    "irt-map": ("fit-irt --model 2pl", "irt", "students_and_items"),
    "group-differences": (f"{_WITH_GROUPS} --groups group --out groups", "groups/lcdm", "group_differences"),
    "covariate-effects": ("fit-lcdm --covariates students.csv --out effects", "effects/lcdm", "covariate_effects"),
    "writing_gain": ("fit-lcdm --writing texts.csv --score-column none --out gain", "gain/lcdm", "writing_gain"),
    "learned-q": ("learn-q --qmatrix qmatrix.csv --attributes 2-5 --resamples 10", "learned-q", "qmatrix"),
    "borrowing": (_TOPICS, "stm", "borrowing"),
    "item-correlations": ("item-features items.csv", "item-features", "correlations"),
    "feature-effects": (_EXPLAIN, "item-explanations", "feature_effects"),
    "item-quality": (_EXPLAIN, "item-explanations", "item_quality"),
    "designs": ("simulate --items 9,15,21,30 --students 100,500 --runs 10", "design-study", "designs"),
    "growth": (_GROWTH, "growth", "group_growth"),
    "growth-transitions": (_GROWTH, "growth", "transitions"),
    "options": ("fit-lcdm chosen.csv --qmatrix by_option.csv --model dina --out mc", "mc/lcdm", "option_chances"),
}
# picture: the page, the window's width and height, and what is done there
PAGES = {
    "files": ("files.html", 900, 330, ""),
    "report": ("demo/report.html", 1280, 605, ""),
    "class": ("demo/confidential/classes/01a.html", 1240, 900, ""),
    "student": ("demo/confidential/classes/01a.html", 900, 980, "document.querySelectorAll('#rows a')[1].click()"),
    "item": ("demo/secure/items.html", 1100, 810, "location.hash = '#at-R15'"),
}


_FILES_STYLE = """<!DOCTYPE html><meta charset="utf-8"><style>
body { display: grid; grid-template-columns: auto 1fr; gap: 14px 40px; margin: 14px; font: 14px Arial; color: #1f2933; }
table { border-collapse: collapse; margin-top: 5px; }
td, th { border: 1px solid #dde2e7; padding: 4px 9px; text-align: left; white-space: nowrap; }
.student { background: #cfe5f3; }
.item { background: #fde7bd; }
</style>"""


def input_files(files):
    """A page with the first cells of four input files. The names by which they are joined are coloured."""
    students, items = set(files["responses.csv"]["student"]), set(files["qmatrix.csv"]["item"])

    def cell(tag, value):
        text = "" if pd.isna(value) else textwrap.shorten(str(value), 55, placeholder=" …")
        return f"<{tag} class='{'student' * (text in students)}{'item' * (text in items)}'>{html.escape(text)}</{tag}>"

    shown = {
        "responses.csv": files["responses.csv"].iloc[:4, :5],
        "texts.csv": files["texts.csv"][["student", "score", "text"]].head(4),
        "qmatrix.csv": files["qmatrix.csv"].head(4),
        "items.csv": files["items.csv"][["item", "stem"]].head(4),
    }
    page = _FILES_STYLE
    for name, table in shown.items():
        rows = ["".join(cell("th", heading) for heading in table)]
        rows += ["".join(cell("td", value) for value in row) for row in table.itertuples(index=False)]
        page += f"<div><b>{name}</b><table><tr>{'<tr>'.join(rows)}</table></div>"
    return page


def run(command, done):
    if command not in done:
        outcome = CliRunner().invoke(main, shlex.split(command), catch_exceptions=False)
        assert outcome.exit_code == 0, outcome.output
        done.add(command)


def save(name, png):
    Image.open(io.BytesIO(png)).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(HERE / f"{name}.png")


def draw(names):
    done = set()
    files = corpora.simulated_study().files()
    write_files(".", files)
    for guide in ("rubrics.md", "growth.md"):  # the first block of each writes that page's inputs
        exec(
            re.findall(r"```python\n(.*?)```", (HERE.parent / guide).read_text(encoding="utf-8"), flags=re.DOTALL)[0],
            {},
        )
    Path("files.html").write_text(input_files(files), encoding="utf-8")
    for name in filter(FIGURES.get, names):
        command, folder, figure = FIGURES[name]
        for each in ["fit-lcdm"] * ("profiles.csv" in command) + [command]:
            run(f"{each} --no-report --jobs 1", done)
        save(name, next(Results.of_folder(read_folder(folder)).figures(figure)).chart.draw().saved_as("png", dpi=120))
    if wanted := list(filter(PAGES.get, names)):
        if any(PAGES[name][0].startswith("demo/") for name in wanted):
            run("demo --out demo --jobs 1", done)
        with chromium(shutil.which("chromium"), Path("profile").resolve()) as browser:
            for name in wanted:
                page, width, height, script = PAGES[name]
                browser.resize(width, height)
                browser.open(Path(page))
                browser.evaluate(f"{script}; new Promise(done => setTimeout(done, 200))")
                save(name, browser.screenshot())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, chdir(scratch):
        draw(sys.argv[1:] or [*FIGURES, *PAGES])
