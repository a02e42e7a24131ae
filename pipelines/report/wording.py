"""Numbers and lists, as they are written in sentences and table cells."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

BLANK = "–"


def number(value: Any, digits: int = 2, *, signed: bool = False) -> str:
    if pd.isna(value):
        return BLANK
    return f"{value:{'+' * signed}z,.{digits}f}".replace("-", "−")


def significant(value: Any, digits: int = 3, *, signed: bool = False) -> str:
    """With that many significant digits, for quantities whose unit is the user's."""
    if pd.isna(value) or value == 0 or math.isinf(value):
        return number(value, 0)
    if abs(value) < 1e-5 or abs(value) >= 1e9:
        return f"{value:{'+' * signed}.2e}".replace("-", "−")
    return number(value, max(digits - 1 - math.floor(math.log10(abs(value))), 0), signed=signed)


def percent(share: Any, digits: int = 0) -> str:
    """Never rounded to none or all, unless it is."""
    if pd.isna(share):
        return BLANK
    shown, least = round(100 * share, digits), 10.0**-digits
    if shown == 0 and share > 1e-9:
        return f"<{least:g}%"
    return f">{100 - least:g}%" if shown == 100 and share < 1 - 1e-9 else f"{number(shown, digits)}%"


def p_value(value: Any) -> str:
    return BLANK if pd.isna(value) else "<.001" if value < 0.001 else f"{value:.3f}".removeprefix("0")


def p_clause(value: float) -> str:
    return "p < .001" if value < 0.001 else f"p = {p_value(value)}"


def span(values: pd.Series, write: Callable[[Any], str] = number) -> str:
    """`1 to 5`, or the one value."""
    return " to ".join(dict.fromkeys([write(values.min()), write(values.max())]))


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if round(count) == 1 else 's'}"


def joined(parts: Iterable[object], most: int = 6, *, conjunction: str = "and") -> str:
    """`a, b and c`; beyond `most`, `a, b and 7 more`."""
    texts = [str(part) for part in parts]
    if len(texts) > most:
        texts = [*texts[: most - 1], f"{len(texts) - most + 1:,} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def quoted(name: object) -> str:
    return f"“{name}”"


def names(values: Iterable[object], most: int = 6, *, conjunction: str = "and") -> str:
    return joined(map(quoted, values), most, conjunction=conjunction)


def sentences(*parts: object) -> str:
    """A paragraph of those parts that are not empty, None or False."""
    return " ".join(str(part) for part in parts if part)


_FORMATS: dict[str, Callable[[Any], str]] = {
    "%": percent,
    ".1%": lambda share: percent(share, 1),
    "p": p_value,
    "g": significant,
    "n": str,  # numbers that are text already
    **{str(digits): partial(number, digits=digits) for digits in range(5)},
}


def cell_writer(column: pd.Series, format_name: str) -> Callable[[Any], str]:
    """How to write the cells of `column`: by the named format, or else by their type."""
    if format_name:
        return _FORMATS[format_name]
    if column.dtype.kind == "f":
        return p_value if str(column.name).endswith(("p_value", "p_adjusted")) else _by_size(column)
    return _plain


def _by_size(column: pd.Series) -> Callable[[Any], str]:
    values = column.dropna().abs()
    return _FORMATS["0" if (values % 1 == 0).all() else "1" if values.max() >= 1000 else "3"]


def _plain(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    return "" if pd.isna(value) else str(value)
