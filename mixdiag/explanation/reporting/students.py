"""What the draws say about students: their profiles, and the likelihood of their answers for DIC and LOO.

Attributes and ability are summed out of that likelihood, so a student is the unit that is predicted or left out.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, logsumexp

from mixdiag.core.parallel import map_blocks
from mixdiag.diagnosis.profiles import ProfileReader
from mixdiag.explanation.estimation.posterior import Booklet, Draws, Measurement
from mixdiag.explanation.reporting.facts import FitStatistics
from mixdiag.latent.likelihood import expected_counts, log_likelihoods, posterior
from mixdiag.mcmc.importance import leave_one_out

HIGH_PARETO_K = 0.7
_COLUMNS_AT_ONCE = 1024  # profiles x draws
_EVEN_WEIGHTS = 0.3  # below this SD of their logarithms, importance weights need no smoothing


@dataclass(frozen=True)
class StudentPass:
    """One row per response pattern."""

    readings: np.ndarray  # for `ProfileReader.table`
    mean_log_likelihood: np.ndarray
    log_predictive: np.ndarray  # with the student in the fit
    elpd: np.ndarray  # with the student left out
    unreliable: np.ndarray  # whether leaving the student out changes the posterior too much for that estimate


def profile_shares(measurement: Measurement, draws: Draws) -> np.ndarray:
    """The population's share of each profile, draws x profiles."""
    return np.array(list(map(measurement.proportions, draws["slope"], draws["attribute_intercept"])))


def pass_over_students(
    measurement: Measurement, draws: Draws, shares: np.ndarray, reader: ProfileReader, evidence: np.ndarray
) -> StudentPass:
    """Average each pattern's profile probabilities over the draws, and weigh its likelihood under each.

    `evidence` says whether each pattern answers an item of each of the reader's attributes.
    """
    grouped = np.array(list(map(measurement.grouped, shares)))
    n_draws, n_profiles = shares.shape
    at_once = max(_COLUMNS_AT_ONCE // n_profiles, 1)

    batches = [slice(start, start + at_once) for start in range(0, n_draws, at_once)]
    within_group = shares / grouped[:, measurement.group]

    def read(booklet: Booklet) -> tuple[np.ndarray, np.ndarray]:
        profiles = np.zeros((len(booklet.rows), n_profiles))
        likelihoods = []
        for some in batches:
            success = measurement.success(draws["guess"][some], draws["slip"][some], booklet.items).transpose(1, 2, 0)
            given_group = log_likelihoods(booklet.steps, success.reshape(len(success), -1))
            groups, marginal = posterior(given_group.reshape(-1, *success.shape[1:]), grouped[some].T)
            profiles += np.einsum("pcd,dc->pc", groups[:, measurement.group], within_group[some])
            likelihoods.append(marginal)
        return reader.read(profiles / n_draws, evidence[booklet.rows]), _weigh(np.hstack(likelihoods))

    booklets = measurement.booklets(max(n_profiles, _COLUMNS_AT_ONCE))
    back = np.concatenate([booklet.rows for booklet in booklets]).argsort()
    readings, weighed = (np.vstack(parts)[back] for parts in zip(*map_blocks(read, booklets), strict=True))
    mean, predictive, elpd, pareto_k = weighed.T
    return StudentPass(readings, mean, predictive, elpd, pareto_k > HIGH_PARETO_K)


def _weigh(log_likelihood: np.ndarray) -> np.ndarray:
    """From patterns x draws to the mean, the log predictive density, its leave-one-out form, and Pareto's k."""
    log_n = np.log(log_likelihood.shape[1])
    elpd, pareto_k = log_n - logsumexp(-log_likelihood, axis=1), np.zeros(len(log_likelihood))
    if (uneven := log_likelihood.std(axis=1) > _EVEN_WEIGHTS).any():
        elpd[uneven], pareto_k[uneven] = leave_one_out(log_likelihood[uneven])
    return np.column_stack([log_likelihood.mean(axis=1), logsumexp(log_likelihood, axis=1) - log_n, elpd, pareto_k])


def criteria(measurement: Measurement, draws: Draws, shares: np.ndarray, students: StudentPass) -> FitStatistics:
    """DIC (Spiegelhalter et al., 2002) and leave-one-student-out cross-validation (Vehtari et al., 2017)."""
    weights = measurement.patterns.weights
    mean_success = measurement.success(*(logit(expit(draws[name]).mean(axis=0)) for name in ("guess", "slip")))
    at_mean = expected_counts(measurement.patterns, mean_success, measurement.grouped(shares.mean(axis=0)))
    mean_deviance = -2 * weights @ students.mean_log_likelihood
    p_dic = mean_deviance + 2 * at_mean.log_likelihood
    elpd = weights @ students.elpd
    return {
        "log_likelihood": at_mean.log_likelihood,
        "dic": float(mean_deviance + p_dic),
        "p_dic": float(p_dic),
        "elpd_loo": float(elpd),
        "elpd_loo_se": float(np.sqrt(weights @ (students.elpd - elpd / weights.sum()) ** 2)),
        "p_loo": float(weights @ students.log_predictive - elpd),
        "n_high_pareto_k": int(weights @ students.unreliable),
    }
