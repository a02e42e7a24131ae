"""Errors and warnings that are meant for the user."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

_on_command_line = False  # for the whole process, since messages are also made in worker threads


class InputError(ValueError):
    """Bad input. The message names the file, the row or column, the value and the remedy."""


class MixdiagWarning(UserWarning):
    """A result that should not be trusted as it stands. The message gives the remedy."""


def warn(*cautions: str) -> None:
    """Raise each caution as a `MixdiagWarning`, attributed to the caller of the public function."""
    for caution in cautions:
        warnings.warn(caution, MixdiagWarning, stacklevel=3)


@contextmanager
def command_line() -> Iterator[None]:
    """Inside the block, messages name flags in place of Python's keywords."""
    global _on_command_line
    before = _on_command_line
    _on_command_line = True
    try:
        yield
    finally:
        _on_command_line = before


def is_on_command_line() -> bool:
    """Whether messages now name flags."""
    return _on_command_line


def option(keyword: str, value: object = None, *, flag: str | None = None) -> str:
    """An option as this user types it: `--model dina` on the command line, and `model="dina"` in Python.

    `flag` is the whole command-line form, for an option whose flag is not its keyword.
    """
    if not _on_command_line:
        written = f'"{value}"' if isinstance(value, str) else "" if value is None else value
        return f"{keyword}={written}"
    if flag:
        return flag
    name = keyword.replace("_", "-")
    if value is None or isinstance(value, bool):
        return f"--no-{name}" if value is False else f"--{name}"
    return f'--{name} "{value}"' if " " in str(value) else f"--{name} {value}"


def listing(values: Iterable[object], most: int = 8) -> str:
    """Quote the first few of `values` for a message: `"a", "b" and 3 more`."""
    quoted = [f'"{value}"' for value in values]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
