"""Checksums, by which mixdiag knows its inputs and the files that it wrote."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from mixdiag.core.saving import MODEL_FILE
from mixdiag.data.reading.sources import locate
from mixdiag.data.texts import text_files


def checksum(path: str | Path) -> str:
    """The SHA-256 of an input, in hexadecimal.

    Parameters
    ----------
    path : str or Path
        A file; or a folder, which stands for the names and checksums of its input files.
    """
    path = Path(path)
    if path.is_dir():
        entries = "".join(f"{file.name}\0{checksum(file)}\n" for file in files_read(path))
        return hashlib.sha256(entries.encode(errors="surrogateescape")).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_read(path: Path) -> list[Path]:
    """The files that an input stands for: itself, a folder's saved model, or a folder's essays."""
    if not path.is_dir():
        return [path]
    return [path / MODEL_FILE] if (path / MODEL_FILE).is_file() else text_files(path)


def input_paths(inputs: Iterable[object]) -> list[Path]:
    """Those of `inputs` that name a file or folder, also inside lists."""
    paths = []
    for source in inputs:
        if isinstance(source, list | tuple):
            if all(locate(part) for part in source if isinstance(part, str)):  # else it is a list of essays
                paths += input_paths(source)
        elif isinstance(source, str | os.PathLike) and (path := locate(source)):
            paths.append(path)
    return list(dict.fromkeys(paths))
