import numpy as np
import pytest
from distributed import LocalCluster
from scipy.special import digamma, erfinv, ndtr, polygamma
from scipy.stats import halfnorm, skew

from mixdiag import parallel
from mixdiag.explanation.reporting.cautions import cautions_about
from mixdiag.mcmc.distributions import log_half_normal
from mixdiag.mcmc.hamiltonian import Chains
from mixdiag.mcmc.laplace import Gaussian, at_mode
from mixdiag.mcmc.sampling import sample
from mixdiag.mcmc.tape import Tape
from mixdiag.mcmc.warp import Warp

SHAPES = np.array([1.5, 3, 10, 200])
MIXTURE = np.array([[1, 0.9, 0, 0], [0, 0.4, 0, 0], [0, 3, 1, 0], [0, 0, 0, 10]])


def log_gammas(points):
    """Skewed and correlated: `points @ MIXTURE` are logarithms of gamma variables."""
    values = points @ MIXTURE
    return (SHAPES * values - np.exp(values)).sum(axis=1), (SHAPES - np.exp(values)) @ MIXTURE.T


def draw(density, gaussian, **options):
    return sample(Chains(density, gaussian, 8, np.random.default_rng(0)), lambda points: points, **options)


def test_mode_and_curvature_are_found():
    gaussian, reached = at_mode(log_gammas, np.zeros(4))
    assert reached
    np.testing.assert_allclose(gaussian.centre @ MIXTURE, np.log(SHAPES), atol=0.01)
    np.testing.assert_allclose(MIXTURE.T @ gaussian.root.T @ gaussian.root @ MIXTURE, np.diag(1 / SHAPES), atol=0.01)


@pytest.mark.parametrize("apart", [False, True])
def test_draws_have_the_moments_of_a_skewed_density(apart):
    with parallel(1):
        drawn = draw(log_gammas, at_mode(log_gammas, np.zeros(4))[0], ess=8000, max_draws=100_000, apart=apart)
    values, variances = drawn.points.reshape(-1, 4) @ MIXTURE, polygamma(1, SHAPES)
    assert drawn.adequate
    assert np.abs((values.mean(axis=0) - digamma(SHAPES)) / np.sqrt(variances / 8000)).max() < 3
    assert values.var(axis=0) == pytest.approx(variances, rel=0.06)


def test_chains_give_the_same_draws_on_a_cluster():
    def points():
        return draw(log_gammas, at_mode(log_gammas, np.zeros(4))[0], ess=10, max_draws=160, apart=True).points

    with parallel(1):
        alone = points()
    options = {"processes": False, "n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", protocol="tcp", scheduler_port=0, **options) as cluster:
        with parallel(scheduler=cluster.scheduler_address):
            np.testing.assert_array_equal(points(), alone)
        assert sum(worker.state.executed_count for worker in cluster.workers.values()) > 0


def test_chains_in_separate_modes_are_not_adequate():
    def two_peaks(points):
        distances = points - np.sign(points) * [3, 0]
        return -50 * (distances**2).sum(axis=1), -100 * distances

    drawn = draw(two_peaks, Gaussian(np.zeros(2), np.diag([2, 0.1])), ess=100, max_draws=400)
    assert not drawn.adequate
    assert drawn.mixing.r_hat[0] > 1.1


def test_divergences_are_counted_and_are_not_adequate():
    def cliff(points):
        return np.where(points[:, 0] < 1, -0.5 * (points**2).sum(axis=1), -np.inf), -points

    drawn = draw(cliff, Gaussian(np.zeros(2), np.eye(2)), ess=10, max_draws=400)
    assert drawn.divergences > 0
    assert not drawn.adequate


@pytest.mark.parametrize(
    ("divergences", "advised", "useless"), [(0, "max_draws", "priors"), (3, "priors", "max_draws")]
)
def test_the_advice_on_convergence_fits_its_cause(divergences, advised, useless):
    statistics = {"converged": False, "n_draws": 800, "max_r_hat": 1.02, "min_ess": 90.0, "divergences": divergences}
    caution = next(cautions_about((), True, statistics, {}))
    assert advised in caution
    assert useless not in caution


def test_a_warp_can_be_undone_and_knows_its_derivatives():
    warp = Warp(np.array([1.0, -2, 0]), np.array([-0.4, 1e-6, 3]))
    u = np.linspace(-5, 5, 11)[:, None] * np.ones(3)
    points, slope, pull = warp(u)
    above, below = warp(u + 1e-4), warp(u - 1e-4)
    np.testing.assert_allclose(warp.undo(points), u, atol=1e-8)
    np.testing.assert_allclose((above[0] - below[0]) / 2e-4, slope, rtol=1e-4)
    np.testing.assert_allclose(np.log(above[1] / below[1]) / 2e-4, pull, rtol=1e-4)


def test_the_warm_up_takes_the_skew_out_so_that_steps_are_long():
    def log_exponentials(points):
        return (points - np.exp(points)).sum(axis=1), 1 - np.exp(points)

    chains = Chains(log_exponentials, Gaussian(np.zeros(20), np.eye(20)), 8, np.random.default_rng(0))
    chains.warm_up()
    assert np.abs(skew(chains.run(200).z.reshape(-1, 20)).mean()) < 0.2  # it is -1.14 before the warp
    assert chains.step > 0.8


def test_a_half_normal_variable_is_finite_far_out_in_both_tails():
    quantiles = np.array([[-12.0], [0.0], [12.0]])
    values = np.exp(log_half_normal(Tape(quantiles), 2.0, start=2 * halfnorm.median(), unit=1.0).value)
    np.testing.assert_allclose(values[:2], 2 * np.sqrt(2) * erfinv(ndtr(quantiles[:2])))
    assert values[2, 0] == pytest.approx(2 * halfnorm.isf(ndtr(-12.0)))
