"""The sentences of a report are true to withheld estimates, and to what was done."""

import base64
import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pipelines.report.wording import joined, number, percent, significant

import pipelines
from pipelines.report import Part, report_page, step_files

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")


@pytest.fixture(scope="module")
def topics(study):
    diagnosis = pipelines.fit_lcdm(study.responses, study.qmatrix, starts=1).result
    return pipelines.fit_stm(study.files()["texts.csv"][:300], [diagnosis], n_topics=2, starts=1).part


def _with_effects(part, facts=None, **columns):
    """The part, as if the rows of `inference` in its effects were these."""
    effects = part.results.tables["effects"].copy()
    for name, values in columns.items():
        effects.loc[(effects["method"] == "corrected") & (effects["term"] == "inference"), name] = values
    tables = {**part.results.tables, "effects": effects}
    findings = Part(replace(part.results, tables=tables, facts={**part.results.facts, **(facts or {})})).findings
    return " ".join(finding for finding in findings if "inference" in finding)


def test_an_unidentified_design_gets_no_rate_accuracy_effect_or_verdict(study):
    files = study.files()
    qmatrix = files["qmatrix.csv"].set_index("item").drop_duplicates().head(4)
    outcome = pipelines.mixed_format(
        files["responses.csv"],
        qmatrix.reset_index(),
        files["texts.csv"][:200],
        n_topics=2,
        skip=["fit-irt"],
        options={"compare-models": {"models": "lcdm,rasch", "starts": 1}},
    )
    diagnosis, writing, comparison = (outcome.fitted[name].part for name in ("lcdm", "stm", "comparison"))
    assert "do not determine" in diagnosis.findings[0]
    assert "%" not in " ".join(diagnosis.findings)
    assert "The model was not identified." in diagnosis.chapter.methods
    assert any("can be given" in finding for finding in writing.findings)
    assert not any("goes with" in finding for finding in writing.findings)
    assert not any("number of skills" in finding for finding in comparison.findings)
    page = step_files(diagnosis)["confidential-students.html"]
    assert "not determined" in page
    assert "mastered (" not in page


def test_a_negative_effect_is_told_as_less_with_its_interval_turned(topics):
    told = _with_effects(
        topics, estimate=[-0.2, 0.1], lower=[-0.3, 0.0], upper=[-0.15, 0.2], p_value=0.001, p_adjusted=[0.01, 0.2]
    )
    assert "less of topic 1" in told
    assert "by 20.0 percentage points (95% interval 15.0 to 30.0)" in told
    assert "topic 2" not in told


def test_an_effect_that_fails_adjustment_is_no_finding(topics):
    told = _with_effects(topics, p_value=0.01, p_adjusted=0.06)
    assert "is clear. That does not show that there is none" in told
    assert "Tested over all topics at once" in told
    assert "goes with" not in told


def test_a_withheld_effect_is_not_replaced_by_the_naive_one(topics):
    assert _with_effects(topics, estimate=np.nan, p_value=np.nan, p_adjusted=np.nan).startswith(
        "No effect of “inference” can be given"
    )


def test_a_term_in_an_interaction_is_not_read_as_a_main_effect(topics):
    terms = [*topics.results.facts["terms"], "inference:age"]
    told = _with_effects(topics, {"terms": terms}, p_value=0.001, p_adjusted=0.001)
    assert "cannot be read alone" in told
    assert "goes with" not in told


def test_methods_follow_the_settings_and_a_failure_to_converge_comes_first(study):
    part = pipelines.fit_lcdm(
        study.responses, study.qmatrix, model="dina", monotone=False, starts=1, max_iterations=1
    ).part
    assert part.findings[0].startswith("The fit did not converge")
    for phrase in ("DINA model", "without monotonicity", "1 start;", "did not converge"):
        assert phrase in part.chapter.methods
    page = report_page("Title", [part])
    assert "Rupp, A." in page
    assert "Henson, R., Templin" not in page


def test_accuracy_that_a_small_sample_overstates_is_not_quoted(study):
    findings = pipelines.fit_lcdm(study.files()["responses.csv"][:100], study.qmatrix, starts=1).part.findings
    assert any("too few students" in finding for finding in findings)
    assert not any("is right for" in finding for finding in findings)


def test_a_student_who_answered_no_item_of_a_skill_gets_no_verdict_on_it(study):
    responses, qmatrix = (study.files()[name].copy() for name in ("responses.csv", "qmatrix.csv"))
    responses.loc[5, qmatrix.loc[qmatrix["details"] == 1, "item"]] = None
    page = pipelines.fit_lcdm(responses, qmatrix, starts=1).report_files()["confidential-students.html"]
    data = json.loads(re.search('application/json">(.*?)</script>', page)[1])
    details = data["columns"][0]
    cells = [details["levels"][code][0] for code in base64.b64decode(details["codes"])]
    untested = [student for student, cell in zip(data["ids"], cells, strict=True) if cell == "not tested"]
    assert untested == [responses["student"][5]]


def test_scoring_gets_a_report_and_a_students_page(study, tmp_path):
    pipelines.fit_lcdm(study.responses, study.qmatrix, starts=1).write(tmp_path, report=False)
    files = pipelines.score(tmp_path / "lcdm", study.files()["responses.csv"][:5]).report_files()
    assert "A saved model was applied to 5 students." in files["report.html"]
    assert "mastered (" in files["confidential-students.html"]


def test_numbers_never_round_to_certainty_or_to_a_signed_zero():
    assert [percent(share) for share in (0, 0.001, 0.5, 0.999, 1, pd.NA)] == ["0%", "<1%", "50%", ">99%", "100%", "–"]
    assert [number(-0.001), number(-1234.5, 1), significant(0.00012345)] == ["0.00", "−1,234.5", "0.000123"]
    assert [joined("a"), joined("abc"), joined("abcde", 3)] == ["a", "a, b and c", "a, b and 3 more"]
