"""The options of a diagnostic model, apart from how it is fitted."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any

import numpy as np

from mixdiag.core.arguments import check_choice, check_whole_number
from mixdiag.core.errors import InputError
from mixdiag.diagnosis.estimation.specification import Hierarchy

ERRORS = ("observed", "outer-product", "robust")
STRUCTURES = ("saturated", "independent", "higher-order")


@dataclass(frozen=True, eq=False)
class Specification:
    """The options of `LCDM`, which describes them."""

    qmatrix: Any
    _: KW_ONLY
    model: str | Mapping[str, str] = "lcdm"
    order: int | None = None
    drop: Mapping[str, str | Iterable[str]] | None = None
    monotone: bool = True
    structure: str = "saturated"
    hierarchy: Hierarchy = ()
    fixed: Any = None
    prior: float = 0.0
    errors: str | None = None
    starts: int | None = None
    tolerance: float = 1e-5
    max_iterations: int = 10_000

    def __post_init__(self) -> None:
        check_choice("structure", self.structure, STRUCTURES)
        check_choice("errors", self.errors, (*ERRORS, None))
        for name in ("order", "starts"):
            if getattr(self, name) is not None:
                check_whole_number(name, getattr(self, name))
        check_whole_number("max_iterations", self.max_iterations)
        if not (isinstance(self.prior, Real) and 0 <= self.prior < np.inf):
            raise InputError(f"prior is {self.prior}, but it must be a number, 0 or more.")
        if not (isinstance(self.tolerance, Real) and 0 < self.tolerance < np.inf):
            raise InputError(f"tolerance is {self.tolerance}, but it must be a number above 0.")
        if self.hierarchy and self.structure != "saturated":
            raise InputError(f"A hierarchy cannot be combined with the {self.structure} structure. Choose one.")
