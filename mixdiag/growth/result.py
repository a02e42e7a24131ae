"""A fitted transition model."""

from dataclasses import dataclass
from typing import ClassVar

import pandas as pd

from mixdiag.core.errors import warn
from mixdiag.core.inputs import TableSource, TableSources
from mixdiag.core.results import Result, students_needed
from mixdiag.core.saving import confidential, saved
from mixdiag.data import Layout, Responses
from mixdiag.growth.parameters import StudentPaths, TransitionModel
from mixdiag.growth.reporting.summary import GrowthFacts, summary


@saved("growth.result")
@dataclass(frozen=True, kw_only=True, eq=False)
class TDCMResult(Result):
    """Mastery over time. `tables()` has every table, those by group too.

    Attributes
    ----------
    model : TransitionModel
        What gives students their paths.
    found_tables : dict of DataFrame
        What `tables` returns.
    found_facts : dict
        What `facts` returns.
    students : StudentPaths or None
        The students of the fit. A saved model has none.
    """

    kind: ClassVar[str] = "growth"

    model: TransitionModel
    found_tables: dict[str, pd.DataFrame]
    found_facts: GrowthFacts
    students: StudentPaths | None = confidential()

    @property
    def log_likelihood(self) -> float:
        """At the estimates, without any prior."""
        return self.found_facts["log_likelihood"]

    @property
    def mastery(self) -> pd.DataFrame:
        """The share who master, by attribute and occasion."""
        return self.found_tables["mastery"]

    @property
    def changes(self) -> pd.DataFrame:
        """The change of that share, with intervals and tests."""
        return self.found_tables["changes"]

    @property
    def transitions(self) -> pd.DataFrame:
        """The chances of gaining, keeping and losing each attribute."""
        return self.found_tables["transitions"]

    @property
    def invariance(self) -> pd.DataFrame:
        """For each item, the test that it works alike on all occasions."""
        return self.found_tables["invariance"]

    @property
    def profiles(self) -> pd.DataFrame:
        """Each student's mastery on each occasion."""
        return students_needed(self.students, "profiles").profiles

    def classify(
        self, responses: TableSource | Responses, *, students: TableSources | None = None, layout: Layout | None = None
    ) -> StudentPaths:
        """The paths of new students, without fitting anything.

        Parameters
        ----------
        responses : path, table or Responses
            A row for each student and occasion, with the occasions named as in the fit. Some may be yet to come.
        students : path, table or sequence of them, optional
            Further tables about the students.
        layout : Layout, optional
            How to read the files.

        Returns
        -------
        StudentPaths
            With the tables `profiles` and `changes`.
        """
        paths = StudentPaths(self.model, self.model.read(responses, students, layout))
        warn(*paths.unused_answers())
        return paths

    def summary(self) -> str:
        return summary(self.found_tables, self.found_facts)

    def facts(self) -> GrowthFacts:
        return self.found_facts.copy()

    def tables(self) -> dict[str, pd.DataFrame]:
        return dict(self.found_tables)

    def student_tables(self) -> dict[str, pd.DataFrame]:
        return {} if self.students is None else self.students.tables()
