"""Fitting an item response model, and scoring new students with one."""

from collections.abc import Sequence
from typing import Any

from mixdiag.core.arguments import as_list
from mixdiag.core.errors import InputError, warn
from mixdiag.data import Layout, as_qmatrix, as_responses
from mixdiag.irt import IRT, IRTResult
from pipelines.step import Step, requested
from pipelines.workflows.checks import with_dif


def fit_irt(
    responses: Any = "responses.csv",
    *,
    model: str = "rasch",
    method: str = "marginal",
    qmatrix: Any = None,
    weights: Any = None,
    cluster: Any = None,
    dif: Any = None,
    students: Any = (),
    layout: Layout | None = None,
    seed: int | None = None,
) -> Step:
    """Fit `model`, check it, and estimate abilities. A `qmatrix` only says which columns are items.

    Nothing here is random; `seed` is recorded so that all workflows can be called alike.
    """
    specification = IRT(model, method=method)
    read = as_responses(responses, layout, items=None if qmatrix is None else as_qmatrix(qmatrix, layout).items)
    result = specification.fit(read, weights=weights, cluster=cluster, students=students, layout=layout)
    warn(*(caution for caution in result.cautions if caution not in result.estimation_cautions))
    settings: dict[str, Any] = {"model": model, "method": method, "layout": layout}
    settings |= requested(weights=weights, cluster=cluster, dif=dif)
    inputs = (responses, qmatrix, *as_list(students), layout and layout.key)
    step = Step.of(result, inputs=inputs, settings=settings, seed=seed)
    return step if dif is None else with_dif(step, result.dif(dif, layout=layout))


def score(model: IRTResult, new_data: Any, *, covariates: Sequence[Any] = (), layout: Layout | None = None) -> Step:
    """The abilities of new students under a fitted model."""
    if covariates:
        raise InputError("An IRT model uses no covariates. Leave out --covariates.")
    sample = model.read(new_data, layout)
    abilities, cautions = model.abilities_of(sample), model.facts()["cautions"]
    warn(*cautions)
    return Step(
        folder="scores",
        text=f"Scored {len(abilities):,} students: mean ability {abilities['ability'].mean():z.2f}, "
        f"against {model.mean:z.2f} in the fitted population.",
        facts={"n_students": len(abilities), "n_excluded": len(sample.excluded), "cautions": cautions},
        tables={},
        student_tables={"abilities": abilities.reset_index(), "excluded": sample.excluded},
        inputs=(new_data, layout and layout.key),
        settings={"layout": layout},
    )
