"""What a step found, as reports see it."""

import re
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import PurePosixPath
from typing import Generic, TypeVar

import pandas as pd

from mixdiag.plots import Chart, charts
from mixdiag.plots.drawing import Facts, Tables
from pipelines.folders import ResultsFolder
from pipelines.report.blocks import Figure

FactsT = TypeVar("FactsT", bound=Facts, covariant=True)

_FOLDERS = re.compile(r"""(?<![^\s"(])(?:[A-Za-z]:|~|\.\.?)?[/\\](?:[^/\\"\n]+[/\\])+(?=[^\s/\\]+\.\w+)""")


@dataclass(frozen=True, kw_only=True, eq=False)
class Results(Generic[FactsT]):
    """What one step found, fresh or read back from its folder.

    Attributes
    ----------
    folder : str
        The name of the results folder, which selects chapters and figures.
    facts : mapping
        The entries of its `summary.json`: those of its result, which a chapter names as `Results[LCDMFacts]`, and
        how it was made.
    tables, student_tables, secure_tables : mapping of DataFrame
        Those that may be passed on, those that name students, and those that hold a test's stems or keys.
    own_charts : callable, optional
        Gives the figures, from tables and facts, of a step that `mixdiag.plots` does not know.
    whole, figure_prefix
        Set by `part`.
    """

    folder: str
    facts: FactsT
    tables: Tables
    student_tables: Tables = field(default_factory=dict)
    secure_tables: Tables = field(default_factory=dict)
    own_charts: Callable[[Tables, Facts], Iterable[Chart]] | None = None
    whole: "Results | None" = None
    figure_prefix: str = ""

    @classmethod
    def of_folder(cls, folder: ResultsFolder) -> "Results":
        """The results in a folder that `read_folder` opened. Students' tables are read when they are needed."""
        students: Tables = ChainMap(folder.student_tables, folder.beside)  # type: ignore[arg-type]  # only read
        return Results(
            folder=folder.path.name,
            facts=folder.facts,
            tables=dict(folder.tables),
            student_tables=students,
            secure_tables=folder.secure_tables,
        )

    def part(self, tables: Tables, facts: Facts, *, figure_prefix: str) -> "Results":
        """Some of the step's results, with those of its figures whose names start with `figure_prefix`."""
        return Results(folder=self.folder, tables=tables, facts=facts, whole=self, figure_prefix=figure_prefix)

    @cached_property
    def drawn(self) -> list[Figure]:
        describe = self.own_charts or partial(charts, self.folder)
        found = describe({**self.tables, **self.secure_tables}, self.facts)
        return [Figure(chart) for chart in found]

    def figures(self, *names: str) -> Iterator[Figure]:
        """The figures of these names, with their further parts: `effects` gives `effects_2` too."""
        drawn = (self.whole or self).drawn
        wanted = (self.figure_prefix + name for name in names)
        return (figure for name in wanted for figure in drawn if figure.chart.name.rstrip("_0123456789") == name)

    def table(self, name: str) -> pd.DataFrame:
        """The table of that name; an empty one if the step has none."""
        return self.tables.get(name, pd.DataFrame())

    @property
    def settings(self) -> Facts:
        return self.facts["settings"]

    def without_folders(self, text: object) -> str:
        """`text` with inputs named by their file alone: a folder may name a person or a school."""
        text = str(text)
        for path in sorted(self.facts["inputs"], key=len, reverse=True):
            if "/" in path:
                either_slash = r"[/\\]".join(map(re.escape, path.split("/")))
                text = re.sub(either_slash, PurePosixPath(path).name.replace("\\", r"\\"), text)
        return _FOLDERS.sub("", text)
