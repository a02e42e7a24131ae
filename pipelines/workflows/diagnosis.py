"""Diagnosing mastery: fitting a model of the LCDM family, and reading it back."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from mixdiag.core.arguments import as_list
from mixdiag.core.errors import InputError, warn
from mixdiag.core.inputs import ColumnSource, FilePath, TableSource, TableSources
from mixdiag.core.results import DEFAULT_SEED, students_needed
from mixdiag.core.saving import load
from mixdiag.data import Layout, QMatrix, Responses, as_items, as_test, find_column
from mixdiag.diagnosis import LCDM, LCDMResult, likelihood_ratio
from mixdiag.diagnosis.checks import diagnostic
from mixdiag.diagnosis.estimation.item_models import ITEM_MODELS
from mixdiag.latent.survey_options import shows_survey_options, survey_columns, survey_settings, take_survey_options
from pipelines.folders import read_folder
from pipelines.step import Step, requested
from pipelines.workflows.checks import with_dif, with_likelihood_ratio, with_options, with_qmatrix_validation
from pipelines.workflows.discovery import averaged_over_search, with_search_allowed_for
from pipelines.workflows.evidence import Writing
from pipelines.workflows.roster import known_students, with_roster

if TYPE_CHECKING:
    from mixdiag.features.borrowing.sources import Sources

_MOST_GROUPS = 20  # a covariate with more values is no filter for the list of students


@shows_survey_options
def fit_lcdm(
    responses: TableSource | Responses = "responses.csv",
    qmatrix: TableSource | QMatrix = "qmatrix.csv",
    *,
    counts: ColumnSource | None = None,
    groups: ColumnSource | None = None,
    covariates: TableSources = (),
    formula: str | None = None,
    use_background: bool = False,
    students: TableSources = (),
    classes: str | None = None,
    writing: TableSource | None = None,
    sources: "Sources" = (),
    prompt: str | None = None,
    score_column: str | None = None,
    dif: ColumnSource | None = None,
    validate_q: bool = False,
    against: LCDMResult | FilePath | None = None,
    layout: Layout | None = None,
    seed: int = DEFAULT_SEED,
    **specification: Any,
) -> Step:
    """Diagnose each student's mastery. The step writes `lcdm/`, and `profiles.csv` beside it.

    Parameters
    ----------
    responses, qmatrix : file or table
        The scores, and the attributes of each item.
    groups, covariates, formula, use_background, counts, students
        What is known of the students, as for `mixdiag.LCDM.fit`.
    classes : str, optional
        The column of school classes, each of which gets a page of its own.
    writing : file or table, optional
        The students' texts, to count as evidence of mastery too.
    sources, prompt, score_column
        How they are read, as for `mixdiag.WritingEvidence`.
    dif : str or Series, optional
        Test each item, and any writing, for differences between these groups.
    validate_q : bool, default False
        Suggest changes to the Q-matrix.
    against : LCDMResult or folder, optional
        An earlier fit that is fuller or simpler, for a likelihood-ratio test.
    layout : Layout, optional
        How to read the files, where that is ambiguous.
    seed : int, default 0
        The random seed.
    **specification
        The keywords of `mixdiag.LCDM`. `model` may also be a table with the columns item and model, and `fixed` the
        folder of an earlier fit.

    Returns
    -------
    Step
    """
    survey = take_survey_options(specification)
    models, fixed = _table_of_models(specification.get("model")), specification.get("fixed")
    if models is not None:
        table = as_items(models)
        specification["model"] = table[find_column(table, "model")].dropna().to_dict()
    earlier = against if isinstance(against, LCDMResult | None) else read_diagnosis(against)
    model = LCDM(qmatrix, **specification)
    named = [*survey_columns(survey), counts, groups, classes, dif]
    read, matrix = as_test(responses, qmatrix, layout, beside=named)
    result = replace(model, qmatrix=matrix).fit(
        read,
        counts=counts,
        groups=groups,
        covariates=covariates,
        formula=formula,
        use_background=use_background,
        students=students,
        layout=layout,
        seed=seed,
        **survey,
    )
    result = averaged_over_search(result, [qmatrix, responses])
    warn(*(caution for caution in result.facts()["cautions"] if caution not in result.fit_cautions))
    texts = Writing(writing, sources, prompt, score_column)
    result = texts.added_to(result, dif, layout)
    tables = [responses, qmatrix, *as_list(covariates), *as_list(students), models, layout and layout.key]
    step = Step.of(
        result,
        facts={**result.facts(), "rare_items": result.rare_items},
        beside={"profiles": result.profiles.reset_index()},
        inputs=[*tables, fixed, against],
        settings=survey_settings(survey)
        | _settings(result, fixed)
        | {"formula": formula, "layout": layout}
        | requested(counts=counts, use_background=use_background, classes=classes)
        | requested(dif=dif, validate_q=validate_q, against=against),
        seed=seed,
    )
    step = texts.recorded_in(with_search_allowed_for(step, result, [qmatrix, responses]))
    sample = students_needed(result.sample, "students")
    population = result.model.population
    factors = [name for name in population.covariates if sample.extras[name].nunique() <= _MOST_GROUPS]
    step = with_roster(
        step, known_students(sample, classes), classes=classes, groups=[groups, dif, population.cluster, *factors]
    )
    step = step if read.choices is None else with_options(step, diagnostic.options(result, read))
    step = step if dif is None else with_dif(step, result.dif(dif, layout=layout))
    step = step if earlier is None else with_likelihood_ratio(step, likelihood_ratio(result, earlier, seed=seed))
    return with_qmatrix_validation(step, result.validate_qmatrix()) if validate_q else step


def _table_of_models(model: object) -> FilePath | pd.DataFrame | None:
    """`model` if it is a table or a file. The name `lcdm` is also that of a folder."""
    if isinstance(model, str):
        return model if model not in ITEM_MODELS and Path(model).is_file() else None
    return model if isinstance(model, Path | pd.DataFrame) else None


def _settings(result: LCDMResult, fixed: object) -> dict[str, object]:
    facts, specification = result.facts(), result.specification
    recorded = ("structure", "hierarchy", "monotone", "prior", "weights", "cluster", "groups", "covariates")
    return {
        "model": result.item_models if facts["model"] == "mixed" else facts["model"],
        **{
            name: getattr(specification, name)
            for name in ("order", "drop", "method", "errors", "starts", "tolerance", "max_iterations")
        },
        **{name: facts.get(name) for name in recorded},
        "fixed": fixed if isinstance(fixed, str | Path | None) else "given",
    }


def read_diagnosis(folder: FilePath) -> LCDMResult:
    """The result that `fit-lcdm` wrote to `folder`, with its students."""
    if not isinstance(result := load(folder), LCDMResult):
        raise InputError(f"{folder} holds another kind of model. Name the folder that fit-lcdm wrote, such as lcdm.")
    if not Path(folder, "scores.csv").is_file():
        raise InputError(f"{folder}: scores.csv, the students' responses, is missing. Run fit-lcdm again.")
    return result.with_students(read_folder(Path(folder)).student_tables["scores"])
