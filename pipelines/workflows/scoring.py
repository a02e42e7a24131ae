"""Scoring new students, essays or items with a saved model."""

import os
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from inspect import signature
from pathlib import Path

from mixdiag.core.arguments import as_list
from mixdiag.core.errors import InputError, listing, option
from mixdiag.core.inputs import FilePath, TableSource, TableSources
from mixdiag.core.results import Result
from mixdiag.core.saving import load
from mixdiag.data import Layout
from pipelines.step import Step

_WORKFLOWS = {"lcdm": "cohort", "growth": "growth", "stm": "topics", "item-explanations": "explanation", "irt": "irt"}


def score(
    model: FilePath | Step | Result,
    new_data: TableSource,
    *,
    covariates: TableSources = (),
    classes: str | None = None,
    sources: Sequence[str | Path] = (),
    writing: TableSource | None = None,
    use_background: bool = False,
    layout: Layout | None = None,
) -> Step:
    """Apply a fitted model to new data, without fitting anything. The step writes `scores/`.

    Parameters
    ----------
    model : folder, Step or result
        A diagnosis, a transition model, an item response model, a topic model or an item explanation.
    new_data : file or table
        Responses, essays or items, as the model takes them.
    covariates : files or tables, optional
        What is known of the new students.
    classes : str, optional
        The column of school classes, each of which gets a page of its own.
    sources : files, optional
        Passages and questions, for what new essays borrow from them.
    writing : file or table, optional
        Their texts, for a diagnosis that was fitted with writing.
    use_background : bool, default False
        Let groups and covariates enter each student's own result.
    layout : Layout, optional
        How to read the files, where that is ambiguous.

    Returns
    -------
    Step
    """
    result = load(model) if isinstance(model, str | os.PathLike) else model.result if isinstance(model, Step) else model
    kind = getattr(result, "kind", "")
    called = str(model) if isinstance(model, str | os.PathLike) else f"This {type(model).__name__}"
    if kind not in _WORKFLOWS:
        raise InputError(f"{called} is no model that scores new data. Those that do are {listing(_WORKFLOWS)}.")
    apply = import_module(f"pipelines.workflows.{_WORKFLOWS[kind]}").score
    options = {"classes": classes, "writing": writing, "sources": sources or None, "use_background": use_background}
    asked = {name: value for name, value in options.items() if value is not None and value is not False}
    for name in asked.keys() - signature(apply).parameters.keys():
        raise InputError(f"{called} is a model of the kind {kind}, which has no use for {option(name)}. Leave it out.")
    tables = tuple(source for source in as_list(covariates) if source is not None)
    layout = layout or Layout()
    step = apply(result, new_data, covariates=tables, layout=layout, **asked)
    inputs = (model, new_data, *tables, layout.key, *step.inputs)
    return replace(step, facts={"model_kind": kind, **step.facts}, inputs=inputs, supersedes=False)
