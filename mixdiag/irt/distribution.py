"""The distribution of ability: normal, with a mean and a standard deviation that depend on who the student is.

The mean is linear in the group or the covariates, and in the form. The logarithm of the standard deviation is linear in
the group and the form. Students who share all of these share a row.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mixdiag.core.saving import saved
from mixdiag.latent.sample import Population, Sample
from mixdiag.latent.survey_forms import Forms

NARROWEST = 0.1  # a standard deviation, in those of the reference
_FEWEST_IN_REFERENCE = 50  # a smaller group's chance would blur the whole scale


@saved("irt.distribution")
@dataclass(frozen=True, eq=False)
class Distribution:
    """The fitted coefficients of the mean and of the log standard deviation, on the columns of `design_of`."""

    of_mean: np.ndarray
    of_log_sd: np.ndarray

    def of_students(self, sample: Sample, population: Population, forms: Forms | None) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the standard deviation that go with each student of a placed `sample`."""
        rows, for_means, for_sds = design_of(sample, population, forms)
        return (for_means @ self.of_mean)[rows], np.exp(for_sds @ self.of_log_sd)[rows]


def design_of(sample: Sample, population: Population, forms: Forms | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each student's row, and by row the columns for the mean and those for the log standard deviation."""
    rows = np.zeros(len(sample.ids), int) if sample.rows is None else sample.rows
    for_means = sample.design
    for_sds = for_means if population.groups is not None else np.ones((len(for_means), 1))
    if forms is None:
        return rows, for_means, for_sds
    n_forms = int(forms.populations.max()) + 1
    pairs, rows = np.unique(rows * n_forms + forms.population_of(sample.scores), return_inverse=True)
    own = pairs // n_forms
    of_forms = np.eye(n_forms)[pairs % n_forms]
    return rows, np.hstack([for_means[own], of_forms]), np.hstack([for_sds[own], of_forms])


def _basis(columns: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The matrix that makes `columns` orthonormal under `shares`. It drops what they repeat, as forms may groups."""
    rooted = columns * np.sqrt(shares)[:, None]
    lengths = np.maximum(np.linalg.norm(rooted, axis=0), 1e-300)
    _, sizes, directions = np.linalg.svd(rooted / lengths, full_matrices=False)
    return (directions.T / lengths[:, None])[:, sizes > 1e-9] / sizes[sizes > 1e-9]


@dataclass(frozen=True, kw_only=True, eq=False)
class AbilityModel:
    """That model for the students at hand. Its `values` are coefficients on orthonormal columns, the means' first."""

    rows: np.ndarray  # (students,)
    shares: np.ndarray  # (rows,) of the weight
    for_means: np.ndarray  # (rows, coefficients)
    for_sds: np.ndarray
    bases: tuple[np.ndarray, np.ndarray]  # from the columns of `design_of` to these
    reference: np.ndarray | None  # the rows whose students set the scale; None where fixed items set it

    @classmethod
    def of(cls, sample: Sample, population: Population, forms: Forms | None, *, anchored: bool) -> "AbilityModel":
        """The scale is the fixed items' if it is `anchored`; else the first group's, if not small; else everyone's."""
        rows, for_means, for_sds = design_of(sample, population, forms)
        shares = np.bincount(rows, sample.weights) / len(rows)
        bases = _basis(for_means, shares), _basis(for_sds, shares)
        reference = for_means[:, 0] == 1  # the first group, or the intercept
        if np.count_nonzero(reference[rows]) < _FEWEST_IN_REFERENCE:
            reference[:] = True
        return cls(
            rows=rows,
            shares=shares,
            for_means=for_means @ bases[0],
            for_sds=for_sds @ bases[1],
            bases=bases,
            reference=None if anchored else reference,
        )

    @property
    def n_values(self) -> int:
        return self.for_means.shape[1] + self.for_sds.shape[1]

    def reweighted(self, weights: np.ndarray) -> "AbilityModel":
        return replace(self, shares=np.bincount(self.rows, weights) / weights.sum())

    def split(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return values[: self.for_means.shape[1]], values[self.for_means.shape[1] :]

    def moments(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's mean and standard deviation."""
        of_means, of_sds = self.split(values)
        return self.for_means @ of_means, np.exp(self.for_sds @ of_sds)

    def values_for(self, means: np.ndarray | float, sds: np.ndarray | float) -> np.ndarray:
        """The values that come nearest to these moments, given by row or for all."""
        ones = np.ones(len(self.shares))
        return np.append(self._projections[0] @ (means * ones), self._projections[1] @ (np.log(sds) * ones))

    @cached_property
    def _projections(self) -> list[np.ndarray]:
        weighted = [(columns, columns.T * self.shares) for columns in (self.for_means, self.for_sds)]
        return [np.linalg.solve(transposed @ columns, transposed) for columns, transposed in weighted]

    def distribution(self, values: np.ndarray) -> Distribution:
        """`values` in the form that is saved."""
        return Distribution(*(basis @ own for basis, own in zip(self.bases, self.split(values), strict=True)))

    def values_of(self, distribution: Distribution) -> np.ndarray:
        of_means = np.linalg.lstsq(self.bases[0], distribution.of_mean)[0]
        return np.append(of_means, np.linalg.lstsq(self.bases[1], distribution.of_log_sd)[0])

    def pooled(self, values: np.ndarray, rows: np.ndarray | bool | None = True) -> tuple[float, float]:
        """The mean and standard deviation over the students of the mask `rows`."""
        means, sds = self.moments(values)
        shares = self.shares * rows / np.sum(self.shares * rows)
        mean = float(shares @ means)
        return mean, float(np.sqrt(shares @ (sds**2 + (means - mean) ** 2)))

    def rescaled(self, values: np.ndarray, location: float, scale: float) -> np.ndarray:
        """The values for z, where the present ability is `location + scale * z`."""
        means, sds = self.moments(values)
        return self.values_for((means - location) / scale, sds / scale)

    def node_weights(self, values: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """The distribution over even `nodes`: (rows, nodes)."""
        return normal_weights(*self.moments(values), nodes)

    def free_directions(self, values: np.ndarray, *, holds_mean: bool = True, holds_sd: bool = True) -> np.ndarray:
        """The directions (values, directions) that keep the reference's mean, its spread, or both."""
        if self.reference is None:
            return np.eye(self.n_values)
        means, sds = self.moments(values)
        shares = self.shares * self.reference
        deviations = means - shares @ means / shares.sum()
        of_mean = np.append(shares @ self.for_means, np.zeros(self.for_sds.shape[1]))
        of_sd = np.append(shares * deviations @ self.for_means, shares * sds**2 @ self.for_sds)
        held = [of_mean] * holds_mean + [of_sd] * holds_sd
        return np.linalg.svd(np.array(held))[2][len(held) :].T

    def derivatives(
        self,
        values: np.ndarray,
        nodes: np.ndarray,
        sizes: np.ndarray,
        rows: np.ndarray | slice = slice(None),
        *,
        expected: bool = False,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The gradient and the observed (or `expected`) information, were `sizes` (`rows`, nodes) students seen."""
        of_means, of_sds, first, second = self._standard_moments(values, nodes, rows, sizes)
        total = sizes.sum(axis=1)
        gradient = np.append(first @ of_means, (second - total) @ of_sds)
        if expected:
            first = 0 * first
            second = total
        crossed = 2 * of_means.T * first @ of_sds
        return gradient, np.block(
            [[of_means.T * total @ of_means, crossed], [crossed.T, 2 * of_sds.T * second @ of_sds]]
        )

    def gradients(self, values: np.ndarray, nodes: np.ndarray, rows: np.ndarray, posterior: np.ndarray) -> np.ndarray:
        """For students in `rows`, the gradient at each node summed with the weights `posterior`: (students, values)."""
        of_means, of_sds, first, second = self._standard_moments(values, nodes, rows, posterior)
        return np.hstack([of_means * first[:, None], of_sds * (second - posterior.sum(axis=1))[:, None]])

    def _standard_moments(
        self, values: np.ndarray, nodes: np.ndarray, rows: np.ndarray | slice, sizes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The columns of `rows`, the means' over the standard deviation; and the sums of z and z^2 over `sizes`."""
        of_means, of_sds = self.split(values)
        means = self.for_means[rows] @ of_means
        sds = np.exp(self.for_sds[rows] @ of_sds)
        total, first, second = (sizes @ np.vander(nodes, 3, increasing=True)).T
        squares = (second - 2 * means * first + means**2 * total) / sds**2
        return self.for_means[rows] / sds[:, None], self.for_sds[rows], (first - means * total) / sds, squares


def normal_weights(means: np.ndarray, sds: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """Normal distributions over even `nodes`: (distributions, nodes)."""
    squares = ((nodes - means[:, None]) / sds[:, None]) ** 2
    density = np.exp(np.maximum((squares.min(axis=1, keepdims=True) - squares) / 2, -200))
    return density / density.sum(axis=1, keepdims=True)
