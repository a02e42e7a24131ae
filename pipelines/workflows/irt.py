"""Fitting an item response model, and scoring new students with one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

from mixdiag.core.arguments import as_list
from mixdiag.core.errors import InputError, option, warn
from mixdiag.core.inputs import ColumnSource, TableSource, TableSources
from mixdiag.core.results import DEFAULT_SEED, students_needed
from mixdiag.data import Layout, as_qmatrix, as_responses, losses
from mixdiag.irt import IRT, IRTResult
from mixdiag.latent.sample import named_columns
from mixdiag.latent.survey_options import (
    SurveyOptions,
    check_survey_options,
    shows_survey_options,
    survey_columns,
    survey_settings,
)
from pipelines.step import Step, requested
from pipelines.workflows.checks import with_cohort_checks, with_dif, with_options
from pipelines.workflows.roster import with_roster


@shows_survey_options
def fit_irt(
    responses: TableSource = "responses.csv",
    *,
    model: str = "rasch",
    method: str = "marginal",
    qmatrix: TableSource | None = None,
    fixed: IRTResult | TableSource | None = None,
    equivalent_forms: bool = False,
    groups: ColumnSource | None = None,
    covariates: TableSources = (),
    formula: str | None = None,
    use_background: bool = False,
    plausible_values: int | None = None,
    counts: ColumnSource | None = None,
    dif: ColumnSource | None = None,
    students: TableSources = (),
    layout: Layout | None = None,
    seed: int | None = DEFAULT_SEED,
    **survey: Unpack[SurveyOptions[ColumnSource]],
) -> Step:
    """Fit an item response model, check it, and estimate abilities. The step writes `irt/`.

    Parameters
    ----------
    responses : file or table
        Scores, students by items.
    model, method, fixed, equivalent_forms
        See `mixdiag.IRT`.
    qmatrix : file or table, optional
        It only says which columns are items.
    groups, covariates, formula, use_background, counts, students, layout
        See `mixdiag.IRT.fit`.
    plausible_values : int, optional
        How many to draw for each student.
    dif : str or Series, optional
        Test each item for differences between these groups.
    seed : int, default 0
        Of the plausible values. Nothing else is random.

    Returns
    -------
    Step
    """
    check_survey_options(survey)
    specification = IRT(model, method=method, fixed=fixed, equivalent_forms=equivalent_forms)
    beside = named_columns(*survey_columns(survey), counts, groups, dif, formula=formula)
    items = None if qmatrix is None else as_qmatrix(qmatrix, layout).items
    read = as_responses(responses, layout, items=items, beside=beside)
    result = specification.fit(
        read,
        groups=groups,
        covariates=covariates,
        formula=formula,
        use_background=use_background,
        counts=counts,
        students=students,
        layout=layout,
        **survey,
    )
    warn(*(caution for caution in result.cautions if caution not in result.estimation_cautions))
    settings = (
        requested(model=model, method=method, fixed=fixed, equivalent_forms=equivalent_forms, dif=dif)
        | requested(groups=groups, formula=formula, use_background=use_background, counts=counts)
        | survey_settings(survey)
        | {"plausible_values": plausible_values, "layout": layout}
    )
    inputs = (responses, qmatrix, fixed, *as_list(covariates), *as_list(students), layout and layout.key)
    facts = {**result.facts(), "rare_items": result.rare_items}
    step = Step.of(result, facts=facts, inputs=inputs, settings=settings, seed=seed)
    if plausible_values is not None:
        draws = result.plausible_values(plausible_values, seed=DEFAULT_SEED if seed is None else seed)
        step = replace(step, student_tables={**step.student_tables, "plausible_values": draws.reset_index()})
    step = with_roster(step, students_needed(result.sample, "students").extras, classes=None, groups=[groups, dif])
    if read.choices is not None and counts is None:
        step = with_options(step, result.options(read))
    return step if dif is None else with_dif(step, result.dif(dif, layout=layout))


def score(
    model: IRTResult,
    new_data: TableSource,
    *,
    covariates: Sequence[TableSource] = (),
    use_background: bool = False,
    layout: Layout | None = None,
) -> Step:
    """The abilities of new students under a fitted model, and a check of their answers against it.

    The parameters are those of `pipelines.score`.
    """
    if covariates and not use_background:
        raise InputError(
            f"Abilities rest on the answers alone. Leave out {option('covariates')}, or pass "
            f"{option('use_background', True)} to draw each towards the mean of students of the same background."
        )
    sample = model.read(new_data, layout, use_background=use_background, students=covariates)
    abilities = model.abilities_of(sample, use_background=use_background)
    cautions = [*losses(sample.excluded, len(abilities)), *model.reliability_cautions]
    warn(*cautions)
    step = Step(
        folder="scores",
        text=f"Scored {len(abilities):,} students: mean ability {abilities['ability'].mean():z.2f}, "
        f"against {model.mean:z.2f} in the fitted population.",
        facts={"n_students": len(abilities), "n_excluded": len(sample.excluded), "cautions": cautions},
        tables={},
        student_tables={"abilities": abilities.reset_index(), "excluded": sample.excluded},
        inputs=(new_data, layout and layout.key),
        settings={"use_background": use_background, "layout": layout},
    )
    return with_cohort_checks(step, model.check_cohort(sample))
