"""A report's content, whatever it is written as: chapters in order, with findings and cautions by rank."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from mixdiag.core.cautions import Concern, concern_of
from mixdiag.data import losses
from mixdiag.plots.wording import joined, sentences
from pipelines.report.blocks import Block, Chapter, Figure, Heading, Headline, Point, Table, Weight
from pipelines.report.chapters import STUDY_CHAPTERS, chapters_of
from pipelines.report.references import cited_in
from pipelines.report.results import Results

_FIRST_CAUTIONS, _FIRST_FINDINGS, _MOST_HEADLINES = 3, 6, 4
_LIBRARIES = {"python": "Python", "numpy": "NumPy", "scipy": "SciPy", "numba": "Numba", "spacy": "spaCy"}
_IN_QUOTES = re.compile(r'(?<![^\s(])"([^"]*)"')  # a name, but not the value in method="bayes"


@dataclass(frozen=True, kw_only=True, eq=False)
class Part:
    """A chapter in its report. The first chapter of a step also speaks for the step's cautions and losses."""

    results: Results
    chapter: Chapter
    number: int  # among the step's chapters, from 0
    is_side_issue: bool

    @property
    def anchor(self) -> str:
        return f"{self.results.folder}-{self.number + 1}" if self.number else self.results.folder

    @cached_property
    def findings(self) -> list[Point]:
        """The chapter's, after a warning if they rest on a fit that did not converge."""
        facts, headline = self.results.facts, self.chapter.headline
        found: list[str | Point] = []
        if facts.get("converged") is False:
            found.append(Point("The fit did not converge, so all of this is provisional.", Weight.DECISIVE))
        if headline:
            found.append(Point(headline.answer, Weight.MINOR if self.is_side_issue else Weight.DECISIVE))
        found += self.chapter.findings
        found += [Point(text, Weight.MINOR if self.is_side_issue else Weight.MAJOR) for text in self._losses()]
        return self._for_readers(each if isinstance(each, Point) else Point(each, Weight.MINOR) for each in found)

    @cached_property
    def cautions(self) -> list[Point]:
        given = () if self.number else self.results.facts.get("cautions", ())
        said = {point.text for point in self.findings}
        found = self._for_readers(map(self._weighed, [*given, *self.chapter.cautions]))
        return sorted((point for point in found if point.text not in said), key=_gravest_first)

    @cached_property
    def sections(self) -> list[tuple[Heading | None, list[Block]]]:
        """The blocks under each heading; those in view have none. A heading with nothing under it is left out."""
        sections: list[tuple[Heading | None, list[Block]]] = [(None, [])]
        for block in self.chapter.blocks:
            if isinstance(block, Heading):
                sections.append((block, []))
            else:
                sections[-1][1].append(block)
        return [(heading, blocks) for heading, blocks in sections if blocks]

    def _losses(self) -> Sequence[str]:
        facts, students = self.results.facts, self.results.student_tables
        if self.number:
            return ()
        if "losses" in facts:
            return facts["losses"]
        n_kept = facts.get("n_documents") or facts.get("n_students")
        return losses(students["excluded"], n_kept) if n_kept and "excluded" in students else ()

    def _weighed(self, caution: str) -> Point:
        """A side issue's caution stays in its chapter, unless the chapter raises it or is out of date."""
        concern = concern_of(caution)
        is_aside = self.is_side_issue and concern != Concern.OUTDATED and caution not in self.chapter.cautions
        return Point(caution, Weight.MINOR if is_aside or concern == Concern.DETAIL else Weight.MAJOR, concern)

    def _for_readers(self, points: Iterable[Point]) -> list[Point]:
        """Each once, at its greatest weight, with curly quotation marks and without folders."""
        worded: dict[str, Point] = {}
        for point in points:
            if text := _IN_QUOTES.sub(r"“\1”", self.results.without_folders(point.text)):
                earlier = worded.get(text, point)
                worded[text] = point._replace(text=text, weight=max(point.weight, earlier.weight))
        return list(worded.values())


def _gravest_first(caution: Point) -> tuple[int, Concern]:
    return -caution.weight, caution.concern


def _distinct(pairs: Iterable[tuple[Part, Point]]) -> list[tuple[Part, Point]]:
    """Of those that say the same, the first."""
    firsts: dict[str, tuple[Part, Point]] = {}
    for part, point in pairs:
        firsts.setdefault(point.text, (part, point))
    return list(firsts.values())


@dataclass(frozen=True, kw_only=True, eq=False)
class Report:
    """The report of a study or of one step. `skipped` gives the reason for each command that did not run."""

    title: str
    steps: Sequence[Results]
    skipped: Mapping[str, str]

    @classmethod
    def of_step(cls, results: Results) -> "Report":
        return cls(title=chapters_of(results)[0].title, steps=[results], skipped={})

    @classmethod
    def of_study(cls, title: str, steps: Sequence[Results], skipped: Mapping[str, str]) -> "Report":
        ordered = [step for folder in STUDY_CHAPTERS for step in steps if step.folder == folder]
        return cls(title=title, steps=ordered, skipped=skipped)

    def step(self, folder: str) -> Results | None:
        return next((step for step in self.steps if step.folder == folder), None)

    def steps_with(self, student_table: str) -> list[Results]:
        return [step for step in self.steps if student_table in step.student_tables]

    @cached_property
    def parts(self) -> list[Part]:
        return [
            Part(results=step, chapter=chapter, number=number, is_side_issue=any(map(self.step, chapter.yields_to)))
            for step in self.steps
            for number, chapter in enumerate(chapters_of(step))
        ]

    @cached_property
    def headlines(self) -> list[tuple[Part, Headline]]:
        leading = [part for part in self.parts if not part.is_side_issue]
        firsts = [(part, part.chapter.headline) for part in leading if part.chapter.headline]
        seconds = [(part, part.chapter.second_headline) for part in leading if part.chapter.second_headline]
        return [*firsts, *seconds][:_MOST_HEADLINES]

    @cached_property
    def first_findings(self) -> list[tuple[Part, Point]]:
        """The weightiest that the headlines do not give."""
        answers = {headline.answer for _, headline in self.headlines}
        every = [(part, point) for part in self.parts for point in part.findings if point.text not in answers]
        ranked = _distinct(sorted(every, key=lambda pair: -pair[1].weight))
        return [pair for pair in ranked if pair[1].weight > Weight.MINOR][:_FIRST_FINDINGS]

    @cached_property
    def cautions(self) -> list[tuple[Part, Point]]:
        """The weightiest first. One that several steps give is listed once."""
        every = [(part, point) for part in self.parts for point in part.cautions]
        return _distinct(sorted(every, key=lambda pair: _gravest_first(pair[1])))

    @property
    def first_cautions(self) -> list[tuple[Part, Point]]:
        """The weightiest, but only one for each concern: that the model is not identified need be said once."""
        firsts: dict[Concern | str, tuple[Part, Point]] = {}
        for part, point in self.cautions:
            if point.weight > Weight.MINOR:
                firsts.setdefault(point.text if point.concern == Concern.OTHER else point.concern, (part, point))
        return list(firsts.values())[:_FIRST_CAUTIONS]

    @cached_property
    def figures(self) -> dict[Figure, int]:
        """Each figure's number, which is the same on the page and in the files for a paper."""
        found = (block for part in self.parts for block in part.chapter.blocks if isinstance(block, Figure))
        return {figure: number for number, figure in enumerate(dict.fromkeys(found), start=1)}

    @cached_property
    def tables(self) -> dict[Table, int]:
        found = (block for part in self.parts for block in part.chapter.blocks if isinstance(block, Table))
        return {table: number for number, table in enumerate(found, start=1)}

    @property
    def methods(self) -> list[str]:
        """Paragraphs for a paper."""
        paragraphs = (paragraph for part in self.parts for paragraph in part.chapter.methods.split("\n"))
        return [*dict.fromkeys(filter(None, paragraphs)), self._software()]

    @property
    def references(self) -> list[str]:
        return cited_in(" ".join(self.methods))

    @property
    def date(self) -> str:
        """When the latest step was made, in words."""
        if not (dates := [step.facts["date"] for step in self.steps if step.facts.get("date")]):
            return ""
        latest = datetime.fromisoformat(max(dates))
        return f"{latest.day} {latest:%B %Y}"

    def _software(self) -> str:
        versions = {name: version for step in self.steps for name, version in step.facts["versions"].items()}
        libraries = [f"{title} {versions[name]}" for name, title in _LIBRARIES.items() if name in versions]
        seeds = sorted({step.facts["seed"] for step in self.steps} - {None})
        return sentences(
            versions and f"The analyses were run in mixdiag {versions['mixdiag']} ({', '.join(libraries)}).",
            seeds and f"The random seed was {joined(seeds)}.",
        )
