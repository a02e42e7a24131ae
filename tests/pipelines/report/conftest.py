import re
import shutil
import warnings

import numpy as np
import pandas as pd
import pytest

import mixdiag as md
import pipelines
from pipelines.folders import write_files
from tests.pipelines.report import browser, marked_up

_CLASSROOM = """
title = "Reading"
classes = "room"
skip = ["fit-irt", "compare-models"]
[inputs]
sources = ["passage_a.txt", "passage_b.txt"]
[fit-lcdm]
method = "ml"
starts = 1
students = "roster.csv"
groups = "group"
cluster = "none"
[fit-stm]
topics = 3
starts = 1
resamples = 0
"""


def run_study(folder, toml):
    (folder / "study.toml").write_text(toml, encoding="utf-8")
    with warnings.catch_warnings(action="ignore", category=md.MixdiagWarning):
        return pipelines.run(folder).write()


@pytest.fixture(scope="session")
def run():
    """Writes a study file into a folder, runs it, and returns the folder."""
    return run_study


@pytest.fixture(scope="session")
def marked(study, tmp_path_factory):
    return run_study(marked_up.write_marked_up_study(study, tmp_path_factory.mktemp("marked")), marked_up.STUDY)


@pytest.fixture(scope="session")
def classroom(study, tmp_path_factory):
    """Students 1 to 240 in eight rooms. Each has a name, and a word in their essay, that holds their number.

    Student 12's essay would fill several pages, and student 20's starts with characters beyond 16 bits.
    """
    files = study.files()
    texts = files["texts.csv"].dropna(subset="text").query("text != ''")[["student", "text"]]
    both = files["responses.csv"].dropna().merge(texts, on="student").head(240)
    numbers = np.arange(1, 241)
    essays = [f"Diary{number:03}x. {text}" for number, text in zip(numbers, both.pop("text"), strict=True)]
    essays[11] += " ".join(re.sub(r"^\S+", "", essay) for essay in essays[30:50])
    essays[19] = f"🐢🐢🐢 {essays[19]} {' '.join(files['passage_a.txt'].split()[20:32])}"
    roster = {"name": [f"Pupil{number:03}x" for number in numbers], "room": [f"Room{n % 8}x" for n in numbers]}
    inputs = {
        "responses.csv": both.assign(student=numbers),
        "texts.csv": pd.DataFrame({"student": numbers, "text": essays}),
        "roster.csv": pd.DataFrame({"student": numbers, **roster, "group": np.where(numbers % 3, "bus", "walk")}),
        **{name: files[name] for name in ("qmatrix.csv", "passage_a.txt", "passage_b.txt")},
    }
    return run_study(write_files(tmp_path_factory.mktemp("classroom"), inputs), _CLASSROOM)


def _opened(start, names, tmp_path_factory):
    program = next(filter(None, map(shutil.which, names)), None)
    if not (program and shutil.which("pdftotext") and shutil.which("sh")):
        pytest.skip(f"{names[0]} or pdftotext is not on PATH")
    return start(program, tmp_path_factory.mktemp("profile"))


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    with _opened(browser.chromium, ["chromium"], tmp_path_factory) as opened:
        yield opened


@pytest.fixture(scope="session")
def firefox(tmp_path_factory):
    with _opened(browser.firefox, ["firefox-esr", "firefox"], tmp_path_factory) as opened:
        yield opened


@pytest.fixture(params=["chromium", "firefox"])
def any_browser(request):
    return request.getfixturevalue(request.param)
