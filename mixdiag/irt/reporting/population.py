"""The tables about groups, forms and covariates.

Each estimate describes all of the students that it names, whichever forms they took.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from mixdiag.irt.distribution import AbilityModel
from mixdiag.latent.sample import Sample
from mixdiag.stats.significance import adjusted, t_test
from mixdiag.stats.survey import TRACE_WEIGHT


class _Quantities(NamedTuple):
    estimates: np.ndarray
    gradients: np.ndarray  # (quantities, the ability's values)
    loadings: np.ndarray  # (quantities, rows): what a row's mean adds, for each share of the weight
    residuals: np.ndarray  # (rows,): each row's mean, less what the terms predict


def _regression(terms: np.ndarray, contrasts: np.ndarray, abilities: AbilityModel, values: np.ndarray) -> _Quantities:
    """`contrasts` of the coefficients with which `terms` (rows, terms) predict the mean ability."""
    means = abilities.moments(values)[0]
    shares = abilities.shares
    orthonormal, triangle = np.linalg.qr(terms * np.sqrt(shares)[:, None])
    to_coefficients = np.linalg.solve(triangle, orthonormal.T / np.sqrt(shares))
    loadings = contrasts @ to_coefficients
    gradients = np.pad(loadings * shares @ abilities.for_means, [(0, 0), (0, abilities.for_sds.shape[1])])
    residuals = means - terms @ (to_coefficients @ (shares * means))
    return _Quantities(loadings @ (shares * means), gradients, loadings, residuals)


def _spreads(members: np.ndarray, abilities: AbilityModel, values: np.ndarray) -> _Quantities:
    """The standard deviation of each group; `members` is (rows, groups)."""
    means, sds = abilities.moments(values)
    shares = members.T * abilities.shares / (abilities.shares @ members)[:, None]
    deviations = means - (shares @ means)[:, None]
    spreads = np.sqrt((shares * (sds**2 + deviations**2)).sum(axis=1))
    gradients = np.hstack([shares * deviations @ abilities.for_means, shares * sds**2 @ abilities.for_sds])
    return _Quantities(spreads, gradients / spreads[:, None], shares / abilities.shares, np.zeros(len(means)))


@dataclass(frozen=True, eq=False)
class PopulationTables:
    """From the ability's `values` and their `covariance`, or their `replicates`."""

    abilities: AbilityModel
    values: np.ndarray
    covariance: np.ndarray
    replicates: Sequence[np.ndarray]
    sample: Sample

    def groups(self, variable: str, names: Sequence[str], codes: np.ndarray) -> dict[str, pd.DataFrame]:
        """`groups` and `group_differences`, for students whose groups are `codes`."""
        each = np.eye(len(names))
        members = each[codes[self._examples]]
        reference = self.abilities.reference
        is_origin = reference is not None and np.array_equal(reference, members[:, 0] == 1)
        means = self._table(partial(_regression, members, each - each[0] * is_origin))
        spreads = self._table(partial(_spreads, members))
        described = {"variable": variable, "group": names, "n_students": np.bincount(codes)}
        groups = pd.DataFrame(described).assign(
            mean=means["estimate"], **means[["se", "lower", "upper"]], sd=spreads["estimate"], sd_se=spreads["se"]
        )
        if len(names) == 1:
            return {"groups": groups}
        differences = self._table(partial(_regression, members, each[1:] - each[0]))
        differences = differences.rename(columns={"estimate": "difference"})
        compared = pd.DataFrame({"variable": variable, "group": names[1:], "reference": names[0]})
        differences = compared.join(differences).assign(p_adjusted=adjusted(differences["p_value"]))
        return {"groups": groups, "group_differences": differences}

    def covariate_effects(self, terms: Sequence[str]) -> pd.DataFrame:
        """The regression of ability on the design, whose columns are `terms`; the intercept is left out."""
        design = self.sample.design[np.asarray(self.sample.rows)[self._examples]]
        table = self._table(partial(_regression, design, np.eye(len(terms))[1:]))
        table.insert(0, "term", terms[1:])
        return table.assign(p_adjusted=adjusted(table["p_value"]))

    @cached_property
    def _examples(self) -> np.ndarray:
        """A student in each row."""
        return np.unique(self.abilities.rows, return_index=True)[1]

    def _table(self, quantities: Callable[[AbilityModel, np.ndarray], _Quantities]) -> pd.DataFrame:
        rows = self.abilities.rows
        survey = self.sample.survey
        weights = self.sample.student_weights()
        estimates, gradients, loadings, residuals = quantities(self.abilities, self.values)
        if survey.replicates is not None:
            models = (self.abilities.reweighted(weights * own + TRACE_WEIGHT) for own in survey.replicates.factors.T)
            again = [quantities(*at).estimates for at in zip(models, self.replicates, strict=True)]
            variances = survey.replicates.variance(np.array(again) - estimates).diagonal()
        else:
            # Which forms a group happened to take is sampled too.
            of_mixture = survey.totals(weights / len(rows), rows, diagonal=True)
            variances = np.einsum("qv,qv->q", gradients @ self.covariance, gradients)
            variances = variances + of_mixture.variance([of_mixture.part(loadings.T * residuals[:, None])])
        errors, freedom = np.full((2, len(estimates)), np.nan)
        for quantity in np.flatnonzero(variances > 1e-14):  # what sets the scale has no error
            factor, freedom[quantity] = survey.adjustment(loadings[quantity, rows] * weights)
            errors[quantity] = factor * np.sqrt(variances[quantity])
        columns = {"estimate": estimates, "se": errors, **t_test(estimates, errors, freedom)}
        return pd.DataFrame(columns)[["estimate", "se", "lower", "upper", "p_value"]]


def population_lines(tables: dict[str, pd.DataFrame]) -> list[str]:
    """The groups and the effects among `tables`, as the terminal shows them."""
    shown = {"groups": ["group", "n_students", "mean", "se", "sd"], "covariate_effects": ["term", "estimate", "se"]}
    return [
        "\n" + tables[name][columns].to_string(index=False, float_format="{:z.3f}".format, na_rep="-")
        for name, columns in shown.items()
        if name in tables
    ]
