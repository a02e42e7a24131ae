"""Covariate files for the topic model. A file of profiles stands for the diagnosis that wrote it."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError
from mixdiag.core.inputs import FilePath
from mixdiag.core.progress import note
from mixdiag.data import Layout, as_covariates
from mixdiag.diagnosis import LCDMResult
from mixdiag.topics.covariates.sources import CovariateSource, attributes_in, other_columns
from pipelines.folders import checksum, read_folder
from pipelines.workflows.diagnosis import read_diagnosis

_ROUNDING = 0.0051  # probabilities that were saved with two decimals


def read_covariates(
    sources: Iterable[CovariateSource], mastery: FilePath | None = None, layout: Layout | None = None
) -> list[CovariateSource]:
    """What `STM.fit` takes. `mastery` names the folder of the diagnosis, if it is not `lcdm` beside the profiles."""
    covariates: list[CovariateSource] = []
    for source in sources:
        if not isinstance(source, str | Path):
            covariates.append(source)
        elif Path(source).is_dir():
            covariates.append(_diagnosis(Path(source)))
        else:
            covariates += _from_file(Path(source), None if mastery is None else Path(mastery), layout)
    if mastery is not None and not any(isinstance(each, LCDMResult) for each in covariates):
        covariates.insert(0, _diagnosis(Path(mastery)))
    return covariates


def _from_file(path: Path, mastery: Path | None, layout: Layout | None) -> list[CovariateSource]:
    folder = mastery or path.parent / "lcdm"
    has_folder = mastery is not None or (folder / "summary.json").is_file()
    if has_folder and path.is_file() and read_folder(folder).facts["checksums"].get("profiles.csv") == checksum(path):
        return [_diagnosis(folder)]
    table = as_covariates(path, layout)
    if not attributes_in(table):
        return [table]
    if has_folder and _agree(table, diagnosis := read_diagnosis(folder)):
        note(f"{path} was saved again, but agrees with {folder}: using its item parameters and responses for mastery.")
        return [diagnosis, other_columns(table)]
    if mastery is not None:
        raise InputError(f"{path} does not hold the profiles of the diagnosis in {mastery}. Give one of the two.")
    note(f"Using the probabilities in {path} alone for mastery: no diagnosis in {folder} matches it.")
    return [table]


def _diagnosis(folder: Path) -> LCDMResult:
    note(f"Using the item parameters and responses in {folder} for mastery.")
    return read_diagnosis(folder)


def _agree(table: pd.DataFrame, diagnosis: LCDMResult) -> bool:
    profiles = diagnosis.profiles
    if set(attributes_in(table)) != set(attributes_in(profiles)) or len(table) != len(profiles):
        return False
    columns = [f"p_{name}" for name in attributes_in(table)]
    written = table.reindex(profiles.index)[columns].apply(pd.to_numeric, errors="coerce").astype(float)
    return np.allclose(written, profiles[columns], rtol=0, atol=_ROUNDING)


def parse_contrast(text: str) -> tuple[dict[str, str], dict[str, str]]:
    """Read `inference=1, group=a vs inference=0, group=a` as two settings."""
    sides = [[pair.partition("=") for pair in side.split(",")] for side in re.split(r"\s+vs\.?\s+", text)]
    if len(sides) != 2 or not all(part.strip() for side in sides for pair in side for part in pair):
        raise InputError(f'The contrast "{text}" cannot be read. Write it like "age=12, girl=1 vs age=10, girl=1".')
    first, second = ({name.strip(): value.strip() for name, _, value in side} for side in sides)
    return first, second
