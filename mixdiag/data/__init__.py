"""Users' files and tables, read once at the door into checked objects."""

from mixdiag.data.draft import (
    QMatrix,
    Responses,
    Texts,
    as_covariates,
    as_items,
    as_qmatrix,
    as_responses,
    as_test,
    as_texts,
    read_text,
)
from mixdiag.data.joining import Join, exclusions, join_students
from mixdiag.data.layout import Layout
from mixdiag.data.limits import check_limit

__all__ = [
    "Join",
    "Layout",
    "QMatrix",
    "Responses",
    "Texts",
    "as_covariates",
    "as_items",
    "as_qmatrix",
    "as_responses",
    "as_test",
    "as_texts",
    "check_limit",
    "exclusions",
    "join_students",
    "read_text",
]
