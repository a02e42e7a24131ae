"""The item writers' page."""

import html
import re

import numpy as np
import pandas as pd
import pytest

import mixdiag as md
import pipelines
from pipelines.report import Results, step_files
from pipelines.report.item_faults import causes

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")


def _views(page):
    """The text of each item's view."""
    sections = re.findall(r'<section id="at-(\w+)" class="item">(.*?)</section>', page, re.DOTALL)
    return {name: html.unescape(re.sub("<(?!/?mark)[^>]+>", "", body)) for name, body in sections}


def test_a_fault_is_tied_only_to_a_feature_that_acts_on_it():
    coefficients = pd.DataFrame(
        [("guess", "word_count", -0.1, 0.3), ("slip", "word_count", 0.1, 0.3), ("guess", "long_word_share", -3, -1)],
        columns=["parameter", "term", "lower", "upper"],
    )
    contributions = pd.DataFrame(
        [
            ("long", "word_count", 30, 0.9, 0.8),  # the largest effect on guessing, but no clear one
            ("long", "long_word_share", 0.1, 0.5, 0.0),
            ("short", "word_count", 10, -0.9, -0.8),
            ("short", "long_word_share", 0.5, -0.5, 0.0),
        ],
        columns=["item", "feature", "value", "guess_effect", "slip_effect"],
    )
    tables = {"coefficients": coefficients, "contributions": contributions}
    found = causes(Results(folder="item-explanations", facts={"residual": True}, tables=tables))
    assert {fault: cause.text for fault, cause in found.items()} == {
        ("long", "guess"): (
            "Its share of long words is low (10%, against 30% on average), "
            "and in this test that goes with more guessing."
        ),
        ("long", "slip"): (
            "Its number of words is high (30, against 20 on average), and in this test that goes with more slipping."
        ),
    }


def test_the_wording_at_issue_is_named_in_plain_words_and_marked(study):
    files = study.files()
    step = pipelines.explain_items(files["responses.csv"], files["qmatrix.csv"], files["items.csv"], method="mode")
    stems = {"stems": files["items.csv"][["item", "stem"]]}
    results = Results(folder=step.folder, facts=step.results.facts, tables=step.results.tables, secure_tables=stems)
    pages = step_files(results)
    views = _views(pages["secure-items.html"])
    assert re.search("without its skills get it right. Its share of long words is low", views["R16"])
    assert re.search("with its skills get it wrong. Its number of words is high", views["R16"])
    marked = re.findall("<mark>(.*?)</mark>", views["R15"])
    assert marked == re.findall("[A-Za-z]{6,}", files["items.csv"].set_index("item")["stem"]["R15"])
    assert sum("goes with more" in view for view in views.values()) < len(views) / 2
    assert not any("long_word_share" in page for name, page in pages.items() if name.endswith("items.html"))


def test_a_wrong_key_shows_with_its_option_on_the_secure_page_alone(study):
    responses = study.files()["responses.csv"].dropna().set_index("student")
    wrong = np.random.default_rng(0).choice(["Mars", "Venus"], responses.shape)
    chosen = pd.DataFrame(np.where(responses == 1, "Pluto", wrong), responses.index, responses.columns)
    key = pd.DataFrame({"item": responses.columns, "key": ["Mars", *["Pluto"] * 29]})
    layout = md.Layout(key=key)
    files = pipelines.fit_lcdm(chosen.reset_index(), study.qmatrix, layout=layout, starts=1).report_files()
    assert re.search("The key may be wrong. Option pluto", _views(files["secure-items.html"])["R01"], re.IGNORECASE)
    revealing = [name for name, content in files.items() if isinstance(content, str) and "pluto" in content.lower()]
    assert revealing == ["secure-items.html", "secure-figures/options.svg"]


def test_a_small_class_gets_no_advice_from_noise(study):
    files = pipelines.fit_lcdm(study.files()["responses.csv"][:30], study.qmatrix).report_files()
    assert "to judge the quality of any item" in files["items.html"]
    assert 'class="fault' not in files["items.html"]
    assert "better than non-masters" not in files["report.html"]


def test_growth_has_a_view_of_each_item(study):
    responses = study.files()["responses.csv"][:600]
    twice = responses.assign(student=[*range(300)] * 2, time=[1] * 300 + [2] * 300)
    step = pipelines.fit_growth(twice, study.qmatrix, time="time", model="dina")
    chances = step.tables["item_probabilities"].query("item == 'R01'")["probability"]
    view = step.report_files()["items.html"].partition('id="at-R01"')[2].partition("</section>")[0]
    assert "requires details" in view
    assert f"<dd>{chances.iloc[-1] - chances.iloc[0]:.2f}" in view
