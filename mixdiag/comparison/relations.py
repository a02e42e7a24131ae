"""How IRT abilities and item parameters relate to a diagnosis of the same responses."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from mixdiag.core.privacy import FEWEST_STUDENTS
from mixdiag.diagnosis import LCDMResult
from mixdiag.diagnosis.profiles import profile_labels
from mixdiag.irt import IRTResult

_QUANTILES = {"p05": 0.05, "q1": 0.25, "median": 0.5, "q3": 0.75, "p95": 0.95}
_ITEM_FACTS = ("hit", "guess", "gap", "mastery_rate")


def tables(diagnosis: LCDMResult, scales: Mapping[str, IRTResult]) -> dict[str, pd.DataFrame]:
    """Students are grouped by their verdicts. One who lacks a verdict on some attribute is in no group."""
    # Posterior draws would take longer than all the fits. Only in small samples do they change many verdicts.
    profiles = (diagnosis if diagnosis.method == "bayes" else replace(diagnosis, averaged=0.0)).profiles
    weights = diagnosis.students.sample.student_weights()
    verdicts = profiles[list(diagnosis.model.qmatrix.attributes)].astype(float)
    n_skills = verdicts.sum(axis=1, skipna=False)
    patterns, pattern = np.unique(verdicts.to_numpy() == 1, axis=0, return_inverse=True)
    profile = pd.Series(np.array(profile_labels(patterns))[pattern.ravel()], profiles.index, name="profile")
    abilities = {name: scale.abilities["ability"].reindex(profiles.index).to_numpy() for name, scale in scales.items()}
    items = _item_table(diagnosis, scales)
    correlations = [
        *(
            (name, "ability", "number_of_skills", _correlation(own, n_skills.to_numpy(), weights))
            for name, own in abilities.items()
        ),
        *_item_correlations(items, scales),
    ]
    return {
        "ability_by_profile": _spread(abilities, profile.where(n_skills.notna()), weights),
        "ability_by_number_of_skills": _spread(abilities, n_skills.astype("Int64").rename("n_skills"), weights),
        "items": items.reset_index(),
        "correlations": pd.DataFrame(correlations, columns=["model", "quantity", "against", "correlation"]),
    }


def _spread(abilities: Mapping[str, np.ndarray], groups: pd.Series, weights: np.ndarray) -> pd.DataFrame:
    """The distribution of each model's abilities within each group of students, but for groups of under 10."""
    rows = []
    by_label = groups.groupby(groups.array).indices
    members = sorted((label, positions) for label, positions in by_label.items() if len(positions) >= FEWEST_STUDENTS)
    for model, values in abilities.items():
        for label, positions in members:
            own, own_weights = values[positions], weights[positions]
            mean = np.average(own, weights=own_weights)
            sd = np.sqrt(np.average((own - mean) ** 2, weights=own_weights))
            quantiles = np.quantile(own, list(_QUANTILES.values()), weights=own_weights, method="inverted_cdf")
            rows.append((model, label, len(own), mean, sd, *quantiles))
    return pd.DataFrame(rows, columns=["model", groups.name, "n", "mean", "sd", *_QUANTILES])


def _item_table(diagnosis: LCDMResult, scales: Mapping[str, IRTResult]) -> pd.DataFrame:
    """An item's mastery rate is the share of students who have every attribute that it requires."""
    model, own = diagnosis.model, diagnosis.items.set_index("item")
    qmatrix = model.qmatrix
    rates = [model.proportions @ model.patterns[:, row].all(axis=1) for row in qmatrix.matrix]
    table = pd.DataFrame(
        {"hit": 1 - own["slip"], "guess": own["guess"], "gap": own["discrimination"], "mastery_rate": rates}
    )
    table[own["status"] == "undetermined"] = np.nan
    is_undetermined = np.isin(qmatrix.attributes, list(diagnosis.undetermined))
    table.loc[qmatrix.matrix[:, is_undetermined].any(axis=1), "mastery_rate"] = np.nan
    for name, scale in scales.items():
        table = table.join(scale.estimates[_reported(scale)].add_prefix(f"{name}_"))
    return own[["attributes"]].join(table)


def _reported(scale: IRTResult) -> list[str]:
    if scale.model in ("rasch", "pcm"):
        return ["difficulty"]
    return ["difficulty", "discrimination", "guessing"] if scale.model == "3pl" else ["difficulty", "discrimination"]


def _item_correlations(items: pd.DataFrame, scales: Mapping[str, IRTResult]) -> Iterator[tuple[str, str, str, float]]:
    for name, scale in scales.items():
        for quantity in _reported(scale):
            for fact in _ITEM_FACTS:
                pair = items[[f"{name}_{quantity}", fact]].to_numpy(float).T
                yield name, quantity, fact, _correlation(pair[0], pair[1], np.ones(len(items)))


def _correlation(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> float:
    """Pearson's, over the pairs that are known; NaN unless there are three, and both vary."""
    known = np.isfinite(first) & np.isfinite(second)
    if known.sum() < 3 or min(np.ptp(first[known]), np.ptp(second[known])) < 1e-9:
        return np.nan
    covariance = np.cov(first[known], second[known], aweights=weights[known])
    return float(covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1]))
