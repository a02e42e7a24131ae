"""A learned Q-matrix."""

from dataclasses import dataclass
from typing import ClassVar

import pandas as pd

from mixdiag.core.errors import InputError
from mixdiag.core.results import Result
from mixdiag.core.saving import confidential, saved
from mixdiag.data import QMatrix
from mixdiag.diagnosis import LCDMResult
from mixdiag.discovery.correction import Correction, Search
from mixdiag.discovery.findings import DiscoveryFacts, summary
from mixdiag.discovery.names import FOLDER
from mixdiag.discovery.resampling import Resamples


@saved("discovery.result")
@dataclass(frozen=True, kw_only=True, eq=False)
class QLearnerResult(Result):
    """A proposed Q-matrix, and how far it can be trusted.

    Attributes
    ----------
    qmatrix : QMatrix
        The proposal, which `LCDM` takes.
    found_tables : dict of DataFrame
        What `tables` returns.
    found_facts : dict
        What `facts` returns.
    resamples : Resamples
        How the models of resampled students differ from the proposal's.
    labels : DataFrame or None
        With stems: each attribute's suggested label, and its items to read. It gives the test away, so it is in no
        table and is never saved.
    students : dict of DataFrame, or None
        What `student_tables` returns: `folds`, with each student's scores, and `excluded`. A saved result has none.
    """

    kind: ClassVar[str] = FOLDER

    qmatrix: QMatrix
    found_tables: dict[str, pd.DataFrame]
    found_facts: DiscoveryFacts
    resamples: Resamples
    labels: pd.DataFrame | None = confidential()
    students: dict[str, pd.DataFrame] | None = confidential()

    @property
    def n_attributes(self) -> int:
        """Of `qmatrix`, also where one ability is recommended."""
        return len(self.qmatrix.attributes)

    @property
    def recommendation(self) -> str:
        """What to go on with: "one ability", "given" (your own Q-matrix) or "learned"."""
        return self.found_facts["recommendation"]

    @property
    def entries(self) -> pd.DataFrame:
        """For each item and attribute: whether it is needed, its stability over resamples, and its effect."""
        return self.found_tables["entries"]

    @property
    def attributes(self) -> pd.DataFrame:
        """Each attribute's items, mastery rate and stability."""
        return self.found_tables["attributes"]

    @property
    def comparison(self) -> pd.DataFrame:
        """The log-likelihood of held-out students under the learned Q-matrix and its rivals."""
        return self.found_tables["comparison"]

    @property
    def search(self) -> Search:
        """What a later diagnosis needs to know."""
        return Search(self.found_tables, self.found_facts, self.resamples)

    def corrected(self, diagnosis: LCDMResult) -> Correction:
        """A diagnosis of the same students that allows for the search, and overstates neither fit nor accuracy.

        Parameters
        ----------
        diagnosis : LCDMResult
            A fit with `qmatrix`, or with an edited copy of it.

        Returns
        -------
        Correction
            With the `diagnosis`, and the `facts` of its fit.
        """
        search = self.search
        if not search.resembles(diagnosis.model.qmatrix):
            raise InputError(
                "This diagnosis has another Q-matrix than the learned one, so there is nothing to correct."
            )
        return Correction(search.averaged(diagnosis), search.corrected_fit(diagnosis), list(search.cautions()))

    def summary(self) -> str:
        return summary(self.found_tables, self.found_facts, self.labels)

    def facts(self) -> DiscoveryFacts:
        return self.found_facts.copy()

    def tables(self) -> dict[str, pd.DataFrame]:
        return dict(self.found_tables)

    def student_tables(self) -> dict[str, pd.DataFrame]:
        return dict(self.students or {})
