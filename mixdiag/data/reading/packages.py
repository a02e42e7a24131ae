"""The files of statistical packages: SPSS, Stata, SAS, R and Parquet. Labelled values are read as their codes."""

import warnings
from pathlib import Path
from typing import Any

import pandas as pd

from mixdiag.core.errors import InputError
from mixdiag.data.layout import Layout
from mixdiag.data.reading.numbers import plain_number
from mixdiag.data.reading.workbooks import choose_part, part_needed


def _spss(path: Path, layout: Layout, kind: str) -> pd.DataFrame:
    """Codes that the file declares missing are blank, unless the user says that they are wrong answers."""
    import pyreadstat

    frame, declared = pyreadstat.read_sav(str(path), user_missing=True)
    wrong = [*layout.wrong, *map(plain_number, layout.wrong)] if kind == "responses" else []
    missing_ranges: dict[str, Any] = declared.missing_ranges
    for name, ranges in missing_ranges.items():
        for codes in ranges:
            frame[name] = frame[name].mask(frame[name].between(codes["lo"], codes["hi"]) & ~frame[name].isin(wrong))
    for name, labels in declared.variable_value_labels.items():
        seen = set(frame[name].dropna())
        if declared.variable_measure[name] == "nominal" and len(seen) > 2 and seen <= set(labels):
            frame[name] = frame[name].astype("category")  # school 3 is not three times school 1
    return frame


def _stata(path: Path, layout: Layout, kind: str) -> pd.DataFrame:
    return pd.read_stata(path, convert_categoricals=False)


def _sas(path: Path, layout: Layout, kind: str) -> pd.DataFrame:
    import pyreadstat

    return pyreadstat.read_sas7bdat(str(path))[0]


def _parquet(path: Path, layout: Layout, kind: str) -> pd.DataFrame:
    import pyarrow.parquet

    return pyarrow.parquet.read_table(path).to_pandas(integer_object_nulls=True)


def _r(path: Path, layout: Layout, kind: str) -> pd.DataFrame:
    """A data frame or matrix, alone or in a list or workspace."""
    import rdata

    with warnings.catch_warnings(action="ignore"):  # about classes such as tibble, which are read as data frames
        stored: Any = (rdata.read_rds if path.suffix.lower() == ".rds" else rdata.read_rda)(path)
    while isinstance(stored, dict):
        names = list(map(str, stored))
        if (name := choose_part(names, layout, kind)) is None:
            raise part_needed(path, names, layout, kind)
        stored = stored[name]
    if hasattr(stored, "to_pandas"):
        stored = stored.to_pandas().rename_axis(index=None, columns=None)
    if not hasattr(stored, "shape"):
        raise InputError(f"{path} holds no data frame or matrix. Save one with saveRDS().")
    return pd.DataFrame(stored)


PACKAGE_FORMATS = {
    ".sav": ("SPSS", _spss),
    ".zsav": ("SPSS", _spss),
    ".dta": ("Stata", _stata),
    ".sas7bdat": ("SAS", _sas),
    ".parquet": ("Parquet", _parquet),
    ".rds": ("R", _r),
    ".rda": ("R", _r),
    ".rdata": ("R", _r),
}
