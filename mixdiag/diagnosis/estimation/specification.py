"""Reading the user's choice of item models, terms and hierarchy against the Q-matrix."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, listing, option
from mixdiag.data import QMatrix
from mixdiag.diagnosis.estimation.item_blocks import Form
from mixdiag.diagnosis.estimation.item_models import (
    INTERCEPT,
    ITEM_MODELS,
    Term,
    model_name,
    required_by,
    to_probability,
)
from mixdiag.latent.nominal import key_ranks
from mixdiag.latent.steps import Steps, step_needs

OTHER_ITEMS = "*"

Hierarchy = str | Iterable[str | Sequence[str]]


def _known(name: object, names: Sequence[str], what: str) -> str:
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


def _terms(qmatrix: QMatrix, position: int, level: int, model: str, order: int | None) -> list[Term]:
    """The terms of one step of the item at `position`."""
    if qmatrix.option_labels:
        if (by_option := ITEM_MODELS[model].by_option) is None:
            able = [option("model", name) for name, each in ITEM_MODELS.items() if each.by_option]
            raise InputError(f"A Q-matrix by option needs {' or '.join(able)}, not {model}.")
        terms = by_option([required_by(row, qmatrix.attributes) for row in qmatrix.option_needs[position]])
        return [term for term in terms if model != "lcdm" or not order or term.mask.bit_count() <= order]
    required = required_by(step_needs(qmatrix, position, level), qmatrix.attributes)
    return ITEM_MODELS[model].terms(required, order or len(required)) if required else [INTERCEPT]


def _check_dropped(item: str, model: str, terms: Iterable[Term], dropped: Sequence[str]) -> None:
    offered = list(dict.fromkeys(term.name for term in terms if term.mask and ITEM_MODELS[model].droppable))
    if unknown := [name for name in dropped if name not in offered]:
        raise InputError(
            f'Item "{item}" has no term {listing(unknown)} to drop. It has {listing(offered, 20) or "none"}.'
        )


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
    for position in np.unique(steps.items).tolist():
        if (item := qmatrix.items[position]) in drop:
            levels = steps.levels[steps.items == position].tolist()
            terms = [term for level in levels for term in _terms(qmatrix, position, level, models[item], order)]
            _check_dropped(item, models[item], terms, drop[item])
    keys = key_ranks(qmatrix) if qmatrix.option_labels else steps.highest
    known: dict[object, Form] = {}
    forms: list[Form | np.ndarray] = []
    for position, level in zip(steps.items.tolist(), steps.levels.tolist(), strict=True):
        if (position, level) in given:
            forms.append(given[position, level])
            continue
        item = qmatrix.items[position]
        needs = qmatrix.option_needs[position] if qmatrix.option_labels else step_needs(qmatrix, position, level)
        if (key := (models[item], needs.tobytes(), drop.get(item))) not in known:
            terms = _terms(qmatrix, position, level, models[item], order)
            known[key] = Form.of(models[item], [term for term in terms if term.name not in drop.get(item, ())], classes)
        is_nominal = needs.ndim == 2 and len(needs) > 2
        forms.append(known[key].nominal(to_key=level == keys[position]) if is_nominal else known[key])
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
        position = qmatrix.items.index(item)
        model = ITEM_MODELS[model_key := rows["model"].iloc[0]]
        if qmatrix.step_needs and level > len(qmatrix.step_needs[position]):
            raise InputError(f'The item parameters give item "{item}" a step {level}, which the Q-matrix lacks.')
        order = max(name.count(":") for name in rows["term"]) + 1
        terms = _terms(qmatrix, position, level, model_key, order)
        found = {name: term for name in rows["term"] if (term := _term_named(name, terms))}
        if unknown := [name for name in rows["term"] if name not in found]:
            raise InputError(
                f'The item parameters give item "{item}" the term {listing(unknown)}, but under this Q-matrix its '
                f"{model.title} terms are {listing((term.name for term in terms), 20)}."
            )
        applying = np.array([found[name].applies(classes) for name in rows["term"]])
        predictor = rows["estimate"].to_numpy() @ applying
        if model.link == "log" and predictor.max() > 1e-9:
            raise InputError(f'The terms of item "{item}" are logarithms, and add up to a probability above 1.')
        success[position, level] = to_probability(predictor.clip(-30, 30), model.link).clip(max=1 - 1e-13)
    return success


def _term_named(name: str, terms: Sequence[Term]) -> Term | None:
    """The term with these attributes, in any order. `:` and `|` differ only in a model that has both."""
    alike = [term for term in terms if _parts(term.name) == _parts(name)]
    return max(alike, key=lambda term: ("|" in term.name) == ("|" in name), default=None)


def _parts(name: str) -> set[str]:
    return set(name.replace("|", ":").split(":"))
