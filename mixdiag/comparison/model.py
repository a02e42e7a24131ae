"""Fitting several models to the same students."""

import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace

from mixdiag.comparison import fits
from mixdiag.comparison.result import Comparison
from mixdiag.core.arguments import check_whole_number
from mixdiag.core.errors import InputError, MixdiagWarning, listing, warn
from mixdiag.core.inputs import ColumnSource, TableSource, TableSources
from mixdiag.core.progress import advance
from mixdiag.core.results import DEFAULT_SEED
from mixdiag.data import Layout, as_test
from mixdiag.diagnosis import LCDM, LCDMResult
from mixdiag.diagnosis.estimation.item_models import ITEM_MODELS
from mixdiag.diagnosis.estimation.specification import Hierarchy
from mixdiag.irt import IRT, IRTResult
from mixdiag.irt.estimation.free_parameters import MODELS as IRT_MODELS
from mixdiag.latent.likelihood import SAME_MAXIMUM
from mixdiag.latent.nominal import right_or_wrong
from mixdiag.latent.sample import gather_students
from mixdiag.latent.survey import NO_CLUSTER

DEFAULT_MODELS = (*ITEM_MODELS, "rasch", "2pl", "3pl")

_TOLERANCE = 1e-4  # of an IRT model's log-likelihood


def compare_models(
    responses: TableSource,
    qmatrix: TableSource,
    *,
    models: str | Sequence[str] = DEFAULT_MODELS,
    structure: str = "saturated",
    hierarchy: Hierarchy = (),
    weights: ColumnSource | None = None,
    cluster: ColumnSource | None = None,
    students: TableSources = (),
    starts: int | None = None,
    draws: int | None = None,
    layout: Layout | None = None,
    seed: int = DEFAULT_SEED,
) -> Comparison:
    """Fit diagnostic and IRT models to the same students. One that the data cannot bear is named, and left out.

    Parameters
    ----------
    responses : path or table
        Scores, with a row for each student and a column for each item.
    qmatrix : path or table
        Which attributes each item requires.
    models : str or sequence of str, optional
        Their names. By default lcdm, dina, dino, crum, rrum, nida, rasch, 2pl and 3pl.
    structure, hierarchy : optional
        As in `LCDM`, for every diagnostic model.
    weights, cluster, students, layout : optional
        As in `LCDM.fit`.
    starts : int, optional
        Fresh starts for each diagnostic model. By default the LCDM gets the usual search, and each of the others
        starts from its solution and once afresh.
    draws : int, optional
        The most samples in the bootstrap of a likelihood ratio. By default 199, but no refits on large data.
    seed : int, default 0
        The seed of the starts and of the bootstrap.

    Returns
    -------
    Comparison
    """
    names = model_names(models)
    if draws is not None:
        check_whole_number("draws", draws)
    read, matrix = as_test(responses, qmatrix, layout)
    sample, population = gather_students(read, weights=weights, cluster=cluster, students=students, layout=layout)
    common = replace(
        read, ids=sample.ids, scores=sample.scores, extras=sample.extras, excluded=sample.excluded, choices=None
    )
    diagnostic = LCDM(right_or_wrong(matrix), structure=structure, hierarchy=hierarchy)
    clusters = None if population.cluster_is_default else population.cluster or NO_CLUSTER

    is_simple = matrix.matrix.sum(axis=1).max() == 1
    has_one_population = False

    def fit(name: str, start: LCDMResult | None) -> LCDMResult | IRTResult:
        nonlocal has_one_population
        if name in IRT_MODELS:
            # Once a model has found the forms' students alike, the others take them so, and can be compared with it.
            scale = IRT(name, equivalent_forms=has_one_population, tolerance=_TOLERANCE)
            result = scale.fit(common, weights=population.weights, cluster=clusters)
            has_one_population = result.forms is None
            return result
        is_first = name == next(other for other in names if other in ITEM_MODELS)
        if (
            start
            and is_simple
            and not is_first
            and name != "lcdm"
            and "nida" not in (name, *start.item_models.values())
        ):
            return start  # the item models differ only in how they join several attributes
        # Only the first diagnosis gives verdicts, so the others need no posterior draws.
        method = "auto" if is_first else "ml"
        model = replace(diagnostic, model=name, method=method, starts=starts or (1 if start else None))
        return model.fit(common, weights=population.weights, cluster=clusters, start=start, seed=seed)

    started = time.perf_counter()
    # Each model's cautions go in its row of the table.
    with warnings.catch_warnings(action="ignore", category=MixdiagWarning):
        results, refusals = _fit_all(names, fit)
        pairs = fits.nested_pairs(results)
        for name, other in pairs:
            reduced = results[name]
            has_missed = results[other].log_likelihood < reduced.log_likelihood - SAME_MAXIMUM
            if has_missed and isinstance(reduced, LCDMResult):
                results[other] = fit(other, reduced)
    comparison = Comparison(
        results=results,
        refusals=tuple(refusals),
        likelihood_ratios=fits.likelihood_ratios(
            results, pairs, is_complex=population.is_complex, draws=draws, seed=seed
        ),
        qmatrix=matrix,
        population=population,
        fit_seconds=time.perf_counter() - started,
    )
    warn(*comparison.facts()["cautions"])
    return comparison


def model_names(models: str | Sequence[str]) -> list[str]:
    """The distinct names in `models`, which may hold commas."""
    given = [part for name in ([models] if isinstance(models, str) else models) for part in name.split(",")]
    names = list(dict.fromkeys(name.strip().lower() for name in given if name.strip())) or list(DEFAULT_MODELS)
    if unknown := [name for name in names if name not in (*ITEM_MODELS, *IRT_MODELS)]:
        raise InputError(f"There is no model {listing(unknown)}. Choose from {', '.join([*ITEM_MODELS, *IRT_MODELS])}.")
    return names


def _fit_all(
    names: list[str], fit: Callable[[str, LCDMResult | None], LCDMResult | IRTResult]
) -> tuple[dict[str, LCDMResult | IRTResult], list[str]]:
    """The results in the order of `names`, and a sentence for each model that was refused."""
    results: dict[str, LCDMResult | IRTResult] = {}
    errors = {}
    start = None
    for done, name in enumerate(sorted(names, key=lambda name: name != "lcdm"), start=1):
        try:
            results[name] = result = fit(name, start)
            if name == "lcdm" and isinstance(result, LCDMResult):
                start = result
        except InputError as error:
            errors[name] = error
        advance("Models", done, len(names))
    if not results:
        raise errors[names[0]]
    # With partial credit, rasch and 2pl are fitted as pcm and gpcm.
    fitted = [(name, results[name]) for name in names if name in results]
    named = {result.model if isinstance(result, IRTResult) else name: result for name, result in fitted}
    return named, [f"The {name} model was not fitted. {error}" for name, error in errors.items()]
