"""The teachers' pages: the list of all students, and a file for each class that holds that class alone."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from urllib.parse import quote

import numpy as np
import pandas as pd

from mixdiag.core.cautions import Concern
from mixdiag.core.privacy import FEWEST_STUDENTS
from mixdiag.plots.topics import by_prompt
from mixdiag.plots.wording import names, percent, span, when
from pipelines.report.blocks import Weight
from pipelines.report.pages.essays import shortened
from pipelines.report.pages.rendering import render
from pipelines.report.pages.roster import MASTERED, STATES, SURE, Column, Roster, encoded, ids_of, patterns
from pipelines.report.pages.site import Site
from pipelines.report.parts import Report
from pipelines.report.results import Results
from pipelines.report.verdicts import accuracies, is_open

_CLASS_FOLDER = "confidential/classes"
_MOST_WITH_DETAILS = 100_000  # students in the full list. Beyond that, answers and writing are in the class files alone
_RELIABLE = 0.7
_LONGEST_FILE_NAME = 60
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)  # on Windows

Text = tuple[str, str, str, str, str]
"""A student's text: its heading, its pattern, the words, and the spans of that pattern's words and of borrowing."""


def student_pages(report: Report, site: Site) -> dict[str, str]:
    """The full list, and the classes' files if there are classes, by path."""
    roster = Roster(report)
    classes = next((column for column in roster.columns if column.kind == "class"), None) if site.has_classes else None
    has_details = len(roster.ids) <= _MOST_WITH_DETAILS
    texts = _texts(report, roster) if has_details or classes else {}
    ids, known_as = roster.ids.to_numpy(), roster.names
    skills = [column for column in roster.columns if column.kind == "skill"]
    totals = _counts(skills, slice(None))
    notes = list(
        _notes(report, roster, [skill.title for skill, counts in zip(skills, totals, strict=True) if not counts.any()])
    )

    def page(rows: np.ndarray, name: str | None, files: Sequence[str] = ()) -> str:
        is_detailed = has_details or name is not None
        data = {
            "title": report.title,
            "ids": ids[rows].tolist(),
            "names": None if known_as is None else known_as[rows].tolist(),
            "columns": [column.packed(rows) for column in roster.columns],
            "items": roster.items if is_detailed else [],
            "answers": encoded(roster.answers[rows]) if is_detailed and roster.items else "",
            "whole": totals.tolist() if name is None else _beside(_counts(skills, rows), totals),
            "isClass": name is not None,
            "files": files,
        }
        own_texts = (
            {place: texts[row] for place, row in enumerate(rows.tolist()) if row in texts}
            if is_detailed and texts
            else {}
        )
        return render(
            "students", site, "students", stands_alone=name is not None, name=name, data=data, texts=own_texts,
            kinds={column.kind for column in roster.columns}, notes=notes, sure=SURE, is_detailed=is_detailed,
        )  # fmt: skip

    pages = {}
    if classes:
        members = pd.Series(classes.codes).groupby(classes.codes).indices
        for code, (name, file) in enumerate(zip(classes.levels, file_names(classes.levels), strict=True), start=1):
            pages[f"{_CLASS_FOLDER}/{file}.html"] = page(members[code], name)
    addresses = [quote(site.relative("students", path)) for path in pages]
    return {site.paths["students"]: page(np.arange(len(ids)), None, addresses), **pages}


def file_names(classes: Sequence[str]) -> list[str]:
    """For each class, a name that any file system takes, and that no other class has in any letter case."""
    taken: dict[str, str] = {}
    for name in classes:
        stem = (
            re.sub(r"[^\w .()-]", "_", unicodedata.normalize("NFC", name))[:_LONGEST_FILE_NAME].strip(" .") or "class"
        )
        stem = file = f"class {stem}" if _RESERVED.match(stem) else stem
        copies = 1
        while file.casefold() in taken:
            copies += 1
            file = f"{stem} ({copies})"
        taken[file.casefold()] = file
    return list(taken.values())


def _counts(skills: Sequence[Column], rows: np.ndarray | slice) -> np.ndarray:
    """For each skill, the students in each state that is a verdict."""
    counts = [np.bincount(skill.codes[rows], minlength=len(STATES) + 1)[1 : MASTERED + 1] for skill in skills]
    return np.array(counts, dtype=int).reshape(len(skills), MASTERED)


def _beside(own: np.ndarray, totals: np.ndarray) -> list[list[int] | None]:
    """The totals, but not where taking a class's own counts from them would describe a few other students."""
    others = (totals - own).sum(axis=1)
    return [counts if n >= FEWEST_STUDENTS else None for counts, n in zip(totals.tolist(), others, strict=True)]


def _notes(report: Report, roster: Roster, unjudged: Sequence[str]) -> Iterator[str]:
    """What a teacher should know before acting on a verdict. Nobody has one on the skills `unjudged`."""
    concerns = {point.concern for _, point in report.cautions if point.weight > Weight.MINOR}
    if (step := roster.diagnosis) is None:
        if Concern.RELIABILITY in concerns:
            yield "The test measures too roughly to judge a student by it alone."
        return
    skills = accuracies(step)
    if unjudged:
        yield f"The answers cannot tell who has mastered {names(unjudged, conjunction='or')}."
    if is_open(step.facts):
        if len(unjudged) < len(skills):
            yield "This test’s items cannot settle every skill, so take the verdicts as hints."
    elif len(accuracy := skills["accuracy"].dropna()):
        yield f"A verdict on a skill is right for about {span(accuracy, percent)} of students."
    if len(rough := skills["attribute"][skills["reliability"] < _RELIABLE]):
        yield f"The test measures {names(rough)} too roughly to judge a student by it alone."
    if any(part.chapter.favours_one_ability for part in report.parts):
        yield "The test hardly tells these skills apart. Do not act on differences between a student’s skills."
    if step.facts.get("converged") is False:
        yield "The analysis did not finish properly, so all of this is provisional."
    if drifting := step.facts.get("drifting_items"):
        yield f"Some items did not work as expected ({names(drifting)}), so verdicts that rest on them may be wrong."


def _texts(report: Report, roster: Roster) -> dict[int, list[Text]]:
    """Each student's texts, by their place in the roster."""
    if not (steps := report.steps_with("essays")):
        return {}
    step = steps[0]
    essays = step.student_tables["essays"].dropna(subset="text")
    essays = essays.reindex(columns=["prompt", "text_number", "topic", "text", "spans"]).assign(
        row=roster.rows_of(essays), student=ids_of(essays)
    )
    essays = essays.astype({"prompt": "str", "spans": "str"}).fillna({"prompt": "", "topic": 0, "spans": ""})
    prompts = by_prompt(step.tables, step.facts) if step.facts.get("prompts") else []
    labels = {prompt: patterns(tables, facts) for prompt, tables, facts in prompts}
    usual = {} if prompts else patterns(step.tables, step.facts)
    borrowed = _borrowed(step)
    texts: dict[int, list[Text]] = {}
    for essay in essays.itertuples(index=False):
        pattern = labels.get(essay.prompt, usual).get(essay.topic, "")
        shown = shortened(essay.text)
        runs = borrowed.get((essay.student, essay.text_number), "")
        texts.setdefault(essay.row, []).append((essay.prompt, pattern, shown, when(pattern, essay.spans), runs))
    return texts


def _borrowed(step: Results) -> dict[tuple[str, int], str]:
    """For a student and the number of a text, its borrowed runs as `start:end:way`, with the way's first letter."""
    if "borrowed_spans" not in step.student_tables:
        return {}
    spans = step.student_tables["borrowed_spans"]
    runs: dict[tuple[str, int], list[str]] = {}
    columns = (spans[name].tolist() for name in ("text_number", "start", "end", "way"))
    for student, number, start, end, way in zip(ids_of(spans).tolist(), *columns, strict=True):
        runs.setdefault((student, number), []).append(f"{start}:{end}:{way[0]}")
    return {text: " ".join(each) for text, each in runs.items()}
