"""The sentences of a report are true to withheld estimates, and to what was done; and they come in order of weight."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import pipelines
from mixdiag.core.cautions import Caution, Concern
from mixdiag.plots.topics import stands_alone
from pipelines.folders import read_folder
from pipelines.report import Results, step_files, study_page, study_text
from pipelines.report.parts import Report

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")


@pytest.fixture(scope="module")
def steps(classroom):
    return {name: Results.of_folder(read_folder(classroom / name)) for name in ("lcdm", "stm")}


def _findings(results):
    return [point.text for part in Report.of_step(results).parts for point in part.findings]


def _told(topics, facts=None, **columns):
    """What is said of `inference` and the topics, as if its rows in the effects were these."""
    effects = topics.tables["effects"].astype({"stable": object})
    usual = {"estimate": [-0.2, 0.1, 0.1], "lower": [-0.3, 0, 0], "upper": [-0.15, 0.2, 0.2], "p_value": 0.001}
    usual |= {"p_adjusted": [0.01, 0.2, 0.2], "estimate_equal_length": -0.2, "p_adjusted_equal_length": 0.01}
    for name, values in (usual | columns).items():
        effects.loc[(effects["method"] == "corrected") & (effects["term"] == "inference"), name] = values
    changed = replace(topics, tables={**topics.tables, "effects": effects}, facts={**topics.facts, **(facts or {})})
    return " ".join(text for text in _findings(changed) if "inference" in text and re.search("topic|be given", text))


def test_a_negative_effect_is_told_as_less_with_its_interval_turned(steps):
    told = _told(steps["stm"])
    assert "less of topic 1" in told
    assert "by 20.0 percentage points (95% interval 15.0 to 30.0)" in told
    assert "topic 2" not in told
    assert "vanishes" not in told


@pytest.mark.parametrize(
    ("estimate", "margin", "p_adjusted", "said"),
    [
        (-0.05, 0.1, 0.3, ", this vanishes."),
        (0.1, 0.05, 0.01, ", this vanishes."),
        (-0.15, 0.2, 0.3, " it is 15.0 points, and no longer"),
        (-0.05, 0.04, 0.06, " it is 5.0 points, and no longer"),
    ],
)
def test_a_finding_says_when_it_vanishes_at_equal_length(steps, estimate, margin, p_adjusted, said):
    held = {"estimate": estimate, "lower": estimate - margin, "upper": estimate + margin, "p_adjusted": p_adjusted}
    told = _told(steps["stm"], **{f"{name}_equal_length": value for name, value in held.items()})
    assert f"Among texts of equal length{said}" in told


@pytest.mark.parametrize("change", [{"p_adjusted": 0.06}, {"stable": [False, True, True]}])
def test_an_effect_that_fails_adjustment_or_is_on_an_unstable_topic_is_no_finding(steps, change):
    told = _told(steps["stm"], **change)
    assert "is clear. That does not show that there is none" in told
    assert "goes with" not in told


def test_a_withheld_effect_is_not_replaced_by_the_naive_one(steps):
    assert _told(steps["stm"], estimate=np.nan, p_value=np.nan, p_adjusted=np.nan).startswith(
        "No effect of “inference” can be given"
    )


def test_a_term_in_an_interaction_is_not_read_as_a_main_effect(steps):
    told = _told(steps["stm"], {"terms": [*steps["stm"].facts["terms"], "inference:age"]})
    assert "cannot be read alone" in told
    assert "goes with" not in told


@pytest.mark.parametrize(
    ("other", "expected"),
    [("log(wage)", True), ("language:girl", True), ("girl:age", False), ("age^2", False), ("s(age)[1]", False)],
)
def test_a_term_is_read_alone_unless_another_is_made_of_its_variable(other, expected):
    assert stands_alone("age", {"terms": ["intercept", "age", other], "effects": {"attributes": []}}) == expected


def test_the_headline_gives_the_rates_and_intervals_of_the_table(steps):
    text = " ".join(study_text("Title", list(steps.values())).split())
    for row in steps["lcdm"].tables["attributes"].itertuples():
        assert re.search(
            rf"{row.mastery_rate:.0%} \({100 * row.lower:.0f}–{row.upper:.0%}\)[a-z ]* “{row.attribute}”", text
        )


def test_cautions_come_by_gravity_and_those_of_a_side_analysis_last(steps, study):
    def cautioned(results, *cautions):
        return replace(results, facts={**results.facts, "cautions": list(cautions)})

    irt = cautioned(pipelines.fit_irt(study.files()["responses.csv"][:300]).results, "The Rasch model fits poorly.")
    lcdm = cautioned(steps["lcdm"], "Pairs misfit.", *(Caution(Concern.IDENTIFICATION, text) for text in ("A.", "B.")))
    stm = cautioned(steps["stm"], Caution(Concern.OUTDATED, "Old."))
    report = Report.of_study("Title", [irt, stm, lcdm], {})
    first = [point.text for _, point in report.first_cautions]
    assert first == ["Old.", "A.", "Pairs misfit."]
    assert report.cautions[-1][1].text == "The Rasch model fits poorly."
    assert Report.of_study("Title", [irt, cautioned(lcdm)], {}).first_cautions == []
    assert len(Report.of_step(irt).first_cautions) == 1


def test_a_loss_of_over_a_twentieth_is_among_the_first_findings(study):
    responses = study.files()["responses.csv"][:300].copy()
    responses.iloc[:40, 1:] = None
    for step in (pipelines.fit_irt(responses), pipelines.fit_lcdm(responses, study.qmatrix, method="ml", starts=1)):
        assert any("of 300" in point.text for _, point in Report.of_step(step.results).first_findings)


def test_an_unidentified_design_gets_no_rate_accuracy_effect_or_verdict(study, chromium, tmp_path):
    files = study.files()
    qmatrix = files["qmatrix.csv"].set_index("item").drop_duplicates().head(4)
    outcome = pipelines.mixed_format(
        files["responses.csv"],
        qmatrix.reset_index(),
        files["texts.csv"][:200],
        n_topics=2,
        skip=["fit-irt"],
        options={"compare-models": {"models": "lcdm,rasch", "starts": 1}, "fit-stm": {"starts": 1, "resamples": 0}},
    )
    diagnosis, writing, comparison = (outcome.fitted[name].results for name in ("lcdm", "stm", "comparison"))
    assert "do not determine" in _findings(diagnosis)[0]
    assert "%" not in " ".join(_findings(diagnosis))
    assert "The model was not identified." in Report.of_step(diagnosis).methods[0]
    assert any("can be given" in finding for finding in _findings(writing))
    assert not any("Mastery of" in finding for finding in _findings(writing))
    assert not any("number of skills" in finding for finding in _findings(comparison))
    (page := tmp_path / "page.html").write_text(step_files(diagnosis)["confidential-students.html"], encoding="utf-8")
    chromium.open(page)
    assert set(chromium.texts("#rows .state")) <= {"Not determined", "Not tested"}


def test_methods_follow_the_settings_and_a_failure_to_converge_comes_first(study, tmp_path):
    options = {"model": "dina", "monotone": False, "starts": 1, "max_iterations": 1}
    step = pipelines.fit_lcdm(study.responses, study.qmatrix, **options)
    results = step.results
    assert _findings(results)[0].startswith("The fit did not converge")
    for each in (results, Results.of_folder(read_folder(step.write(tmp_path, report=False)))):
        assert Report.of_step(each).first_cautions[0][1].concern == Concern.CONVERGENCE
    page = study_page("Title", [results])
    for phrase in ("DINA model", "without monotonicity", "1 start;", "did not converge", "Junker, B. W."):
        assert phrase in page
    assert "Henson, R. A., Templin" not in page


def test_scoring_gets_the_same_pages_and_no_verdict_without_an_answer(classroom, chromium, tmp_path):
    responses = pd.read_csv(classroom / "responses.csv").head(16).assign(room=["Room1x", "Room2x"] * 8)
    responses.loc[0, pd.read_csv(classroom / "qmatrix.csv").query("details == 1")["item"]] = None
    folder = pipelines.score(classroom / "lcdm", responses, classes="room").write(tmp_path)
    assert "A saved model was applied to 16 students." in (folder / "report.html").read_text(encoding="utf-8")
    chromium.open(folder / "confidential/classes/Room1x.html")
    assert chromium.texts("#rows th") == [str(number) for number in range(1, 17, 2)]
    assert [state == "Not tested" for state in chromium.texts("#rows .state")] == [True] + [False] * 23
    chromium.use("#rows a")
    assert "Missed: R" in chromium.texts("#screen")[0]


def test_a_roll_of_the_whole_school_is_no_loss_and_adds_only_classmates(classroom, chromium, tmp_path):
    responses = pd.read_csv(classroom / "responses.csv").head(12)
    roll = pd.DataFrame({"student": range(1, 101), "room": ["A"] * 14 + ["B"] * 86})
    step = pipelines.score(classroom / "lcdm", responses, covariates=roll, classes="room")
    assert not any("left out" in point.text for _, point in Report.of_step(step.results).first_findings)
    folder = step.write(tmp_path)
    assert [path.name for path in (folder / "confidential/classes").iterdir()] == ["A.html"]
    chromium.open(folder / "confidential-students.html")
    assert chromium.texts("#rows th") == [str(number) for number in range(1, 15)]
    assert "left out: listed, but not in" in chromium.texts("#rows tr")[-1]


def test_a_contrast_says_how_many_students_it_rests_on(study):
    texts = study.files()["texts.csv"].dropna(subset="text").head(150)
    options = {"n_topics": 2, "starts": 1, "resamples": 0, "contrasts": ["group=urban vs group=rural"]}
    step = pipelines.fit_stm(texts, prevalence="group", **options)
    kept = texts.loc[texts["student"].isin(step.student_tables["proportions"]["student"]), "group"]
    (table,) = (table for table in Report.of_step(step.results).tables if table.title == "Contrasts")
    assert table.rows[0][1:3] == (str(sum(kept == "urban")), str(sum(kept == "rural")))
