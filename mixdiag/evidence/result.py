"""A diagnosis whose verdicts also use the students' writing."""

from dataclasses import dataclass
from typing import cast

import pandas as pd

from mixdiag.core.errors import warn
from mixdiag.core.inputs import TableSource, TableSources
from mixdiag.core.saving import confidential, saved
from mixdiag.data import Layout, Responses, Texts
from mixdiag.diagnosis import LCDMResult
from mixdiag.diagnosis.profiles import profile_labels
from mixdiag.diagnosis.reporting.facts import LCDMFacts
from mixdiag.evidence.findings import summary_lines
from mixdiag.evidence.parameters import WritingModel
from mixdiag.evidence.students import WithWriting, WriterFacts


class WritingFacts(WriterFacts):
    """The entries that writing adds to `summary.json`."""

    writing_status: dict[str, str]
    writing_bound: float
    writing_groups: str | None
    n_texts_also_items: int
    n_writers_without_responses: int
    writing_cautions: list[str]


class DiagnosisAndWritingFacts(LCDMFacts, WritingFacts):
    """All of them."""


@saved("evidence.result")
@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class WritingResult(LCDMResult):
    """An `LCDMResult` whose `profiles` and `posterior` also use writing.

    All else is from the items alone: the parameters, the mastery rates, the checks, and `mastery`, on which effects
    on topics rest.

    Attributes
    ----------
    profiles : DataFrame
        As without writing, and then `p_<name>_items`, `<name>_items` and `used_writing`.
    gain : DataFrame
        By attribute, what writing gained, or why it is not used.
    writing : WritingModel
        What weighs new students' texts.
    writing_tables : dict of DataFrame
        `writing_gain` and `writing_patterns`, and where they apply `writing_fairness` and `writing_agreement`.
    writing_facts : dict
        What writing adds to `facts()`.
    writers : WithWriting or None
        The students with their writing. A saved model has none, also when its students' scores are put back.

    See Also
    --------
    WritingEvidence : The model, with an example.
    """

    writing: WritingModel
    writing_tables: dict[str, pd.DataFrame]
    writing_facts: WritingFacts
    writers: WithWriting | None = confidential()

    @property
    def gain(self) -> pd.DataFrame:
        """By attribute: accuracy with and without writing, and the gain on held-out responses."""
        return self.writing_tables["writing_gain"]

    @property
    def profiles(self) -> pd.DataFrame:
        """By id: each attribute's probability and verdict, with writing and from the items alone."""
        return (self.writers or self.students).profiles

    @property
    def posterior(self) -> pd.DataFrame:
        """By id, the probability of each class."""
        students = self.writers or self.students
        return pd.DataFrame(students.posterior(), students.sample.ids, profile_labels(self.model.patterns))

    def classify(
        self,
        responses: TableSource | Responses,
        *,
        writing: TableSource | Texts | None = None,
        students: TableSources | None = None,
        use_background: bool = False,
        layout: Layout | None = None,
    ) -> pd.DataFrame:
        """Diagnose new students.

        Parameters
        ----------
        responses, students, use_background, layout
            As for `LCDMResult.classify`.
        writing : path, table or Texts, optional
            Their answers to the same prompts. Without them, the items alone count.

        Returns
        -------
        DataFrame
            As `profiles`.
        """
        if writing is None:
            return super().classify(responses, students=students, use_background=use_background, layout=layout)
        by_items = self.classification(responses, students=students, use_background=use_background, layout=layout)
        classified = self.writing.add_to(by_items, writing, layout)
        warn(*classified.cautions, *classified.evidence_cautions(), *classified.writing_cautions())
        return classified.profiles

    def tables(self) -> dict[str, pd.DataFrame]:
        return super().tables() | self.writing_tables

    def student_tables(self) -> dict[str, pd.DataFrame]:
        if self.writers is None:
            return super().student_tables()
        return super().student_tables() | {"posterior": self.writers.posterior_table(), **self.writers.tables()}

    def facts(self) -> DiagnosisAndWritingFacts:
        facts = super().facts()
        cautions = [*self.writing_facts["writing_cautions"], *facts["cautions"]]
        return cast(DiagnosisAndWritingFacts, {**facts, **self.writing_facts, "cautions": cautions})

    def summary(self) -> str:
        facts = self.writing_facts
        lines = summary_lines(self.writing_tables, facts["n_writers"], facts["n_texts_listed"])
        return "\n".join([super().summary(), "", *lines])

    def __repr__(self) -> str:
        return f"<WritingResult: {self.n_students:,} students, {self.writing_facts['n_writers']:,} with writing>"
