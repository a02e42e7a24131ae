"""The workflows of `mixdiag share` and `mixdiag export`: files for readers, made from the results in a study folder."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from mixdiag.core.errors import InputError, listing, option
from mixdiag.core.inputs import FilePath
from mixdiag.core.privacy import FEWEST_AUTHORS, FEWEST_STUDENTS
from pipelines.folders import FileSet, ResultsFolder, checksum, write_study
from pipelines.folders.ownership import PAGES, PlainFiles
from pipelines.folders.summary import SUMMARY_FILE, is_unedited, read_record
from pipelines.report import audience, without_dead_links
from pipelines.stages import STAGES
from pipelines.study_pages import StudyPages, usable_folder

SHARE = "share"


@dataclass(frozen=True, kw_only=True)
class ReaderFiles:
    """Files for the readers of a study. Nothing is written until `write`.

    Attributes
    ----------
    study : Path
        The study folder that they were made from.
    folder : str
        The folder inside it that a reader should be given.
    files : FileSet
        The files.
    text : str
        The summary that the command prints.
    """

    study: Path
    folder: str
    files: FileSet
    text: str

    def write(self, *, overwrite: bool = False) -> Path:
        """Write the files, all or none, and return their folder.

        Parameters
        ----------
        overwrite : bool, default False
            Also replace earlier files that were edited since.
        """
        return write_study(self.study, (), [self.files], overwrite=overwrite) / self.folder


def share(folder: FilePath = ".", *, with_items: bool = False) -> ReaderFiles:
    """Copy all that may be passed on, and nothing else, to `share/` in a study folder.

    That is the reports, workbooks, figures, saved models and the tables that name no student.

    Parameters
    ----------
    folder : str or Path, default "."
        The study folder.
    with_items : bool, default False
        Also copy the items' stems and keys, and the tables of options that give the keys away.

    Returns
    -------
    ReaderFiles
    """
    study = Path(folder)
    audiences = ("shareable", "secure") if with_items else ("shareable",)
    record = PlainFiles.of(study)
    _refuse_strangers(study, record)
    steps, withheld = _shareable_steps(study, with_items)
    names = [name for step in steps for name, readers in _audiences(step) if readers in audiences]
    skipped = (StudyPages.recorded_in(study) or StudyPages()).skipped
    if not any(stage.folder in withheld and stage.command not in skipped for stage in STAGES):
        pages = [name for name in record.sets.get(PAGES, ()) if audience(name) in audiences]
        names += [name for name in pages if _is_as_written(study, name, record.checksums)]
    reasons = [f"Left out: {reason}." for reason in withheld.values()]
    if not names:
        raise InputError(" ".join([f"{study} has nothing that may be passed on.", *reasons, "Run the study first."]))
    held = "with" if with_items else "without"
    lines = [f"Copied {len(names):,} files, {held} the items' stems and keys. None names a student.", *reasons]
    if not with_items:
        lines.append(f"If the test is not secure, {option('with_items', True)} adds its stems and keys.")
    files = {f"{SHARE}/{name}": _copy(study, name, names) for name in names}
    return ReaderFiles(study=study, folder=SHARE, files=FileSet(files, SHARE), text="\n".join(lines))


def export(folder: FilePath = ".") -> ReaderFiles:
    """Make the files for a paper in `paper/`: numbered figures, tables for Word and LaTeX, and the methods.

    From then on they are made again with the study's report, whenever a step changes.

    Parameters
    ----------
    folder : str or Path, default "."
        The study folder.

    Returns
    -------
    ReaderFiles
    """
    study = Path(folder)
    pages = replace(StudyPages.recorded_in(study) or StudyPages(), paper=True).made(study, [])
    n_files = sum(name.startswith("paper/") for name in pages.files)
    return ReaderFiles(study=study, folder="paper", files=pages, text=f"Made {n_files} files for a paper.")


def _copy(study: Path, name: str, copied: Collection[str]) -> bytes:
    content = (study / name).read_bytes()
    return without_dead_links(content.decode(), name, copied).encode() if name.endswith(".html") else content


def _shareable_steps(study: Path, with_items: bool) -> tuple[list[ResultsFolder], dict[str, str]]:
    """The results folders that may be passed on, and the reason against each of the others."""
    steps = []
    withheld = {}
    for path in sorted(study.glob(f"[!.]*/{SUMMARY_FILE}")):
        try:
            step = usable_folder(path.parent)
            _refuse_to_share(step, with_items)
            steps.append(step)
        except InputError as reason:
            if read_record(path):  # else it is no folder of mixdiag's
                withheld[path.parent.name] = str(reason)
    return steps, withheld


def _refuse_to_share(step: ResultsFolder, with_items: bool) -> None:
    name = step.path.name
    if not is_unedited(step.facts):
        raise InputError(f"{name}/{SUMMARY_FILE} has been edited")
    if step.facts["describes_few_students"]:
        raise InputError(f"{name} describes fewer than {FEWEST_STUDENTS} students")
    if rare := step.facts.get("rare_items"):
        raise InputError(
            f"{name} describes the few students who answered {listing(rare)}. Fit again without such items, or with "
            f"{FEWEST_STUDENTS} answers to each"
        )
    if step.facts["settings"].get("min_students", FEWEST_AUTHORS) < FEWEST_AUTHORS:
        raise InputError(f"{name} holds words that fewer than {FEWEST_AUTHORS} students wrote")
    if not with_items and "option" in step.tables.get("qmatrix", ()):
        raise InputError(f"{name} has a Q-matrix by option, which gives the key away")


def _audiences(step: ResultsFolder) -> Iterator[tuple[str, str]]:
    """Each file of a results folder, by its path in the study folder, and who may read it."""
    tables = {f"{name}.csv": "shareable" for name in step.tables}
    tables |= {f"{name}.csv": "secure" for name in step.secure_tables}
    for name in step.facts["checksums"]:
        readers = tables.get(name, "confidential") if name.endswith(".csv") else audience(name)
        yield f"{step.path.name}/{name}", readers


def _is_as_written(study: Path, name: str, checksums: Mapping[str, str]) -> bool:
    return (study / name).is_file() and checksum(study / name) == checksums.get(name)


def _refuse_strangers(study: Path, record: PlainFiles) -> None:
    """mixdiag never deletes a user's file, and cannot vouch for one."""
    present = [path.relative_to(study).as_posix() for path in (study / SHARE).rglob("*") if path.is_file()]
    copied = set(record.sets.get(SHARE, ()))
    if strangers := [name for name in present if name not in copied and Path(name).name != ".DS_Store"]:
        raise InputError(f"mixdiag did not put {listing(strangers)} there, and cannot say who may read that. Move it.")
