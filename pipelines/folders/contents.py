"""What can be written into the study folder: a step's results folder, or a set of plain files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import pandas as pd

from mixdiag.core.results import Result
from pipelines.folders.checksums import checksum, input_paths

Content: TypeAlias = pd.DataFrame | str | bytes
"""A table becomes CSV without its index, and text UTF-8."""

SECURE_TABLES = ("stems", "attribute_stems", "options")
"""The tables that give away a test's stems or its key."""


@dataclass(frozen=True, kw_only=True)
class FolderContents:
    """A results folder, before it is written.

    Attributes
    ----------
    folder : str
        Its name inside the study folder.
    facts : mapping
        The entries of `summary.json`.
    tables : mapping of DataFrame
        The tables that name no student, by file name without `.csv`.
    student_tables : mapping of DataFrame
        The confidential tables, with the id as first column.
    beside : mapping of DataFrame
        Confidential tables that are written next to the folder, such as `profiles`.
    result : Result or None
        What is saved as the model.
    inputs : sequence
        What was read. Those that are paths get a checksum, and are never overwritten.
    settings : mapping
        The options, for the record.
    seed : int or None
        The random seed, for the record.
    supersedes : bool
        Whether it takes the place of other results in a folder of its name, as a new fit does. Scores do not.
    """

    folder: str
    facts: Mapping[str, Any]
    tables: Mapping[str, pd.DataFrame]
    student_tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    beside: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    result: Result | None = None
    inputs: Sequence[object] = ()
    settings: Mapping[str, object] = field(default_factory=dict)
    seed: int | None = None
    supersedes: bool = True

    @cached_property
    def input_checksums(self) -> dict[str, str]:
        """Of the inputs that are files or folders, by path."""
        return {path.as_posix(): checksum(path) for path in input_paths(self.inputs)}

    @property
    def shareable_tables(self) -> dict[str, pd.DataFrame]:
        """Those of `tables` that may be passed on."""
        return {name: table for name, table in self.tables.items() if name not in SECURE_TABLES}

    @property
    def secure_tables(self) -> dict[str, pd.DataFrame]:
        """Those of `tables` that give away stems or keys."""
        return {name: table for name, table in self.tables.items() if name in SECURE_TABLES}

    def report_files(self) -> Mapping[str, Content]:
        """The files that `--no-report` leaves out, by their path inside the folder."""
        return {}


@dataclass(frozen=True)
class FileSet:
    """Files that belong to no results folder, by their path inside the study folder.

    A set with a `name` takes the place of the earlier set of that name, whose other files go. Its `notes` are kept.
    """

    files: Mapping[str, Content]
    name: str | None = None
    notes: Mapping[str, object] = field(default_factory=dict)
