"""The outcome of a study, and the folder that it becomes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mixdiag.core.errors import InputError, listing
from mixdiag.core.saving import load
from pipelines.folders import Content, FileSet, ResultsFolder, write_study
from pipelines.stages import STAGES
from pipelines.step import Step
from pipelines.study_pages import StudyPages

if TYPE_CHECKING:
    from mixdiag.diagnosis import LCDMResult
    from mixdiag.explanation import ItemExplanation
    from mixdiag.topics import STMResult
    from pipelines.report import Results


@dataclass(frozen=True, kw_only=True, repr=False)
class Study:
    """The outcome of every step of a study. Nothing is written until `write`.

    Attributes
    ----------
    title : str
        The title of the report.
    fitted : mapping of Step
        The steps that were fitted, by folder.
    skipped : mapping of str
        Why each other command was skipped.
    unchanged : mapping of ResultsFolder
        The steps that were found unchanged, by folder.
    out : Path
        The study folder.
    inputs : sequence
        What was read, beside the steps' own inputs.
    """

    title: str
    fitted: Mapping[str, Step]
    skipped: Mapping[str, str]
    unchanged: Mapping[str, ResultsFolder] = field(default_factory=dict)
    out: Path = Path()
    inputs: Sequence[object] = ()

    def result(self, folder: str) -> Any:
        """The result of the step that writes `folder`. That of an unchanged step is its saved model.

        Parameters
        ----------
        folder : str
            The results folder, such as `"irt"`.
        """
        if folder not in self._folders:
            raise InputError(f'This study has no "{folder}". It has {listing(self._folders)}.')
        return self.fitted[folder].result if folder in self.fitted else load(self.unchanged[folder].path)

    @property
    def diagnosis(self) -> "LCDMResult":
        """The result of `fit-lcdm`."""
        return self.result("lcdm")

    @property
    def topics(self) -> "STMResult":
        """The result of `fit-stm`."""
        return self.result("stm")

    @property
    def explanation(self) -> "ItemExplanation":
        """The result of `explain-items`."""
        return self.result("item-explanations")

    @property
    def text(self) -> str:
        """The report's findings, for a terminal."""
        from pipelines.report import study_text

        return study_text(self.title, self._results, skipped=self.skipped)

    def report(self) -> str:
        """The report, as HTML."""
        from pipelines.report import study_page

        return study_page(self.title, self._results, skipped=self.skipped)

    def write(
        self,
        out: str | Path | None = None,
        *,
        overwrite: bool = False,
        report: bool = True,
        files: Mapping[str, Content] | None = None,
    ) -> Path:
        """Write every fitted step and the study's pages, all or none, and return the study folder.

        Parameters
        ----------
        out : str or Path, optional
            The study folder; by default that of the study file, or the working folder.
        overwrite : bool, default False
            Also replace inputs, and files that mixdiag did not write or that were edited since.
        report : bool, default True
            Write pages, workbooks and figures too. Without them, earlier ones that would be out of date are removed.
        files : mapping, optional
            Further tables, text or bytes, by their path inside `out`.
        """
        out = self.out if out is None else Path(out)
        if self.unchanged and out.resolve() != self.out.resolve():
            raise InputError(f'Unchanged steps lie in {self.out}. To write elsewhere, use run(..., out="{out}").')
        earlier = StudyPages.recorded_in(out) or StudyPages()
        pages = replace(earlier, title=self.title, skipped=self.skipped)
        file_sets = [FileSet(files)] if files else []
        if report:
            file_sets.append(pages.made(out, self._results))
        elif self.fitted:
            file_sets.append(pages.removed())
        steps = list(self.fitted.values())
        return write_study(out, steps, file_sets, overwrite=overwrite, report=report, inputs=self.inputs)

    def __repr__(self) -> str:
        return f"<Study: {', '.join(self._folders)}>"

    @property
    def _folders(self) -> list[str]:
        return [stage.folder for stage in STAGES if stage.folder in self.fitted or stage.folder in self.unchanged]

    @cached_property
    def _results(self) -> list["Results"]:
        from pipelines.report import Results

        return [
            self.fitted[folder].results if folder in self.fitted else Results.of_folder(self.unchanged[folder])
            for folder in self._folders
        ]
