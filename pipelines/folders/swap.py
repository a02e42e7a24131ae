"""Replacing several files and folders as one change.

A rename is atomic for one name only, and `profiles.csv` must change together with `lcdm/`. So all the old versions are
moved aside before any new one arrives, and one rename in between decides which side counts. A kill in that moment
leaves some names absent, but never old beside new, and the next command completes or undoes the change.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

STAGE = ".mixdiag-writing"
_LOCK = ".mixdiag-lock"
_BIN = ".mixdiag-discarded-"


@dataclass(frozen=True)
class Draft:
    """All that `folder` holds replaces its namesakes in the study folder, and the `removed` names go."""

    folder: Path
    removed: set[str] = field(default_factory=set)


@contextmanager
def replacing(out: Path) -> Iterator[Draft]:
    """Yield an empty draft, which takes effect in `out` if the block ends well."""
    out.mkdir(parents=True, exist_ok=True)
    stage = out / STAGE
    with FileLock(out / _LOCK):
        _settle(out)  # what a killed run left
        try:
            (stage / "old").mkdir(parents=True)
            (stage / "new").mkdir()
            draft = Draft(stage / "new")
            yield draft
            _switch(out, draft)
        finally:
            _settle(out)


def recover(out: Path) -> None:
    """Complete or undo the change that a killed run left in `out`, if there is one."""
    if (out / STAGE).is_dir():
        with FileLock(out / _LOCK):
            _settle(out)


def _switch(out: Path, draft: Draft) -> None:
    stage = out / STAGE
    for name in sorted({*draft.removed, *(entry.name for entry in draft.folder.iterdir())}):
        if os.path.lexists(out / name):
            (out / name).rename(stage / "old" / name)
    draft.folder.rename(stage / "chosen")


def _settle(out: Path) -> None:
    """Put the side that counts in its place, and remove the stage. This may itself be interrupted and repeated."""
    stage = out / STAGE
    if not stage.is_dir():
        return
    side = "chosen" if (stage / "chosen").is_dir() else "old"
    for version in list(stage.glob(f"{side}/*")):
        if not os.path.lexists(out / version.name):
            version.rename(out / version.name)
    discarded = [stage, *out.glob(f"{_BIN}*")]
    # A temporary folder deletes read-only files too. What it cannot delete is no fault of the change, which is made.
    with TemporaryDirectory(prefix=_BIN, dir=out, ignore_cleanup_errors=True) as bin_folder:
        for folder in discarded:
            folder.rename(Path(bin_folder, folder.name))
