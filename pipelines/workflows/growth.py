"""Following mastery over time: fitting a transition model, and giving new students their paths."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Unpack

from mixdiag.core.arguments import as_list
from mixdiag.core.cautions import introduced
from mixdiag.core.errors import InputError, option
from mixdiag.core.inputs import ColumnSource, TableSource, TableSources
from mixdiag.core.privacy import rare_items
from mixdiag.core.results import DEFAULT_SEED, students_needed
from mixdiag.data import Layout, QMatrix, Responses
from mixdiag.diagnosis.reporting.facts import exclusion_facts
from mixdiag.growth import TDCM, TDCMResult
from mixdiag.latent.survey_options import SurveyOptions, shows_survey_options, survey_settings
from pipelines.step import Step, requested
from pipelines.workflows.discovery import with_search_noted
from pipelines.workflows.roster import with_roster


@shows_survey_options
def fit_growth(
    responses: TableSource | Responses = "responses.csv",
    qmatrix: TableSource | QMatrix = "qmatrix.csv",
    *,
    time: str = "time",
    times: str | Sequence[str] | None = None,
    groups: ColumnSource | None = None,
    use_background: bool = False,
    classes: str | None = None,
    students: TableSources = (),
    model: str | Mapping[str, str] = TDCM.model,
    order: int | None = None,
    structure: str = TDCM.structure,
    free: str | Sequence[str] = (),
    starts: int | None = None,
    tolerance: float = TDCM.tolerance,
    max_iterations: int = TDCM.max_iterations,
    layout: Layout | None = None,
    seed: int = DEFAULT_SEED,
    **survey: Unpack[SurveyOptions[ColumnSource]],
) -> Step:
    """Follow mastery over two or more occasions. The step writes `growth/`.

    Parameters
    ----------
    responses, qmatrix : file or table
        The scores, with a row for each student and occasion; and the attributes of each item.
    time, times, groups, use_background, students
        The occasions and what is known of the students, as for `mixdiag.TDCM.fit`.
    classes : str, optional
        The column of school classes, each of which gets a page of its own. A student belongs to the latest.
    model, order, structure, free, starts, tolerance, max_iterations
        As for `mixdiag.TDCM`.
    layout : Layout, optional
        How to read the files, where that is ambiguous.
    seed : int, default 0
        The random seed.

    Returns
    -------
    Step
    """
    specification = TDCM(
        qmatrix,
        model=model,
        order=order,
        structure=structure,
        free=free,
        starts=starts,
        tolerance=tolerance,
        max_iterations=max_iterations,
    )
    result = specification.fit(
        responses,
        time=time,
        times=times,
        groups=groups,
        use_background=use_background,
        students=students,
        layout=layout,
        seed=seed,
        **survey,
    )
    qmatrix_read, panel = result.model.design.qmatrix, students_needed(result.students, "students").panel
    step = Step.of(
        result,
        facts={**result.facts(), "rare_items": rare_items(qmatrix_read.items, panel.scores.max(axis=0))},
        inputs=[responses, qmatrix, *as_list(students), layout and layout.key],
        settings={field.name: getattr(specification, field.name) for field in fields(TDCM) if field.kw_only}
        | {"time": time, "times": result.facts()["times"], "layout": layout}
        | requested(groups=groups, use_background=use_background, classes=classes)
        | survey_settings(survey),
        seed=seed,
    )
    step = with_search_noted(step, qmatrix_read, [qmatrix, responses])
    return with_roster(step, panel.columns, classes=classes, groups=[groups])


def score(
    model: TDCMResult,
    new_data: TableSource,
    *,
    covariates: Sequence[TableSource] = (),
    classes: str | None = None,
    use_background: bool = False,
    layout: Layout | None = None,
) -> Step:
    """Give new students their paths, into `scores/`. The parameters are those of `pipelines.score`."""
    calibration = model.facts()
    if use_background != calibration["use_background"]:
        raise InputError(
            f"This model was fitted with{'out' * use_background} {option('use_background', True)}, and scores only so. "
            "Do the same here, or fit it again."
        )
    paths = model.classify(new_data, students=covariates, layout=layout)
    sample, exclusions = paths.panel.sample, exclusion_facts(paths.panel.sample)
    cautions = [*exclusions["losses"], *paths.unused_answers()]
    step = Step(
        folder="scores",
        text=f"Followed {len(sample.ids):,} students; {exclusions['n_excluded']:,} left out. "
        "Their paths are in profiles.csv and student_changes.csv.",
        facts={
            "model": calibration["model"],
            "attributes": calibration["attributes"],
            "times": calibration["times"],
            "use_background": use_background,
            "n_calibration_students": calibration["n_students"],
            "n_students": len(sample.ids),
            **exclusions,
            "cautions": [
                *cautions,
                *(introduced("From the calibration", caution) for caution in calibration["cautions"]),
            ],
        },
        tables={"qmatrix": model.tables()["qmatrix"]},
        student_tables=paths.tables(),
        settings={"layout": layout, "use_background": use_background},
    )
    return with_roster(step, paths.panel.columns, classes=classes, groups=[calibration["groups"]])
