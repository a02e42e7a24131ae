"""Tables about students."""

from typing import Any

import pandas as pd

from mixdiag.core.errors import listing
from mixdiag.data.columns.ids import identify_students
from mixdiag.data.columns.variables import variables
from mixdiag.data.layout import Layout
from mixdiag.data.reading.sources import open_table


def as_covariates(source: Any, layout: Layout | None = None) -> pd.DataFrame:
    """A table with one row per student, indexed by id; numbers are numbers, blanks NaN, and `attrs` has `source`."""
    layout = layout or Layout()
    students = identify_students(open_table(source, layout, "covariates"), layout, required=True)
    frame = variables(students.table, students.ids, layout, strict=True)
    students.table.announce(f'{len(frame):,} students by "{frame.index.name}", with {listing(frame) or "nothing else"}')
    return frame
