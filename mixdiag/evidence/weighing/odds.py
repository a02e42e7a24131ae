"""How far writing moves the odds of mastery: a latent logistic regression whose only outcome is the item responses.

Nothing is gained by explaining the texts, so the classes have no reason to drift towards length or topic.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import chdtrc, expit, logit

from mixdiag.core.saving import saved

BOUND = 3.0
"""The most that writing adds to the log-odds of one attribute, or takes from them: about 20 to 1."""

LEVEL = 0.01
"""The chance of using writing that says nothing, over all attributes."""

_PRIOR_SD = 1.5  # of the log-odds for one standard deviation of a predictor
_SWEEPS = 2
_SURE = 1e-9


@dataclass(frozen=True, kw_only=True)
class Predictors:
    """What was read in each writer's answers, summed over them."""

    values: np.ndarray  # (writers, 3 + attributes) length, expected rating, the raters' surprise, then the wording
    variance: np.ndarray  # (writers,) of the surprise that unrated answers may hold


LENGTH, RATING, SURPRISE, WORDING = range(4)


@saved("evidence.odds")
@dataclass(frozen=True, kw_only=True, eq=False)
class Odds:
    """The log-odds that writing adds to each attribute. Those of an attribute on which it is not used are 0.

    Attributes
    ----------
    intercepts : ndarray, (attributes,)
    slopes : ndarray, (predictors, attributes)
    base : ndarray, (attributes,)
        The log-odds of mastery before anything is known of a student.
    shift : ndarray, (attributes,), optional
    by_outcome : ndarray, (2, steps, attributes), optional
        What writing has shown of the mastery rates, and of the weight of failing and of passing each step.
    """

    intercepts: np.ndarray
    slopes: np.ndarray
    base: np.ndarray
    shift: np.ndarray | None = None
    by_outcome: np.ndarray | None = None

    @classmethod
    def none(cls, base: np.ndarray) -> "Odds":
        """Those under which writing counts for nothing."""
        return cls(intercepts=np.zeros(len(base)), slopes=np.zeros((WORDING + len(base), len(base))), base=base)

    @property
    def is_used(self) -> np.ndarray:
        """Whether writing bears on each attribute."""
        return np.any(self.slopes != 0, axis=0)

    def evidence(self, predictors: Predictors) -> np.ndarray:
        """Writers x attributes, within the `BOUND`."""
        log_odds = self.base + self.intercepts + predictors.values @ self.slopes
        damping = _damping(predictors.variance[:, None], self.slopes[SURPRISE])
        return (damping * log_odds - self.base).clip(-BOUND, BOUND) * self.is_used

    def correction(self, steps: np.ndarray) -> np.ndarray:
        """Students x attributes: what `shift` and `by_outcome` add, given the outcomes of `Steps.expand`."""
        if self.shift is None or self.by_outcome is None:
            return np.zeros((len(steps), len(self.base)))
        return self.shift + (steps == 0) @ self.by_outcome[0] + (steps == 1) @ self.by_outcome[1]


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """The writers on whom the odds are estimated, as the items see them."""

    predictors: Predictors
    posterior: np.ndarray  # (writers, classes)
    prior: np.ndarray  # (writers, classes)
    patterns: np.ndarray  # (classes, attributes)
    weights: np.ndarray  # (writers,) scaled to add up to the effective number of writers


def with_evidence(probabilities: np.ndarray, evidence: np.ndarray, patterns: np.ndarray) -> np.ndarray:
    """Bayes's rule: class probabilities (students x classes) after `evidence` (students x attributes)."""
    moved = probabilities * np.exp(evidence @ patterns.T)
    return moved / moved.sum(axis=1, keepdims=True)


def fit_odds(data: Calibration, allowed: Collection[int], *, length_only: bool = False) -> tuple[Odds, np.ndarray]:
    """Give writing to one attribute after another, the clearest first, for as long as it foretells the responses.

    So an attribute that only correlates with the one that the writing shows gains through that correlation alone.

    Returns
    -------
    Odds
    p_values : ndarray, (attributes,)
        Of the likelihood ratio for each attribute, given those taken before it; NaN where it is not `allowed`.
    """
    n_attributes = data.patterns.shape[1]
    odds = Odds.none(_log_odds(np.average(data.prior, axis=0, weights=data.weights) @ data.patterns))
    p_values = np.full(n_attributes, np.nan)
    waiting = sorted(allowed)
    while waiting:
        fits = {k: _fit_attribute(data, odds, k, length_only) for k in waiting}
        p_values[waiting] = [chdtrc(n_slopes, max(2 * gain, 0)) for _, gain, n_slopes in fits.values()]
        best = max(fits, key=lambda k: fits[k][1])
        if not p_values[best] < LEVEL / n_attributes:
            break
        odds = fits[best][0]
        waiting.remove(best)
        for _ in range(_SWEEPS if odds.is_used.sum() > 1 else 0):
            odds = refit_odds(data, odds, length_only=length_only)
    return odds, p_values


def refit_odds(data: Calibration, odds: Odds, *, length_only: bool = False) -> Odds:
    """Fit each attribute that is in use once more, in turn."""
    for k in np.flatnonzero(odds.is_used).tolist():
        odds = _fit_attribute(data, odds, k, length_only)[0]
    return odds


def _fit_attribute(data: Calibration, odds: Odds, k: int, length_only: bool) -> tuple[Odds, float, int]:
    """The best odds for attribute `k` with the others' held, their gain in log-likelihood, and how many slopes."""
    others = odds.evidence(data.predictors)
    others[:, k] = 0
    after, before = (
        _log_odds(with_evidence(probabilities, others, data.patterns) @ data.patterns[:, k])
        for probabilities in (data.posterior, data.prior)
    )
    terms, is_rising = _terms(data.predictors, k, length_only)
    design = np.column_stack([np.ones(len(after)), data.predictors.values @ terms])
    at_zero = np.logaddexp(0, after) - np.logaddexp(0, before)

    def loss_under(damping: np.ndarray) -> Callable[[np.ndarray], tuple[float, np.ndarray]]:
        def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
            evidence = damping * (odds.base[k] + design @ coefficients) - odds.base[k]
            gains = np.logaddexp(0, after + evidence) - np.logaddexp(0, before + evidence) - at_zero
            scores = data.weights * damping * (expit(after + evidence) - expit(before + evidence))
            pull = coefficients / _PRIOR_SD**2
            return pull @ coefficients / 2 - data.weights @ gains, pull - scores @ design

        return loss

    coefficients = np.zeros(design.shape[1])
    bounds = [(0.0 if rises else None, None) for rises in (False, *is_rising)]
    for _ in range(4 if data.predictors.variance.any() else 1):
        damping = _damping(data.predictors.variance, terms[SURPRISE] @ coefficients[1:])
        found = minimize(loss_under(damping), coefficients, jac=True, method="L-BFGS-B", bounds=bounds)
        coefficients = found.x
    intercepts, slopes = odds.intercepts.copy(), odds.slopes.copy()
    intercepts[k] = coefficients[0]
    slopes[:, k] = terms @ coefficients[1:]
    return Odds(intercepts=intercepts, slopes=slopes, base=odds.base), -float(found.fun), len(coefficients)


def _terms(predictors: Predictors, k: int, length_only: bool) -> tuple[np.ndarray, np.ndarray]:
    """The standardised combinations of the predictors that bear on attribute `k`, and which may only raise it.

    They are length, the two parts of the ratings, the wording for `k`, and that for all other attributes together.
    """
    each = np.eye(predictors.values.shape[1])
    own = each[WORDING + k]
    terms = np.column_stack([*each[:WORDING], own, each[WORDING:].sum(axis=0) - own])
    is_rising = np.array([False, True, True, True, False])
    spreads = (predictors.values @ terms).std(axis=0)
    kept = np.flatnonzero(spreads[: 1 if length_only else None] > _SURE)
    return terms[:, kept] / spreads[kept], is_rising[kept]


def _damping(variance: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """What averaging over an unknown score does to log-odds (MacKay, 1992)."""
    return 1 / np.sqrt(1 + np.pi / 8 * variance * slope**2)


def _log_odds(probabilities: np.ndarray) -> np.ndarray:
    return logit(probabilities.clip(_SURE, 1 - _SURE))
