"""Tables, figures and methods as LaTeX, to be read into a paper with `\\input`."""

from collections.abc import Iterable, Mapping, Sequence

from mixdiag.plots.drawing.text import printable
from pipelines.report.blocks import Figure, Table
from pipelines.report.parts import Report

_COMMANDS = {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": r"\textless{}",
    ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}", "−": "$-$", "–": "--",
    "→": r"$\to$", "²": r"\textsuperscript{2}", "±": r"$\pm$", "“": "``", "”": "''", "’": "'", "…": r"\dots{}",
}  # fmt: skip
_ESCAPES = str.maketrans(_COMMANDS | {character: f"\\{character}" for character in "&%$#_{}"})
_LINE_LENGTH = 88  # characters of small type across a page
_SHORT_CELL = 14


def escaped(text: str) -> str:
    """`text` as LaTeX that prints it, and runs nothing."""
    return printable(text).translate(_ESCAPES)


def tables(report: Report) -> str:
    parts = (_table(table, number) for table, number in report.tables.items())
    return _file(report, "array, booktabs and longtable", parts)


def figures(report: Report, stems: Mapping[Figure, str]) -> str:
    parts = (
        "\\begin{figure}[htbp]\n\\centering\n"
        f"\\includegraphics[width=\\linewidth,height=0.8\\textheight,keepaspectratio]{{{stems[figure]}.pdf}}\n"
        f"\\caption{{{escaped(figure.chart.title)}. {escaped(figure.chart.description)}}}\n"
        f"\\label{{fig:{number}}}\n\\end{{figure}}"
        + ("\n\\clearpage" if number % 10 == 0 else "")  # LaTeX holds only so many floats
        for figure, number in report.figures.items()
    )
    return _file(report, "graphicx", parts)


def methods(report: Report) -> str:
    references = (rf"\noindent\hangindent=2em {escaped(reference)}" for reference in report.references)
    return _file(
        report, "", [r"\section*{Methods}", *map(escaped, report.methods), r"\section*{References}", *references]
    )


def _file(report: Report, packages: str, parts: Iterable[str]) -> str:
    needs = f" It needs {packages}." if packages else ""
    return "\n\n".join([f"% Made by mixdiag from the results of {report.date}.{needs}", *parts]) + "\n"


def _columns(table: Table) -> str:
    """Natural widths where the table fits the line; else shares of the line, in which text is broken."""
    cells = list(zip(*table.rows, strict=True))
    whole = [max(map(len, (heading, *column))) + 2 for heading, column in zip(table.headings, cells, strict=True)]
    if sum(whole) <= _LINE_LENGTH:
        return "".join("r" if style == "number" else "l" for style in table.styles)
    needed = [
        max(
            *map(len, heading.split()), min(max(map(len, column)), 2 * _SHORT_CELL if style == "prose" else _SHORT_CELL)
        )
        + 2
        for heading, column, style in zip(table.headings, cells, table.styles, strict=True)
    ]
    return "".join(
        rf">{{\ragged{'left' if style == 'number' else 'right'}\arraybackslash}}"
        rf"p{{\dimexpr {length / sum(needed) - 0.001:.3f}\linewidth-2\tabcolsep\relax}}"
        for length, style in zip(needed, table.styles, strict=True)
    )


def _row(cells: Sequence[str]) -> str:
    return " & ".join(map(escaped, cells)) + r" \\"


def _table(table: Table, number: int) -> str:
    headings = [r"\toprule", _row(table.headings), r"\midrule"]
    lines = [
        r"{\footnotesize\setlength{\tabcolsep}{3pt}",
        rf"\begin{{longtable}}{{{_columns(table)}}}",
        rf"\caption{{{escaped(table.title)}}}\label{{tab:{number}}} \\",
        *headings,
        r"\endfirsthead",
        *headings,
        r"\endhead",
        *map(_row, table.rows),
        r"\bottomrule",
        r"\end{longtable}",
        *[rf"\noindent\emph{{Note.}} {escaped(table.note)}\par"] * bool(table.note),
        "}",
    ]
    return "\n".join(lines)
