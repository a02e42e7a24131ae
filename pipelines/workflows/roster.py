"""The confidential table of students' names, classes and groups, by which teachers' pages are split and filtered."""

from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from mixdiag.data import find_column
from mixdiag.data.joining import LISTED
from mixdiag.latent.sample import Sample
from pipelines.step import Step

_WHOLE_NAME = ("name", "fullname", "studentname")
_PARTS_OF_NAME = ("firstname", "givenname", "lastname", "surname", "familyname")


def with_roster(step: Step, columns: pd.DataFrame, *, classes: str | None, groups: Iterable[object] = ()) -> Step:
    """`step` with the student table `students`, unless there is no name, class or group to put in it.

    `columns` holds what is known of the students, by id. Those of `groups` that are names of its columns are taken.
    """
    class_column = None if classes is None else find_column(columns, classes)
    named = {group.strip().casefold() for group in groups if isinstance(group, str)}
    chosen = [name for name in columns if name == class_column or name.casefold() in named]
    roster = columns[chosen].convert_dtypes().astype("str")  # class 7 is not "7.0" because another is blank
    if (names := _names(columns)) is not None:
        roster["name"] = names
    if roster.columns.empty:
        return step
    roster = roster[~roster.index.duplicated()].reset_index(allow_duplicates=True)
    return replace(
        step,
        facts={**step.facts, "classes": class_column},
        student_tables={**step.student_tables, "students": roster},
    )


def known_students(sample: Sample, classes: str | None) -> pd.DataFrame:
    """The columns of the analysed students and, with `classes`, of their classmates who were left out."""
    if classes is None:
        return sample.extras
    parts = [part for part in sample.left_out_extras if part is not None and len(part)]
    if not parts:
        return sample.extras
    column = find_column(sample.extras, classes)
    left_out = pd.concat(parts).groupby(level=0, sort=False).first().reindex(columns=sample.extras.columns)
    is_classmate = left_out[column].isin(sample.extras[column].dropna())
    excluded = sample.excluded
    is_only_listed = left_out.index.isin(excluded.iloc[:, 0][excluded["reason"].str.startswith(LISTED)])
    return pd.concat([sample.extras, left_out[is_classmate | ~is_only_listed].rename_axis(sample.extras.index.name)])


def _names(columns: pd.DataFrame) -> pd.Series | None:
    by_key = {"".join(filter(str.isalpha, name.casefold())): name for name in columns}
    whole = [by_key[key] for key in _WHOLE_NAME if key in by_key]
    parts = whole[:1] or [by_key[key] for key in _PARTS_OF_NAME if key in by_key]
    if not parts:
        return None
    first, *others = (columns[name].astype("str").fillna("") for name in parts)
    return (first.str.cat([other.to_numpy() for other in others], sep=" ") if others else first).str.strip()
