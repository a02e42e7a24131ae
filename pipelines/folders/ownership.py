"""Which files in the study folder are mixdiag's to replace, and keeping those that are not."""

import os
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from mixdiag.core.errors import InputError
from pipelines.folders.checksums import checksum, files_read
from pipelines.folders.summary import SUMMARY_FILE, is_unedited, read_record

Checksums = Mapping[Path, str]
"""Files by their path inside the study folder."""

_MOST_NAMED = 5


def recorded_in(out: Path, folder: str) -> dict[Path, str]:
    """What the step that last wrote `folder` wrote, in and beside it."""
    summary = read_record(out / folder / SUMMARY_FILE)
    if not summary:
        return {}
    contents = summary.get("contents")
    beside = {f"{name}.csv" for name in contents.get("beside", ())} if isinstance(contents, dict) else set()
    written = {Path(name) if name in beside else Path(folder, name): sha for name, sha in summary["checksums"].items()}
    own = Path(folder, SUMMARY_FILE)
    return written | {own: checksum(out / own) if is_unedited(summary) else ""}


def refuse_to_lose(out: Path, *, earlier: Checksums, coming: Checksums, inputs: Iterable[Path]) -> None:
    """Raise if writing `coming`, and dropping the rest of `earlier`, would destroy anything that is the user's."""
    read = [file for path in inputs for file in files_read(path)]
    losses = []
    for name in sorted({*earlier, *coming}):
        path = out / name
        if not os.path.lexists(path) or (present := path.is_file() and checksum(path)) == coming.get(name):
            continue
        if present and any(path.samefile(file) for file in read):
            losses.append(f"{path} is an input of this run")
        elif name not in earlier:
            losses.append(f"{path} was not written by mixdiag")
        elif present != earlier[name]:
            losses.append(f"{path} has been edited since mixdiag wrote it")
    if losses:
        rest = f"; and {len(losses) - _MOST_NAMED} more" if len(losses) > _MOST_NAMED else ""
        raise InputError(
            f"Nothing was written, because {'; '.join(losses[:_MOST_NAMED])}{rest}. "
            "Choose another folder with --out, move the file, or replace it with --overwrite."
        )


def refuse_if_edited(out: Path, folder: str) -> None:
    """Raise now what writing `folder` would raise later for edited results, so that no fit is wasted."""
    with suppress(OSError):  # writing will explain it
        refuse_to_lose(out, earlier=recorded_in(out, folder), coming={}, inputs=())


def carry_over(out: Path, draft: Path, *, superseded: Collection[Path]) -> None:
    """Give the folders in `draft` all else that their namesakes in `out` hold, but for the `superseded` files."""
    for name in list(_others(out, draft, Path(), superseded)):
        source, target = out / name, draft / name
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.is_dir() or (source.is_dir() and not source.is_symlink()):
            target.mkdir(exist_ok=True)
            shutil.copymode(source, target)
            continue
        try:
            os.link(source, target, follow_symlinks=False)
        except (OSError, NotImplementedError):  # a file system without links
            shutil.copy2(source, target, follow_symlinks=False)


def _others(out: Path, draft: Path, folder: Path, superseded: Collection[Path]) -> Iterator[Path]:
    """The entries under `folder` that `draft` lacks; a folder follows what it holds."""
    for entry in sorted((out / folder).iterdir()):
        name, new = folder / entry.name, draft / folder / entry.name
        if not folder.parts and not new.exists():
            continue  # stays where it is
        if new.exists() and new.is_dir() != entry.is_dir():
            kind = "folder" if new.is_dir() else "file"
            raise InputError(f"Nothing was written, because a {kind} must go where {entry} is. Rename that.")
        if entry.is_dir() and (new.is_dir() or not entry.is_symlink()):
            kept = list(_others(out, draft, name, superseded))
            yield from kept
            if kept or new.is_dir() or not any(entry.iterdir()):
                yield name
        elif not new.exists() and name not in superseded:
            yield name
