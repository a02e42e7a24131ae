"""What a report is made of. All text here is plain: the template escapes it."""

from base64 import b64encode
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import pandas as pd

from mixdiag.plots import Chart, charts
from pipelines.folders import ResultsFolder
from pipelines.report.wording import cell_writer

_OPEN_ROWS = 25
_MOST_ROWS = 400
_MOST_COLUMNS = 24
_LONG_TEXT, _PROSE_WIDTH, _PHONE_WIDTH = 30, 22, 40  # characters


@dataclass(frozen=True)
class Heading:
    kind: ClassVar[str] = "heading"
    text: str


@dataclass(frozen=True)
class Paragraph:
    kind: ClassVar[str] = "paragraph"
    text: str


@dataclass(frozen=True)
class Figure:
    kind: ClassVar[str] = "figure"
    chart: Chart

    @cached_property
    def svg(self) -> str:
        return self.chart.draw().svg()

    @property
    def address(self) -> str:
        return f"data:image/svg+xml;base64,{b64encode(self.svg.encode()).decode()}"


@dataclass(frozen=True, kw_only=True)
class Table:
    kind: ClassVar[str] = "table"
    title: str
    note: str
    headings: Sequence[str]
    styles: Sequence[str]  # of each column: number, name or prose
    rows: Sequence[Sequence[str]]
    folded: bool

    @property
    def is_wide(self) -> bool:
        """Whether its columns cannot stand side by side on a phone."""
        columns = zip(self.headings, self.styles, zip(*self.rows, strict=True), strict=True)
        widths = (
            _PROSE_WIDTH if style == "prose" else max(map(len, (*heading.split(), *cells)))
            for heading, style, cells in columns
        )
        return len(self.headings) > 2 and sum(width + 2 for width in widths) > _PHONE_WIDTH


Block = Heading | Paragraph | Figure | Table


def table(
    title: str, frame: pd.DataFrame, columns: Mapping[str, str] | None = None, *, note: str = "", folded: bool = False
) -> Iterator[Table]:
    """`frame` as a table, unless it is empty. `columns` maps names to "Heading" or "Heading|format".

    Columns that are absent or wholly blank are left out. Long tables are folded, and cut where a page gets slow.
    """
    if frame.empty:
        return
    wanted = {name: text.partition("|")[::2] for name, text in columns.items()} if columns else None
    wanted = wanted or {name: (str(name).replace("_", " "), "") for name in frame}
    shown = [name for name in wanted if name in frame and (frame[name].notna() & frame[name].ne("")).any()]
    if len(frame) > _MOST_ROWS or len(shown) > _MOST_COLUMNS:
        size = f"{len(frame):,} rows and {len(shown):,} columns"
        note = f"{note} Only the start of its {size} is shown; the results folder has all.".strip()
    shown, first = shown[:_MOST_COLUMNS], frame.head(_MOST_ROWS)
    cells = [list(map(cell_writer(first[name], wanted[name][1]), first[name])) for name in shown]
    styles = [
        "number" if wanted[name][1] or first[name].dtype.kind in "iuf" else "prose" if longest > _LONG_TEXT else "name"
        for name, longest in zip(shown, (max(map(len, column)) for column in cells), strict=True)
    ]
    yield Table(
        title=title,
        note=note,
        headings=[wanted[name][0] for name in shown],
        styles=styles,
        rows=list(zip(*cells, strict=True)),
        folded=folded or len(frame) > _OPEN_ROWS,
    )


@dataclass(frozen=True, kw_only=True)
class Results:
    """What one step found, fresh or read back from its folder. `facts` are the entries of its `summary.json`."""

    folder: str
    facts: Mapping[str, Any]
    tables: Mapping[str, pd.DataFrame]
    student_tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    secure_tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)

    @classmethod
    def of_folder(cls, folder: ResultsFolder) -> "Results":
        lazy: list[Any] = [folder.student_tables, folder.beside]  # each table is read when it is needed
        return cls(
            folder=folder.path.name,
            facts=folder.facts,
            tables=dict(folder.tables),
            student_tables=ChainMap(*lazy),
            secure_tables=getattr(folder, "secure_tables", {}),
        )

    @cached_property
    def drawn(self) -> list[Figure]:
        return [Figure(chart) for chart in charts(self.folder, self.tables, self.facts)]

    def figures(self, *names: str) -> Iterator[Figure]:
        """The figures of these names, with their further parts: `effects` gives `effects_2` too."""
        return (figure for name in names for figure in self.drawn if figure.chart.name.rstrip("_0123456789") == name)

    def table(self, name: str) -> pd.DataFrame:
        """The table of that name; an empty one if the step has none."""
        return self.tables.get(name, pd.DataFrame())


@dataclass(frozen=True, kw_only=True)
class Chapter:
    """One step's part of a report."""

    title: str
    findings: Sequence[str]
    blocks: Sequence[Block]
    analysed: str = ""  # such as "2,323 students on 30 items"
    cautions: Sequence[str] = ()  # beyond those in the step's facts
    methods: str = ""  # the works that it cites are looked up in `references`
