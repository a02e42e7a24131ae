"""The teachers' pages, as a teacher uses them in a browser."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from pipelines.report import Results, step_files
from pipelines.report.pages.students import file_names

LIST = "confidential/students.html"
_SKILLS = ("details", "vocabulary", "inference")


def _children_in(text):
    """The numbers of those whose name or essay is in `text`."""
    return {int(number) for number in re.findall(r"(?:Pupil|Diary)(\d{3})x", text)}


def _in_view(browser):
    return [int(number) for number in browser.texts("#rows th small")]


@pytest.fixture(scope="module")
def profiles(classroom):
    return pd.read_csv(classroom / "profiles.csv", index_col=0)


def test_a_class_file_holds_its_class_alone(classroom):
    files = sorted((classroom / "confidential/classes").iterdir())
    assert [file.name for file in files] == [f"Room{n}x.html" for n in range(8)]
    for room, file in enumerate(files):
        text = file.read_text(encoding="utf-8")
        assert _children_in(text) == {number for number in range(1, 241) if number % 8 == room}
        assert set(re.findall(r"Room\dx", text)) == {f"Room{room}x"}
        assert not re.search(r'href="[^#d]', text.replace("\n", "")), "it is handed out alone, so it links to nothing"


def test_a_class_file_says_who_needs_which_skill_beside_the_whole(any_browser, classroom, profiles):
    any_browser.open(classroom / "confidential/classes/Room3x.html")
    percents = (100 * profiles["p_details"]).round()
    needy = percents[(percents <= 20) & (percents.index % 8 == 3)].index
    assert _children_in(any_browser.texts(".need .named")[0]) == set(needy)
    own, whole = any_browser.texts(".need .compared")[:2]
    assert own.startswith(f"This class (30){len(needy) / 30:.0%}")
    assert whole.startswith(f"Everyone (240){(percents <= 20).mean():.0%}")


def test_an_id_finds_one_child_who_prints_alone_on_one_page(any_browser, classroom):
    any_browser.open(classroom / LIST)
    any_browser.search("12")
    assert _in_view(any_browser) == [12]
    assert _children_in(" ".join(any_browser.printed())) == {12}

    any_browser.use("#search")
    assert any_browser.texts("#screen h2") == ["Pupil012x"]
    assert len(any_browser.texts("#screen blockquote")[0]) > 15_000
    (page,) = any_browser.printed()
    assert _children_in(page) == {12}
    assert "Diary012x" in page
    assert "(continues on screen)" in page
    assert "rest on the items alone" in page

    any_browser.use("#back")
    any_browser.use("#similar")
    assert _in_view(any_browser) == [number for number in range(1, 241) if "12" in str(number)]


def test_the_list_filters_sorts_and_prints_whole(any_browser, classroom, profiles):
    any_browser.open(classroom / LIST)
    assert len(_in_view(any_browser)) == 100
    pages = any_browser.printed()
    assert _children_in(" ".join(pages)) == set(range(1, 241))
    assert "details vocabulary inference" in pages[2], "every page has the headings"
    assert len(_in_view(any_browser)) == 100

    any_browser.choose("group", "walk")
    any_browser.choose("inference", "Mastered")
    any_browser.choose("Sort by", "details")
    percents = (100 * profiles.filter(like="p_")).round()
    expected = percents[(percents["p_inference"] >= 80) & (percents.index % 3 == 0)]
    shown = _in_view(any_browser)
    assert sorted(shown) == list(expected.index)
    assert expected.loc[shown, "p_details"].is_monotonic_increasing


def test_a_class_prints_as_a_page_for_each_child(any_browser, classroom):
    any_browser.open(classroom / "confidential/classes/Room4x.html")
    any_browser.use("#each")
    assert [_children_in(page) for page in any_browser.printed()] == [{number} for number in range(4, 241, 8)]


def test_a_students_page_has_their_verdicts_misses_and_borrowing(chromium, classroom, profiles):
    chromium.open(classroom / LIST)
    chromium.search("pupil020x")
    chromium.use("#rows a")
    answers = pd.read_csv(classroom / "responses.csv", index_col=0).loc[20]
    qmatrix = pd.read_csv(classroom / "qmatrix.csv", index_col=0)
    for skill, told in zip(_SKILLS, chromium.texts("#screen .skill"), strict=True):
        assert re.findall(r"R\d\d", told) == list(answers.index[(answers == 0) & (qmatrix[skill] == 1)])
        assert ("not yet" in told.lower()) == (profiles.loc[20, skill] == 0)
        assert int(re.search(r"is [<>]?(\d+)%", told)[1]) == np.clip(round(100 * profiles.loc[20, f"p_{skill}"]), 1, 99)
    spans = pd.read_csv(classroom / "stm/borrowed_spans.csv").query("student == 20 and way == 'copied'")
    assert len(spans)
    assert "".join(chromium.texts("#screen blockquote .copied")) == "".join(spans.sort_values("start")["passage"])


def _results(folder, profiles, **more):
    facts = {"settings": {}, "inputs": {}, "versions": {}, "seed": None, "model": "lcdm"}
    students = {"profiles": profiles, **more.pop("students", {})}
    return Results(folder=folder, facts=facts | more, tables={}, student_tables=students)


def _opened(browser, page, folder):
    (folder / "page.html").write_text(page, encoding="utf-8")
    browser.open(folder / "page.html")
    return browser


def test_a_blank_verdict_shows_no_chance_and_writing_is_declared(chromium, tmp_path):
    profiles = pd.DataFrame({"id": list("abc"), "p_s": [0.99, 0.99, 0.6], "s": [1, np.nan, 1]})
    profiles = profiles.assign(used_writing=[False, False, True], p_s_items=0.9, s_items=1)
    scored = _results("scores", profiles, model="dina", attributes=["s"], verdicts_use_writing=True)
    files = step_files(scored)
    _opened(chromium, files["confidential-students.html"], tmp_path)
    assert chromium.texts("#rows .skill") == ["Mastered 99%", "Not determined", "Unsure 60%"]
    chromium.choose("Verdicts rest on", "items and writing")
    chromium.use("#rows a")
    assert chromium.texts("#screen h2") == ["c"]
    assert "These verdicts rest on this student’s items and writing." in chromium.texts("#screen")[0]
    for page in ("report.html", "confidential-students.html"):
        assert "come from the DINA model, and rest on the items and on the students’ writing" in files[page]


def test_the_list_has_the_share_of_words_that_a_student_copied(chromium, classroom):
    chromium.open(classroom / "confidential/students.html")
    copied = pd.read_csv(classroom / "stm/borrowing.csv")["copied"].head(100)
    assert chromium.texts("#rows .copied") == [f"{100 * share:.0f}%" for share in copied]


def test_growth_shows_as_a_change_and_a_path(chromium, tmp_path):
    chances = [0.1, np.nan, 0.9, 0.9, 0.6, np.nan]
    profiles = pd.DataFrame({"id": list("aaabbb"), "time": ["spring", "autumn", "winter"] * 2, "p_s": chances})
    profiles["s"] = profiles["p_s"].round()
    scored = _results("scores", profiles, model_kind="growth", times=["spring", "autumn", "winter"])
    _opened(chromium, step_files(scored)["confidential-students.html"], tmp_path)
    assert chromium.texts("#rows td") == ["Mastered 90%", "Gained", "Unsure 60%", "Unsure"]
    chromium.use("#rows a")
    assert chromium.texts("#screen .path li") == ["springNot yet 10%", "winterMastered 90%"]


def test_the_whole_is_withheld_where_it_would_describe_a_few_others(chromium, tmp_path):
    profiles = pd.DataFrame({"id": [f"s{n}" for n in range(25)], "p_s": 0.9, "s": 1})
    roster = profiles[["id"]].assign(room=["large"] * 22 + ["small"] * 3)
    files = step_files(_results("scores", profiles, classes="room", students={"students": roster}))
    bars = {
        room: _opened(chromium, files[f"confidential/classes/{room}.html"], tmp_path).texts(".compared")
        for room in ("large", "small")
    }
    assert bars == {"large": ["This class (22)100%"], "small": ["This class (3)100%", "Everyone (25)100%"]}
    assert '"whole":[null]' in files["confidential/classes/large.html"]


def test_classes_get_distinct_files_that_every_system_takes():
    names = ["7 B", "7 b", "../up", "con", "a:b", "a/b", "..", "Ölçü", "x" * 300]
    assert file_names(names) == ["7 B", "7 b (2)", "_up", "class con", "a_b", "a_b (2)", "class", "Ölçü", "x" * 60]


def test_partial_credit_shows_its_points_and_a_wrong_option_none(chromium, tmp_path):
    profiles = pd.DataFrame({"id": ["a"], "p_s": 0.1, "s": 0})
    scores = {"scores": pd.DataFrame({"id": ["a"], "essay": 1, "choice": 2, "blank": np.nan})}
    qmatrix = pd.DataFrame({"item": ["essay", "choice", "blank"], "option": [None, "C", None], "s": 1})
    tables = {"qmatrix": qmatrix, "items": qmatrix[["item"]].assign(max_score=[2, 3, 1])}
    scored = replace(_results("scores", profiles, attributes=["s"], students=scores), tables=tables)
    _opened(chromium, step_files(scored)["confidential-students.html"], tmp_path).use("#rows a")
    assert "0 of 2 items fully right. Missed: essay (1 of 2), choice." in chromium.texts("#screen .skill")[0]
