"""Scoring new students, essays or items with a saved model."""

import os
from dataclasses import replace
from importlib import import_module
from typing import Any

from mixdiag.core.arguments import as_list
from mixdiag.core.errors import InputError, listing
from mixdiag.core.saving import load
from mixdiag.data import Layout
from pipelines.step import Step

_WORKFLOWS = {"lcdm": "cohort", "stm": "topics", "item-explanations": "explanation", "irt": "irt"}


def score(model: Any, new_data: Any, *, covariates: Any = (), layout: Layout | None = None) -> Step:
    """Apply `model`, which is a results folder, a `Step` or a result, to `new_data` without fitting anything."""
    is_saved = isinstance(model, str | os.PathLike)
    result = load(model) if is_saved else model.result if isinstance(model, Step) else model
    if (kind := getattr(result, "kind", None)) not in _WORKFLOWS:
        called = str(model) if is_saved else f"This {type(model).__name__}"
        raise InputError(f"{called} is no model that scores new data. Those that do are {listing(_WORKFLOWS)}.")
    sources = tuple(source for source in as_list(covariates) if source is not None)
    layout = layout or Layout()
    step = import_module(f"pipelines.workflows.{_WORKFLOWS[kind]}").score(
        result, new_data, covariates=sources, layout=layout
    )
    inputs = (model, new_data, *sources, layout.key, *step.inputs)
    return replace(step, facts={"model_kind": kind, **step.facts}, inputs=inputs, supersedes=False)
