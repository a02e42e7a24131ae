import numpy as np
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from mixdiag.mcmc.importance import leave_one_out
from mixdiag.mcmc.mixing import Mixing


def test_r_hat_and_effective_sizes_are_those_of_arviz():
    rng = np.random.default_rng(0)
    chains = np.array([lfilter([1], [1, -rho], rng.normal(size=(8, 401))) for rho in np.linspace(-0.3, 0.95, 40)])
    chains[5, 0] += 1  # a chain elsewhere
    chains[6, 0] *= 3  # and one that is wider
    chains[7] = np.exp(2 * chains[7])
    mixing = Mixing.of(chains.transpose(1, 2, 0))
    np.testing.assert_allclose(mixing.r_hat, array_stats.rhat(chains), atol=1e-4)
    np.testing.assert_allclose(mixing.ess, array_stats.ess(chains), rtol=0.06)
    np.testing.assert_allclose(mixing.ess_tail, array_stats.ess(chains, method="tail", prob=(0.05, 0.95)), rtol=0.06)


def test_leave_one_out_is_that_of_arviz():
    log_likelihood = np.random.default_rng(0).normal(-20, np.linspace(0.1, 3, 30)[:, None], (30, 600))
    elpd, shape = leave_one_out(log_likelihood)
    expected, expected_shape, _ = array_stats.loo(log_likelihood[:, None])
    np.testing.assert_allclose(elpd, expected, atol=1e-6)
    np.testing.assert_allclose(shape, expected_shape, atol=1e-6)
    assert shape.min() < 0.7 < shape.max()  # both sides of the limit are covered
