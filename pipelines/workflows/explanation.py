"""The workflows of `mixdiag explain-items`, and of `mixdiag score` for new items."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mixdiag.core.errors import InputError
from mixdiag.core.results import DEFAULT_SEED
from mixdiag.core.saving import load
from mixdiag.data import Layout
from mixdiag.explanation import IEHODINA, ItemExplanation, compare_explanations, explain_lcdm
from mixdiag.features import Analyzer, ItemFeatures, item_features
from pipelines.step import Step


def explain_items(
    responses: Any = "responses.csv",
    qmatrix: Any = "qmatrix.csv",
    items: Any = None,
    *,
    layout: Layout | None = None,
    language: str = "en",
    spacy_model: str | None = None,
    frequencies: Any = None,
    compare: bool = False,
    lcdm: Any = None,
    seed: int = DEFAULT_SEED,
    **options: Any,
) -> Step:
    """Explain guessing and slipping by the items' features. `options` are those of `mixdiag.IEHODINA`.

    `items` holds stems or ready features (items.csv, if any are needed), or is the result of `item_features`.
    `compare` adds the paper's five models. `lcdm`, a fitted LCDM or its folder, adds the explanation of its parameters.
    """
    model = IEHODINA(qmatrix, seed=seed, **options)
    if items is None and (model.explain != "none" or compare or lcdm is not None):
        items = "items.csv"
    diagnosis = load(lcdm) if isinstance(lcdm, str | Path) else lcdm
    if diagnosis is not None and diagnosis.kind != "lcdm":
        raise InputError(f"{lcdm} holds a model of the kind {diagnosis.kind}. Give --lcdm the folder of fit-lcdm.")
    features = items
    if items is not None and not isinstance(items, ItemFeatures):
        analyzer = Analyzer(language=language)
        features = item_features(
            items, analyzer=analyzer, layout=layout, spacy_model=spacy_model, frequencies=frequencies
        )

    comparison = compare_explanations(model, responses, features, layout=layout) if compare else None
    result = comparison.chosen if comparison else model.fit(responses, features, layout=layout)
    tables, text, cautions = result.tables(), result.summary(), list(result.cautions)
    if comparison:
        tables |= comparison.tables()
        text += f"\n\n{comparison.summary()}"
        cautions += comparison.cautions
    if diagnosis is not None and result.features is not None:
        tables["lcdm_coefficients"], tables["lcdm_variance_explained"] = explain_lcdm(diagnosis, result.features)
        text += "\n\nThe effects on the LCDM's intercepts and main effects are in lcdm_coefficients.csv."

    settings = {name: value for name, value in vars(model).items() if name not in ("qmatrix", "seed")}
    settings |= {"compare": compare, "language": language, "spacy_model": spacy_model, "layout": layout}
    return Step.of(
        result,
        text=text,
        facts=result.facts() | {"cautions": cautions},
        tables=tables,
        inputs=[responses, qmatrix, items, frequencies, lcdm, layout and layout.key],
        settings=settings,
        seed=seed,
    )


def score(
    model: ItemExplanation, new_data: Any, *, covariates: Sequence[Any] = (), layout: Layout | None = None
) -> Step:
    """Predict guess and slip for items that no one has answered."""
    if len(covariates):
        raise InputError("Item explanations take no --covariates. Put the new items' features beside their stems.")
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
