from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import mixdiag as md
import pipelines
from mixdiag.diagnosis.checks import diagnostic
from mixdiag.latent.checks.dif import check_cohort
from tests.simulated_tests import diagnostic_scores, irt_scores, qmatrix

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")


@pytest.fixture(scope="module", params=["lcdm", "2pl"])
def calibrated(request):
    """A function that checks scores against a calibration, and the scores of a much stronger cohort."""
    rng, mean = np.random.default_rng(0), 0.7 * (np.arange(1400) >= 1000)
    if request.param == "lcdm":
        scores = diagnostic_scores(rng, 1400, qmatrix(27), mean=mean)
        result = md.LCDM(qmatrix(27), starts=1).fit(scores[:1000])
        fit = diagnostic.as_classes(result)
    else:
        scores = irt_scores(rng, 1400, tops=[1] * 27, mean=mean)[0]
        result = md.IRT("2pl").fit(scores[:1000])
        fit = result.as_classes()

    def check(new):
        students = replace(fit, scores=new.fillna(-1).to_numpy(np.int8), weights=np.ones(len(new)))
        return check_cohort(students, new.index, result.checks)

    return check, scores[1000:]


def test_a_stronger_cohort_has_not_drifted(calibrated):
    check, scores = calibrated
    checks = check(scores.assign(item_9=np.nan))
    assert not checks.cautions
    assert checks.summary() == "Of 26 items checked against the calibration, none drifted."


def test_a_reversed_item_and_two_leaked_ones_are_named(calibrated):
    check, scores = calibrated
    knows = np.random.default_rng(1).random(len(scores)) < 0.7
    first, second = scores.drop(columns="item_1").mean().nsmallest(2).index
    leaked = {item: scores[item].mask(knows, 1) for item in (first, second)}
    checks = check(scores.assign(item_1=1 - scores["item_1"], **leaked))
    drift = checks.items.set_index("item")["drift"].dropna()
    assert drift.to_dict() == {"item_1": "reversed", first: "easier", second: "easier"}
    assert '"item_1"' in checks.cautions[0]


def test_random_answers_are_unusual(calibrated):
    check, scores = calibrated
    scores = scores.copy()
    scores[:100] = np.random.default_rng(2).integers(2, size=(100, 27))
    assert "unusual patterns" in check(scores).cautions[-1]


@pytest.mark.parametrize("n_students", [1, 9])
def test_a_few_students_are_not_described(calibrated, n_students):
    check, scores = calibrated
    checks = check(scores[:n_students])
    assert not checks.tables()
    assert checks.facts()["unusual_students"] is None
    assert checks.person_fit["lz"].count() == n_students


def test_a_weaker_cohort_is_not_taken_for_drift_after_a_small_calibration():
    rng = np.random.default_rng(0)
    needs = pd.DataFrame(np.tile(np.eye(2, dtype=int), (8, 1)), [f"q{j}" for j in range(16)], ["a", "b"])
    guess, slip = rng.uniform(0.1, 0.3, (2, 16))

    def scores(n_students, rate):
        able = (rng.random((n_students, 2)) < rate) @ needs.to_numpy().T
        return pd.DataFrame(rng.binomial(1, np.where(able, 1 - slip, guess)), columns=needs.index)

    fits = [md.LCDM(needs, method="ml", starts=1).fit(scores(300, 0.5)) for _ in range(12)]
    assert sum(bool(pipelines.score(fit, scores(500, 0.15)).facts["drifting_items"]) for fit in fits) <= 2
