"""Writing results folders and plain files into the study folder, all of them or none."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd

from mixdiag.core.errors import InputError
from mixdiag.core.saving import MODEL_FILE, model_bytes
from pipelines.folders.checksums import input_paths
from pipelines.folders.ownership import carry_over, recorded_in, refuse_to_lose
from pipelines.folders.summary import SUMMARY_FILE, read_record, summary_bytes
from pipelines.folders.swap import replacing
from pipelines.folders.tables import csv_chunks

if TYPE_CHECKING:
    from pipelines.step import Step

Content: TypeAlias = pd.DataFrame | str | bytes
"""A table becomes CSV without its index, and text UTF-8."""

_PLAIN_FILES = Path(".mixdiag-files.json")  # the record of files that belong to no results folder


def write_files(
    out: str | Path, files: Mapping[str, Content], *, overwrite: bool = False, inputs: Sequence[Any] = ()
) -> Path:
    """Write `files`, named by their path inside the folder `out`, and return that folder."""
    return write_study(out, (), files, overwrite=overwrite, inputs=inputs)


def write_study(
    out: str | Path,
    steps: Sequence["Step"],
    files: Mapping[str, Content] | None = None,
    *,
    overwrite: bool = False,
    report: bool = True,
    inputs: Sequence[Any] = (),
) -> Path:
    """Write the folders of `steps` and further `files` as one change to the folder `out`, and return that folder.

    Inputs, and files that mixdiag did not write or that were edited since, are replaced only with `overwrite`.
    """
    out = Path(out)
    try:
        with replacing(out) as draft:
            earlier: dict[Path, str] = {}
            coming: dict[Path, str] = {}
            if files:
                earlier, coming = _draft_files(out, draft, files)
            for step in steps:
                coming |= _draft_step(draft, step, report)
                earlier |= recorded_in(out, step.folder)
            if not overwrite:
                read = input_paths([*inputs, *(step.inputs for step in steps)])
                refuse_to_lose(out, earlier=earlier, coming=coming, inputs=read)
            carry_over(out, draft, superseded=earlier)
    except OSError as error:
        raise InputError(
            f"Cannot write to {out.absolute()} ({error.strerror or error}). Earlier results are unchanged. "
            "Make room or give permission, close files that are open elsewhere, or choose another folder with --out."
        ) from error
    return out


def _draft_files(out: Path, draft: Path, files: Mapping[str, Content]) -> tuple[dict[Path, str], dict[Path, str]]:
    """Draft plain files and their record; return their earlier and their coming checksums."""
    recorded = read_record(out / _PLAIN_FILES).get("checksums", {})
    written = {name: _store(draft, Path(name), _chunks(content)) for name, content in files.items()}
    _store(draft, _PLAIN_FILES, _chunks(json.dumps({"checksums": recorded | written}, indent=2)))
    earlier = {Path(name): recorded[name] for name in files if name in recorded}
    return earlier, {Path(name): sha for name, sha in written.items()}


def _draft_step(draft: Path, step: "Step", report: bool) -> dict[Path, str]:
    """Draft a step's files, and return their checksums."""
    beside = {f"{name}.csv": csv_chunks(table, round_probabilities=True) for name, table in step.beside.items()}
    files = beside | dict(_folder_files(step, report))
    paths = {name: Path(name) if name in beside else Path(step.folder, name) for name in (*files, SUMMARY_FILE)}
    written = {name: _store(draft, paths[name], chunks) for name, chunks in files.items()}
    written[SUMMARY_FILE] = _store(draft, paths[SUMMARY_FILE], [summary_bytes(step, written)])
    return {paths[name]: sha for name, sha in written.items()}


def _folder_files(step: "Step", report: bool) -> Iterator[tuple[str, Iterator[bytes]]]:
    for name, table in step.tables.items():
        yield f"{name}.csv", csv_chunks(table)
    for name, table in step.student_tables.items():
        yield f"{name}.csv", csv_chunks(table, round_probabilities=True)
    if step.result is not None:
        yield MODEL_FILE, _chunks(model_bytes(step.result))
    for name, content in step.report_files().items() if report else ():
        yield Path(name).as_posix(), _chunks(content)


def _chunks(content: Content) -> Iterator[bytes]:
    if isinstance(content, pd.DataFrame):
        yield from csv_chunks(content)
    else:
        yield content.encode(errors="replace") if isinstance(content, str) else content


def _store(draft: Path, name: Path, chunks: Iterable[bytes]) -> str:
    """Write a file through to the disk, so that a full one shows now, and return its checksum."""
    if name.anchor or ".." in name.parts:
        raise InputError(f'"{name}" would lie outside the study folder. Choose a name without ".." or a leading "/".')
    (draft / name).parent.mkdir(parents=True, exist_ok=True)
    digest = hashlib.sha256()
    with (draft / name).open("xb") as file:
        for chunk in chunks:
            digest.update(chunk)
            file.write(chunk)
        file.flush()
        os.fsync(file.fileno())
    return digest.hexdigest()
