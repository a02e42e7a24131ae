"""Every student's results, gathered from a report's steps into columns that the teachers' pages can filter and sort."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from mixdiag.data.joining import LISTED, SUMMARY_ROW
from mixdiag.plots.diagnosis import is_undetermined
from mixdiag.plots.drawing import Facts, Tables
from mixdiag.plots.topics import is_stable, topic_labels
from mixdiag.plots.wording import natural_order, number
from pipelines.report.item_faults import items_by_option
from pipelines.report.parts import Report
from pipelines.report.results import Results
from pipelines.report.verdicts import has_occasions, verdict_step

SURE = 80  # percent
# What a student can be on a skill. The page's script knows them by these numbers, counted from 1.
STATES = ("Not yet", "Unsure, leans not yet", "Unsure, leans mastered", "Mastered", "Not tested", "Not determined")
NOT_YET, LEANS_NOT_YET, LEANS_MASTERED, MASTERED, NOT_TESTED, NOT_DETERMINED = range(1, 7)

_GROWTH = ("Lost", "Still not yet", "Unsure", "Gained", "Still mastered")
# For each table of results: what it means to be left out of it, and the kind of column that then stays blank.
_SOURCES = {
    "profiles": ("No verdicts", "skill"),
    "proportions": ("Writing not analysed", "writing"),
    "abilities": ("No ability", "number"),
}

Kind = Literal[
    "class", "group", "skill", "evidence", "occasion", "growth", "writing", "copied", "number", "note", "review"
]


@dataclass(frozen=True)
class Column:
    """For each student, the number of one of the `levels` from 1, or 0 for a blank; and perhaps a percentage."""

    kind: Kind
    title: str
    levels: Sequence[str]
    codes: np.ndarray
    percents: np.ndarray | None = None
    about: str = ""  # an occasion's time, or the kind of column whose blanks a note explains

    def packed(self, rows: np.ndarray | slice) -> dict[str, object]:
        """For the page's script. It holds no level that none of `rows` has, but for the states of skills."""
        codes, levels = self.codes[rows], self.levels
        if self.kind not in ("skill", "occasion"):
            present = np.flatnonzero(np.bincount(codes, minlength=1)[1:]) + 1
            levels = [self.levels[code - 1] for code in present.tolist()]
            codes = np.searchsorted(present, codes, side="right")
        width = np.dtype(np.min_scalar_type(len(levels))).newbyteorder("<")
        return {
            "kind": self.kind,
            "title": self.title,
            "about": self.about,
            "levels": levels,
            "codes": encoded(codes.astype(width)),
            "bytes": width.itemsize,
            "percents": None if self.percents is None else encoded(self.percents[rows]),
        }


class _Item(NamedTuple):
    name: str
    best_score: int
    skills: list[str]
    has_points: bool  # else its scores only number the options, with the key last


def encoded(values: np.ndarray) -> str:
    return b64encode(values.tobytes()).decode()


def ids_of(table: pd.DataFrame) -> pd.Index:
    return pd.Index(table.iloc[:, 0], dtype="str")


class Roster:
    """The students of a report: those whom some step analysed, then those whom all left out."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self.diagnosis = verdict_step(report.steps)
        self.growth = next((step for step in report.steps_with("profiles") if has_occasions(step)), None)
        self._sources = {name: steps[0] for name in _SOURCES if (steps := report.steps_with(name))}
        self._analysed = {name: step.student_tables[name] for name, step in self._sources.items()}
        self._excluded = {name: _excluded(step) for name, step in self._sources.items()}
        listed = list(self._analysed.values())
        listed += [_taking_part(self._excluded[name], step) for name, step in self._sources.items()]
        listed += [self.growth.student_tables["profiles"]] if self.growth else []
        self.ids = ids_of(listed[0]).unique()
        for table in listed[1:]:
            if not (others := ids_of(table)).equals(self.ids) and len(others):
                self.ids = self.ids.append(others[self.ids.get_indexer(others) < 0].unique())

    def rows_of(self, table: pd.DataFrame) -> np.ndarray:
        """For each row of a table of students, the student's place in the roster, or -1."""
        ids = ids_of(table)
        return np.arange(len(ids)) if ids.equals(self.ids[: len(ids)]) else self.ids.get_indexer(ids)

    def spread(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """`values` at their `rows`, and 0 for all other students."""
        every = np.zeros((len(self.ids) + 1, *values.shape[1:]), values.dtype)  # the last takes the row -1
        every[rows] = values
        return every[:-1]

    @cached_property
    def _known(self) -> pd.DataFrame:
        """Names, classes and groups, from whichever step has them."""
        known = pd.DataFrame(index=self.ids)
        for step in self._report.steps_with("students"):
            table = step.student_tables["students"]
            given = table.iloc[:, 1:].set_axis(ids_of(table)).reindex(self.ids).astype("str")
            known = known.assign(
                **{name: known[name].fillna(given[name]) if name in known else given[name] for name in given}
            )
        return known.mask(known == "")

    @property
    def names(self) -> np.ndarray | None:
        return self._known["name"].fillna("").to_numpy() if "name" in self._known else None

    @cached_property
    def columns(self) -> list[Column]:
        columns = list(self._groups())
        if self.diagnosis and self.diagnosis is not self.growth:
            columns += self._skills(self.diagnosis, self._analysed["profiles"])
            columns += self._writing_used(self._analysed["profiles"])
        if self.growth:
            columns += self._paths(self.growth, has_verdicts=self.diagnosis is not self.growth)
        if "proportions" in self._sources:
            columns += self._writing(self._sources["proportions"], self._analysed["proportions"])
        columns += [self._copied(step.student_tables["borrowing"]) for step in self._report.steps_with("borrowing")[:1]]
        if "abilities" in self._sources and self.diagnosis is None:  # beside skills it would only be a second verdict
            columns.append(self._ability(self._analysed["abilities"]))
        return [*columns, *self._notes(), *self._to_read()]

    def _coded(self, kind: Kind, title: str, values: pd.Series, rows: np.ndarray) -> Column:
        codes, distinct = pd.factorize(values)
        order = sorted(range(len(distinct)), key=[natural_order(level) for level in distinct].__getitem__)
        rank = np.append(np.argsort(order) + 1, 0).astype(int)  # a blank has the code -1
        return Column(kind, title, [str(distinct[n]) for n in order], self.spread(rank[codes], rows))

    def _groups(self) -> Iterator[Column]:
        classes = next((step.facts["classes"] for step in self._report.steps if step.facts.get("classes")), None)
        for name in sorted(self._known.columns.drop("name", errors="ignore"), key=lambda name: name != classes):
            yield self._coded(
                "class" if name == classes else "group", name, self._known[name], np.arange(len(self.ids))
            )

    def _skills(self, step: Results, profiles: pd.DataFrame) -> Iterator[Column]:
        rows = self.rows_of(profiles)
        for skill in _skills_in(profiles, step):
            states, percents = _states(profiles, skill)
            if (is_open := states == NOT_DETERMINED).any():
                states[is_open & self._is_untested(skill)[rows]] = NOT_TESTED
            yield Column("skill", skill, STATES, self.spread(states, rows), self.spread(percents, rows))

    def _writing_used(self, profiles: pd.DataFrame) -> Iterator[Column]:
        if "used_writing" in profiles and profiles["used_writing"].eq(True).any():
            codes = 1 + profiles["used_writing"].eq(True).to_numpy(dtype=int)
            levels = ("items alone", "items and writing")
            yield Column("evidence", "Verdicts rest on", levels, self.spread(codes, self.rows_of(profiles)))

    def _is_untested(self, skill: str) -> np.ndarray:
        if not self.items:
            return np.zeros(len(self.ids), bool)
        return self.answers[:, [skill in item.skills for item in self.items]].sum(axis=1) == 0

    def _paths(self, step: Results, *, has_verdicts: bool) -> Iterator[Column]:
        """Each skill on each occasion, and its change. Without a diagnosis, the last verdict stands for the skill."""
        profiles = step.student_tables["profiles"]
        rows, times = self.rows_of(profiles), profiles.iloc[:, 1].astype(str)
        order = [str(time) for time in step.facts.get("times") or times.unique()]
        mastery = step.table("mastery").reindex(columns=["attribute", "time", "status"])
        for skill in _skills_in(profiles, step):
            states, percents = _states(profiles, skill)
            unsettled = mastery.loc[is_undetermined(mastery) & (mastery["attribute"] == skill), "time"].astype(str)
            if "mastery" in step.tables:  # a cohort that was only scored does not say why a verdict is blank
                states[(states == NOT_DETERMINED) & ~times.isin(unsettled).to_numpy()] = NOT_TESTED
            path = []
            for time in order:
                at = (times == time).to_numpy()
                then = self.spread(states[at], rows[at]), self.spread(percents[at], rows[at])
                path.append(Column("occasion", skill, STATES, *then, about=time))
            codes = np.column_stack([column.codes for column in path])
            is_judged = (codes > 0) & (codes <= MASTERED)
            everyone, last = np.arange(len(codes)), len(path) - 1 - is_judged[:, ::-1].argmax(axis=1)
            if not has_verdicts:
                chances = np.column_stack([column.percents for column in path])  # type: ignore[misc]
                latest = np.where(is_judged.any(axis=1), codes[everyone, last], codes.max(axis=1))
                yield Column("skill", skill, STATES, latest, chances[everyone, last])
            ends = codes[everyone, is_judged.argmax(axis=1)], codes[everyone, last]
            if (is_repeated := is_judged.sum(axis=1) > 1).any():
                yield Column("growth", f"{skill}: change", _GROWTH, _change(*ends) * is_repeated)
            yield from path

    def _writing(self, step: Results, proportions: pd.DataFrame) -> Iterator[Column]:
        if step.facts.get("prompts"):  # each prompt has its own topics, which the student's page gives text by text
            return
        shares = proportions.filter(regex=r"^topic_\d+$").groupby(self.rows_of(proportions)).mean()
        rows, labels = shares.index.to_numpy(), patterns(step.tables, step.facts)
        levels = [f"{topic}. {labels[topic]}" for topic in labels]
        codes = np.array([list(labels).index(n) + 1 if n in labels else 0 for n in range(1, shares.shape[1] + 1)])
        if labels:
            main = self.spread(codes[shares.to_numpy().argmax(axis=1)], rows)
            yield Column("writing", "Writing pattern", levels, main, self.spread(_percents(shares.max(axis=1)), rows))

    def _copied(self, borrowing: pd.DataFrame) -> Column:
        words = borrowing[["words"]].assign(copied=borrowing["words"] * borrowing["copied"])
        totals = words.groupby(self.rows_of(borrowing)).sum().query("words > 0")
        codes = _percents(totals["copied"] / totals["words"]) + 1
        return Column("copied", "Copied", [f"{n}%" for n in range(101)], self.spread(codes, totals.index.to_numpy()))

    def _ability(self, abilities: pd.DataFrame) -> Column:
        pairs = abilities["ability"].round(1).to_numpy() + 1j * abilities["se"].round(1).to_numpy()
        codes, distinct = pd.factorize(pairs, sort=True)
        levels = [f"{number(pair.real, 1)} ± {number(pair.imag, 1)}" for pair in distinct.tolist()]
        return Column("number", "Ability", levels, self.spread(codes + 1, self.rows_of(abilities)))

    def _notes(self) -> Iterator[Column]:
        """Why a student has no result."""
        for name, step in self._sources.items():
            if len(excluded := self._excluded[name]) and (name != "abilities" or self.diagnosis is None):
                rows = self.rows_of(excluded)
                excluded = excluded[(rows >= 0) & ~np.isin(rows, self.rows_of(self._analysed[name]))]
                reasons = excluded["reason"].map(
                    {why: step.without_folders(why) for why in excluded["reason"].unique()}
                )
                title, about = _SOURCES[name]
                yield replace(self._coded("note", title, reasons, self.rows_of(excluded)), about=about)

    def _to_read(self) -> Iterator[Column]:
        for step in self._report.steps_with("writing_review"):
            if len(listed := step.student_tables["writing_review"]):
                yield self._coded("review", "Writing to read", listed["reason"], self.rows_of(listed))

    @cached_property
    def items(self) -> list[_Item]:
        """Those that the verdicts rest on."""
        step = self.diagnosis
        if step is None or step is self.growth or "scores" not in step.student_tables or "qmatrix" not in step.tables:
            return []
        items = step.tables["items"].reindex(columns=["item", "max_score", "status"])
        items = items[(items["status"] != "set aside") & items["max_score"].notna()]
        qmatrix = step.tables["qmatrix"].groupby("item")[step.facts["attributes"]].max()
        skills = {
            item: list(qmatrix.columns[row]) for item, row in zip(qmatrix.index, qmatrix.to_numpy() > 0, strict=True)
        }
        by_option = items_by_option(step)
        return [
            _Item(row.item, int(row.max_score), skills[row.item], row.item not in by_option)
            for row in items.itertuples()
        ]

    @cached_property
    def answers(self) -> np.ndarray:
        """For each student and each of `items`: 0 for no answer, or else the score plus 1."""
        assert self.diagnosis is not None
        scores = self.diagnosis.student_tables["scores"]
        answers = np.empty((len(scores), len(self.items)), np.uint8)
        for column, item in enumerate(self.items):
            answers[:, column] = np.minimum(scores[item.name].to_numpy(dtype=np.float32, na_value=-1) + 1, 255)
        return self.spread(answers, self.rows_of(scores))


def patterns(tables: Tables, facts: Facts) -> dict[int, str]:
    """The labels of the stable topics. Other students would give others than the rest, so these describe no child."""
    labels, topics = topic_labels(tables, facts), tables.get("topic_summary", pd.DataFrame(columns=["topic"]))
    unstable = set(topics.loc[~is_stable(topics), "topic"])
    return {topic: label or "topic" for topic, label in labels.items() if topic not in unstable}


def _excluded(step: Results) -> pd.DataFrame:
    excluded = step.student_tables.get("excluded", pd.DataFrame(columns=["id", "reason"], dtype="str"))
    return excluded[(excluded["reason"] != SUMMARY_ROW) & excluded.iloc[:, 0].notna()]


def _taking_part(excluded: pd.DataFrame, step: Results) -> pd.DataFrame:
    """Without those who are only listed in a further table, unless the step knows them as someone's classmate."""
    classmates = ids_of(step.student_tables["students"]) if "students" in step.student_tables else []
    return excluded[~excluded["reason"].astype("str").str.startswith(LISTED) | ids_of(excluded).isin(classmates)]


def _skills_in(profiles: pd.DataFrame, step: Results) -> list[str]:
    """Those that the step names: where writing counts, the table also has the verdicts from the items alone."""
    return [name for name in step.facts.get("attributes", profiles.columns) if f"p_{name}" in profiles]


def _percents(shares: pd.Series) -> np.ndarray:
    return np.rint(100 * shares.to_numpy(dtype=float, na_value=0.5)).astype(np.uint8)


def _states(profiles: pd.DataFrame, skill: str) -> tuple[np.ndarray, np.ndarray]:
    """The verdicts of the table, graded by their certainty; and the chances. Of bounds, the less certain is taken."""
    verdicts = profiles[skill].to_numpy(dtype=float, na_value=np.nan)
    has_bounds = f"p_{skill}_lower" in profiles
    lower, upper = (_percents(profiles[f"p_{skill}{end * has_bounds}"]) for end in ("_lower", "_upper"))
    percents = np.where(verdicts == 1, lower, upper)
    mastered = np.where(percents >= SURE, MASTERED, LEANS_MASTERED)
    not_yet = np.where(percents <= 100 - SURE, NOT_YET, LEANS_NOT_YET)
    states = np.select([verdicts == 1, verdicts == 0], [mastered, not_yet], NOT_DETERMINED).astype(np.uint8)
    return states, percents * (states != NOT_DETERMINED)


def _change(first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """The number of a level of `_GROWTH`. Only two sure verdicts make a gain or a loss."""
    ends = {1: (MASTERED, NOT_YET), 2: (NOT_YET, NOT_YET), 4: (NOT_YET, MASTERED), 5: (MASTERED, MASTERED)}
    return np.select([(first == before) & (last == after) for before, after in ends.values()], list(ends), 3)
