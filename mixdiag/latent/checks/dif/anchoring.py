"""Testing every item against the anchors, and finding the anchors: the items that show no sign of DIF."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from mixdiag.core.privacy import FEWEST_STUDENTS
from mixdiag.latent.checks.dif.matching import Matched
from mixdiag.latent.checks.dif.regression import ItemRegression

SHIFT_SHARE = 0.9  # of the level of an item's test. Most DIF is a shift; the rest of the level goes to the slope

_LEAST_INFORMATION = 1.0  # for a group to enter an item's test
_MOST_ROUNDS = 6
_LEADING = 0.4  # an anchor is dropped only when its statistic is this share of the anchors' largest
_MANY = 1e9


class ClusterEffects(NamedTuple):
    """By item: the factor by which clusters raise the variance of a shift, and that factor's degrees of freedom."""

    factor: np.ndarray
    df: np.ndarray

    @classmethod
    def none(cls, n_items: int) -> "ClusterEffects":
        """Those of independent students."""
        return cls(np.ones(n_items), np.full(n_items, _MANY))


@dataclass(frozen=True, eq=False)
class ItemTests:
    """The tests of all items. NaN is what could not be tested."""

    n_students: np.ndarray  # (items, groups)
    # (items, groups after the first), against the first:
    log_odds: np.ndarray
    difference: np.ndarray  # as a share of the item's points
    se: np.ndarray
    slope_gap: np.ndarray
    # (items,):
    df: np.ndarray
    error_df: np.ndarray
    statistics: np.ndarray  # (items, 2): of the shifts, and of the slopes

    @property
    def p_values(self) -> np.ndarray:
        """(items, 2): of the shifts and of the slopes, each divided by its share of the level."""
        df = np.maximum(self.df, 1)[:, None]
        return fdtrc(df, self.error_df[:, None], self.statistics / df) / [SHIFT_SHARE, 1 - SHIFT_SHARE]

    @property
    def p_value(self) -> np.ndarray:
        """Of any difference between the groups, by a weighted Bonferroni bound."""
        return np.minimum(self.p_values.min(axis=1), 1.0)

    @property
    def is_uniform(self) -> np.ndarray:
        """Whether the shifts are the stronger evidence."""
        shift, slope = self.p_values.T
        return np.where(shift == slope, self.statistics[:, 0] >= self.statistics[:, 1], shift < slope)


def purified(
    match: Callable[[np.ndarray], Sequence[Matched]], clusters: ClusterEffects
) -> tuple[ItemTests, np.ndarray]:
    """The tests, and the anchors that they rest on. `match` matches every group on the anchors that it is given.

    An item with DIF makes the others seem to have the opposite, but less. So each round drops only the clearest of the
    anchors, takes back those that prove sound, and keeps at least half of the items.
    """
    n_items = len(clusters.factor)
    following = np.ones(n_items, bool)
    tried: set[bytes] = set()
    while following.tobytes() not in tried and len(tried) < _MOST_ROUNDS:
        anchors = following
        tried.add(anchors.tobytes())
        tests = _test_items(match(anchors), anchors, clusters)
        evidence = np.nan_to_num(tests.statistics.max(axis=1) - tests.df)
        is_suspect = (tests.p_value < 0.05) & (~anchors | (evidence >= _LEADING * evidence[anchors].max()))
        suspects = [item for item in np.argsort(-evidence) if is_suspect[item]]
        following = ~np.isin(np.arange(n_items), suspects[: np.count_nonzero(tests.df) // 2])
    return tests, anchors


def _test_items(groups: Sequence[Matched], anchors: np.ndarray, clusters: ClusterEffects) -> ItemTests:
    n_students = np.column_stack([group.n_students for group in groups])
    information = np.column_stack([group.information for group in groups])
    enters = (n_students >= FEWEST_STUDENTS) & (information >= _LEAST_INFORMATION)
    enters &= (enters.sum(axis=1, keepdims=True) > 1) & (clusters.df >= 1)[:, None]
    regressions = {
        item: ItemRegression([groups[group].cells[item] for group in np.flatnonzero(enters[item]).tolist()])
        for item in np.flatnonzero(enters.any(axis=1))
    }

    # Classes cannot hold all of a difference in an ability that is continuous. What is left shifts every item alike.
    shifts, precisions = np.zeros((2, *enters.shape))
    for item, regression in regressions.items():
        if anchors[item] and enters[item, 0]:
            later = np.flatnonzero(enters[item])[1:]
            shifts[item, later] = regression.shifts
            precisions[item, later] = 1 / regression.shift_variances
    total_precision = np.where(precisions.any(axis=0), precisions.sum(axis=0), np.inf)
    common = np.sum(shifts * precisions, axis=0) / total_precision
    common_variance = np.array([group.anchors_variance for group in groups]) / total_precision
    matching_variance = np.column_stack([group.matching_variance for group in groups])

    log_odds, difference, se, slope_gap = np.full((4, *enters.shape), np.nan)
    statistics = np.full((len(anchors), 2), np.nan)
    for item, regression in regressions.items():
        entering = np.flatnonzero(enters[item])
        first, later = entering[0], entering[1:]
        expected = common[later] - common[first]
        added = matching_variance[item, later] + matching_variance[item, first] + common_variance[later]
        inflation = clusters.factor[item] + (0.0 if anchors[item] else np.mean(added / regression.shift_variances))
        statistics[item, 0] = regression.shift_statistic(expected) / inflation
        statistics[item, 1] = regression.slope_statistic / max(clusters.factor[item], 1.0)
        if first == 0:
            log_odds[item, later] = regression.shifts - expected
            difference[item, later], errors = regression.differences(expected)
            se[item, later] = errors * np.sqrt(inflation)
            slope_gap[item, later] = regression.slope_gaps()
    return ItemTests(
        n_students=n_students,
        log_odds=log_odds[:, 1:],
        difference=difference[:, 1:],
        se=se[:, 1:],
        slope_gap=slope_gap[:, 1:],
        df=np.maximum(enters.sum(axis=1) - 1, 0),
        error_df=clusters.df,
        statistics=statistics,
    )
