"""The outcome of a study, and the folder that it becomes."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mixdiag.core.errors import InputError, listing, warn
from mixdiag.core.saving import load
from pipelines.folders import Content, ResultsFolder, write_study
from pipelines.step import Step

if TYPE_CHECKING:
    from pipelines.report import Part

_REPORT_ORDER = ("lcdm", "stm", "item-explanations", "item-features", "irt", "comparison")


@dataclass(frozen=True, kw_only=True, repr=False)
class Study:
    """The steps that were fitted and those that were found unchanged, by folder; and why the others were skipped."""

    title: str
    fitted: Mapping[str, Step]
    skipped: Mapping[str, str]
    unchanged: Mapping[str, ResultsFolder] = field(default_factory=dict)
    out: Path = Path()
    inputs: Sequence[Any] = ()

    def result(self, folder: str) -> Any:
        """The result of the step that writes `folder`. That of an unchanged step is its saved model."""
        if folder not in self._folders:
            raise InputError(f'This study has no "{folder}". It has {listing(self._folders)}.')
        return self.fitted[folder].result if folder in self.fitted else load(self.unchanged[folder].path)

    @property
    def diagnosis(self) -> Any:
        return self.result("lcdm")

    @property
    def topics(self) -> Any:
        return self.result("stm")

    @property
    def explanation(self) -> Any:
        return self.result("item-explanations")

    @property
    def text(self) -> str:
        """The report's findings, for a terminal."""
        lines = [self.title]
        for part in self._parts:
            lines += ["", part.chapter.title]
            lines += [textwrap.fill(text, 116, initial_indent="- ", subsequent_indent="  ") for text in part.findings]
        if n_cautions := sum(len(part.cautions) for part in self._parts):
            lines += ["", f'Read these with the cautions ({n_cautions}) under "What not to trust" in report.html.']
        if self.skipped:
            lines += ["", "Skipped: " + "; ".join(f"{command} ({why})" for command, why in self.skipped.items())]
        return "\n".join(lines)

    def report(self) -> str:
        """The report, as HTML."""
        from pipelines.report import report_page

        return report_page(self.title, self._parts, self.skipped)

    def write(
        self,
        out: str | Path | None = None,
        *,
        overwrite: bool = False,
        report: bool = True,
        files: Mapping[str, Content] | None = None,
    ) -> Path:
        """Write every fitted step, the report and any further `files` into `out`, all or none; return that folder."""
        out, steps, files = self.out if out is None else Path(out), list(self.fitted.values()), dict(files or {})
        if self.unchanged and out.resolve() != self.out.resolve():
            raise InputError(f'Unchanged steps lie in {self.out}. To write elsewhere, use run(..., out="{out}").')
        if report:
            from pipelines.report import confidential_pages, study_workbook

            files |= {"report.html": self.report(), "tables.xlsx": study_workbook(self._parts)}
            pages = confidential_pages(self._parts)
            if pages or (out / "confidential" / "summary.json").exists():  # an empty step removes earlier pages
                steps.append(Step(folder="confidential", text="", facts={}, tables={}, pages=pages, has_report=False))
        folder = write_study(out, steps, files, overwrite=overwrite, report=report, inputs=self.inputs)
        if not report and self.fitted and (folder / "report.html").exists():
            warn(f"{folder / 'report.html'} is of an earlier run. Run again with the report; nothing will be refitted.")
        return folder

    def __repr__(self) -> str:
        return f"<Study: {', '.join(self._folders)}>"

    @property
    def _folders(self) -> list[str]:
        return [folder for folder in _REPORT_ORDER if folder in self.fitted or folder in self.unchanged]

    @cached_property
    def _parts(self) -> list["Part"]:
        from pipelines.report import Part

        return [
            self.fitted[folder].part if folder in self.fitted else Part.of_folder(self.unchanged[folder])
            for folder in self._folders
        ]
