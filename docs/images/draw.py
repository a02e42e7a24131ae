"""Makes the manual's pictures, all of simulated data: `python -m docs.images.draw [NAME...]`. It needs Chromium."""

import io
import re
import shlex
import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from click.testing import CliRunner
from PIL import Image

import corpora
from pipelines.cli import main
from pipelines.folders import read_folder, write_files
from pipelines.report import Results
from tests.pipelines.report.browser import chromium

HERE = Path(__file__).resolve().parent
_TOPICS = "fit-stm --covariates profiles.csv --sources passage_a.txt passage_b.txt prompt.txt"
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
    "options": ("fit-lcdm chosen.csv --qmatrix by_option.csv --model dina --out mc", "mc/lcdm", "option_chances"),
}
# picture: the page of the demo, the window's width and height, and what is done there
PAGES = {
    "report": ("report.html", 1280, 605, ""),
    "class": ("confidential/classes/01a.html", 1240, 900, ""),
    "student": ("confidential/classes/01a.html", 900, 980, "document.querySelectorAll('#rows a')[1].click()"),
    "item": ("secure/items.html", 1100, 810, "location.hash = '#at-R15'"),
}


def run(command, done):
    if command not in done:
        outcome = CliRunner().invoke(main, shlex.split(command), catch_exceptions=False)
        assert outcome.exit_code == 0, outcome.output
        done.add(command)


def save(name, png):
    Image.open(io.BytesIO(png)).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(HERE / f"{name}.png")


def draw(names):
    done = set()
    write_files(".", corpora.simulated_study().files())
    rubrics = (HERE.parent / "rubrics.md").read_text(encoding="utf-8")
    exec(re.findall(r"```python\n(.*?)```", rubrics, flags=re.DOTALL)[0], {})  # it writes that page's inputs
    for name in filter(FIGURES.get, names):
        command, folder, figure = FIGURES[name]
        for each in ["fit-lcdm"] * ("profiles.csv" in command) + [command]:
            run(f"{each} --no-report --jobs 1", done)
        save(name, next(Results.of_folder(read_folder(folder)).figures(figure)).chart.draw().saved_as("png", dpi=120))
    if wanted := list(filter(PAGES.get, names)):
        run("demo --out demo --jobs 1", done)
        with chromium(shutil.which("chromium"), Path("profile").resolve()) as browser:
            for name in wanted:
                page, width, height, script = PAGES[name]
                browser.resize(width, height)
                browser.open(Path("demo", page))
                browser.evaluate(f"{script}; new Promise(done => setTimeout(done, 200))")
                save(name, browser.screenshot())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, chdir(scratch):
        draw(sys.argv[1:] or [*FIGURES, *PAGES])
