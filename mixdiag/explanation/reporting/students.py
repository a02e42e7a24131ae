"""What the draws say about students: their profiles, and the likelihood of their answers for DIC and LOO.

Attributes and ability are summed out of that likelihood, so a student is the unit that is predicted or left out.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from mixdiag.core.parallel import map_blocks
from mixdiag.diagnosis.estimation.higher_order import NODE_WEIGHTS, NODES
from mixdiag.diagnosis.profiles import ProfileReader
from mixdiag.explanation.estimation.posterior import Draws, Measurement
from mixdiag.explanation.reporting.facts import FitStatistics
from mixdiag.latent.likelihood import PosteriorSum, ResponsePatterns, expected_counts, row_blocks
from mixdiag.mcmc.importance import leave_one_out

HIGH_PARETO_K = 0.7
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
    slopes, intercepts = draws["slope"], draws["attribute_intercept"]
    blocks = row_blocks(len(slopes), len(measurement.profiles) * len(NODES), at_least=1)
    return np.vstack([measurement.proportions(slopes[rows], intercepts[rows]) for rows in blocks])


def mastery_rates(slopes: np.ndarray, intercepts: np.ndarray) -> np.ndarray:
    """The population's share of masters, draws x attributes."""
    return expit(slopes[..., None] * NODES + intercepts[..., None]) @ NODE_WEIGHTS


def pass_over_students(
    measurement: Measurement, draws: Draws, shares: np.ndarray, reader: ProfileReader, evidence: np.ndarray
) -> StudentPass:
    """Average each pattern's profile probabilities over the draws, and weigh its likelihood under each.

    `evidence` says whether each pattern answers an item of each of the reader's attributes.
    """
    n_draws, n_profiles = shares.shape

    def read(rows: slice) -> tuple[np.ndarray, np.ndarray]:
        patterns = ResponsePatterns.from_steps(measurement.patterns.steps[rows])
        profiles = PosteriorSum(patterns, n_profiles)
        likelihoods = [
            profiles.add(measurement.success(guess, slip).take(measurement.group, axis=1), proportions)
            for guess, slip, proportions in zip(draws["guess"], draws["slip"], shares, strict=True)
        ]
        readings = reader.read(profiles.totals[patterns.index] / n_draws, evidence[rows])
        return readings, _weigh(np.array(likelihoods).T)[patterns.index]

    parts = map_blocks(read, measurement.blocks(n_profiles))
    readings, weighed = map(np.vstack, zip(*parts, strict=True))
    mean, predictive, elpd, pareto_k = weighed.T
    return StudentPass(readings, mean, predictive, elpd, pareto_k > HIGH_PARETO_K)


@np.errstate(all="ignore")
def _weigh(log_likelihood: np.ndarray) -> np.ndarray:
    """From patterns x draws to the mean, the log predictive density, its leave-one-out form, and Pareto's k."""
    highest = log_likelihood.max(axis=1)
    relative = np.exp(log_likelihood - highest[:, None])
    predictive = highest + np.log(relative.mean(axis=1))
    elpd = highest - np.log((1 / relative).mean(axis=1))
    pareto_k = np.zeros(len(log_likelihood))
    if (uneven := log_likelihood.std(axis=1) > _EVEN_WEIGHTS).any():
        elpd[uneven], pareto_k[uneven] = leave_one_out(log_likelihood[uneven])
    return np.column_stack([log_likelihood.mean(axis=1), predictive, elpd, pareto_k])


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
