from dataclasses import replace

import numpy as np
import pytest

import mixdiag as md
from mixdiag.topics.effects.calibration import calibrate
from pipelines.replication.studies.topic_effects import Condition, draw_students, draw_test


@pytest.fixture(scope="module")
def tested():
    rng = np.random.default_rng(3)
    students, _ = draw_students(Condition(confounder=True), 6000, rng)
    responses, qmatrix = draw_test(students, 12, rng)
    return students, responses, md.LCDM(qmatrix).fit(responses).mastery


@pytest.mark.parametrize("missing_by", ["nothing", "mastery", "score"])
def test_an_outcome_regressed_on_calibrated_mastery_has_its_true_coefficients(tested, missing_by):
    students, responses, mastery = tested
    truth = students[list(mastery.attributes)].to_numpy()
    chance = {"nothing": 0, "mastery": 0.6 * (1 - truth[:, 2]), "score": 0.7 * (responses.mean(axis=1) < 0.4)}
    writers = np.flatnonzero(np.random.default_rng(0).random(len(truth)) >= chance[missing_by])
    background = students[["background"]].to_numpy()[writers]
    posterior = calibrate(mastery, writers, background, np.ones(len(writers))).posterior
    design = np.column_stack([np.ones(len(writers)), posterior @ mastery.patterns, background])
    assert np.linalg.lstsq(design, truth[writers, 2])[0] == pytest.approx([0, 0, 0, 1, 0], abs=0.06)


def test_influence_is_the_derivative_by_a_students_weight(tested):
    students, _, mastery = tested
    rng = np.random.default_rng(1)
    mastery = replace(mastery, weights=np.ones(len(students)), item_influence=lambda each: np.zeros(len(each)))
    writers = np.flatnonzero(rng.random(len(students)) < 0.6 + 0.3 * students["integration"])
    background = students[["background"]].to_numpy()[writers]
    by_posterior = rng.standard_normal((len(writers), 8)) + np.arange(8) * (1 + background)
    direction = 0.02 * rng.standard_normal(len(students)).clip(-3, 3)

    def calibrated(step):
        weights = 1 + step * direction
        return calibrate(replace(mastery, weights=weights), writers, background, weights[writers])

    change = np.vdot(by_posterior, calibrated(1).posterior - calibrated(-1).posterior) / 2
    assert calibrated(0).influence(by_posterior) @ direction == pytest.approx(change, rel=0.01)
