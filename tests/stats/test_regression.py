import numpy as np
import pytest

from mixdiag.stats.regression import Regression
from mixdiag.topics.effects.permutation import permutation_p_values


def example(cluster_size):
    rng = np.random.default_rng(1)
    design = np.column_stack([np.ones(41), rng.standard_normal((41, 2))])
    return Regression(design, rng.uniform(0.5, 2, 41), np.arange(41) // cluster_size), rng.standard_normal((41, 2))


def solved(design, weights, outcomes):
    root = np.sqrt(weights)[:, None]
    return np.linalg.lstsq(design * root, outcomes * root)[0]


@pytest.mark.parametrize("cluster_size", [1, 2, 6])
def test_influence_is_the_change_from_leaving_a_cluster_out(cluster_size):
    regression, outcomes = example(cluster_size)
    coefficients = regression.coefficients(outcomes)
    influence = regression.influence(outcomes - regression.design @ coefficients)
    for cluster, change in enumerate(influence):
        without = solved(regression.design, regression.weights * (regression.clusters != cluster), outcomes)
        assert np.allclose(coefficients - without, change)


@pytest.mark.parametrize("cluster_size", [1, 6])
def test_a_term_that_one_cluster_determines_is_flagged(cluster_size):
    regression, _ = example(cluster_size)
    design = np.column_stack([regression.design, regression.clusters == 0])
    flags = Regression(design, regression.weights, regression.clusters).rests_on_one_cluster
    assert flags.tolist() == [False, False, False, True]


def test_permutations_find_a_real_effect_and_not_a_missing_one():
    regression, noise = example(1)
    outcomes = noise + np.outer(regression.design[:, 1], [2, 0])
    p_values = permutation_p_values(regression, outcomes, 199, np.random.default_rng(0))
    assert p_values[1, 0] == 1 / 200
    assert p_values[1, 1] > 0.05
