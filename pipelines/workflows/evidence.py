"""Adding students' writing to a diagnosis, and to the scoring of a new cohort.

The text libraries are imported only once there is writing, so that a plain diagnosis does not wait for them.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, cast

from mixdiag.core.errors import InputError, option, warn
from mixdiag.core.inputs import ColumnSource, TableSource
from mixdiag.core.progress import note
from mixdiag.data import Layout
from mixdiag.diagnosis import LCDMResult
from mixdiag.diagnosis.classification import Classification
from pipelines.step import Step

if TYPE_CHECKING:
    from mixdiag.evidence.students import WithWriting
    from mixdiag.features.borrowing.sources import Sources


@dataclass(frozen=True)
class Writing:
    """The texts that `fit_lcdm` was given, if any, and the keywords of `mixdiag.WritingEvidence`."""

    texts: TableSource | None
    sources: "Sources"
    prompt: str | None
    score_column: str | None

    def added_to(self, result: LCDMResult, groups: ColumnSource | None, layout: Layout | None) -> LCDMResult:
        """`result` with verdicts that use the texts too, unless they favour one of the `groups`."""
        if self.texts is None:
            return result
        from mixdiag.evidence import WritingEvidence

        model = WritingEvidence(sources=self.sources, prompt=self.prompt, score_column=self.score_column)
        return model.fit(result, self.texts, groups=groups, layout=layout)

    def recorded_in(self, step: Step) -> Step:
        """`step` with the texts among its inputs and settings."""
        if self.texts is None:
            return step
        from mixdiag.features.borrowing.sources import source_files

        files = source_files(self.sources)
        settings = {"writing": True, "prompt": self.prompt, "score_column": self.score_column}
        return replace(step, inputs=[*step.inputs, self.texts, *files], settings={**step.settings, **settings})


def with_new_writing(
    model: LCDMResult, students: Classification, writing: TableSource | None, layout: Layout | None
) -> Classification:
    """New `students`, classified from their `writing` too if there is any."""
    if writing is None:
        if model.facts().get("verdicts_use_writing"):
            note(f"These verdicts are from the items alone. The model can also use texts: give {option('writing')}.")
        return students
    from mixdiag.evidence import WritingResult

    if not isinstance(model, WritingResult):
        raise InputError(f"This model was fitted without writing. Fit it with {option('writing')} first.")
    return model.writing.add_to(students, writing, layout)


def with_writing_findings(step: Step, students: Classification, writing: TableSource | None) -> Step:
    """`step`, which scored the `students` of `with_new_writing`, with what their writing did."""
    if writing is None:
        return step
    writers = cast("WithWriting", students)
    facts = writers.facts()
    tables = writers.tables()
    cautions = list(writers.writing_cautions())
    warn(*cautions)
    line = "Writing is not used: the verdicts are those of the items alone."
    if facts["verdicts_use_writing"]:
        line = "The verdicts also use the students' writing."
    if len(tables["writing_review"]):
        line += " A person should read the texts in writing_review.csv."
    return replace(
        step,
        text=f"{step.text}\n{line}",
        facts={**step.facts, **facts, "cautions": [*cautions, *step.facts["cautions"]]},
        student_tables={**step.student_tables, **tables},
        inputs=[*step.inputs, writing],
        settings={**step.settings, "writing": True},
    )
