"""Diagnostic and IRT models side by side, on the user's own data."""

import time
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from mixdiag.comparison import fits, relations
from mixdiag.core.arguments import as_list
from mixdiag.core.errors import InputError, MixdiagWarning, listing, warn
from mixdiag.core.progress import advance
from mixdiag.core.results import DEFAULT_SEED
from mixdiag.data import Layout, QMatrix, Responses, as_test
from mixdiag.diagnosis import LCDM, LCDMResult
from mixdiag.diagnosis.estimation.item_models import ITEM_MODELS
from mixdiag.irt import IRT, IRTResult
from mixdiag.irt.estimation.free_parameters import MODELS as IRT_MODELS
from mixdiag.irt.sample import gather
from pipelines.step import Step, requested

DEFAULT_MODELS = (*ITEM_MODELS, "rasch", "2pl", "3pl")
_OPEN_MASTERY = "Its items have no mastery rate here, and students for whom it is open have no number of skills."


def compare_models(
    responses: Any = "responses.csv",
    qmatrix: Any = "qmatrix.csv",
    *,
    models: str | Sequence[str] = DEFAULT_MODELS,
    structure: str = "saturated",
    hierarchy: Any = (),
    weights: Any = None,
    cluster: Any = None,
    students: Any = (),
    starts: int | None = None,
    layout: Layout | None = None,
    seed: int = DEFAULT_SEED,
) -> Step:
    """Fit `models` to the same students. Abilities and IRT items are related to the first diagnostic model."""
    names = _model_names(models)
    read, matrix = as_test(responses, qmatrix, layout)
    sample, population = gather(read, weights=weights, cluster=cluster, students=students, layout=layout)
    common = replace(read, ids=sample.ids, scores=sample.scores, extras=sample.extras, excluded=sample.excluded)
    diagnostic = LCDM(matrix, structure=structure, hierarchy=hierarchy, starts=starts)
    design = {"weights": population.weights, "cluster": population.cluster}
    started = time.perf_counter()
    outcome = _fit_all(names, diagnostic, common, design, seed)
    seconds = time.perf_counter() - started

    table = fits.model_table(outcome.results)
    is_complex = any(design.values())
    tables = {"models": table, "likelihood_ratios": fits.likelihood_ratios(table, tested=not is_complex)}
    cautions = [*outcome.refusals, *fits.cautions(table, is_complex=is_complex)]
    diagnoses = {name: fit for name, fit in outcome.results.items() if isinstance(fit, LCDMResult)}
    scales = {name: fit for name, fit in outcome.results.items() if isinstance(fit, IRTResult)}
    if "lcdm" in diagnoses:
        try:
            tables["item_models"] = diagnoses["lcdm"].compare_items()
        except InputError as error:
            cautions.append(f"There are no item-level tests. {error}")
    related = next(iter(diagnoses), None) if scales else None
    if related:
        tables |= relations.tables(diagnoses[related], scales)
        cautions += [f"{sentence} {_OPEN_MASTERY}" for sentence in diagnoses[related].undetermined.values()]
    warn(*cautions)
    best = {f"best_by_{name}": str(table.set_index("model")[name].idxmin()) for name in ("aic", "bic")}
    first = next(iter(outcome.results.values()))
    excluded = first.student_tables()["excluded"] if isinstance(first, IRTResult) else first.excluded
    facts = {
        "converged": bool(table["converged"].all()),
        "fit_seconds": seconds,
        "n_students": first.n_students,
        "n_excluded": len(excluded),
        "models": list(outcome.results),
        **best,
        "related_diagnosis": related,
        "cautions": cautions,
    }
    settings = {"models": names, "structure": structure, "hierarchy": hierarchy, "starts": starts, "layout": layout}
    return Step(
        folder="comparison",
        text=_summary(tables, facts, matrix),
        facts=facts,
        tables=tables,
        student_tables={"excluded": excluded},
        inputs=(responses, qmatrix, *as_list(students), layout and layout.key),
        settings=settings | requested(**design),
        seed=seed,
    )


def _model_names(models: str | Sequence[str]) -> list[str]:
    given = [part for name in ([models] if isinstance(models, str) else models) for part in name.split(",")]
    names = list(dict.fromkeys(name.strip().lower() for name in given if name.strip())) or list(DEFAULT_MODELS)
    if unknown := [name for name in names if name not in (*ITEM_MODELS, *IRT_MODELS)]:
        raise InputError(f"There is no model {listing(unknown)}. Choose from {', '.join([*ITEM_MODELS, *IRT_MODELS])}.")
    return names


@dataclass(frozen=True)
class _Outcome:
    results: dict[str, LCDMResult | IRTResult]
    refusals: list[str]


def _fit_all(names: list[str], diagnostic: LCDM, responses: Responses, design: dict[str, Any], seed: int) -> _Outcome:
    """A model that these data cannot bear is left out, and the others survive."""
    outcome, errors = _Outcome({}, []), []
    for done, name in enumerate(names, start=1):
        try:
            # Each model's cautions go in its row of the table.
            with warnings.catch_warnings(action="ignore", category=MixdiagWarning):
                if name in ITEM_MODELS:
                    outcome.results[name] = replace(diagnostic, model=name).fit(responses, **design, seed=seed)
                else:
                    scale = IRT(name).fit(responses, **design)
                    outcome.results[scale.model] = scale
        except InputError as error:
            errors.append(error)
            outcome.refusals.append(f"The {name} model was not fitted. {error}")
        advance("Models", done, len(names))
    if not outcome.results:
        raise errors[0]
    return outcome


def _summary(tables: dict[str, pd.DataFrame], facts: dict[str, Any], qmatrix: QMatrix) -> str:
    shown = tables["models"][["model", "n_parameters", "log_likelihood", "aic", "bic", "rmsea", "srmsr"]]
    formats = dict.fromkeys(("log_likelihood", "aic", "bic"), "{:,.1f}".format)
    lines = [
        f"{facts['n_students']:,} students, {len(qmatrix.items)} items, {len(qmatrix.attributes)} attributes",
        "",
        shown.to_string(index=False, formatters=formats, float_format="{:.3f}".format, na_rep="-"),
        "",
        f"Lowest AIC: {facts['best_by_aic']}. Lowest BIC: {facts['best_by_bic']}.",
    ]
    if len(tests := tables.get("item_models", pd.DataFrame())):
        counts = tests.loc[tests["chosen"], "model"].value_counts().sort_index()
        simpler = "".join(f", {count} as {model}" for model, count in counts.items())
        lines.append(
            f"Of {tests['item'].nunique()} items with several attributes, {counts.sum()} could be simpler{simpler}."
        )
    if "correlations" in tables and len(known := tables["correlations"].dropna()):
        first = known[known["model"] == known["model"].iloc[0]]
        parts = [
            f"{row.quantity} with {row.against.replace('_', ' ')} {row.correlation:.2f}"
            for row in first.head(6).itertuples()
        ]
        lines.append(
            f"Correlations, {first['model'].iloc[0]} against {facts['related_diagnosis']}: {'; '.join(parts)}."
        )
    return "\n".join(lines)
