"""Diagnostic and IRT models side by side, on the user's own data."""

from collections.abc import Sequence
from dataclasses import replace

from mixdiag.comparison import DEFAULT_MODELS, model
from mixdiag.core.arguments import as_list
from mixdiag.core.inputs import ColumnSource, TableSource, TableSources
from mixdiag.core.results import DEFAULT_SEED
from mixdiag.data import Layout
from mixdiag.diagnosis.estimation.specification import Hierarchy
from pipelines.step import Step, requested
from pipelines.workflows.discovery import search_behind


def compare_models(
    responses: TableSource = "responses.csv",
    qmatrix: TableSource = "qmatrix.csv",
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
) -> Step:
    """Fit `models` to the same students. The step writes `comparison/`.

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
    """
    comparison = model.compare_models(
        responses,
        qmatrix,
        models=models,
        structure=structure,
        hierarchy=hierarchy,
        weights=weights,
        cluster=cluster,
        students=students,
        starts=starts,
        draws=draws,
        layout=layout,
        seed=seed,
    )
    first = next(iter(comparison.results.values()))
    if search := search_behind(comparison.qmatrix, [qmatrix, responses], first.sample):
        comparison = replace(comparison, search_gain=search.facts["search_gain"])
    settings: dict[str, object] = {"models": model.model_names(models), "structure": structure, "hierarchy": hierarchy}
    settings |= {"starts": starts, "draws": draws, "layout": layout}
    return Step(
        folder="comparison",
        text=comparison.summary(),
        facts={**comparison.facts(), "rare_items": first.rare_items},
        tables=comparison.tables(),
        student_tables={"excluded": comparison.excluded},
        inputs=(responses, qmatrix, *as_list(students), layout and layout.key),
        settings=settings | requested(weights=comparison.population.weights, cluster=comparison.population.cluster),
        seed=seed,
    )
