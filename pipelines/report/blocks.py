"""What a chapter is made of. All text here is plain: pages and exports escape it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd

from mixdiag.core.cautions import Concern
from mixdiag.plots import Chart
from mixdiag.plots.drawing.layout import WIDE
from mixdiag.plots.wording import capitalised, number, p_value, percent, points, significant

_OPEN_ROWS = 25
_MOST_ROWS = 400
_MOST_COLUMNS = 24
_LONG_TEXT, _PROSE_WIDTH, _PHONE_WIDTH = 30, 22, 40  # characters


class Weight(IntEnum):
    """How far a finding or a caution would change a decision."""

    MINOR = 1  # stays in its chapter
    MAJOR = 2  # is shown at the top of the report, if there is room
    DECISIVE = 3  # a finding that comes first


class Point(NamedTuple):
    """A finding or a caution. An empty text is left out."""

    text: str
    weight: Weight = Weight.MAJOR
    concern: Concern = Concern.OTHER  # of a caution


@dataclass(frozen=True)
class Heading:
    """Opens a section, which is folded. `hint` says in a few words what is inside."""

    kind: ClassVar[str] = "heading"
    text: str
    hint: str = ""


@dataclass(frozen=True)
class Paragraph:
    kind: ClassVar[str] = "paragraph"
    text: str


@dataclass(frozen=True, eq=False)
class Figure:
    kind: ClassVar[str] = "figure"
    chart: Chart
    _drawn: dict[float, str] = field(default_factory=dict, repr=False)

    def svg(self, width: float = WIDE) -> str:
        if width not in self._drawn:
            self._drawn[width] = self.chart.svg(width)
        return self._drawn[width]


class Link(NamedTuple):
    """From the cells of a column to the page of `site.Site` that has a place for each of `places`."""

    page: str
    places: Sequence[object]


@dataclass(frozen=True, kw_only=True, eq=False)
class Table:
    kind: ClassVar[str] = "table"
    title: str
    note: str
    headings: Sequence[str]
    styles: Sequence[str]  # of each column: number, name or prose
    rows: Sequence[Sequence[str]]
    links: Mapping[int, Link]  # by column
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


class Headline(NamedTuple):
    """For the first screen: a question and its answer. A figure and its caption stand in for the answer."""

    question: str
    answer: str
    figure: Figure | None = None
    caption: str = ""


@dataclass(frozen=True, kw_only=True)
class Chapter:
    """A step's part of a report.

    Attributes
    ----------
    title : str
    findings : sequence of str or Point
        A plain text has minor weight. The headline's answer is a finding too, and is not repeated here.
    blocks : sequence of Block
        Those before the first `Heading` are in view; keep them to one figure or table.
    headline, second_headline : Headline, optional
        The second comes after every chapter’s first, and its answer should be among the findings.
    analysed : str
        Such as "2,323 students, 30 items".
    cautions : sequence of str
        Beyond those in the step's facts. They bear on the whole study, even where the chapter is a side issue.
    methods : str
        Paragraphs for a paper, one a line, without code names. `references` has the work for each citation.
    yields_to : sequence of str
        Folders beside which this chapter is a side issue: its headline and its step's cautions stay in the chapter.
    favours_one_ability : bool
        Whether it finds the skills not distinct, which the teachers' pages then say.
    """

    title: str
    findings: Sequence[str | Point]
    blocks: Sequence[Block]
    headline: Headline | None = None
    second_headline: Headline | None = None
    analysed: str = ""
    cautions: Sequence[str] = ()
    methods: str = ""
    yields_to: Sequence[str] = ()
    favours_one_ability: bool = False


def table(
    title: str,
    frame: pd.DataFrame,
    columns: Mapping[str, str] | None = None,
    *,
    note: str = "",
    folded: bool = False,
    links: Mapping[str, Link] | None = None,
) -> Iterator[Table]:
    """`frame` as a table, unless it is empty or all its figures are withheld.

    `columns` maps names to "Heading" or "Heading|format". A format is a number of decimals, "%", ".1%", "pp" (a share
    as signed percentage points), "p", "g" (three significant digits) or "n" (numbers that are text already).
    Columns that are absent or wholly blank are left out. Long tables are folded, and cut where a page gets slow.
    A column `item` leads to the items' page.
    """
    if frame.empty:
        return
    wanted = {name: text.partition("|")[::2] for name, text in columns.items()} if columns else None
    wanted = wanted or {name: (capitalised(str(name).replace("_", " ")), "") for name in frame}
    shown = [name for name in wanted if name in frame and (frame[name].notna() & frame[name].ne("")).any()]
    if len(frame) > _MOST_ROWS or len(shown) > _MOST_COLUMNS:
        size = f"{len(frame):,} rows and {len(shown):,} columns"
        note = f"{note} Only the start of its {size} is shown; the results folder has all.".strip()
    formatted = [name for name in wanted if name in frame and wanted[name][1]]
    if not shown or (formatted and set(formatted).isdisjoint(shown)):
        return
    shown, first = shown[:_MOST_COLUMNS], frame.head(_MOST_ROWS)
    cells = [list(map(_cell_writer(first[name], wanted[name][1]), first[name])) for name in shown]
    styles = [
        "number" if wanted[name][1] or first[name].dtype.kind in "iuf" else "prose" if longest > _LONG_TEXT else "name"
        for name, longest in zip(shown, (max(map(len, column)) for column in cells), strict=True)
    ]
    links = {**({"item": Link("items", list(first["item"]))} if "item" in shown else {}), **(links or {})}
    yield Table(
        title=title,
        note=note,
        headings=[wanted[name][0] for name in shown],
        styles=styles,
        rows=list(zip(*cells, strict=True)),
        links={shown.index(name): link for name, link in links.items() if name in shown},
        folded=folded or len(frame) > _OPEN_ROWS,
    )


def _plain(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    return "" if pd.isna(value) else str(value)


_FORMATS: dict[str, Callable[[float], str]] = {
    "%": percent,
    ".1%": partial(percent, digits=1),
    "pp": points,
    "p": p_value,
    "g": significant,
    "n": _plain,
    **{str(digits): partial(number, digits=digits) for digits in range(5)},
}


def _cell_writer(column: pd.Series, format_name: str) -> Callable[[float], str]:
    """How to write the cells of `column`: by the named format, or else by their type."""
    if format_name:
        return _FORMATS[format_name]
    if column.dtype.kind in "iu":
        return _FORMATS["0"]
    if column.dtype.kind != "f":
        return _plain
    return p_value if is_p_value(column.name) else _FORMATS[str(digits_for(column))]


def is_p_value(name: object) -> bool:
    return str(name).endswith(("p_value", "p_adjusted"))


def digits_for(column: pd.Series) -> int:
    """The decimals that suit a column of numbers."""
    values = np.abs(column.to_numpy(dtype=float, na_value=np.nan))
    values = values[np.isfinite(values)]
    return 0 if (values % 1 == 0).all() else 1 if values.max() >= 1000 else 3
