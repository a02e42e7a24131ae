"""Dates as numbers of days, so that they make a trend and not a factor."""

import pandas as pd

from mixdiag.core.errors import InputError
from mixdiag.data.reading.dates import iso_dates, looks_like_date

_AS_NUMBERS = (19000101, 21001231)  # 20240315 is a date too


def as_dates(column: pd.Series) -> pd.Series | None:
    """The days in `column`, or None if it holds something else. Blanks stay blank."""
    if pd.api.types.is_datetime64_any_dtype(column):
        return column.dt.tz_localize(None).dt.normalize()
    distinct = column.dropna().drop_duplicates()
    if isinstance(column.dtype, pd.CategoricalDtype) or distinct.empty:
        return None
    if pd.api.types.is_numeric_dtype(column):
        if not distinct.astype(float).between(*_AS_NUMBERS).all() or (distinct % 1).any():
            return None
        days = iso_dates([f"{x // 10_000}-{x // 100 % 100}-{x % 100}" for x in distinct.astype(int)])
    else:
        texts = distinct.astype(str).tolist()
        days = iso_dates(texts)
        if days is None and column.dropna().astype(str).map(looks_like_date).mean() > 0.5:
            stray = next((text for text in texts if not looks_like_date(text)), None)
            fault = f'also "{stray}"' if stray else f'their day and month are in doubt, as in "{texts[0]}"'
            raise InputError(f'Column "{column.name}" holds dates, but {fault}. Write each as 2024-03-15, or blank.')
    return None if days is None else pd.to_datetime(column.map(dict(zip(distinct, days, strict=True))))


def days_since(origin: str, column: pd.Series) -> pd.Series:
    """The days from `origin` to each date. A column that holds no dates is taken to count days already."""
    dates = as_dates(column)
    return column if dates is None else (dates - pd.Timestamp(origin)).dt.days
