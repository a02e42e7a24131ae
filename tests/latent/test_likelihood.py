import numpy as np
import pytest
from scipy.special import logsumexp

from mixdiag.core.parallel import parallel
from mixdiag.latent.likelihood import ResponsePatterns, expected_counts, mean_posterior


def problem(n_students, n_steps, n_classes, n_groups, blank):
    rng = np.random.default_rng(n_students)
    steps = rng.integers(0, 2, (n_students, n_steps)).astype(np.int8)
    steps[rng.random(steps.shape) < blank] = -1
    success = rng.uniform(0.05, 0.95, (n_steps, n_classes))
    proportions = rng.dirichlet(np.ones(n_classes), n_groups)
    return steps, rng.uniform(0.5, 2, n_students), rng.integers(0, n_groups, n_students), success, proportions


@pytest.mark.parametrize(
    "shape",
    [(1, 1, 2, 1, 0), (300, 5, 3, 2, 0.3), (900, 23, 8, 1, 0), (2500, 17, 301, 900, 0.5), (40, 1200, 9, 2, 0.35)],
    ids=["one student", "repeats", "complete", "many blocks", "underflow"],
)
def test_expected_counts_equal_the_definition(shape):
    steps, weights, groups, success, proportions = problem(*shape)
    joint = (steps == 1) @ np.log(success) + (steps == 0) @ np.log1p(-success) + np.log(proportions[groups])
    marginal = logsumexp(joint, axis=1)
    expected = weights[:, None] * np.exp(joint - marginal[:, None])

    counts = expected_counts(ResponsePatterns.from_steps(steps, weights=weights, groups=groups), success, proportions)

    assert counts.log_likelihood == pytest.approx(weights @ marginal, rel=1e-12)
    np.testing.assert_allclose(counts.successes, (steps == 1).T @ expected, atol=1e-9)
    np.testing.assert_allclose(counts.failures, (steps == 0).T @ expected, atol=1e-9)
    np.testing.assert_allclose(counts.classes, np.eye(len(proportions))[groups].T @ expected, atol=1e-9)

    uninformative = np.full_like(success, 0.5), proportions[groups]
    mean = mean_posterior(steps, [(success, proportions[groups]), uninformative])
    np.testing.assert_allclose(mean, (expected / weights[:, None] + proportions[groups]) / 2, atol=1e-9)
    if len(proportions) == 1:
        np.testing.assert_allclose(mean_posterior(steps, [(success, proportions[0])]), expected / weights[:, None])


def test_neither_cores_nor_the_order_of_students_change_a_bit():
    steps, _, _, success, proportions = problem(6000, 20, 128, 1, 0.1)
    with parallel(1):
        one = expected_counts(ResponsePatterns.from_steps(steps), success, proportions)
    with parallel(3):
        other = expected_counts(ResponsePatterns.from_steps(steps[::-1]), success, proportions)
    for ours, theirs in zip(one, other, strict=True):
        np.testing.assert_array_equal(ours, theirs)
