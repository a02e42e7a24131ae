"""How much a sampling design adds to the variance of the groups' shifts, for a correction like Rao and Scott's."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import digamma, polygamma

from mixdiag.latent.checks.dif.anchoring import ClusterEffects
from mixdiag.latent.checks.dif.matching import Group
from mixdiag.stats.survey import SurveyDesign

_FEWEST_ITEMS_TO_POOL = 10
_MOST_PRIOR_DF = 40.0  # a few items may vary between schools, although the items as a whole show no sign of it


class _Shift(NamedTuple):
    """The estimate of one group's shift on every item."""

    influence: np.ndarray  # (the group's students, items)
    variance: np.ndarray  # (clusters, items), if students were independent
    leverage_cost: np.ndarray  # (clusters, items), what estimating the shift takes from the degrees of freedom


def cluster_effects(groups: Sequence[Group], survey: SurveyDesign) -> ClusterEffects:
    """Pooled over the contrasts of each group with the first.

    A group may lie in a few schools only. So each cluster's residuals are corrected for its leverage, and the degrees
    of freedom are at most Satterthwaite's.
    """
    first = _shift(groups[0], survey)
    n_items = first.influence.shape[1]
    factors, inverse_dfs, n_contrasts = np.zeros((3, n_items))
    for group in groups[1:]:
        own = _shift(group, survey)
        influence = np.zeros((survey.n_rows, n_items))
        influence[group.rows] = own.influence
        influence[groups[0].rows] = -first.influence
        variances = own.variance + first.variance
        independent = np.maximum(variances.sum(axis=0), 1e-150)
        is_compared = own.variance.any(axis=0) & first.variance.any(axis=0)
        factors += is_compared * survey.variances(influence) / independent
        inverse_dfs += is_compared * np.sum(variances**2 + own.leverage_cost + first.leverage_cost, 0) / independent**2
        n_contrasts += is_compared
    n_contrasts = np.maximum(n_contrasts, 1)
    df = np.minimum(n_contrasts / np.maximum(inverse_dfs, 1e-9), survey.degrees_of_freedom)
    return _moderated(np.maximum(factors / n_contrasts, 1e-6), df)


def _moderated(factors: np.ndarray, df: np.ndarray) -> ClusterEffects:
    """Draw the items' factors towards their mean, as far as they differ by chance alone (Smyth, 2004).

    With few clusters, one item's factor is so uncertain that its test would lose most of its power.
    """
    is_known = (df >= 1) & (factors > 1e-6)
    if is_known.sum() < _FEWEST_ITEMS_TO_POOL:
        return ClusterEffects(factors, df)
    half_df = df[is_known] / 2
    unbiased_logs = np.log(factors[is_known]) - digamma(half_df) + np.log(half_df)
    real_variance = unbiased_logs.var(ddof=1) - polygamma(1, half_df).mean()
    prior_df = min(2 / max(real_variance, 1e-9) + 1, _MOST_PRIOR_DF, df[is_known].sum() / 2)
    prior_df = np.where(is_known, prior_df, 0.0)
    pooled = (prior_df * factors[is_known].mean() + df * factors) / (prior_df + df)
    return ClusterEffects(pooled, df + prior_df)


def _shift(group: Group, survey: SurveyDesign) -> _Shift:
    clusters = (np.arange(survey.n_rows) if survey.clusters is None else survey.clusters)[group.rows]
    members = csr_array((np.ones(len(clusters)), (clusters, np.arange(len(clusters)))), (survey.n_units, len(clusters)))
    residuals, slopes, variances = group.residuals()
    total = np.maximum(slopes.sum(axis=0), 1e-100)
    leverage = np.minimum(members @ slopes / total, 1 - 1e-9)
    influence = (residuals - slopes * residuals.sum(axis=0) / total) / total / np.sqrt(1 - leverage[clusters])
    variance = members @ variances / total**2
    return _Shift(influence, variance, variance**2 * leverage / (1 - leverage))
