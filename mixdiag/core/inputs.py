"""The types of what users pass in."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import TypeAlias

import numpy as np
import pandas as pd

FilePath: TypeAlias = str | PathLike[str]

TableSource: TypeAlias = FilePath | pd.DataFrame | pd.Series | np.ndarray | Mapping[str, object] | Sequence[object]
"""A table: a file, or data in memory."""

TableSources: TypeAlias = TableSource | Sequence[TableSource]
"""One table or several."""

ColumnSource: TypeAlias = str | pd.Series | np.ndarray | Mapping[str, object] | Sequence[object]
"""A value for each student: the name of a column in the tables given, or the values themselves."""
