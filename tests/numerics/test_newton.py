import numpy as np
import pytest
from scipy.special import expit

from mixdiag.numerics.newton import maximize


def binomial(right, wrong):
    def evaluate(logits):
        p = expit(logits)
        objective = -right @ np.logaddexp(0, -logits) - wrong @ np.logaddexp(0, logits)
        return objective, lambda: (right - (right + wrong) * p, np.diag((right + wrong) * p * (1 - p)))

    return evaluate


def test_halving_rescues_a_start_from_which_plain_newton_diverges():
    found = maximize(binomial(np.array([30.0]), np.array([10.0])), np.array([8.0]))
    assert found.converged
    assert found.values == pytest.approx([np.log(3)], abs=1e-4)


def test_a_parameter_stops_at_its_bound_and_one_without_information_stays():
    found = maximize(binomial(np.array([9.0, 1, 0]), np.array([0.0, 3, 0])), np.array([0, 0, 0.5]), bounds=4.0)
    assert found.converged
    assert found.values == pytest.approx([4, -np.log(3), 0.5], abs=1e-4)


def test_negative_curvature_is_climbed():
    found = maximize(
        lambda x: (np.cos(x[0]), lambda: (-np.sin(x), np.diag(np.cos(x)))), np.array([2.5]), longest_step=1
    )
    assert found.values == pytest.approx([0], abs=1e-4)
