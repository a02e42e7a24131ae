"""The workflows of `mixdiag explain-items`, and of `mixdiag score` for new items."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

from mixdiag.core.errors import InputError, option
from mixdiag.core.inputs import ColumnSource, FilePath, TableSource, TableSources
from mixdiag.core.privacy import rare_items
from mixdiag.core.results import DEFAULT_SEED
from mixdiag.core.saving import load
from mixdiag.data import Layout, QMatrix, Responses, as_test
from mixdiag.diagnosis import LCDMResult
from mixdiag.explanation import IEHODINA, ItemExplanation, compare_explanations, explain_lcdm
from mixdiag.features import Analyzer, ItemFeatures, item_features
from pipelines.step import Step
from pipelines.workflows.discovery import with_search_noted


def explain_items(
    responses: TableSource | Responses = "responses.csv",
    qmatrix: TableSource | QMatrix = "qmatrix.csv",
    items: TableSource | ItemFeatures | None = None,
    *,
    cluster: ColumnSource | None = None,
    students: TableSources = (),
    layout: Layout | None = None,
    language: str = "en",
    spacy_model: str | None = None,
    frequencies: TableSource | None = None,
    compare: bool = False,
    lcdm: LCDMResult | FilePath | None = None,
    seed: int = DEFAULT_SEED,
    **options: Any,
) -> Step:
    """Explain guessing and slipping by the items' features. The step writes `item-explanations/`.

    Parameters
    ----------
    responses, qmatrix : file or table
        The scores, and the attributes of each item.
    items : file, table or ItemFeatures, optional
        Stems or ready features; by default `items.csv`, if any are needed.
    cluster, students
        Schools or classes, as for `mixdiag.IEHODINA.fit`.
    layout : Layout, optional
        How to read the files, where that is ambiguous.
    language, spacy_model, frequencies
        How stems are measured, as for `pipelines.item_features`.
    compare : bool, default False
        Also fit the paper's five models.
    lcdm : LCDMResult or folder, optional
        Also explain the parameters of this fit.
    seed : int, default 0
        The random seed.
    **options
        The keywords of `mixdiag.IEHODINA`.

    Returns
    -------
    Step
    """
    model = IEHODINA(qmatrix, seed=seed, **options)
    if items is None and (model.explain != "none" or compare or lcdm is not None):
        items = "items.csv"
    diagnosis = load(lcdm) if isinstance(lcdm, str | PathLike) else lcdm
    if diagnosis is not None and diagnosis.kind != "lcdm":
        raise InputError(f"{lcdm} is of the kind {diagnosis.kind}. Give {option('lcdm')} the folder of fit-lcdm.")
    features = items
    if items is not None and not isinstance(items, ItemFeatures):
        analyzer = Analyzer(language=language)
        features = item_features(
            items, analyzer=analyzer, layout=layout, spacy_model=spacy_model, frequencies=frequencies
        )

    read, matrix = as_test(responses, qmatrix, layout)
    model = replace(model, qmatrix=matrix)
    if compare:
        comparison = compare_explanations(model, read, features, cluster=cluster, students=students, layout=layout)
        result = comparison.chosen
    else:
        comparison = None
        result = model.fit(read, features, cluster=cluster, students=students, layout=layout)
    tables, text, cautions = result.tables(), result.summary(), list(result.cautions)
    if isinstance(features, ItemFeatures) and features.stems is not None:
        tables["stems"] = features.stems
    if comparison:
        tables |= comparison.tables()
        text += f"\n\n{comparison.summary()}"
        cautions += comparison.cautions
    if diagnosis is not None and result.features is not None:
        tables["lcdm_coefficients"], tables["lcdm_variance_explained"] = explain_lcdm(diagnosis, result.features)
        text += "\n\nThe effects on the LCDM's intercepts and main effects are in lcdm_coefficients.csv."

    settings = {name: value for name, value in vars(model).items() if name not in ("qmatrix", "seed")}
    settings |= {"compare": compare, "language": language, "spacy_model": spacy_model, "layout": layout}
    step = Step.of(
        result,
        text=text,
        facts={**result.facts(), "cautions": cautions, "rare_items": rare_items(read.items, read.scores)},
        tables=tables,
        inputs=[responses, qmatrix, items, students, frequencies, lcdm, layout and layout.key],
        settings=settings,
        seed=seed,
    )
    return with_search_noted(step, matrix, [qmatrix, responses])


def score(
    model: ItemExplanation,
    new_data: TableSource,
    *,
    covariates: Sequence[TableSource] = (),
    layout: Layout | None = None,
) -> Step:
    """Predict guess and slip for items that no one has answered."""
    if len(covariates):
        raise InputError("Item explanations take no covariates. Put the new items' features beside their stems.")
    predictions = model.predict(new_data, layout=layout)
    shown = predictions.drop(columns="outside_range").nsmallest(10, "quality").reset_index()
    lines = [
        f"{len(predictions):,} new items, with 95% prediction intervals; the lowest quality first:",
        shown.to_string(index=False, float_format="{:.2f}".format),
        "",
        model.cold_start_summary(),
    ]
    return Step(
        folder="scores",
        text="\n".join(lines),
        facts={
            "model": model.name,
            "converged": model.converged,
            "n_items": len(predictions),
            "cautions": model.prediction_cautions(predictions),
        },
        tables={"items": predictions.reset_index(), "cold_start": model.cold_start},
        inputs=[new_data],
        settings={"layout": layout},
    )
