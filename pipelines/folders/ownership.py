"""Which files in the study folder are mixdiag's to replace, and keeping those that are not."""

import os
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mixdiag.core.errors import InputError, option
from pipelines.folders.checksums import checksum, files_read
from pipelines.folders.contents import FileSet
from pipelines.folders.summary import SUMMARY_FILE, is_unedited, read_record
from pipelines.folders.swap import Draft

Checksums = Mapping[Path, str]
"""Files by their path inside the study folder."""

PLAIN_FILES = Path(".mixdiag-files.json")
PAGES = "pages"

_MOST_NAMED = 5


@dataclass(frozen=True)
class PlainFiles:
    """The record of the files that belong to no results folder, with the members and the notes of each named set."""

    checksums: dict[str, str]
    sets: dict[str, list[str]]
    notes: dict[str, dict[str, Any]]

    @classmethod
    def of(cls, out: Path) -> "PlainFiles":
        record = read_record(out / PLAIN_FILES)
        checksums = record.get("checksums", {})
        if "sets" not in record and "report.html" in checksums:  # release 0.1.0 recorded its pages in two places
            confidential = {path.as_posix(): sha for path, sha in recorded_in(out, "confidential").items()}
            return cls(checksums | confidential, {PAGES: ["report.html", "tables.xlsx", *confidential]}, {})
        return cls(checksums, record.get("sets", {}), record.get("notes", {}))

    def replace(self, file_set: FileSet, written: Mapping[str, str]) -> dict[str, str]:
        """Record that `file_set` has been `written`, and return the checksums of the files that it supersedes."""
        superseded = {*written, *self.sets.get(file_set.name or "", ())}
        earlier = {name: self.checksums.pop(name) for name in superseded if name in self.checksums}
        self.checksums.update(written)
        if file_set.name:
            self.sets[file_set.name] = list(written)
            self.notes[file_set.name] = dict(file_set.notes)
        return earlier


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
            f"Choose another folder with {option('out')}, move the file, or pass {option('overwrite', True)}."
        )


def refuse_other_results(out: Path, *, earlier: Checksums, coming: Checksums) -> None:
    """Raise unless every table of `earlier` that is still there comes again as it is."""
    for name, sha in earlier.items():
        if name.suffix == ".csv" and (out / name).exists() and coming.get(name) != sha:
            raise InputError(
                f"Nothing was written, because {out / name.parent} holds the results of another model or other data. "
                f"Choose another folder with {option('out')}, or replace them with {option('overwrite', True)}."
            )


def refuse_if_edited(out: Path, folder: str) -> None:
    """Raise now what writing `folder` would raise later for edited results, so that no fit is wasted."""
    with suppress(OSError):  # writing will explain it
        refuse_to_lose(out, earlier=recorded_in(out, folder), coming={}, inputs=())


def carry_over(out: Path, draft: Draft, *, superseded: Collection[Path]) -> None:
    """Give `draft` all that the entries which it replaces or removes hold, but for the `superseded` files."""
    touched = {*draft.removed, *(entry.name for entry in draft.folder.iterdir())}
    entries = [out / name for name in sorted(touched) if os.path.lexists(out / name)]
    for name in list(_others(out, draft.folder, entries, superseded)):
        source = out / name
        target = draft.folder / name
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.is_dir() or (source.is_dir() and not source.is_symlink()):
            target.mkdir(exist_ok=True)
            shutil.copymode(source, target)
        else:
            shutil.copy2(source, target, follow_symlinks=False)


def _others(out: Path, draft: Path, entries: Iterable[Path], superseded: Collection[Path]) -> Iterator[Path]:
    """What `draft` lacks of `entries` and their contents; a folder follows what it holds."""
    for entry in entries:
        name = entry.relative_to(out)
        new = draft / name
        if new.exists() and new.is_dir() != entry.is_dir():
            kind = "folder" if new.is_dir() else "file"
            raise InputError(f"Nothing was written, because a {kind} must go where {entry} is. Rename that.")
        if entry.is_dir() and (new.is_dir() or not entry.is_symlink()):
            kept = list(_others(out, draft, sorted(entry.iterdir()), superseded))
            yield from kept
            if kept or new.is_dir() or not any(entry.iterdir()):
                yield name
        elif not new.exists() and name not in superseded:
            yield name
