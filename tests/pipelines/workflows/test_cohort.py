import numpy as np
import pytest

import mixdiag as md
import pipelines
from tests.diagnosis.simulated import QMATRIX, responses

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")

ON_C = QMATRIX.index[QMATRIX["c"] == 1]


@pytest.fixture(scope="module")
def calibration():
    scores = responses(1500).astype(float)
    scores.loc[scores.index[:153], ON_C] = np.nan
    with pytest.warns(md.MixdiagWarning, match="Set aside"):
        return md.LCDM(QMATRIX, starts=1).fit(scores.assign(q1=1, year=[7, 8] * 750), groups="year")


def test_a_cohort_needs_no_group_and_hears_none_of_the_calibrations_counts(calibration):
    assert "153 of 1,500" in " ".join(calibration.facts()["cautions"])
    step = pipelines.score(calibration, cohort := responses(200, seed=1).drop(columns="q1"))
    assert not set(step.facts["cautions"]) & set(calibration.facts()["cautions"])
    assert "153" not in repr(step.facts)
    assert step.student_tables["scores"].set_index("id")["q0"].tolist() == cohort["q0"].tolist()


def test_a_skill_of_which_no_item_was_given_gets_no_verdict(calibration):
    step = pipelines.score(calibration, responses(200, seed=1).drop(columns=ON_C))
    assert step.student_tables["profiles"]["c"].isna().all()
    row = step.tables["attributes"].set_index("attribute").loc["c"]
    assert (row["n_items"], row["n_no_verdict"]) == (0, 200)
    assert row[["classified_masters", "accuracy"]].isna().all()


def test_a_reversed_item_is_named(calibration):
    cohort = responses(200, seed=1).drop(columns="q1")
    assert '"q3"' in " ".join(pipelines.score(calibration, cohort.assign(q3=1 - cohort["q3"])).facts["cautions"])


@pytest.mark.parametrize("n_students", [1, 9])
def test_nothing_that_is_passed_on_describes_a_few_students(calibration, n_students):
    cohort = responses(n_students, seed=1).drop(columns="q1")
    one, other = (pipelines.score(calibration, scores) for scores in (cohort, 1 - cohort))
    assert one.student_tables["profiles"]["a"].notna().all()
    assert one.text == other.text
    assert repr(one.facts) == repr(other.facts)
    assert all(table.equals(other.tables[name]) for name, table in one.tables.items())
