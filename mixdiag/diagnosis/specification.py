"""The options of a diagnostic model, apart from how it is fitted."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass

import pandas as pd

from mixdiag.core.arguments import check_choice, check_number, check_whole_number
from mixdiag.core.errors import InputError, option
from mixdiag.core.inputs import FilePath, TableSource
from mixdiag.core.results import Result
from mixdiag.data import QMatrix
from mixdiag.diagnosis.estimation.specification import Hierarchy

ERRORS = ("observed", "outer-product", "robust")
METHODS = ("auto", "ml", "bayes")
STRUCTURES = ("saturated", "independent", "higher-order")


@dataclass(frozen=True, eq=False)
class Specification:
    """The options of `LCDM`, which describes them."""

    qmatrix: TableSource | QMatrix
    _: KW_ONLY
    model: str | Mapping[str, str] = "lcdm"
    order: int | None = None
    drop: Mapping[str, str | Iterable[str]] | None = None
    monotone: bool = True
    structure: str = "saturated"
    hierarchy: Hierarchy = ()
    fixed: Result | FilePath | pd.DataFrame | None = None
    method: str = "auto"
    prior: float = 0.0
    errors: str | None = None
    starts: int | None = None
    tolerance: float = 1e-5
    max_iterations: int = 10_000

    def __post_init__(self) -> None:
        check_choice("structure", self.structure, STRUCTURES)
        check_choice("method", self.method, METHODS)
        check_choice("errors", self.errors, (*ERRORS, None))
        for name in ("order", "starts"):
            if getattr(self, name) is not None:
                check_whole_number(name, getattr(self, name))
        check_whole_number("max_iterations", self.max_iterations)
        check_number("prior", self.prior)
        check_number("tolerance", self.tolerance)
        if self.tolerance == 0:
            raise InputError("tolerance is 0, but it must be a number above 0.")
        if self.monotone not in (True, False):
            raise InputError(f"monotone is {self.monotone!r}, but it must be True or False.")
        if self.hierarchy and self.structure != "saturated":
            raise InputError(f"A hierarchy cannot be combined with the {self.structure} structure. Choose one.")
        if self.method == "bayes" and (self.prior or self.errors == "outer-product"):
            other = option("prior") if self.prior else option("errors", self.errors)
            raise InputError(f"{option('method', 'bayes')} has its own prior and errors. Leave out {other}.")
