import numpy as np
import pytest

import mixdiag as md
from tests.diagnosis.simulated import QMATRIX, answers, success
from tests.validation.accuracy import condition

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")


def test_intervals_mostly_cover_the_rates_of_classes_that_were_not_yet_taught():
    found = condition(30, "strong", "additive", 12, rates=(0.1, 0.1, 0.1), starts=1, tolerance=10)
    assert found["covered"] > 0.85
    assert found["rate"] < 0.275


@pytest.mark.parametrize("structure", ["independent", "higher-order"])
def test_a_class_of_masters_is_not_pulled_far_to_the_middle(structure):
    scores = answers(success(), np.append(np.full(26, 7), [6, 5, 3, 0]), np.random.default_rng(0))
    rates = md.LCDM(QMATRIX, starts=1, structure=structure).fit(scores).attributes["mastery_rate"]
    assert rates.mean() > 0.81  # 28 of 30 in truth, and .76 if the prior has no shift
