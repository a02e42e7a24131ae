"""A step's part of a report: its results, the chapter written from them, and its cautions."""

import re
from collections import ChainMap
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any

from pipelines.folders import ResultsFolder
from pipelines.folders.summary import describe
from pipelines.report.blocks import Chapter, Results

if TYPE_CHECKING:
    from pipelines.step import Step

_CHAPTERS = {
    "lcdm": "diagnosis",
    "stm": "topics",
    "item-explanations": "explanation",
    "item-features": "features",
    "irt": "irt",
    "comparison": "comparison",
}
_FOLDERS = re.compile(r"""(?<![^\s"(])(?:[A-Za-z]:|~|\.\.?)?[/\\](?:[^/\\"\n]+[/\\])+(?=[^\s/\\]+\.\w+)""")


@dataclass(frozen=True, eq=False)
class Part:
    results: Results

    @classmethod
    def of_step(cls, step: "Step") -> "Part":
        students = {**step.beside, **step.student_tables}
        return cls(Results(folder=step.folder, facts=describe(step), tables=step.tables, student_tables=students))

    @classmethod
    def of_folder(cls, folder: ResultsFolder) -> "Part":
        lazy: list[Any] = [folder.student_tables, folder.beside]  # each table is read when it is needed
        students = ChainMap(*lazy)
        name, tables = folder.path.name, dict(folder.tables)
        return cls(Results(folder=name, facts=folder.facts, tables=tables, student_tables=students))

    @cached_property
    def chapter(self) -> Chapter:
        writer = import_module(f"pipelines.report.chapters.{_CHAPTERS.get(self.results.folder, 'other')}")
        return writer.chapter(self.results)

    @property
    def findings(self) -> list[str]:
        """The chapter's findings, after a warning if they rest on a fit that did not converge."""
        unsettled = ["The fit did not converge, so all of this is provisional."]
        return unsettled * (self.results.facts.get("converged") is False) + list(filter(None, self.chapter.findings))

    @property
    def cautions(self) -> list[str]:
        given = [*self.results.facts.get("cautions", ()), *self.chapter.cautions]
        return list(dict.fromkeys(self.without_folders(caution) for caution in given if caution))

    def without_folders(self, text: str) -> str:
        """`text` with inputs named by their file alone: a folder may name a person or a school."""
        text = str(text)
        for path in sorted(self.results.facts["inputs"], key=len, reverse=True):
            if "/" in path:
                either_slash = r"[/\\]".join(map(re.escape, path.split("/")))
                text = re.sub(either_slash, PurePosixPath(path).name.replace("\\", r"\\"), text)
        return _FOLDERS.sub("", text)
