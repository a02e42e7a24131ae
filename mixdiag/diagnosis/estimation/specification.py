"""Reading the user's choice of item models, terms and hierarchy against the Q-matrix."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from math import comb
from typing import Any

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, listing
from mixdiag.data import QMatrix, check_limit
from mixdiag.diagnosis.estimation.item_blocks import Form
from mixdiag.diagnosis.estimation.item_models import (
    ITEM_MODELS,
    Required,
    Term,
    model_name,
    required_by,
    to_probability,
)
from mixdiag.latent.steps import Steps

MAX_TERMS = 256
OTHER_ITEMS = "*"

Hierarchy = str | Iterable[str | Sequence[str]]


def _known(name: Any, names: Sequence[str], what: str) -> str:
    """`name` as the Q-matrix spells it."""
    name = str(name).strip()
    found = [name] if name in names else [known for known in names if known.casefold() == name.casefold()]
    if len(found) != 1:
        raise InputError(f'The Q-matrix has no {what} "{name}". It has {listing(names, 20)}.')
    return found[0]


def item_models(model: str | Mapping[str, str] | pd.Series, qmatrix: QMatrix) -> dict[str, str]:
    """The model of each item. Items that a mapping leaves out get its entry `*`, or the LCDM."""
    if isinstance(model, str):
        return dict.fromkeys(qmatrix.items, model_name(model))
    if not isinstance(model, Mapping | pd.Series):
        raise InputError('Give the model as a name, or as a mapping from items to names: {"item_1": "dina"}.')
    named = {
        _known(item, qmatrix.items, "item"): model_name(name) for item, name in model.items() if item != OTHER_ITEMS
    }
    return dict.fromkeys(qmatrix.items, model_name(model.get(OTHER_ITEMS, "lcdm"))) | named


def dropped_terms(drop: Mapping[str, str | Iterable[str]], qmatrix: QMatrix) -> dict[str, tuple[str, ...]]:
    """The terms to leave out by item, with their attributes in the order of the Q-matrix."""

    def spelled(term: str) -> str:
        parts = [term] if term in qmatrix.attributes else term.replace("*", ":").split(":")
        return ":".join(
            sorted((_known(p, qmatrix.attributes, "attribute") for p in parts), key=qmatrix.attributes.index)
        )

    return {
        _known(item, qmatrix.items, "item"): tuple(map(spelled, [terms] if isinstance(terms, str) else terms))
        for item, terms in drop.items()
    }


def prerequisites(hierarchy: Hierarchy, attributes: Sequence[str]) -> tuple[tuple[str, str], ...]:
    """Pairs (earlier, later), from pairs or chains such as `"add > multiply > divide"`."""
    pairs: list[tuple[str, str]] = []
    for chain in hierarchy.split(",") if isinstance(hierarchy, str) else hierarchy:
        parts = chain.replace("->", ">").split(">") if isinstance(chain, str) else chain
        names = [_known(part, attributes, "attribute") for part in parts]
        if len(names) < 2:
            raise InputError(f'The hierarchy "{chain}" names one attribute. Write the prerequisite first: "a > b".')
        pairs += pairwise(names)
    waiting = set(pairs)
    while ready := {pair for pair in waiting if all(pair[0] != later for _, later in waiting)}:
        waiting -= ready
    if waiting:
        raise InputError(f"The hierarchy is circular: {listing(sorted(f'{a} > {b}' for a, b in waiting))}.")
    return tuple(pairs)


def permitted_classes(pairs: Iterable[tuple[str, str]], attributes: Sequence[str]) -> np.ndarray:
    """The numbers of the classes in which nothing is mastered without its prerequisites."""
    bits = dict(required_by([True] * len(attributes), attributes))
    classes = np.arange(2 ** len(attributes))
    for earlier, later in pairs:
        classes = classes[(classes & bits[earlier] > 0) | (classes & bits[later] == 0)]
    return classes


def _terms(item: str, model: str, required: Required, order: int | None, dropped: Sequence[str]) -> list[Term]:
    order = order or len(required)
    if model == "lcdm":
        n_terms = sum(comb(len(required), size) for size in range(order + 1))
        check_limit(n_terms, MAX_TERMS, f'terms of item "{item}"', "Lower --order, or choose another --model.")
    terms = ITEM_MODELS[model].terms(required, order)
    offered = [] if model not in ("lcdm", "crum", "rrum") else [term.name for term in terms[1:]]
    if unknown := [name for name in dropped if name not in offered]:
        raise InputError(
            f'Item "{item}" has no term {listing(unknown)} to drop. It has {listing(offered, 20) or "none"}.'
        )
    return [term for term in terms if term.name not in dropped]


def step_forms(
    qmatrix: QMatrix,
    steps: Steps,
    classes: np.ndarray,
    *,
    models: Mapping[str, str],
    order: int | None,
    drop: Mapping[str, Sequence[str]],
    fixed: pd.DataFrame | None,
) -> list[Form | np.ndarray]:
    """Each step's form, or its success probabilities if `fixed` has it."""
    given = {} if fixed is None else given_success(fixed, qmatrix, classes)
    rows = [tuple(row) for row in qmatrix.matrix.tolist()]
    known: dict[object, Form] = {}
    forms: list[Form | np.ndarray] = []
    for position, level in zip(steps.items.tolist(), steps.levels.tolist(), strict=True):
        if (position, level) in given:
            forms.append(given[position, level])
            continue
        item = qmatrix.items[position]
        if (key := (models[item], rows[position], drop.get(item))) not in known:
            required = required_by(rows[position], qmatrix.attributes)
            known[key] = Form.of(models[item], _terms(item, models[item], required, order, drop.get(item, ())), classes)
        forms.append(known[key])
    return forms


def given_parameters(table: pd.DataFrame, qmatrix: QMatrix, models: Mapping[str, str]) -> pd.DataFrame:
    """The rows of a table like `parameters.csv` that concern the Q-matrix's items, checked and completed."""
    if absent := [column for column in ("item", "term", "estimate") if column not in table]:
        raise InputError(f"The item parameters lack the column {listing(absent)}. Give a table like parameters.csv.")
    table = table.astype({"item": str, "term": str})
    if not len(kept := table[table["item"].isin(qmatrix.items)]):
        raise InputError(
            f"The item parameters are for {listing(table['item'].unique(), 3)}, "
            f"and none of them is in the Q-matrix, which has {listing(qmatrix.items, 3)}."
        )
    given = pd.DataFrame(
        {
            "item": kept["item"],
            "step": pd.to_numeric(kept["step"], errors="coerce") if "step" in kept else 1,
            "model": kept["model"].map(model_name) if "model" in kept else kept["item"].map(models),
            "term": kept["term"],
            "estimate": pd.to_numeric(kept["estimate"], errors="coerce"),
        }
    )
    faulty = (
        ~np.isfinite(given["estimate"])
        | ~given["step"].isin(range(1, 128))
        | given.duplicated(["item", "step", "term"])
    )
    for item, term in given.loc[faulty, ["item", "term"]].to_numpy()[:1]:
        raise InputError(
            f'The item parameters must give term "{term}" of item "{item}" once for each step, as a number.'
        )
    return given.astype({"step": int}).reset_index(drop=True)


def given_success(given: pd.DataFrame, qmatrix: QMatrix, classes: np.ndarray) -> dict[tuple[int, int], np.ndarray]:
    """Success by class, for each (position of item, step) of a table from `given_parameters`."""
    success = {}
    for (item, level), rows in given.groupby(["item", "step"], sort=False):
        position, model = qmatrix.items.index(item), ITEM_MODELS[rows["model"].iloc[0]]
        required = required_by(qmatrix.matrix[position], qmatrix.attributes)
        order = max(name.count(":") for name in rows["term"]) + 1
        terms = {frozenset(_parts(term.name)): term for term in model.terms(required, order)}
        if unknown := [name for name in rows["term"] if frozenset(_parts(name)) not in terms]:
            raise InputError(
                f'The item parameters give item "{item}" the term {listing(unknown)}, but under this Q-matrix its '
                f"{model.title} terms are {listing((term.name for term in terms.values()), 20)}."
            )
        applying = np.array([terms[frozenset(_parts(name))].applies(classes) for name in rows["term"]])
        predictor = rows["estimate"].to_numpy() @ applying
        if model.link == "log" and predictor.max() > 1e-9:
            raise InputError(f'The terms of item "{item}" are logarithms, and add up to a probability above 1.')
        success[position, level] = to_probability(predictor.clip(-30, 30), model.link).clip(max=1 - 1e-13)
    return success


def _parts(name: str) -> list[str]:
    return name.replace("|", ":").split(":")
