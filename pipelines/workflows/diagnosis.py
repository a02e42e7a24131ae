"""Diagnosing mastery: fitting a model of the LCDM family, and reading it back."""

from pathlib import Path
from typing import Any

import pandas as pd

from mixdiag.core.arguments import as_list
from mixdiag.core.errors import InputError, warn
from mixdiag.core.results import DEFAULT_SEED
from mixdiag.core.saving import load
from mixdiag.data import Layout, as_items, find_column
from mixdiag.diagnosis import LCDM, LCDMResult, likelihood_ratio
from mixdiag.diagnosis.estimation.item_models import ITEM_MODELS
from pipelines.folders import read_folder
from pipelines.step import Step, requested
from pipelines.workflows.checks import with_dif, with_likelihood_ratio, with_qmatrix_validation


def fit_lcdm(
    responses: Any = "responses.csv",
    qmatrix: Any = "qmatrix.csv",
    *,
    weights: Any = None,
    cluster: Any = None,
    groups: Any = None,
    covariates: Any = (),
    formula: str | None = None,
    students: Any = (),
    dif: Any = None,
    validate_q: bool = False,
    against: LCDMResult | str | Path | None = None,
    layout: Layout | None = None,
    seed: int = DEFAULT_SEED,
    **specification: Any,
) -> Step:
    """Fit `LCDM(qmatrix, **specification)`. The step writes `lcdm/`, and `profiles.csv` beside it.

    `model` may also be a table with the columns item and model, and `fixed` the folder of an earlier fit. So may
    `against`, for a likelihood-ratio test.
    """
    models, fixed = _table_of_models(specification.get("model")), specification.get("fixed")
    if models is not None:
        table = as_items(models)
        specification["model"] = table[find_column(table, "model")].dropna().to_dict()
    earlier = read_diagnosis(against) if isinstance(against, str | Path) else against
    data = {"weights": weights, "cluster": cluster, "groups": groups, "formula": formula}
    result = LCDM(qmatrix, **specification).fit(
        responses, **data, covariates=covariates, students=students, layout=layout, seed=seed
    )
    warn(*(caution for caution in result.facts()["cautions"] if caution not in result.fit_cautions))
    tables = [responses, qmatrix, *as_list(covariates), *as_list(students), models, layout and layout.key]
    step = Step.of(
        result,
        beside={"profiles": result.profiles.reset_index()},
        inputs=[*tables, fixed, against],
        settings=_settings(result, fixed)
        | {"formula": formula, "layout": layout}
        | requested(dif=dif, validate_q=validate_q, against=against),
        seed=seed,
    )
    step = step if dif is None else with_dif(step, result.dif(dif, layout=layout))
    step = step if earlier is None else with_likelihood_ratio(step, likelihood_ratio(result, earlier, seed=seed))
    return with_qmatrix_validation(step, result.validate_qmatrix()) if validate_q else step


def _table_of_models(model: Any) -> Any:
    """`model` if it is a table or a file. The name `lcdm` is also that of a folder."""
    is_file = isinstance(model, str) and model not in ITEM_MODELS and Path(model).is_file()
    return model if is_file or isinstance(model, Path | pd.DataFrame) else None


def _settings(result: LCDMResult, fixed: Any) -> dict[str, Any]:
    facts, specification = result.facts(), result.specification
    recorded = ("structure", "hierarchy", "monotone", "prior", "weights", "cluster", "groups", "covariates")
    return {
        "model": result.item_models if facts["model"] == "mixed" else facts["model"],
        **{
            name: getattr(specification, name)
            for name in ("order", "drop", "errors", "starts", "tolerance", "max_iterations")
        },
        **{name: facts[name] for name in recorded},
        "fixed": fixed if isinstance(fixed, str | Path | None) else "given",
    }


def read_diagnosis(folder: str | Path) -> LCDMResult:
    """The result that `fit-lcdm` wrote to `folder`, with its students."""
    if not isinstance(result := load(folder), LCDMResult):
        raise InputError(f"{folder} holds another kind of model. Name the folder that fit-lcdm wrote, such as lcdm.")
    if not Path(folder, "scores.csv").is_file():
        raise InputError(f"{folder}: scores.csv, the students' responses, is missing. Run fit-lcdm again.")
    return result.with_students(read_folder(folder).student_tables["scores"])
