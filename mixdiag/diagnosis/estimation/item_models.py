"""The item models. Each is a link and a list of terms: link(P(success | class)) is the sum of the terms that apply.

Sets of attributes are bit masks, in the bit order of the class numbers.
"""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from mixdiag.core.errors import InputError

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
    return [INTERCEPT, *(_joined(subset) for size in sizes for subset in combinations(required, size))]


def _additive(required: Required, order: int) -> list[Term]:
    return _lcdm(required, 1)


def _dina(required: Required, order: int) -> list[Term]:
    return [INTERCEPT, _joined(required)]


def _dino(required: Required, order: int) -> list[Term]:
    return [INTERCEPT, _joined(required, needs_all=False)]


def _nida(required: Required, order: int) -> list[Term]:
    return [term for name, bit in required for term in (Term(f"intercept[{name}]"), Term(name, bit))]


class ItemModel(NamedTuple):
    title: str
    link: str
    terms: Callable[[Required, int], list[Term]]
    shared: bool = False  # whether a term has one value for all items


ITEM_MODELS = {
    "lcdm": ItemModel("LCDM", "logit", _lcdm),
    "dina": ItemModel("DINA", "logit", _dina),
    "dino": ItemModel("DINO", "logit", _dino),
    "crum": ItemModel("C-RUM", "logit", _additive),
    "rrum": ItemModel("reduced RUM", "log", _additive),
    "nida": ItemModel("NIDA", "log", _nida, shared=True),
}


def model_name(given: object) -> str:
    """The key of `ITEM_MODELS` for a name as users write it."""
    name = str(given).lower().replace("-", "").replace(" ", "")
    name = {"gdina": "lcdm", "llm": "crum", "reducedrum": "rrum"}.get(name, name)
    if name not in ITEM_MODELS:
        raise InputError(f'There is no item model "{given}". Choose from {", ".join(ITEM_MODELS)}.')
    return name


def required_by(row: Sequence[bool], attributes: Sequence[str]) -> tuple[tuple[str, int], ...]:
    """The attributes that a row of the Q-matrix requires."""
    return tuple((name, 1 << (len(attributes) - 1 - k)) for k, name in enumerate(attributes) if row[k])


def to_probability(predictor: np.ndarray, link: str) -> np.ndarray:
    """The inverse of the link."""
    return np.exp(predictor) if link == "log" else 1 / (1 + np.exp(-predictor))


def to_predictor(probability: np.ndarray, link: str) -> np.ndarray:
    """The link."""
    return np.log(probability if link == "log" else probability / (1 - probability))
