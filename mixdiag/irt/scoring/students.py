"""What is reported of students: their abilities, the reliability of those, and plausible values."""

from typing import TypedDict

import numpy as np
import pandas as pd

from mixdiag.core.arguments import check_whole_number
from mixdiag.core.parallel import single_threaded_blas
from mixdiag.data import check_limit
from mixdiag.irt.estimation.evidence import equivalent_students
from mixdiag.irt.fitted import IRTFit
from mixdiag.irt.parameters import Curves
from mixdiag.irt.scoring.abilities import draw_abilities, estimate_abilities
from mixdiag.latent.sample import Sample
from mixdiag.numerics.inverse import symmetric_root

MAX_PLAUSIBLE_VALUES = 100


class Reliability(TypedDict):
    """The share of the variance of each estimate of ability that is not error."""

    eap_reliability: float
    wle_reliability: float | None


def estimates_of(fit: IRTFit, sample: Sample, use_background: bool) -> pd.DataFrame:
    """By student: the EAP as `ability`, the WLE, their errors, and the total score."""
    modelled = fit.modelled(sample)
    scores = modelled.scores
    means = np.array([fit.mean])
    sds = np.array([fit.sd])
    examples: np.ndarray | slice = slice(None)
    kinds = examples
    if use_background and fit.distribution is not None:
        means, sds = fit.distribution.of_students(modelled, fit.population, fit.forms)
    elif fit.free_parameters.equal_slopes:
        examples, kinds = equivalent_students(scores)
    with single_threaded_blas():
        table = estimate_abilities(fit.curves, means, sds, scores[examples]).iloc[kinds].set_axis(sample.ids)
    points = np.where(np.isin([*fit.item_names, *fit.set_aside], fit.half_points), 0.5, 1)
    score = sample.scores.clip(0) @ points if fit.half_points else sample.scores.clip(0).sum(axis=1)
    return table.assign(score=score, n_answered=(sample.scores >= 0).sum(axis=1))


def reported(fit: IRTFit, estimates: pd.DataFrame, use_background: bool) -> pd.DataFrame:
    """`estimates`, with the WLE as `ability` where the forms differ and do not enter students' own results."""
    if fit.forms is None or use_background:
        return estimates
    return estimates.assign(
        ability=estimates["wle"].fillna(estimates["ability"]), se=estimates["wle_se"].fillna(estimates["se"])
    )


def reliability(abilities: pd.DataFrame, weights: np.ndarray) -> Reliability:
    """Of the `abilities` that `estimates_of` gives."""

    def variances(estimate: str, error: str) -> tuple[float, float]:
        known = abilities[estimate].notna().to_numpy()
        values, errors = abilities.loc[known, [estimate, error]].to_numpy().T
        spread = np.average((values - np.average(values, weights=weights[known])) ** 2, weights=weights[known])
        return float(spread), float(np.average(errors**2, weights=weights[known]))

    eap, eap_error = variances("ability", "se")
    wle, wle_error = variances("wle", "wle_se")
    return {
        "eap_reliability": eap / max(eap + eap_error, 1e-300),
        "wle_reliability": max(1 - wle_error / wle, 0.0) if wle > 0 else None,
    }


def plausible_values(fit: IRTFit, count: int, seed: int) -> pd.DataFrame:
    """Draws from each student's posterior, each under its own draw of the parameters."""
    check_whole_number("plausible_values", count)
    check_limit(count, MAX_PLAUSIBLE_VALUES, "plausible values", "Five to twenty are usual.")
    at = fit.latent_classes
    free = fit.free_parameters.free
    draws = {}
    with single_threaded_blas():
        root = symmetric_root(np.nan_to_num(fit.covariance))
        for number in range(1, count + 1):
            rng = np.random.default_rng([seed, number])
            change = root @ rng.standard_normal(len(root))
            values = fit.curves.values.copy()
            values[free] += change[fit.free_parameters.numbers[free]]
            means, sds = at.abilities.moments(at.values + change[-len(at.values) :])
            curves = Curves(values, fit.curves.top)
            rows = at.abilities.rows
            draws[f"pv_{number}"] = draw_abilities(curves, means[rows], sds[rows], at.scores, rng)
    return pd.DataFrame(draws, fit.students.ids)
