"""Keeping a diagnosis honest when its Q-matrix was learned from the same students."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypedDict

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from mixdiag.core.cautions import Caution, Concern
from mixdiag.data import QMatrix, Responses
from mixdiag.diagnosis import LCDMResult
from mixdiag.discovery.averaging import averaged
from mixdiag.discovery.findings import DiscoveryFacts
from mixdiag.discovery.names import ONE_ABILITY
from mixdiag.discovery.resampling import Resamples
from mixdiag.discovery.tables import matched_columns
from mixdiag.latent.checks.report import FitStatistics
from mixdiag.latent.sample import Sample

_RESEMBLING = 0.7  # the overlap of entries that an edited copy keeps
_SAME_STUDENTS = 0.25  # the share with the same id and answers; by chance it is far smaller


class Uncorrected(TypedDict):
    """What a diagnosis would claim, had its Q-matrix been written before the test; and the search's own figures."""

    aic: float
    bic: float
    m2_p_value: float | None
    rmsea: float | None
    search_gain: float
    recommendation: str


class CorrectedFacts(FitStatistics):
    """The entries of a diagnosis's `summary.json` that change."""

    aic: float
    bic: float
    learned_qmatrix: Uncorrected


class Correction(NamedTuple):
    """A diagnosis that allows for the search behind its Q-matrix.

    Attributes
    ----------
    diagnosis : LCDMResult
        The same estimates. Students' probabilities, and with them accuracy, consistency and reliability, are averaged
        over the Q-matrices of the resamples. So are those of students whom it classifies later.
    facts : dict
        AIC, BIC, M2 and RMSEA, less what the search gained by chance. `learned_qmatrix` holds the uncorrected ones.
    cautions : list of str
        What was corrected, and what could not be.
    """

    diagnosis: LCDMResult
    facts: CorrectedFacts
    cautions: list[str]


@dataclass(frozen=True)
class Search:
    """What a search left for a later diagnosis."""

    tables: Mapping[str, pd.DataFrame]
    facts: DiscoveryFacts
    resamples: Resamples

    @cached_property
    def _learned(self) -> pd.DataFrame:
        """Items x attributes, from the entries: users edit `qmatrix.csv` where it lies."""
        needed = self.tables["entries"].pivot(index="item", columns="attribute", values="needed")
        return needed[self.facts["attributes"]]

    def resembles(self, qmatrix: QMatrix) -> bool:
        """Whether this is the learned Q-matrix, perhaps renamed, reordered or edited."""
        return _matched(qmatrix, self._learned)[2] >= _RESEMBLING

    def was_given(self, qmatrix: QMatrix) -> bool:
        """Whether this is the user's own Q-matrix, which was there before the search."""
        if "given_qmatrix" not in self.tables:
            return False
        given = self.tables["given_qmatrix"].set_index("item")
        return set(given) == set(qmatrix.attributes) and _matched(qmatrix, given)[2] == 1

    def averaged(self, diagnosis: LCDMResult) -> LCDMResult:
        """`diagnosis`, with students' probabilities that allow for the doubt about its Q-matrix."""
        return averaged(diagnosis, self._learned, self.resamples)

    def corrected_fit(self, diagnosis: LCDMResult) -> CorrectedFacts:
        """The figures of fit, less what the search gained by chance."""
        statistics = diagnosis.checks.statistics
        gain = self.facts["search_gain"]
        return {
            **_with_gain(statistics, gain, diagnosis.n_students),
            "aic": diagnosis.aic + 2 * gain,
            "bic": diagnosis.bic + 2 * gain,
            "learned_qmatrix": {
                "aic": diagnosis.aic,
                "bic": diagnosis.bic,
                "m2_p_value": statistics["m2_p_value"],
                "rmsea": statistics["rmsea"],
                "search_gain": gain,
                "recommendation": self.facts["recommendation"],
            },
        }

    def cautions(self) -> Iterator[str]:
        """For a diagnosis of the same students."""
        if self.facts["recommendation"] == ONE_ABILITY:
            advice = "One ability predicts held-out students as well as this Q-matrix: report one score."
            yield Caution(Concern.WRONG_MODEL, advice)
        yield (
            "This Q-matrix is, or is close to, one that learn-q found from the same students. So AIC, BIC and M2 are "
            f"raised by {2 * self.facts['search_gain']:,.0f}, and students' probabilities and their accuracy allow for "
            "the Q-matrices that resampled students gave. Item fit and intervals take the Q-matrix as known."
        )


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
