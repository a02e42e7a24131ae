"""Keeping a diagnosis honest when its Q-matrix was learned from the same students."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypedDict

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from mixdiag.data import QMatrix, Responses
from mixdiag.diagnosis import LCDMResult
from mixdiag.discovery.findings import DiscoveryFacts
from mixdiag.discovery.names import ONE_ABILITY
from mixdiag.discovery.tables import matched_columns
from mixdiag.latent.checks.report import FitStatistics
from mixdiag.latent.sample import Sample

_RESEMBLING = 0.7  # the overlap of entries that an edited copy keeps
_SAME_STUDENTS = 0.25  # the share with the same id and answers; by chance it is far smaller
_CONSISTENCY_SLOPE = 2  # consistency is about a² + (1 - a)² for an accuracy a, so it falls at most twice as fast


class Uncorrected(TypedDict):
    """What a diagnosis would claim, had its Q-matrix been written before the test; and the search's own figures."""

    aic: float
    bic: float
    profile_accuracy: float
    m2_p_value: float | None
    rmsea: float | None
    search_gain: float
    recommendation: str


class CorrectedFacts(FitStatistics):
    """The entries of a diagnosis's `summary.json` that change."""

    aic: float
    bic: float
    profile_accuracy: float
    profile_consistency: float
    learned_qmatrix: Uncorrected


class Correction(NamedTuple):
    """A diagnosis's figures, less what the search for its Q-matrix gained by chance.

    Attributes
    ----------
    attributes : DataFrame
        Its table of attributes, with accuracy, consistency and reliability corrected, and `accuracy_uncorrected`.
    facts : dict
        The corrected AIC, BIC, M2, RMSEA and accuracy of profiles. `learned_qmatrix` holds the uncorrected ones.
    cautions : list of str
        What was corrected, and what could not be.
    """

    attributes: pd.DataFrame
    facts: CorrectedFacts
    cautions: list[str]


@dataclass(frozen=True)
class Search:
    """The tables and facts that a search left, in memory or in its folder."""

    tables: Mapping[str, pd.DataFrame]
    facts: DiscoveryFacts

    @cached_property
    def _learned(self) -> pd.DataFrame:
        """Items x attributes, from the entries: users edit `qmatrix.csv` where it lies."""
        return self.tables["entries"].pivot(index="item", columns="attribute", values="needed")[
            self.facts["attributes"]
        ]

    def resembles(self, qmatrix: QMatrix) -> bool:
        """Whether this is the learned Q-matrix, perhaps renamed, reordered or edited."""
        return _matched(qmatrix, self._learned)[2] >= _RESEMBLING

    def was_given(self, qmatrix: QMatrix) -> bool:
        """Whether this is the user's own Q-matrix, which was there before the search."""
        if "given_qmatrix" not in self.tables:
            return False
        given = self.tables["given_qmatrix"].set_index("item")
        return set(given) == set(qmatrix.attributes) and _matched(qmatrix, given)[2] == 1

    def correct(self, diagnosis: LCDMResult) -> Correction:
        """An attribute that has no learned counterpart takes the largest correction."""
        facts = diagnosis.facts()
        own, learned, _ = _matched(diagnosis.model.qmatrix, self._learned)
        table = diagnosis.attributes.assign(accuracy_uncorrected=diagnosis.attributes["accuracy"])
        for column, source, slope in (
            ("accuracy", "accuracy_optimism", 1),
            ("accuracy_in_profile", "accuracy_optimism", 1),
            ("consistency", "accuracy_optimism", _CONSISTENCY_SLOPE),
            ("reliability", "reliability_optimism", 1),
        ):
            optimisms = self.tables["attributes"][source].to_numpy()
            optimism = np.full(len(table), optimisms.max())
            optimism[own] = optimisms[learned]
            table[column] = (table[column] - slope * optimism).clip(lower=0)

        gain = self.facts["search_gain"]
        of_profiles = self.facts["profile_accuracy_optimism"]
        corrected: CorrectedFacts = {
            **_with_gain(diagnosis.checks.statistics, gain, diagnosis.n_students),
            "aic": facts["aic"] + 2 * gain,
            "bic": facts["bic"] + 2 * gain,
            "profile_accuracy": float(np.maximum(facts["profile_accuracy"] - of_profiles, 0)),
            "profile_consistency": float(np.maximum(facts["profile_consistency"] - of_profiles, 0)),
            "learned_qmatrix": {
                "aic": facts["aic"],
                "bic": facts["bic"],
                "profile_accuracy": facts["profile_accuracy"],
                "m2_p_value": facts["m2_p_value"],
                "rmsea": facts["rmsea"],
                "search_gain": gain,
                "recommendation": self.facts["recommendation"],
            },
        }
        largest = np.nan_to_num(table["accuracy_uncorrected"] - table["accuracy"]).max()
        cautions = [
            "This Q-matrix is, or is close to, one that learn-q found from the same students. To allow for that, AIC, "
            f"BIC and M2 are raised by {2 * gain:,.0f}, and accuracies lowered by up to {largest:.3f}. Item fit, "
            "intervals and single students' probabilities take the Q-matrix as known; only new students can confirm it."
        ]
        if self.facts["recommendation"] == ONE_ABILITY:
            cautions.insert(0, "One ability predicts held-out students as well as this Q-matrix: report one score.")
        return Correction(table, corrected, cautions)


def _with_gain(statistics: FitStatistics, gain: float, n_students: int) -> FitStatistics:
    """As if the search had spent all its `gain` on what M2 sees, which is the most that it can have."""
    corrected = statistics.copy()
    m2, df = statistics["m2"], statistics["m2_df"]
    if m2 is None or not df:
        return corrected
    corrected["m2"] = m2 + 2 * gain
    if (p_value := statistics["m2_p_value"]) is not None:
        corrected["m2_p_value"] = min(p_value, float(chdtrc(df, m2 + 2 * gain)))
    added = (max(m2 + 2 * gain - df, 0) - max(m2 - df, 0)) / (df * n_students)
    for name in ("rmsea", "rmsea_lower", "rmsea_upper"):
        if (rmsea := statistics[name]) is not None:
            corrected[name] = float(np.sqrt(rmsea**2 + added))
    return corrected


def _matched(qmatrix: QMatrix, other: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, float]:
    return matched_columns(qmatrix.matrix, other.reindex(list(qmatrix.items), fill_value=0).to_numpy(bool))


def are_same_students(folds: pd.DataFrame, sample: Sample | Responses, items: tuple[str, ...]) -> bool:
    """Whether many of the students, whose scores are on `items`, have the same id and answers in a search's `folds`."""
    earlier = folds.set_index(folds.columns[0]).iloc[:, 1:]
    shared = np.isin(items, earlier.columns)
    rows = earlier.index.astype(str).get_indexer(sample.ids.astype(str))
    scores = earlier[list(np.array(items)[shared])].to_numpy(float, na_value=-1)
    n_same = (scores[rows[rows >= 0]] == sample.scores[rows >= 0][:, shared]).all(axis=1).sum()
    return bool(n_same >= _SAME_STUDENTS * min(len(earlier), len(rows)))
