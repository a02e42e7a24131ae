"""The Mantel-Haenszel statistics (Holland and Thayer), which match students on their total score and use no model."""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc, ndtri

from mixdiag.core.privacy import FEWEST_STUDENTS
from mixdiag.latent.checks.forms import distinct_forms

_DELTA_PER_LOGIT = 2.35
_FEWEST_PER_FORM = 50  # on average, for forms to be kept apart


class MantelHaenszel(NamedTuple):
    mh_delta: float = np.nan  # negative where the item is harder for the focal group
    mh_p_value: float = np.nan
    ets_class: str | None = None


def score_strata(scores: np.ndarray) -> np.ndarray:
    """Number the students by booklet and total score. Where blanks are scattered, each counts as its item's mean."""
    forms, form = distinct_forms(scores)
    totals = scores.clip(0).sum(axis=1, dtype=np.int64)
    if len(forms) * _FEWEST_PER_FORM <= len(scores):
        return np.unique(form * (totals.max() + 1) + totals, return_inverse=True)[1]
    means = scores.clip(0).sum(axis=0) / np.maximum((scores >= 0).sum(axis=0), 1)
    return np.rint(totals + (~forms @ means)[form]).astype(int)


def mantel_haenszel(
    scores: np.ndarray, is_focal: np.ndarray, strata: np.ndarray, weights: np.ndarray, *, factor: float, df: float
) -> MantelHaenszel:
    """Compare the students of two groups who answered an item. Clusters raise the variance by `factor`, on `df`.

    With partial credit, the odds ratio is Liu and Agresti's over all cuts of the score, and the test is Mantel's.
    """
    from statsmodels.stats.contingency_tables import StratifiedTable

    if min(is_focal.sum(), (~is_focal).sum()) < FEWEST_STUDENTS or df < 1:
        return MantelHaenszel()
    top = int(scores.max())
    counts = np.zeros((2, top + 1, strata.max() + 1))
    for group, members in enumerate((~is_focal, is_focal)):
        own = weights[members]
        # Weights are scaled to the number of students that they are worth.
        np.add.at(counts[group], (scores[members], strata[members]), own * own.sum() / (own @ own))
    heads = np.bincount(strata)
    is_informative = counts.any(axis=1).all(axis=0)
    counts, heads = counts[:, :, is_informative], heads[is_informative]

    sizes = counts.sum(axis=1)
    shares = counts.sum(axis=0) / sizes.sum(axis=0)
    centred = np.arange(top + 1)[:, None] - np.arange(top + 1) @ shares
    spread = sizes.prod(axis=0) / sizes.sum(axis=0) * heads / (heads - 1)
    if (variance := spread @ np.sum(shares * centred**2, axis=0)) < 1e-9:
        return MantelHaenszel()
    continuity = 0.5 if top == 1 else 0.0
    p_value = float(fdtrc(1, df, max(abs(np.sum(counts[1] * centred)) - continuity, 0.0) ** 2 / variance / factor))

    below = counts.cumsum(axis=1)[:, :-1]
    tables = np.stack([(sizes[:, None] - below).clip(0), below], axis=1).reshape(2, 2, -1)
    with np.errstate(divide="ignore", invalid="ignore"):
        pooled = StratifiedTable(tables)
        delta, se = -_DELTA_PER_LOGIT * pooled.logodds_pooled, _DELTA_PER_LOGIT * pooled.logodds_pooled_se
    cuts = shares.cumsum(axis=0)[:-1]
    dependence = variance / (spread @ np.sum(cuts * (1 - cuts), axis=0))  # of the cuts of one score
    ets_class = _ets_class(abs(delta), se * np.sqrt(factor * dependence), p_value)
    return MantelHaenszel(delta if np.isfinite(delta) else np.nan, p_value, ets_class)


def _ets_class(size: float, se: float, p_value: float) -> str:
    """A is negligible, B moderate and C large. An infinite delta has no error, and cannot be shown to pass 1."""
    if p_value >= 0.05 or size < 1:
        return "A"
    return "C" if size >= 1.5 and size - 1 > ndtri(0.95) * se else "B"
