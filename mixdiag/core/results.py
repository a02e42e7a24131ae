"""What every fitted result offers."""

import html
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import pandas as pd

import mixdiag
from mixdiag.core.errors import InputError, listing
from mixdiag.core.saving import MODEL_FILE, write_model

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Data = TypeVar("Data")

DEFAULT_SEED = 0


class Result(ABC):
    """A frozen dataclass that can be read as text, tables and figures, and saved."""

    kind: ClassVar[str]
    """The name of the results folder, which also selects the figures."""

    saved_properties: ClassVar[tuple[str, ...]] = ()
    """Cached properties that need the students' data, and so are worked out before saving."""

    @abstractmethod
    def summary(self) -> str:
        """The findings, short enough for a terminal."""

    @abstractmethod
    def facts(self) -> Mapping[str, Any]:
        """The entries of `summary.json`, as a `TypedDict`; `cautions` lists what should not be trusted."""

    @abstractmethod
    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables that name no student, by file name without `.csv`. Their index is not written."""

    def student_tables(self) -> dict[str, pd.DataFrame]:
        """The confidential tables, with the id as first column."""
        return {}

    def figures(self) -> dict[str, "Figure"]:
        """Every figure of this result, by name."""
        return {chart.name: chart.draw() for chart in mixdiag.charts(self.kind, self.tables(), self.facts())}

    def plot(self, name: str | None = None) -> "Figure":
        """One figure by name, or the first.

        Parameters
        ----------
        name : str, optional
            One of the keys of `figures()`.
        """
        offered = {chart.name: chart for chart in mixdiag.charts(self.kind, self.tables(), self.facts())}
        if (chart := offered.get(name or next(iter(offered), ""))) is None:
            raise InputError(f'There is no plot "{name}". This result offers: {listing(offered, most=30)}.')
        return chart.draw()

    def save(self, folder: str | Path) -> None:
        """Write the model, without students' ids, scores or texts, for `mixdiag.load`.

        Parameters
        ----------
        folder : str or Path
            Where `model.npz` goes.
        """
        Path(folder).mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder, prefix=".saving-") as scratch:
            write_model(self, draft := Path(scratch) / MODEL_FILE)
            draft.replace(Path(folder) / MODEL_FILE)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self.summary())}</pre>"


def students_needed(data: Data | None, what: str) -> Data:
    """Return a confidential field, or explain that a loaded model does not have it."""
    if data is None:
        raise InputError(f"A saved model holds nothing about single students, so it has no {what}. Score data with it.")
    return data
