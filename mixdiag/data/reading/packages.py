"""The files of statistical packages: SPSS, Stata, SAS, R and Parquet. Labelled values are read as their codes."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError
from mixdiag.data.columns.codes import Codes
from mixdiag.data.layout import Layout
from mixdiag.data.reading.workbooks import choose_part, part_needed


def _spss(path: Path, layout: Layout, kind: str) -> pd.DataFrame:
    """Codes that the file declares missing are blank, but on an item the user may say that they are wrong answers."""
    import pyreadstat

    frame, declared = pyreadstat.read_sav(str(path), user_missing=True)
    frame.attrs["declared_missing"] = {}
    missing_ranges = cast("dict[str, list[dict[str, float]]]", declared.missing_ranges)
    for name, ranges in missing_ranges.items():
        wrong = Codes.applying_to(layout.wrong if kind == "responses" else (), name)
        values = pd.Series(frame[name].dropna().unique())
        codes = [code for span in ranges for code in values[values.between(span["lo"], span["hi"])].tolist()]
        frame[name] = frame[name].mask(frame[name].isin([code for code in codes if code not in wrong]))
        frame.attrs["declared_missing"][name] = codes
    for name, labels in declared.variable_value_labels.items():
        seen = set(frame[name].dropna()) - set(frame.attrs["declared_missing"].get(name, ()))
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
        parsed = rdata.parser.parse_file(path)
        types = rdata.parser.RObjectType
        entry = parsed.object
        while entry.info.type == types.LIST:  # the library cannot convert the functions in a workspace
            value, following = entry.value
            if value.info.type == types.CLO:
                value.info = replace(value.info, type=types.NILVALUE)
            entry = following
        stored = rdata.conversion.convert(parsed, {**rdata.conversion.DEFAULT_CLASS_MAP, "integer64": _integer64})
    while isinstance(stored, dict):
        names = [str(name) for name, part in stored.items() if isinstance(part, dict) or np.ndim(part) == 2]
        if not names:
            break
        if (name := choose_part(names, layout, kind)) is None:
            raise part_needed(path, names, layout, kind)
        stored = stored[name]
    if hasattr(stored, "to_pandas"):
        stored = stored.to_pandas().rename_axis(index=None, columns=None)
    if not hasattr(stored, "shape"):
        raise InputError(f"{path} holds no data frame or matrix. Save one with saveRDS().")
    return pd.DataFrame(stored)


def _integer64(stored: np.ndarray, attributes: object) -> pd.arrays.IntegerArray:
    """R's bit64 keeps the bits of long whole numbers, such as ids, in doubles."""
    numbers = np.asarray(stored, np.float64).view(np.int64)
    return pd.arrays.IntegerArray(numbers, numbers == np.iinfo(np.int64).min)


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
