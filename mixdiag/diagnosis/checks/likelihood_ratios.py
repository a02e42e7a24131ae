"""The likelihood-ratio test of two nested diagnostic models, by parametric bootstrap.

A hierarchy, a dropped main effect or a DINA item lies on the boundary of the fuller model, where the statistic is not
chi-square. So its distribution is simulated from the reduced model.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import chdtrc

from mixdiag.core.arguments import check_whole_number
from mixdiag.core.errors import InputError
from mixdiag.core.parallel import map_tasks
from mixdiag.core.results import DEFAULT_SEED
from mixdiag.diagnosis.checks.nesting import why_not_nested
from mixdiag.diagnosis.checks.resampling import refitted, simulated_scores
from mixdiag.diagnosis.result import LCDMResult
from mixdiag.latent.likelihood import SAME_MAXIMUM


@dataclass(frozen=True, kw_only=True)
class LikelihoodRatio:
    reduced: str  # which of the two fits is the special case: "first" or "second"
    statistic: float
    df: int
    p_value: float  # at least 1 / (draws + 1)
    p_chi_square: float  # what other programs report
    draws: int


def likelihood_ratio(
    first: LCDMResult, second: LCDMResult, *, draws: int = 199, seed: int = DEFAULT_SEED
) -> LikelihoodRatio:
    """Test the simpler of two fits to the same responses against the one that contains it."""
    check_whole_number("draws", draws)
    _check_comparable(first, second)
    of_first, of_second = why_not_nested(first, second), why_not_nested(second, first)
    if of_first and of_second:
        raise InputError(
            f"Neither model contains the other: the first allows {of_first}, and the second {of_second}. "
            "Compare their AIC and BIC."
        )
    if not of_first and not of_second:
        raise InputError("The two fits are of the same model, so there is nothing to test.")
    reduced, full = (second, first) if of_first else (first, second)
    if (gain := full.log_likelihood - reduced.log_likelihood) < -5 * SAME_MAXIMUM:
        raise InputError("The fuller model fits worse than the one that it contains. Fit it with more --starts.")
    simulate = partial(_simulated_gain, replace(reduced), replace(full), seed)  # copies carry no cached tables
    gains = np.fromiter(map_tasks(simulate, range(draws), label="Bootstrap", processes=True), float)
    statistic, df = 2 * max(gain, 0.0), full.n_parameters - reduced.n_parameters
    return LikelihoodRatio(
        reduced="second" if of_first else "first",
        statistic=statistic,
        df=df,
        p_value=(1 + int(np.sum(gains.clip(0) >= gain - SAME_MAXIMUM))) / (1 + draws),
        p_chi_square=float(chdtrc(df, statistic)) if df > 0 else np.nan,
        draws=draws,
    )


def _check_comparable(first: LCDMResult, second: LCDMResult) -> None:
    for fit in (first, second):
        if not isinstance(fit, LCDMResult):
            raise InputError("A likelihood ratio needs two results of LCDM.fit. For IRT models, use compare-models.")
        if fit.model.population.weights or fit.model.population.cluster or fit.specification.prior:
            raise InputError(
                "A likelihood-ratio test is not valid with weights, clusters or a prior. Read the Wald tests in "
                "parameters.csv."
            )
        if not fit.converged:
            raise InputError("A likelihood ratio needs two fits that have converged. Raise --max-iterations.")
    one, other = first.model, second.model
    if one.qmatrix.attributes != other.qmatrix.attributes or one.qmatrix.items != other.qmatrix.items:
        raise InputError("The two Q-matrices must have the same items and attributes, in the same order.")
    if not (
        first.students.sample.ids.equals(second.students.sample.ids)
        and np.array_equal(first.students.sample.scores, second.students.sample.scores)
        and np.array_equal([one.steps.items, one.steps.levels], [other.steps.items, other.steps.levels])
    ):
        raise InputError(
            f"The fits are not of the same responses in the same order: they have {first.n_students:,} and "
            f"{second.n_students:,} students. Fit both to one file, in one order of rows, without any students "
            "whom either leaves out."
        )


def _simulated_gain(reduced: LCDMResult, full: LCDMResult, seed: int, draw: int) -> float:
    scores = simulated_scores(reduced, np.random.default_rng([seed, draw]), full.students.sample.rows)
    wide, narrow = (refitted(fit, replace(fit.students.sample, scores=scores))[1] for fit in (full, reduced))
    return wide.objective - narrow.objective
