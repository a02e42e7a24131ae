"""Writing results folders and plain files into the study folder, all of them or none."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from itertools import chain
from pathlib import Path

import pandas as pd

from mixdiag.core.errors import InputError, option
from mixdiag.core.parallel import n_jobs
from mixdiag.core.saving import MODEL_FILE, model_chunks
from pipelines.folders.checksums import input_paths
from pipelines.folders.contents import Content, FileSet, FolderContents
from pipelines.folders.ownership import (
    PLAIN_FILES,
    PlainFiles,
    carry_over,
    recorded_in,
    refuse_other_results,
    refuse_to_lose,
)
from pipelines.folders.summary import SUMMARY_FILE, summary_bytes
from pipelines.folders.swap import replacing
from pipelines.folders.tables import csv_chunks


def write_files(
    out: str | Path, files: Mapping[str, Content], *, overwrite: bool = False, inputs: Sequence[object] = ()
) -> Path:
    """Write plain files, all of them or none.

    Parameters
    ----------
    out : str or Path
        The folder, which is returned.
    files : mapping
        Tables, text or bytes, by their path inside it.
    overwrite : bool, default False
        Also replace `inputs`, and files that mixdiag did not write or that were edited since.
    inputs : sequence
        What was read to make them.
    """
    return write_study(out, (), [FileSet(files)], overwrite=overwrite, inputs=inputs)


def write_study(
    out: str | Path,
    steps: Sequence[FolderContents],
    file_sets: Sequence[FileSet] = (),
    *,
    overwrite: bool = False,
    report: bool = True,
    inputs: Sequence[object] = (),
) -> Path:
    """Write results folders and plain files as one change.

    Parameters
    ----------
    out : str or Path
        The study folder, which is returned.
    steps : sequence of Step
        The results folders.
    file_sets : sequence of FileSet
        The plain files.
    overwrite : bool, default False
        Also replace inputs, other scores, and files that mixdiag did not write or that were edited since.
    report : bool, default True
        Write each step's pages, workbook and figures too.
    inputs : sequence
        What was read, beside the steps' own inputs.
    """
    out = Path(out)
    try:
        with replacing(out) as draft:
            earlier, coming = _draft_files(out, draft.folder, file_sets)
            for step in steps:
                written = _draft_step(draft.folder, step, report)
                replaced = recorded_in(out, step.folder)
                if not (overwrite or step.supersedes):
                    refuse_other_results(out, earlier=replaced, coming=written)
                coming |= written
                earlier |= replaced
            if not overwrite:
                read = input_paths([*inputs, *(step.inputs for step in steps)])
                refuse_to_lose(out, earlier=earlier, coming=coming, inputs=read)
            draft.removed.update(name.parts[0] for name in earlier)
            carry_over(out, draft, superseded=earlier)
    except OSError as error:
        raise InputError(
            f"Cannot write to {out.absolute()} ({error.strerror or error}). Earlier results are unchanged. Make room "
            f"or give permission, close files that are open elsewhere, or choose another folder with {option('out')}."
        ) from error
    return out


def _draft_files(out: Path, draft: Path, file_sets: Sequence[FileSet]) -> tuple[dict[Path, str], dict[Path, str]]:
    """Draft plain files and their record; return their earlier and their coming checksums."""
    if not file_sets:
        return {}, {}
    record = PlainFiles.of(out)
    earlier: dict[str, str] = {}
    coming: dict[str, str] = {}
    for file_set in file_sets:
        written = {name: _store(draft, Path(name), _chunks(content)) for name, content in file_set.files.items()}
        earlier |= record.replace(file_set, written)
        coming |= written
    _store(draft, PLAIN_FILES, _chunks(json.dumps(vars(record), indent=2)))
    return {Path(name): sha for name, sha in earlier.items()}, {Path(name): sha for name, sha in coming.items()}


def _draft_step(draft: Path, step: FolderContents, report: bool) -> dict[Path, str]:
    """Draft a step's files, and return their checksums. Threads write the tables while the pages are being made."""
    beside = {f"{name}.csv": csv_chunks(table, round_probabilities=True) for name, table in step.beside.items()}

    def path(name: str) -> Path:
        return Path(name) if name in beside else Path(step.folder, name)

    with ThreadPoolExecutor(n_jobs()) as pool:
        files = chain(beside.items(), _folder_files(step, report))
        storing = {name: pool.submit(copy_context().run, _store, draft, path(name), chunks) for name, chunks in files}
    written = {name: future.result() for name, future in storing.items()}
    written[SUMMARY_FILE] = _store(draft, path(SUMMARY_FILE), [summary_bytes(step, written)])
    return {path(name): sha for name, sha in written.items()}


def _folder_files(step: FolderContents, report: bool) -> Iterator[tuple[str, Iterator[bytes]]]:
    for name, table in step.student_tables.items():
        yield f"{name}.csv", csv_chunks(table, round_probabilities=True)
    for name, table in step.tables.items():
        yield f"{name}.csv", csv_chunks(table)
    if step.result is not None:
        yield MODEL_FILE, model_chunks(step.result)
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
        if name.suffix != ".html":  # pages may be thousands, and can be made again from the tables
            file.flush()
            os.fsync(file.fileno())
    return digest.hexdigest()
