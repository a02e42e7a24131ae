"""From what was read in each answer to what is known of each writer."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mixdiag.evidence.reading.reader import UNTRUSTED
from mixdiag.evidence.reading.screening import OFF_PROMPT
from mixdiag.evidence.weighing.odds import BOUND, Odds, Predictors


@dataclass(frozen=True, eq=False)
class Readings:
    """The answers that were read.

    Attributes
    ----------
    table : DataFrame
        A row for each, with the columns that `Reader.read` gives.
    n_students, n_attributes : int
        Of the diagnosis.
    """

    table: pd.DataFrame
    n_students: int
    n_attributes: int

    @classmethod
    def gather(cls, blocks: Sequence[pd.DataFrame], n_students: int, n_attributes: int) -> "Readings":
        """From the blocks of any readers."""
        columns = ["score", *_predictor_names(n_attributes), "variance", "words", "predicted_score", "expected_score"]
        types = {"student": int, "prompt": "str", "reason": "str"} | dict.fromkeys([*columns, "sd"], float)
        table = pd.concat(blocks) if blocks else pd.DataFrame()
        return cls(table.reindex(columns=list(types)).astype(types).sort_index(), n_students, n_attributes)

    @cached_property
    def _counted(self) -> pd.DataFrame:
        """A text on another subject is most likely misfiled, and says nothing either way."""
        return self.table[(self.table["reason"] != OFF_PROMPT) | self.table["score"].notna()]

    @cached_property
    def has_writing(self) -> np.ndarray:
        """Whether each student has an answer that counts."""
        return self._totals(np.ones(len(self._counted))) > 0

    @cached_property
    def is_doubted(self) -> np.ndarray:
        """Whether each student has an answer that a person must rate before the writing can raise anything."""
        return self._totals(self._counted["reason"].isin(UNTRUSTED) & self._counted["score"].isna()) > 0

    @cached_property
    def usual_writers(self) -> np.ndarray:
        """The students whose writing is not in doubt, in the answers' order, which is as good as random."""
        students = self._counted["student"].unique()
        return students[~self.is_doubted[students]]

    def predictors(self, students: np.ndarray | slice = slice(None)) -> Predictors:
        """Of these students."""
        totals = np.column_stack([self._totals(self._counted[name]) for name in _predictor_names(self.n_attributes)])
        return Predictors(values=totals[students], variance=self._totals(self._counted["variance"])[students])

    def of_answers(self) -> Predictors:
        """The same for each answer by itself."""
        values = self.table[_predictor_names(self.n_attributes)].to_numpy()
        return Predictors(values=values, variance=self.table["variance"].to_numpy())

    def evidence(self, odds: Odds, steps: np.ndarray) -> np.ndarray:
        """Students x attributes: the log-odds that writing adds, which is 0 without any. `steps` are the outcomes."""
        evidence = (odds.evidence(self.predictors()) + odds.correction(steps)).clip(-BOUND, BOUND)
        evidence[self.is_doubted] = evidence[self.is_doubted].clip(max=0)
        evidence[~self.has_writing] = 0
        return evidence

    def _totals(self, values: pd.Series | np.ndarray) -> np.ndarray:
        return np.bincount(self._counted["student"], np.asarray(values, float), self.n_students)


def _predictor_names(n_attributes: int) -> list[str]:
    return ["length", "rating", "surprise", *(f"wording_{k}" for k in range(n_attributes))]
