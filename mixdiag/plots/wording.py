"""Numbers, lists and sentences, as they are written in figures and reports."""

import math
import re
from collections.abc import Callable, Iterable

import pandas as pd

BLANK = "–"

Number = float | None
"""Blank where it is None, NaN or `pd.NA`."""


def when(condition: object, text: str) -> str:
    """`text` if `condition` holds, else nothing."""
    return text if condition else ""


def number(value: Number, digits: int = 2, *, signed: bool = False) -> str:
    if value is None or pd.isna(value):
        return BLANK
    return f"{value:{'+' * signed}z,.{digits}f}".replace("-", "−")


def significant(value: Number, digits: int = 3, *, signed: bool = False) -> str:
    """With that many significant digits, for quantities whose unit is the user's."""
    if value is None or pd.isna(value) or value == 0 or math.isinf(value):
        return number(value, 0)
    if abs(value) < 1e-5 or abs(value) >= 1e9:
        return f"{value:{'+' * signed}.2e}".replace("-", "−")
    if value % 1 == 0:
        return number(value, 0, signed=signed)
    return number(value, max(digits - 1 - math.floor(math.log10(abs(value))), 0), signed=signed)


def percent(share: Number, digits: int = 0) -> str:
    """Never rounded to none or all, unless it is."""
    if share is None or pd.isna(share):
        return BLANK
    shown, least = round(100 * share, digits), 10.0**-digits
    if shown == 0 and share > 1e-9:
        return f"<{least:g}%"
    return f">{100 - least:g}%" if shown == 100 and share < 1 - 1e-9 else f"{number(shown, digits)}%"


def percent_range(lower: Number, upper: Number) -> str:
    """`34–67%`; nothing if a limit is blank."""
    return "" if pd.isna(lower) or pd.isna(upper) else f"{percent(lower).removesuffix('%')}–{percent(upper)}"


def points(share: Number, *, signed: bool = True) -> str:
    """A difference of shares, in percentage points."""
    if share is None or pd.isna(share):
        return BLANK
    if 1e-12 < abs(share) < 0.001:
        return significant(100 * share, digits=1, signed=signed)
    return number(100 * share, 1, signed=signed)


def points_range(lower: Number, upper: Number) -> str:
    """`−1.2 to 3.4`; nothing if a limit is blank."""
    return "" if pd.isna(lower) or pd.isna(upper) else f"{points(lower, signed=False)} to {points(upper, signed=False)}"


def bracketed(estimate: str, interval: str) -> str:
    return f"{estimate} ({interval})" if interval else estimate


def difference_in_words(estimate: float, lower: float, upper: float) -> str:
    """`+2.1 (−1.2 to 3.4)`, in percentage points."""
    return bracketed(points(estimate), points_range(lower, upper))


def p_value(value: Number) -> str:
    return BLANK if value is None or pd.isna(value) else "<.001" if value < 0.001 else f"{value:.3f}".removeprefix("0")


def p_clause(value: float) -> str:
    return "p < .001" if value < 0.001 else f"p = {p_value(value)}"


def span(values: pd.Series, write: Callable[[float], str] = number) -> str:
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


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def natural_order(name: object) -> list[str | int]:
    """A key by which "class 2" comes before "class 10"."""
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"(\d{1,30})", str(name).casefold()))]


def profile_in_words(profile: str, skills: Iterable[str]) -> str:
    """The skills that a profile such as `[101]` has."""
    digits = dict(zip(skills, profile.strip("[]"), strict=True))
    mastered = [skill for skill, digit in digits.items() if digit == "1"]
    if unknown := [skill for skill, digit in digits.items() if digit == "?"]:
        return f"{' + '.join(mastered) or 'none for sure'}; open: {', '.join(unknown)}"
    return "every skill" if len(mastered) == len(digits) > 1 else " + ".join(mastered) or "no skill"
