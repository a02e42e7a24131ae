"""A results folder, read back as tables and facts."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from mixdiag.core.cautions import Caution, Concern
from mixdiag.core.errors import InputError
from mixdiag.data.reading.formulas import restore
from pipelines.folders.checksums import checksum
from pipelines.folders.summary import SUMMARY_FILE, is_unedited, read_record


@dataclass(frozen=True, kw_only=True)
class ResultsFolder:
    """What a step wrote. A table is read when asked for, and refused if it has been edited since.

    Attributes
    ----------
    path : Path
        The folder.
    facts : dict
        The entries of `summary.json`.
    tables : mapping of DataFrame
        The tables that may be passed on, by file name without `.csv`.
    secure_tables : mapping of DataFrame
        The tables that give away stems or keys.
    student_tables, beside : mapping of DataFrame
        The confidential tables, in the folder and next to it.
    """

    path: Path
    facts: dict[str, Any]
    tables: Mapping[str, pd.DataFrame]
    secure_tables: Mapping[str, pd.DataFrame]
    student_tables: Mapping[str, pd.DataFrame]
    beside: Mapping[str, pd.DataFrame]

    def is_whole(self) -> bool:
        """Whether every file is there as it was written."""
        beside = {f"{name}.csv" for name in self.beside}
        return all(
            _is_unchanged((self.path.resolve().parent if name in beside else self.path) / name, sha)
            for name, sha in self.facts["checksums"].items()
        )


def read_folder(folder: str | Path) -> ResultsFolder:
    """Open a folder that a command wrote, such as `lcdm`.

    Parameters
    ----------
    folder : str or Path
        The results folder.

    Returns
    -------
    ResultsFolder
    """
    folder = Path(folder)
    facts = read_record(folder / SUMMARY_FILE)
    if not isinstance(facts.get("contents"), dict):
        raise InputError(f"{folder}: {SUMMARY_FILE} is absent or damaged. Name a folder that a command wrote.")
    if facts.get("concerns") and is_unedited(facts):
        concerns = [Concern[name.upper()] for name in facts["concerns"]]
        facts["cautions"] = list(map(Caution, concerns, facts["cautions"]))
    places = {"tables": folder, "secure_tables": folder, "student_tables": folder, "beside": folder.absolute().parent}
    groups = {
        group: _Tables(place, facts["contents"].get(group, {}), facts["checksums"]) for group, place in places.items()
    }
    return ResultsFolder(path=folder, facts=facts, **groups)


class _Tables(Mapping[str, pd.DataFrame]):
    def __init__(self, folder: Path, text_columns: Mapping[str, list[str]], checksums: Mapping[str, str]) -> None:
        self._folder, self._text_columns, self._checksums = folder, text_columns, checksums

    def __iter__(self) -> Iterator[str]:
        return iter(self._text_columns)

    def __len__(self) -> int:
        return len(self._text_columns)

    def __contains__(self, name: object) -> bool:
        return name in self._text_columns

    def __getitem__(self, name: str) -> pd.DataFrame:
        text, path = self._text_columns[name], self._folder / f"{name}.csv"
        if not _is_unchanged(path, self._checksums.get(path.name)):
            raise InputError(f"{path} is absent, or has changed since it was written. Restore it, or fit again.")
        if path.stat().st_size <= 1:  # a table without columns
            return pd.DataFrame()
        table = pd.read_csv(
            path,
            dtype={written: "str" for column in text for written in (column, f"'{column}")},
            keep_default_na=False,
            na_values=[""],
            skip_blank_lines=False,
        ).rename(columns=restore)
        for column in text:
            if table[column].str.startswith("'").any():
                table[column] = table[column].map(restore, na_action="ignore")
        return table


def _is_unchanged(path: Path, sha: str | None) -> bool:
    return path.is_file() and checksum(path) == sha
