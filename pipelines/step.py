"""The outcome of one workflow, and the folder that it becomes."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mixdiag.core.results import Result
from pipelines.folders import Content, FileSet, FolderContents, write_study
from pipelines.folders.summary import describe
from pipelines.stages import STAGES
from pipelines.study_pages import StudyPages

if TYPE_CHECKING:
    from mixdiag.plots.drawing import Chart, Facts, Tables
    from pipelines.report import Results


@dataclass(frozen=True, kw_only=True)
class Step(FolderContents):
    """Everything that one command writes. Nothing is written until `write`.

    Attributes
    ----------
    text : str
        The summary that the command prints.
    folder : str
        The name of the results folder.
    facts : mapping
        The entries of `summary.json`.
    tables, student_tables, beside : mapping of DataFrame
        The tables that name no student, those that do, and those that go next to the folder.
    result : Result or None
        The fitted model.
    inputs, settings, seed, supersedes
        See `pipelines.folders.FolderContents`.
    charts : callable or None
        Gives the figures, from tables and facts, of a step that `mixdiag.plots` does not know.
    """

    text: str
    charts: "Callable[[Tables, Facts], Iterable[Chart]] | None" = None

    @classmethod
    def of(cls, result: Result, **more: Any) -> "Step":
        """The step that writes `result` to the folder of its kind; `more` adds or replaces fields."""
        own: dict[str, Any] = {
            "folder": result.kind,
            "text": result.summary(),
            "facts": result.facts(),
            "tables": result.tables(),
            "student_tables": result.student_tables(),
        }
        return cls(result=result, **own | more)

    def write(self, out: str | Path = ".", *, overwrite: bool = False, report: bool = True) -> Path:
        """Write the results folder, whole or not at all, and return its path.

        Parameters
        ----------
        out : str or Path, default "."
            The study folder. If it has pages of a whole study, they are made again.
        overwrite : bool, default False
            Also replace inputs, other scores, and files that mixdiag did not write or that were edited since.
        report : bool, default True
            Write pages, workbook and figures too. Without them, the study's earlier ones are removed.
        """
        pages = self._study_pages(Path(out), report)
        return write_study(out, [self], pages, overwrite=overwrite, report=report) / self.folder

    @cached_property
    def results(self) -> "Results":
        """This step as reports see it. Its own report and a study's share it, so that each figure is drawn once."""
        from pipelines.report import Results

        return Results(
            folder=self.folder,
            facts=describe(self),
            own_charts=self.charts,
            tables=self.shareable_tables,
            student_tables={**self.beside, **self.student_tables},
            secure_tables=self.secure_tables,
        )

    def report_files(self) -> Mapping[str, Content]:
        """The files that `--no-report` leaves out, by their path inside the folder."""
        from pipelines.report import step_files

        return step_files(self.results)

    def _study_pages(self, out: Path, report: bool) -> list[FileSet]:
        if self.folder not in [stage.folder for stage in STAGES]:
            return []
        pages = StudyPages.recorded_in(out)
        if pages is None and not self.facts.get("classes"):
            return []
        pages = (pages or StudyPages()).including(self.folder)
        return [pages.made(out, [self.results]) if report else pages.removed()]


def requested(**options: object) -> dict[str, object]:
    """Options as settings to record. Of one that holds students' data, only the fact that it was given."""
    return {name: value if isinstance(value, str | bool | None) else "given" for name, value in options.items()}
