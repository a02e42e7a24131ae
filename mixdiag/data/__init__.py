"""Users' files and tables, read once at the door into checked objects."""

from mixdiag.data.alignment import as_test
from mixdiag.data.columns.choices import Choices
from mixdiag.data.columns.names import find_column, find_columns, match_names
from mixdiag.data.columns.variables import check_unmixed
from mixdiag.data.covariates import as_covariates, usable
from mixdiag.data.items import as_items
from mixdiag.data.joining import Join, exclusions, join_students, losses
from mixdiag.data.layout import Layout
from mixdiag.data.limits import check_limit
from mixdiag.data.qmatrix import QMatrix, as_qmatrix
from mixdiag.data.reading.delimited import read_text
from mixdiag.data.responses import Responses, as_responses
from mixdiag.data.texts import Texts, as_texts

__all__ = [
    "Choices",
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
    "check_unmixed",
    "exclusions",
    "find_column",
    "find_columns",
    "join_students",
    "losses",
    "match_names",
    "read_text",
    "usable",
]
