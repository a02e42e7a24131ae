"""Errors and warnings that are meant for the user."""

import warnings
from collections.abc import Iterable


class InputError(ValueError):
    """Bad input. The message names the file, the row or column, the value and the remedy."""


class MixdiagWarning(UserWarning):
    """A result that should not be trusted as it stands. The message gives the remedy."""


def warn(*cautions: str) -> None:
    """Raise each caution as a `MixdiagWarning`, attributed to the caller of the public function."""
    for caution in cautions:
        warnings.warn(caution, MixdiagWarning, stacklevel=3)


def listing(values: Iterable[object], most: int = 8) -> str:
    """Quote the first few of `values` for a message: `"a", "b" and 3 more`."""
    quoted = [f'"{value}"' for value in values]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
