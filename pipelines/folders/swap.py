"""Replacing several files and folders at one instant.

A rename is atomic for one name only, and `profiles.csv` must change together with `lcdm/`. So, for a moment, each name
is traded for a link through the stage's `current`, which points at the old versions. One rename points `current` at the
new versions, and then the links are traded for those. Every state in between shows all the old or all the new.

Where names cannot be traded (Windows, most network drives), all the old versions leave before any new one arrives. A
kill in that moment leaves some absent, but never old beside new, and the next write completes or undoes the change.
"""

import ctypes
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

STAGE = ".mixdiag-writing"
_LOCK = ".mixdiag-lock"


@contextmanager
def replacing(out: Path) -> Iterator[Path]:
    """Yield an empty folder. If the block ends well, all that it then holds replaces its namesakes in `out`."""
    out.mkdir(parents=True, exist_ok=True)
    stage = out / STAGE
    with FileLock(out / _LOCK):
        _settle(out)  # what a killed run left
        try:
            (stage / "old").mkdir(parents=True)
            (stage / "new").mkdir()
            yield stage / "new"
            names = sorted(entry.name for entry in (stage / "new").iterdir())
            (_switch_by_links if _can_trade(stage) else _switch_by_moves)(out, names)
        finally:
            _settle(out)


def _switch_by_links(out: Path, names: list[str]) -> None:
    stage = out / STAGE
    (stage / "current").symlink_to("old")
    for name in names:
        (link := stage / "old" / name).symlink_to(Path(STAGE, "current", name))
        if os.path.lexists(out / name):
            _trade(link, out / name)
        else:
            link.rename(out / name)
    (stage / "next").symlink_to("new")
    (stage / "next").replace(stage / "current")


def _switch_by_moves(out: Path, names: list[str]) -> None:
    stage = out / STAGE
    for name in names:
        if os.path.lexists(out / name):
            (out / name).rename(stage / "old" / name)
    (stage / "new").rename(stage / "chosen")


def _settle(out: Path) -> None:
    """Put the side that counts in its place, and remove the stage. This may itself be interrupted and repeated."""
    stage = out / STAGE
    if not stage.is_dir():
        return
    if (stage / "current").is_symlink():
        for link in [entry for entry in out.iterdir() if _is_our_link(entry)]:
            if os.path.lexists(version := stage / "current" / link.name):
                _trade(link, version)
            else:
                link.unlink()
    else:
        side = stage / ("chosen" if (stage / "chosen").is_dir() else "old")
        for version in list(side.iterdir()) if side.is_dir() else ():
            if not os.path.lexists(out / version.name):
                version.rename(out / version.name)
    for folder, _, _ in os.walk(stage):
        with suppress(OSError):  # a user's read-only subfolder could else not be emptied
            Path(folder).chmod(0o700)
    if (stage / "old").is_dir():
        shutil.rmtree(stage / "old")  # first, so that a second attempt cannot bring it back
    shutil.rmtree(stage)


def _is_our_link(path: Path) -> bool:
    return path.is_symlink() and path.readlink() == Path(STAGE, "current", path.name)


def _can_trade(stage: Path) -> bool:
    """Whether this file system has links, and can trade two names."""
    try:
        (stage / "file").touch()
        (stage / "link").symlink_to("file")
        _trade(stage / "file", stage / "link")
    except (OSError, AttributeError):
        return False
    return True


def _trade(first: Path, second: Path) -> None:
    """Give each of two files, folders or links the other's name, atomically."""
    if sys.platform == "win32":
        raise OSError("Windows cannot trade names")
    system = ctypes.CDLL(None, use_errno=True)
    exchange, working_folder = 2, -100  # RENAME_EXCHANGE or RENAME_SWAP; AT_FDCWD
    if sys.platform == "darwin":
        failed = system.renamex_np(bytes(first), bytes(second), exchange)
    else:
        failed = system.renameat2(working_folder, bytes(first), working_folder, bytes(second), exchange)
    if failed:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), str(second))
