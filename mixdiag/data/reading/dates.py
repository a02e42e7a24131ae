"""Dates as people write them: 2024-03-15, 15.03.2024, 3/15/2024 and 15 Mar 2024."""

import re
from collections.abc import Sequence

import pandas as pd

_DATE = re.compile(
    r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3(?:\d\d){1,2}|\d\d?[- ][A-Za-z]{3,9}[- ](?:\d\d){1,2}"
    r"|[A-Za-z]{3,9} \d\d?, \d{4})(?:[ T]\d\d?:\d\d.*)?"
)
_MARKS = re.compile(r"[-/., ]+")
_FORMS = ("%d %m", "%m %d", "%d %b", "%d %B", "%b %d", "%B %d")


def looks_like_date(text: str) -> bool:
    """Whether `text` has the shape of a date, with or without a time of day."""
    return bool(_DATE.fullmatch(text))


def iso_dates(texts: Sequence[str]) -> list[str] | None:
    """Each text's day as 2024-03-15. None unless all are dates, and day and month can be told apart."""
    days = []
    for text in texts:
        if not (found := _DATE.fullmatch(text)):
            return None
        days.append(_MARKS.sub(" ", found[1]))
    forms = ["%Y %m %d", *(f"{form} {year}" for form in _FORMS for year in ("%Y", "%y"))]
    if all("." in text[:3] for text in texts):  # nobody writes the month first with points
        forms = [form for form in forms if not form.startswith("%m")]
    readings = (pd.to_datetime(days, format=form, errors="coerce") for form in forms)
    possible = {tuple(dates.strftime("%Y-%m-%d")) for dates in readings if not dates.hasnans}
    return list(possible.pop()) if len(possible) == 1 else None
