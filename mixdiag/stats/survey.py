"""The variance of a total under a sampling design. Every design-based standard error comes from here.

Units (clusters, or else single rows) are taken as drawn with replacement within strata. A stratum of n units with
totals t adds n / (n - 1) times the sum of (t - mean t)(t - mean t)'. Replicate weights, where given, replace that rule.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

TRACE_WEIGHT = 1e-9  # of a student whom a replicate leaves out, so that no group is empty
_FEWEST_EFFECTIVE = 1.5  # clusters
_SHARED = 0.25  # a usual variance between schools, over that within them


@dataclass(frozen=True, eq=False)
class Replicates:
    """Replicate weights.

    Attributes
    ----------
    factors : ndarray of shape (rows, replicates)
        Each replicate weight over the full weight.
    scale : float
        The variance of an estimate is this times the sum of its replicates' squared distances from it.
    degrees_of_freedom : int
        Of that variance.
    """

    factors: np.ndarray
    scale: float
    degrees_of_freedom: int

    def variance(self, changes: np.ndarray) -> np.ndarray:
        """The covariance of estimates, from how each replicate changes them: (replicates, estimates)."""
        return self.scale * changes.T @ changes


@dataclass(frozen=True, eq=False)
class SurveyDesign:
    """How rows were sampled, apart from their weights.

    Parameters
    ----------
    n_rows : int
        The number of students, or of documents.
    clusters : ndarray, optional
        Each row's cluster, numbered from 0 without gaps. A cluster lies in one stratum.
    strata : ndarray, optional
        Each row's stratum, numbered likewise.
    replicates : Replicates, optional
        Replicate weights. They hold all of the design, so clusters and strata are then not used.

    Examples
    --------
    >>> design = SurveyDesign(4, clusters=np.array([0, 0, 1, 1]))
    >>> design.variance(np.array([[1.0], [1.0], [0.0], [0.0]]))
    array([[4.]])
    """

    n_rows: int
    clusters: np.ndarray | None = None
    strata: np.ndarray | None = None
    replicates: Replicates | None = None

    @property
    def is_independent(self) -> bool:
        """Whether rows were drawn one by one from the whole population."""
        return self.clusters is None and self.strata is None and self.replicates is None

    @property
    def n_units(self) -> int:
        """The number of clusters, or else of rows."""
        return self.n_rows if self.clusters is None else int(self.clusters.max()) + 1

    @property
    def degrees_of_freedom(self) -> float:
        """Of a variance: units less strata, or those of the replicates; infinite for independent rows."""
        if self.replicates is not None:
            return self.replicates.degrees_of_freedom
        if self.is_independent:
            return np.inf
        return max(self.n_units - (1 if self.strata is None else int(self.strata.max()) + 1), 1)

    def adjustment(self, loadings: np.ndarray) -> tuple[float, float]:
        """A factor for the standard error of a contrast that rests on few of the clusters, and its degrees of freedom.

        `loadings` is what one unit of each row's outcome adds to the contrast. A group in 3 of 40 schools has about two
        degrees of freedom, not 39. The factor is NaN where a single cluster decides a mean, or one side of it.
        """
        freedom = self.degrees_of_freedom
        is_difference = abs(loadings.sum()) < 0.5 * np.abs(loadings).sum()
        sides = [loadings.clip(min=0), loadings.clip(max=0)] if is_difference else [loadings]
        if any(map(self._rests_on_one_unit, sides)):
            return np.nan, 1.0
        if self.replicates is not None or self.clusters is None:
            return 1.0, freedom
        effective, between = self._effective_clusters(loadings)
        # A mean uses up one cluster, and a difference between clusters a second.
        left = max(effective - 1 - is_difference * between, 1.0)
        factor = np.sqrt(effective / left * (self.n_units - 1) / self.n_units)
        return max(float(factor), 1.0), max(freedom * left / (self.n_units - 1), 1.0)

    def _rests_on_one_unit(self, loadings: np.ndarray) -> bool:
        """The residuals of such a mean sum to zero in its cluster, so they show nothing of how clusters vary."""
        if self.replicates is not None:
            return bool((loadings**2 @ (self.replicates.factors == 0)).max() > 0.9 * (loadings @ loadings))
        return self.clusters is not None and self._effective_clusters(loadings)[0] < _FEWEST_EFFECTIVE

    def _effective_clusters(self, loadings: np.ndarray) -> tuple[float, float]:
        """Their number, and the share of a contrast's variance that would lie between clusters."""
        clusters = np.asarray(self.clusters)
        between = _SHARED * np.bincount(clusters, loadings) ** 2
        variances = np.bincount(clusters, loadings**2) + between
        return variances.sum() ** 2 / (variances @ variances), between.sum() / variances.sum()

    def take(self, rows: np.ndarray) -> "SurveyDesign":
        """The design of the `rows` (positions or a mask) alone."""
        replicates = self.replicates and replace(self.replicates, factors=self.replicates.factors[rows])
        clusters, strata = (
            None if codes is None else np.unique(codes[rows], return_inverse=True)[1]
            for codes in (self.clusters, self.strata)
        )
        return SurveyDesign(len(np.arange(self.n_rows)[rows]), clusters, strata, replicates)

    def variance(self, values: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """The covariance of the column totals of `values` (rows, quantities), each row times its weight.

        With each row's influence on some estimates as `values`, this is the covariance of the estimates.
        """
        totals = self.totals(weights)
        return totals.variance([totals.part(values)])

    def variances(self, values: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """The diagonal of `variance`, without the work of the rest."""
        totals = self.totals(weights, diagonal=True)
        return totals.variance([totals.part(values)])

    def totals(
        self, weights: np.ndarray | None = None, kinds: np.ndarray | None = None, *, diagonal: bool = False
    ) -> "Totals":
        """For values that are too many to hold at once, or that rows share.

        Parameters
        ----------
        weights : ndarray, optional
            Each row's weight. By default 1.
        kinds : ndarray, optional
            For each row, which row of the values is its own. By default each row has its own.
        diagonal : bool, default False
            Whether only variances are wanted, and no covariances.
        """
        weights = np.ones(self.n_rows) if weights is None else weights
        return Totals(self, weights, np.arange(self.n_rows) if kinds is None else kinds, diagonal)


class Part(NamedTuple):
    """What some rows of the values add to a variance."""

    squares: np.ndarray | float  # of units that are single rows
    touched: np.ndarray  # clusters, strata or replicates
    totals: np.ndarray  # (touched, quantities)


class Totals:
    """A variance summed block by block: `variance(part(values, rows) for each block)`. See `SurveyDesign.totals`."""

    def __init__(self, design: SurveyDesign, weights: np.ndarray, kinds: np.ndarray, diagonal: bool) -> None:
        from scipy.sparse import csc_array

        self._design = design
        self._diagonal = diagonal
        self._own: np.ndarray | None = None
        self._members: csc_array
        if design.replicates is not None:
            changes = (design.replicates.factors - 1) * weights[:, None]
            self._members = csc_array(np.array([np.bincount(kinds, change) for change in changes.T]))
            return
        strata = np.zeros(design.n_rows, int) if design.strata is None else design.strata
        self._strata = strata  # by unit
        if design.clusters is not None:
            self._strata = np.empty(design.n_units, int)
            self._strata[design.clusters] = strata
        self._sizes = np.bincount(self._strata)
        self._inflation = self._sizes / np.maximum(self._sizes - 1, 1)
        if design.clusters is None:
            self._own = np.sqrt(np.bincount(kinds, self._inflation[strata] * weights**2))
        self._members = csc_array((weights, (strata if design.clusters is None else design.clusters, kinds)))

    def part(self, values: np.ndarray, rows: slice = slice(None)) -> Part:
        """The share of `values`, which are the `rows` of all values. Parts may be made on several threads."""
        members = self._members[:, rows].tocsr()
        touched = np.flatnonzero(np.diff(members.indptr))
        squares = 0.0 if self._own is None else self._squares(values * self._own[rows, None])
        return Part(squares, touched, members[touched] @ values)

    def variance(self, parts: Iterable[Part]) -> np.ndarray:
        """The covariance of the totals (or its diagonal), from the parts of all rows."""
        squares: np.ndarray | float = 0.0
        totals: np.ndarray = np.empty(0)
        for part in parts:
            if not totals.size:
                totals = np.zeros((self._members.shape[0], part.totals.shape[1]))
            totals[part.touched] += part.totals
            squares = squares + part.squares
        if self._design.replicates is not None:
            return self._design.replicates.scale * self._squares(totals)
        by_stratum = totals
        if self._own is None:
            by_stratum = np.zeros((len(self._sizes), totals.shape[1]))
            np.add.at(by_stratum, self._strata, totals)
            squares = self._squares(totals * np.sqrt(self._inflation[self._strata, None]))
        # A stratum with one unit has no spread of its own. Its distance from the mean unit errs on the safe side.
        alone = self._sizes == 1
        distances = by_stratum[alone] - by_stratum.sum(axis=0) / self._sizes.sum()
        means = by_stratum * np.sqrt(self._inflation / self._sizes)[:, None]
        variance = squares - self._squares(means) + self._squares(distances)
        return variance.clip(0) if self._diagonal else variance

    def _squares(self, values: np.ndarray) -> np.ndarray:
        return np.einsum("iq,iq->q", values, values) if self._diagonal else values.T @ values
