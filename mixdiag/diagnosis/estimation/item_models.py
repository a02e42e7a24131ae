"""The item models. Each is a link and a list of terms: link(P(success | class)) is the sum of the terms that apply.

Sets of attributes are bit masks, in the bit order of the class numbers.
"""

from collections.abc import Callable, Sequence
from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np

from mixdiag.core.errors import InputError, option
from mixdiag.data import check_limit

MAX_TERMS = 256

Required = Sequence[tuple[str, int]]  # the name and bit of each attribute that an item requires


class Term(NamedTuple):
    name: str
    mask: int = 0
    needs_all: bool = True  # else any one of the attributes is enough

    def applies(self, classes: np.ndarray) -> np.ndarray:
        held = classes & self.mask
        return held == self.mask if self.needs_all else held > 0


INTERCEPT = Term("intercept")


def _joined(required: Required, *, needs_all: bool = True) -> Term:
    names, bits = zip(*required, strict=True)
    return Term((":" if needs_all else "|").join(names), sum(bits), needs_all)


def _lcdm(required: Required, order: int) -> list[Term]:
    sizes = range(1, min(order, len(required)) + 1)
    n_terms = 1 + sum(comb(len(required), size) for size in sizes)
    remedy = f"Lower {option('order')}, or choose another {option('model')}."
    check_limit(n_terms, MAX_TERMS, f"terms of an item with {len(required)} attributes", remedy)
    return [INTERCEPT, *(_joined(subset) for size in sizes for subset in combinations(required, size))]


def _additive(required: Required, order: int) -> list[Term]:
    return _lcdm(required, 1)


def _dina(required: Required, order: int) -> list[Term]:
    return [INTERCEPT, _joined(required)]


def _dino(required: Required, order: int) -> list[Term]:
    return [INTERCEPT, _joined(required, needs_all=False)]


def _dina_by_option(options: Sequence[Required]) -> list[Term]:
    """The multiple-choice DINA model (de la Torre, 2009): students differ only in which options' needs they meet."""
    unions: set[frozenset[tuple[str, int]]] = set()
    for needs in map(frozenset, filter(None, options)):
        unions |= {needs, *(needs | union for union in unions)}
        check_limit(len(unions), MAX_TERMS, "mastery patterns of one item", "Give it fewer options.")
    terms = [_joined(sorted(union, key=lambda attribute: -attribute[1])) for union in unions]
    return [INTERCEPT, *sorted(terms, key=lambda term: (term.mask.bit_count(), -term.mask))]


def _lcdm_by_option(options: Sequence[Required]) -> list[Term]:
    required = sorted(set().union(*options), key=lambda attribute: -attribute[1])
    return _lcdm(required, len(required))


def _nida(required: Required, order: int) -> list[Term]:
    return [term for name, bit in required for term in (Term(f"intercept[{name}]"), Term(name, bit))]


class ItemModel(NamedTuple):
    """An entry of `ITEM_MODELS`, which is all that a new item model needs."""

    title: str
    link: str  # "logit" or "log"
    terms: Callable[[Required, int], list[Term]]  # from a step's attributes and the highest order; the intercept first
    shared: bool = False  # whether a term has one value for all items
    droppable: bool = False  # whether users may leave terms out
    by_option: Callable[[Sequence[Required]], list[Term]] | None = None  # the terms under a Q-matrix by option


ITEM_MODELS = {
    "lcdm": ItemModel("LCDM", "logit", _lcdm, droppable=True, by_option=_lcdm_by_option),
    "dina": ItemModel("DINA", "logit", _dina, by_option=_dina_by_option),
    "dino": ItemModel("DINO", "logit", _dino),
    "crum": ItemModel("C-RUM", "logit", _additive, droppable=True),
    "rrum": ItemModel("reduced RUM", "log", _additive, droppable=True),
    "nida": ItemModel("NIDA", "log", _nida, shared=True),
}


def model_name(given: object) -> str:
    """The key of `ITEM_MODELS` for a name as users write it."""
    name = str(given).lower().replace("-", "").replace(" ", "")
    name = {"gdina": "lcdm", "llm": "crum", "reducedrum": "rrum"}.get(name, name)
    if name not in ITEM_MODELS:
        raise InputError(f'There is no item model "{given}". Choose from {", ".join(ITEM_MODELS)}.')
    return name


def required_by(row: Sequence[bool] | np.ndarray, attributes: Sequence[str]) -> tuple[tuple[str, int], ...]:
    """The attributes that a row of the Q-matrix requires."""
    return tuple((name, 1 << (len(attributes) - 1 - k)) for k, name in enumerate(attributes) if row[k])


def to_probability(predictor: np.ndarray, link: str) -> np.ndarray:
    """The inverse of the link."""
    return np.exp(predictor) if link == "log" else 1 / (1 + np.exp(-predictor))


def to_predictor(probability: np.ndarray, link: str) -> np.ndarray:
    """The link."""
    return np.log(probability if link == "log" else probability / (1 - probability))


def probability_slope(probability: np.ndarray, link: str) -> np.ndarray:
    """The derivative of the probability by its predictor."""
    return probability if link == "log" else probability * (1 - probability)
