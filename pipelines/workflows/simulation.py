"""Simulated responses from a diagnostic or IRT model, and studies of how large a design must be."""

from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from mixdiag.core.errors import InputError, listing, option
from mixdiag.core.inputs import FilePath, TableSource
from mixdiag.core.results import DEFAULT_SEED, Result
from mixdiag.core.saving import load
from mixdiag.data import Layout, check_limit
from mixdiag.data.limits import MAX_ITEMS
from mixdiag.diagnosis.estimation.item_models import ITEM_MODELS
from mixdiag.irt.estimation.free_parameters import MODELS as IRT_MODELS
from mixdiag.simulation import given
from mixdiag.simulation.truths import Truth
from pipelines.step import Step, requested
from pipelines.workflows.design_study import study

MAX_SCORES = 200_000_000  # students times items
_DEFAULT_ITEMS, _DEFAULT_RUNS = 30, 20


def simulate(
    fit: Result | FilePath | None = None,
    *,
    model: str | None = None,
    qmatrix: TableSource | None = None,
    parameters: TableSource | None = None,
    n_students: int | Sequence[int] = 1000,
    n_items: int | Sequence[int] | None = None,
    runs: int | None = None,
    target: float = 0.9,
    layout: Layout | None = None,
    seed: int = DEFAULT_SEED,
    checkpoints: str | Path | None = None,
    **options: Any,
) -> Step:
    """Simulate students, or study how many students and items a design needs.

    With one size and no `runs`, the step writes one data set to `simulated/`. Otherwise each design is simulated and
    fitted `runs` times, into `design-study/`.

    Parameters
    ----------
    fit : result or folder, optional
        A diagnostic or item response fit to draw from.
    model : str, optional
        Else the name of a model; `"lcdm"` by default.
    qmatrix, parameters : file or table, optional
        That model's Q-matrix and item parameters.
    n_students, n_items : int or sequence of int
        The sizes to simulate.
    runs : int, optional
        Simulated samples for each design; 20 by default.
    target : float, default 0.9
        The accuracy or reliability that a design should reach.
    layout : Layout, optional
        How to read the files, where that is ambiguous.
    seed : int, default 0
        The random seed.
    checkpoints : folder, optional
        Where finished runs are kept, so that they are not repeated.
    **options
        The fields of `mixdiag.simulation.given.DiagnosticOptions`.

    Returns
    -------
    Step
    """
    options = {name: value for name, value in options.items() if value is not None}
    sizes, lengths = _counts(n_students, "students"), [] if n_items is None else _counts(n_items, "items")
    check_limit(max(lengths, default=0), MAX_ITEMS, "items", "Simulate fewer.")
    if not 0 < target < 1 or (runs is not None and runs < 2):
        raise InputError("The target must lie between 0 and 1, and a design study needs 2 runs or more.")
    described = {"model": model, "qmatrix": qmatrix, "parameters": parameters}
    if fit is not None:
        _refuse([*(name for name, value in described.items() if value is not None), *options], "a saved fit")
        truth = given.from_fit(load(fit) if isinstance(fit, str | Path) else fit)
        truths = [truth.with_items(length) for length in lengths] or [truth]
    else:
        truths = _described(str(model or "lcdm").lower(), qmatrix, parameters, lengths, options, layout or Layout())
    check_limit(sizes[-1] * len(truths[-1].items), MAX_SCORES, "scores", "Simulate fewer students or items.")

    files = {
        name: str(value) if isinstance(value, Path) else value for name, value in (described | {"fit": fit}).items()
    }
    settings = requested(**files) | options | {"n_students": sizes, "n_items": [len(truth.items) for truth in truths]}
    common: dict[str, Any] = {"inputs": (fit, qmatrix, parameters), "seed": seed}
    if runs is None and len(sizes) == len(truths) == 1:
        responses, students = truths[0].draw(sizes[0], np.random.default_rng(seed))
        return Step(
            folder="simulated",
            text=f"Simulated {sizes[0]:,} students on {len(responses.items):,} items; see also truth.csv.",
            facts={"simulated": True, "n_students": sizes[0], "n_items": len(responses.items), "cautions": []},
            tables=truths[0].tables(),
            student_tables={
                "responses": responses.to_frame().reset_index(),
                "truth": students.reset_index(allow_duplicates=True),
            },
            settings=settings,
            **common,
        )
    runs = runs or _DEFAULT_RUNS
    tables, facts, text = study(truths, sizes, runs=runs, target=target, seed=seed, checkpoints=checkpoints)
    return Step(
        folder="design-study",
        text=f"Simulated data, {runs} runs per design. The model is taken to be true, which flatters it.\n\n{text}",
        facts={"simulated": True, **facts, "cautions": []},
        tables=tables,
        settings=settings | {"runs": runs, "target": target},
        **common,
    )


def _counts(values: int | Sequence[int], what: str) -> list[int]:
    counts = np.atleast_1d(np.asarray(values))
    if counts.dtype.kind != "i" or not counts.size or counts.min() < 1:
        raise InputError(f"The number of {what} is {values}, but it must be a whole number above 0, or several.")
    return sorted(set(counts.tolist()))


def _refuse(names: Sequence[str], reason: str) -> None:
    if names:
        raise InputError(f"{', '.join(map(option, names))} cannot be combined with {reason}.")


def _described(
    model: str,
    qmatrix: TableSource | None,
    parameters: TableSource | None,
    lengths: list[int],
    options: dict[str, Any],
    layout: Layout,
) -> list[Truth]:
    """The true model for each length. Items that the user gave are repeated or thinned; ours are made to fit."""
    if model not in (*ITEM_MODELS, *IRT_MODELS):
        raise InputError(f'There is no model "{model}". Choose from {", ".join([*ITEM_MODELS, *IRT_MODELS])}.')
    if unknown := options.keys() - {field.name for field in fields(given.DiagnosticOptions)}:
        raise InputError(f"simulate has no option {listing(sorted(unknown))}.")
    table = None if parameters is None else given.read_parameters(parameters, layout)
    if model in IRT_MODELS:
        _refuse([*options, *["qmatrix"] * (qmatrix is not None)], "an IRT model")
    else:
        _refuse([name for name in ("guess", "slip") if name in options and table is not None], option("parameters"))
        _refuse(["attributes"] * ("attributes" in options and qmatrix is not None), option("qmatrix"))
        if table is not None and qmatrix is None:
            raise InputError(
                f"The parameters of the {model} model need their Q-matrix. Pass {option('qmatrix')}, or an IRT model."
            )

    def made(n_items: int) -> Truth:
        if model in IRT_MODELS:
            return given.irt_truth(model, table, n_items)
        return given.diagnostic_truth(model, qmatrix, table, given.DiagnosticOptions(**options), n_items, layout)

    if table is None and qmatrix is None:
        return [made(length) for length in lengths or [_DEFAULT_ITEMS]]
    truth = made(_DEFAULT_ITEMS)
    return [truth.with_items(length) for length in lengths] or [truth]
