"""Classifying a new cohort with a fitted diagnostic model."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mixdiag.core.cautions import introduced
from mixdiag.core.errors import warn
from mixdiag.core.inputs import TableSource
from mixdiag.core.privacy import FEWEST_STUDENTS
from mixdiag.data import Layout, as_responses
from mixdiag.diagnosis import LCDMResult
from mixdiag.diagnosis.checks.diagnostic import check_new_students
from mixdiag.diagnosis.classification import Classification
from mixdiag.diagnosis.reporting.facts import exclusion_facts
from mixdiag.diagnosis.reporting.student_tables import score_table
from mixdiag.diagnosis.reporting.summary import attribute_lines
from pipelines.step import Step
from pipelines.workflows.checks import with_cohort_checks
from pipelines.workflows.evidence import with_new_writing, with_writing_findings
from pipelines.workflows.roster import known_students, with_roster


def score(
    model: LCDMResult,
    new_data: TableSource,
    *,
    covariates: Sequence[TableSource] = (),
    classes: str | None = None,
    writing: TableSource | None = None,
    use_background: bool = False,
    layout: Layout | None = None,
) -> Step:
    """Classify new students with a fitted model, into `scores/`. The parameters are those of `pipelines.score`."""
    responses = as_responses(new_data, layout, items=model.model.qmatrix, allow_absent=True, beside=[classes])
    students = model.classification(responses, students=covariates, use_background=use_background, layout=layout)
    students = with_new_writing(model, students, writing, layout)
    sample, calibration, exclusions = students.sample, model.facts(), exclusion_facts(students.sample)
    attributes = _attributes(model, students)
    cautions = [
        *exclusions["losses"],
        *students.cautions,
        *students.evidence_cautions(),
        *(introduced("From the calibration", caution) for caution in model.lasting_cautions),
    ]
    warn(*cautions)
    is_described = len(sample.ids) >= FEWEST_STUDENTS
    findings = (
        attribute_lines(attributes)
        if is_described
        else f"Fewer than {FEWEST_STUDENTS} students are not summed up. Their results are in profiles.csv."
    )
    step = Step(
        folder="scores",
        text=f"Classified {len(sample.ids):,} students; {exclusions['n_excluded']:,} left out\n\n{findings}",
        facts={
            "model": calibration["model"],
            "method": model.method,
            "averaged": model.averaged,
            "attributes": calibration["attributes"],
            "use_background": use_background,
            "n_calibration_students": model.n_students,
            "n_students": len(sample.ids),
            **exclusions,
            "cautions": cautions,
        },
        tables={
            "attributes": attributes,
            "items": model.items[["item", "attributes", "max_score"]],
            "qmatrix": model.model.qmatrix.to_table(),
        },
        student_tables={
            "profiles": students.profiles.reset_index(),
            "posterior": students.posterior_table(),
            "scores": score_table(model.model, sample, []),
            "excluded": sample.excluded,
        },
        inputs=[new_data, *covariates, layout and layout.key],
        settings={"layout": layout, "use_background": use_background},
    )
    step = with_writing_findings(step, students, writing)
    step = with_cohort_checks(step, check_new_students(model.model, sample, model.checks))
    return with_roster(step, known_students(sample, classes), classes=classes, groups=[model.model.population.groups])


def _attributes(model: LCDMResult, students: Classification) -> pd.DataFrame:
    """The cohort's own figures, among those who have a verdict."""
    qmatrix = model.model.qmatrix
    given = np.intersect1d(np.flatnonzero(students.sample.scores.max(axis=0) >= 0), model.model.steps.items)
    table = students.attribute_quality[["n_no_verdict", "classified_masters", "accuracy"]].copy()
    table.loc[model.attributes["accuracy"].isna(), "classified_masters":] = np.nan
    table.insert(0, "attribute", qmatrix.attributes)
    table.insert(1, "n_items", qmatrix.matrix[given].sum(axis=0))
    return table
