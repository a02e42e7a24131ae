"""Which pages a report has, where they lie, and the links between them."""

import posixpath
import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple
from urllib.parse import unquote

from pipelines.report.item_faults import item_step
from pipelines.report.parts import Report

_STUDENT_TABLES = ("profiles", "proportions", "abilities")
_LINK_TO_FILE = re.compile(r'<a [^>]*?href="(?P<file>[^"#]+)[^>]*')  # users' text has no "<": it is escaped
# Each page's title, and who may see it if not everyone.
_PAGES = {
    "report": ("Findings", ""),
    "items": ("Items", ""),
    "stems": ("Items with stems", "secure"),
    "students": ("Students", "confidential"),
    "essays": ("Typical essays", "confidential"),
    "workbook": ("Workbook", ""),
}


class Entry(NamedTuple):
    title: str
    address: str
    restriction: str
    is_current: bool


@dataclass(frozen=True)
class Site:
    """The pages of a study, or of one step."""

    report: Report
    is_study: bool
    has_paper: bool = False

    @cached_property
    def paths(self) -> dict[str, str]:
        """The pages that these results allow, by name."""
        steps, within = self.report.steps, "/" if self.is_study else "-"
        paths = {"report": "report.html"}
        if item_step(steps):
            paths["items"] = "items.html"
            if any(name in step.secure_tables for step in steps for name in ("stems", "options")):
                paths["stems"] = f"secure{within}items.html"
        if any(self.report.steps_with(name) for name in _STUDENT_TABLES):
            paths["students"] = f"confidential{within}students.html"
        if any("text" in step.student_tables["typical_essays"] for step in self.report.steps_with("typical_essays")):
            paths["essays"] = f"confidential{within}essays.html"
        return paths | {"workbook": "tables.xlsx"}

    @property
    def has_classes(self) -> bool:
        """A study's class files stand for those of its steps."""
        return self.is_study or self.report.step("scores") is not None

    def address(self, start: str, page: str, place: object = None) -> str:
        """From the page `start` to a place in `page`; empty if there is no such page."""
        if page not in self.paths:
            return ""
        return self.relative(start, self.paths[page]) + ("" if place is None else f"#{anchor(place)}")

    def relative(self, start: str, path: str) -> str:
        return "../" * self.paths[start].count("/") + posixpath.normpath(path)

    def restriction(self, page: str) -> str:
        """Who may see the page, if not everyone: "confidential" or "secure"."""
        return _PAGES[page][1]

    def entries(self, start: str) -> list[Entry]:
        return [
            Entry(_PAGES[page][0], self.address(start, page), self.restriction(page), page == start)
            for page in self.paths
        ]


def without_dead_links(page: str, path: str, present: Collection[str]) -> str:
    """The `page` at `path`, with its links to files that are not `present` made plain text, which menus then hide."""

    def kept(link: re.Match[str]) -> str:
        target = posixpath.normpath(posixpath.join(posixpath.dirname(path), unquote(link["file"])))
        return link[0] if target in present else "<a"

    return _LINK_TO_FILE.sub(kept, page)


def anchor(name: object) -> str:
    """An id that no other name has, whatever characters it holds."""
    return "at-" + re.sub(r"[^A-Za-z0-9]", lambda other: f"_{ord(other[0]):x}_", str(name))
