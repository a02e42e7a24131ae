from dataclasses import replace

import numpy as np
import pytest

import mixdiag as md
from tests.diagnosis.simulated import QMATRIX, answers, responses, success

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")


def cautions(fit):
    return " ".join(fit.facts()["cautions"])


def test_noise_in_a_class_is_not_blamed_on_the_key():
    weak = success(low=0.35, high=0.65)
    for seed in range(20):
        rng = np.random.default_rng(seed)
        fit = md.LCDM(QMATRIX, method="ml", starts=1).fit(answers(weak, rng.integers(8, size=30), rng))
        assert "answer key" not in " ".join(fit.fit_cautions)


@pytest.mark.parametrize("n_students", [100, 1500])
def test_a_reversed_item_is_named(n_students):
    scores = responses(n_students)
    fit = md.LCDM(QMATRIX, starts=1).fit(scores.assign(q0=1 - scores["q0"]))
    assert 'no better than others on "q0". Check the answer key' in cautions(fit)


def test_only_maximum_likelihood_is_said_to_overstate():
    assert "overstates" not in cautions(md.LCDM(QMATRIX).fit(responses(30)))
    calibration = md.LCDM(QMATRIX, starts=1).fit(responses())
    said = cautions(md.LCDM(QMATRIX, fixed=calibration, method="ml").fit(responses(30)))
    assert 'method="bayes"' in said
    assert "fixed=" not in said


def test_attributes_that_go_together_are_named():
    shares = np.array([25, 25, 0, 0, 0, 0, 25, 25]) / 100
    said = cautions(md.LCDM(QMATRIX, starts=1).fit(responses(proportions=shares)))
    assert 'repeats the other: "a with b". ' in said


def test_a_close_rival_that_changes_profiles_is_reported():
    fit = replace(md.LCDM(QMATRIX, starts=1).fit(responses()), rivals=((0.4, 1, 0.01), (1.2, 2, 0.17), (30, 1, 0.6)))
    assert "(1.2 lower in log-likelihood), and would change the profile of 17%" in cautions(fit)
    assert "the next is 0.40 lower, and changes 1% of profiles" in fit.summary()


def test_a_loss_of_students_is_among_the_findings():
    scores = responses(100).astype(float)
    scores.iloc[:8] = np.nan
    facts = md.LCDM(QMATRIX, starts=1).fit(scores).facts()
    assert facts["losses"] == facts["cautions"][:1]
    assert "8 " in facts["losses"][0]
