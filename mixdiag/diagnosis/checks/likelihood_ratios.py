"""The likelihood-ratio test of two nested diagnostic models, by parametric bootstrap.

A hierarchy, a dropped main effect or a DINA item lies on the boundary of the fuller model, where the statistic is not
chi-square. So its distribution is simulated from the reduced model: by refitting, or in an ample sample without.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import chdtrc

from mixdiag.core.arguments import check_whole_number
from mixdiag.core.errors import InputError, option
from mixdiag.core.parallel import map_tasks
from mixdiag.core.results import DEFAULT_SEED
from mixdiag.diagnosis.checks.large_samples import normal_gains
from mixdiag.diagnosis.checks.nesting import why_not_nested
from mixdiag.diagnosis.checks.resampling import highest_objective, simulated_scores
from mixdiag.diagnosis.fitted import LCDMFit
from mixdiag.diagnosis.result import LCDMResult
from mixdiag.latent.likelihood import SAME_MAXIMUM

DRAWS = 199

Gains = Callable[[range], Iterable[float]]  # in log-likelihood, in the simulated samples with these numbers

_ENOUGH = 20  # simulated statistics as large as the real one, after which more samples could not make it significant
_SAFETY = 1.5  # for small samples, in which the statistic runs above its chi-square


@dataclass(frozen=True, kw_only=True)
class LikelihoodRatio:
    """The test of one diagnostic model against another that contains it.

    Attributes
    ----------
    reduced : {"first", "second"}
        Which of the two fits is the special case.
    statistic : float
        Twice the difference of the log-likelihoods.
    df : int
        The difference of the numbers of parameters.
    p_value : float
        The bootstrap's. It is never below one over the samples allowed plus one, which is 0.005 by default.
    draws : int
        The samples that were simulated: fewer than allowed once the outcome is clear, and none if it is beyond doubt.
    method : {"bound", "large-sample", "bootstrap"}
        Whether the outcome was beyond doubt, the samples were normal estimates, or both models were refitted to them.
    """

    reduced: str
    statistic: float
    df: int
    p_value: float
    draws: int
    method: str


def likelihood_ratio(
    first: LCDMResult, second: LCDMResult, *, draws: int = DRAWS, seed: int = DEFAULT_SEED
) -> LikelihoodRatio:
    """Test the simpler of two fits to the same responses against the one that contains it.

    Parameters
    ----------
    first, second : LCDMResult
        The fits, in either order.
    draws : int, default 199
        The most samples to simulate from the simpler model.
    seed : int, default 0
        The seed of those samples.

    Returns
    -------
    LikelihoodRatio
    """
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
        raise InputError(f"The fuller model fits worse than the one that it contains. Raise its {option('starts')}.")
    method, simulate = null_distribution(reduced, full, draws, seed)
    p_value, n_drawn = sequential_p_value(gain, simulate, draws)
    return LikelihoodRatio(
        reduced="second" if of_first else "first",
        statistic=2 * max(gain, 0.0),
        df=full.n_parameters - reduced.n_parameters,
        p_value=p_value,
        draws=n_drawn,
        method=method,
    )


def null_distribution(reduced: LCDMFit, full: LCDMFit, draws: int, seed: int) -> tuple[str, Gains | None]:
    """The cheapest method that is valid for these nested fits, and its simulation; None if it needs none."""
    if _is_beyond_doubt(reduced, full, draws):
        return "bound", None
    reduced, full = reduced.at_maximum(), full.at_maximum()
    if normal := normal_gains(reduced, full):
        return "large-sample", partial(map, partial(normal, seed))
    refit = partial(_simulated_gain, reduced, full, seed)
    return "bootstrap", lambda batch: map_tasks(refit, batch, label="Bootstrap", processes=len(batch) > 50)


def _is_beyond_doubt(reduced: LCDMFit, full: LCDMFit, draws: int) -> bool:
    """Whether none of `draws` simulated statistics would reach the real one.

    A boundary only shortens the tail, so a chi-square bounds it. That has a degree of freedom more for each profile
    that only the fuller model tells apart.
    """
    n_rows = len(full.students.sample.design)
    profiles = max(int(full.model.twins.max() - reduced.model.twins.max()), 0)
    df = max(full.n_parameters - reduced.n_parameters, 1) + profiles * n_rows
    statistic = 2 * max(full.log_likelihood - reduced.log_likelihood, 0.0)
    return bool(chdtrc(df, statistic / _SAFETY) * (1 + draws) < 0.1)


def sequential_p_value(gain: float, simulate: Gains | None, draws: int) -> tuple[float, int]:
    """Besag and Clifford's p-value, which is exact, and the number of samples that it took."""
    is_reached = np.zeros(0, bool)
    while simulate and len(is_reached) < draws:
        # As many as are likely to be needed still. The result does not depend on it.
        wanted = int(_ENOUGH * (len(is_reached) + 1) / (is_reached.sum() + 1)) + 1
        batch = range(len(is_reached), min(max(wanted, len(is_reached) + 4), draws))
        is_reached = np.append(is_reached, np.fromiter(simulate(batch), float).clip(0) >= gain - SAME_MAXIMUM)
        if is_reached.sum() >= _ENOUGH:
            n_drawn = int(np.flatnonzero(is_reached)[_ENOUGH - 1]) + 1
            return _ENOUGH / n_drawn, n_drawn
    return (1 + int(is_reached.sum())) / (1 + draws), len(is_reached)


def _check_comparable(first: LCDMResult, second: LCDMResult) -> None:
    for fit in (first, second):
        if not isinstance(fit, LCDMResult):
            raise InputError("A likelihood ratio needs two results of LCDM.fit. For IRT models, use compare-models.")
        if fit.model.population.is_complex or fit.specification.prior:
            raise InputError(
                "A likelihood-ratio test is not valid with weights, clusters or a prior. Read the Wald tests in "
                f"parameters.csv. If the students are independent, fit with {option('cluster', 'none')}."
            )
        if not fit.converged:
            raise InputError(
                f"A likelihood ratio needs two fits that have converged. Raise {option('max_iterations')}."
            )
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


def _simulated_gain(reduced: LCDMFit, full: LCDMFit, seed: int, draw: int) -> float:
    scores = simulated_scores(reduced, np.random.default_rng([seed, draw]), full.students.sample.rows)
    return highest_objective(full, scores) - highest_objective(reduced, scores)
