"""Opening any source as a table."""

import os
from pathlib import Path

from mixdiag.core.errors import InputError, listing
from mixdiag.core.inputs import TableSource
from mixdiag.data.layout import Layout
from mixdiag.data.reading.cells import Table
from mixdiag.data.reading.delimited import read_delimited
from mixdiag.data.reading.frames import table_of
from mixdiag.data.reading.header import with_scores_as_items
from mixdiag.data.reading.packages import PACKAGE_FORMATS
from mixdiag.data.reading.workbooks import read_workbook

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
TABLE_SUFFIXES = (".csv", ".tsv", *_WORKBOOKS, *PACKAGE_FORMATS)


def locate(source: str | os.PathLike[str]) -> Path | None:
    """The file or folder that `source` names, if there is one."""
    path = os.path.expanduser(source)  # noqa: PTH111  (unlike Path's, these two take any text without raising)
    return Path(path) if os.path.exists(path) else None  # noqa: PTH110


def open_table(source: TableSource, layout: Layout, kind: str) -> Table:
    """Read a file, or take an object from Python. `kind` is responses, qmatrix, texts, covariates, items or key."""
    table = _open(source, layout, kind)
    return with_scores_as_items(table) if kind == "responses" and layout.key is None else table


def _open(source: TableSource, layout: Layout, kind: str) -> Table:
    if not isinstance(source, str | os.PathLike):
        called = getattr(source, "attrs", {}).get("source")
        return table_of(source, called or f"the {'Q-matrix' if kind == 'qmatrix' else kind}")
    if (path := locate(source)) is None or path.is_dir():
        raise _no_file(Path(source), kind, is_folder=path is not None)
    suffix = path.suffix.lower()
    if suffix not in _WORKBOOKS and suffix not in PACKAGE_FORMATS:
        return read_delimited(path, layout)
    try:
        if suffix in _WORKBOOKS:
            return read_workbook(path, layout, kind)
        package, read = PACKAGE_FORMATS[suffix]
        frame = read(path, layout, kind)
    except (InputError, KeyboardInterrupt, SystemExit):
        raise
    except ImportError as error:
        raise InputError(f'{path}: this format needs {error.name}. Install it: pip install ".[formats]"') from error
    except BaseException as error:  # each library has errors of its own, and those of Rust are no Exceptions
        raise InputError(
            f"{path} cannot be read as a {suffix} file ({str(error)[:100] or type(error).__name__}). It may be "
            "damaged, locked by a password, or of another format. Save it again, or export it as CSV."
        ) from error
    return table_of(frame, str(path), details=(package,))


def _no_file(path: Path, kind: str, *, is_folder: bool) -> InputError:
    if is_folder:
        return InputError(f"{path} is a folder. Name a file in it.")
    if len(str(path).split()) > 3 and path.suffix.lower() not in TABLE_SUFFIXES:
        return InputError(f"{str(path)[:40]}...: there is no such file. If this is itself a text, put it in a list.")
    folder = locate(path.parent)
    nearby = sorted(file.name for file in folder.glob("*.*") if file.suffix.lower() in TABLE_SUFFIXES) if folder else []
    nearby.sort(key=lambda name: Path(name).stem.casefold() != path.stem.casefold())
    remedy = f"Name the right one; its folder holds {listing(nearby)}." if nearby else "Check the name and the folder."
    remedy += " If you have no Q-matrix, mixdiag learn-q proposes one from the responses." * (kind == "qmatrix")
    return InputError(f"{str(path)[:200]}: there is no such file. {remedy}")
