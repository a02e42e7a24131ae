"""Whether writing gives a group more evidence than others of equal mastery get."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from mixdiag.evidence.weighing.odds import Calibration
from mixdiag.stats.significance import adjusted, t_test

FEWEST_IN_GROUP = 30
COLUMNS = ("attribute", "evidence", "group", "reference", "n_students", "difference", "se")

_LEAST_DIFFERENCE = 0.15  # in log-odds: under 4 points of probability for anyone
_LEVEL = 0.05


def fairness_table(
    data: Calibration,
    evidence: Mapping[tuple[str, str], np.ndarray],
    groups: pd.Series,
    clusters: np.ndarray | None,
) -> pd.DataFrame:
    """Compare each group with the largest.

    Matching on the items' probabilities would blame writing for any true difference between the groups, since those
    probabilities are shrunk towards the common mean. So the match is on an unbiased measure of mastery.

    Parameters
    ----------
    data : Calibration
        The writers.
    evidence : mapping
        The log-odds of each writer, by attribute and by the part of the writing that gives them.
    groups : Series
        Each writer's group. Blanks and groups of under 30 are left out.
    clusters : ndarray, optional
        Each writer's school or class.

    Returns
    -------
    DataFrame
        The `difference` in log-odds at equal mastery, its test, and whether it `is_unfair`.
    """
    labels = groups.convert_dtypes().astype("str").to_numpy(object)
    sizes = pd.Series(labels[groups.notna().to_numpy()]).value_counts().sort_index()
    names: Sequence[str] = list(sizes[sizes >= FEWEST_IN_GROUP].sort_values(ascending=False, kind="stable").index)
    units = np.arange(len(labels)) if clusters is None else pd.factorize(clusters)[0]
    n_units = units.max(initial=0) + 1
    rows = []
    for (attribute, part), log_odds in evidence.items():
        residuals = _beyond_mastery(data, log_odds)
        means = {name: _mean(residuals, data.weights * (labels == name), units) for name in names}
        for name in names[1:]:
            difference = means[name][0] - means[names[0]][0]
            influence = means[name][1] - means[names[0]][1]
            se = np.sqrt(np.sum(influence**2) * n_units / max(n_units - 1, 1))
            rows.append((attribute, part, name, names[0], sizes[name], difference, se))
    table = pd.DataFrame(rows, columns=COLUMNS).astype({"difference": float, "se": float})
    table = table.assign(**t_test(table["difference"].to_numpy(), table["se"].to_numpy(), max(n_units - 1, 1)))
    table["p_adjusted"] = adjusted(table["p_value"])
    return table.assign(is_unfair=(table["p_adjusted"] < _LEVEL) & (table["difference"].abs() >= _LEAST_DIFFERENCE))


def _beyond_mastery(data: Calibration, log_odds: np.ndarray) -> np.ndarray:
    """`log_odds` less what the writers' true mastery accounts for, plus noise that has mean 0 in every group."""
    shares = data.weights / data.weights.sum()
    probabilities = data.posterior @ data.patterns
    probabilities = probabilities - shares @ probabilities
    of_mastery = np.atleast_2d(np.cov(data.patterns.T, aweights=shares @ data.posterior, ddof=0))
    inverse = np.linalg.pinv(probabilities.T * shares @ probabilities, rcond=1e-6)
    effects = inverse @ (probabilities.T * shares @ log_odds)  # of true mastery, by regression calibration
    return log_odds - probabilities @ inverse @ of_mastery @ effects


def _mean(values: np.ndarray, weights: np.ndarray, units: np.ndarray) -> tuple[float, np.ndarray]:
    """A weighted mean, and each unit's influence on it."""
    shares = weights / weights.sum()
    mean = float(shares @ values)
    return mean, np.bincount(units, shares * (values - mean))
