"""The pages of a whole study, which are made again, or removed, whenever one of its steps is written."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import mixdiag
from mixdiag.core.cautions import Caution, Concern
from mixdiag.core.errors import InputError
from pipelines.folders import FileSet, ResultsFolder, read_folder
from pipelines.folders.ownership import PAGES, PlainFiles
from pipelines.stages import STAGES

if TYPE_CHECKING:
    from pipelines.report import Results

DEFAULT_TITLE = "Study report"

_EARLIER_DIAGNOSIS = Caution(
    Concern.OUTDATED, "This step rests on an earlier diagnosis than the one in this report. Run it again."
)


@dataclass(frozen=True, kw_only=True)
class StudyPages:
    """What a study's pages cover: its title, the reason for each command that is left out, and the authors' files."""

    title: str = DEFAULT_TITLE
    skipped: Mapping[str, str] = field(default_factory=dict)
    paper: bool = False

    @classmethod
    def recorded_in(cls, out: Path) -> "StudyPages | None":
        """Those that `out` has; None if it has only steps with their own reports."""
        record = PlainFiles.of(out)
        return cls(**record.notes.get(PAGES, {})) if PAGES in record.sets else None

    def including(self, folder: str) -> "StudyPages":
        """The same, with the step that writes `folder` no longer left out."""
        commands = [stage.command for stage in STAGES if stage.folder == folder]
        return replace(self, skipped={name: why for name, why in self.skipped.items() if name not in commands})

    def removed(self) -> FileSet:
        """No pages, in place of those that would disagree with the tables."""
        return FileSet({}, PAGES, vars(self))

    def made(self, out: Path, fresh: Sequence["Results"]) -> FileSet:
        """The pages of the `fresh` results, together with the other steps that lie in `out`."""
        from pipelines.report import Results, study_files

        steps = {results.folder: results for results in fresh}
        skipped = dict(self.skipped)
        for stage in STAGES:
            if stage.folder in steps or stage.command in skipped or not (out / stage.folder).is_dir():
                continue
            try:
                folder = usable_folder(out / stage.folder)
            except InputError as reason:
                skipped[stage.command] = str(reason)
            else:
                steps[stage.folder] = Results.of_folder(folder)
        if not steps:
            raise InputError(f"{out} has no results of this release to report. Run the study first.")
        checked = [_checked_against(steps.get("lcdm"), results) for results in steps.values()]
        return FileSet(study_files(self.title, checked, skipped=skipped, paper=self.paper), PAGES, vars(self))


def usable_folder(folder: Path) -> ResultsFolder:
    """A results folder from which pages can be made and files passed on. Any other is refused, in a few words."""
    try:
        results = read_folder(folder)
    except InputError as error:
        raise InputError(f"{folder.name} has no readable summary") from error
    if (release := results.facts.get("versions", {}).get("mixdiag")) != mixdiag.__version__:
        raise InputError(f"{folder.name} was written by release {release}")
    if not results.is_whole():
        raise InputError(f"files in {folder.name} have been edited or removed")
    return results


def _checked_against(diagnosis: "Results | None", results: "Results") -> "Results":
    used = results.facts.get("diagnosis_log_likelihood")
    if diagnosis is None or used is None or used == diagnosis.facts["log_likelihood"]:
        return results
    cautions = [_EARLIER_DIAGNOSIS, *results.facts.get("cautions", ())]
    return replace(results, facts={**results.facts, "cautions": cautions})
