"""The pages that identify students: typical essays, and each student's skills and writing."""

from base64 import b64encode
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from mixdiag.plots.topics import topic_labels
from pipelines.report.blocks import Results
from pipelines.report.parts import Part
from pipelines.report.rendering import render
from pipelines.report.wording import number, percent

_SURE = 80  # percent
_UNTESTED = -1
_LONGEST_ESSAY = 20_000  # characters
_STUDENT_TABLES = ("profiles", "proportions", "abilities")
_GUIDES = {
    "profiles": (
        f"Each skill shows the probability that it is mastered. Between {100 - _SURE}% and {_SURE}% the test has not "
        "settled it. A range means that the items cannot tell."
    ),
    "proportions": "The writing pattern is the topic that a student uses most, with its share of the text.",
    "abilities": "Ability is on the scale of the item response model, with its standard error.",
}


@dataclass(frozen=True)
class _Column:
    """A column of few different cells: each student has the number of one of the `levels`."""

    title: str
    codes: np.ndarray
    levels: list[tuple[str, str]]  # text and style

    def after(self, other: "_Column") -> "_Column":
        """The students of `other`, and then its own."""
        return _Column(self.title, np.append(other.codes, self.codes + len(other.levels)), other.levels + self.levels)

    def packed(self, rows: np.ndarray, n_students: int) -> dict[str, Any]:
        """For the page's script, with a blank for the students who are not among `rows`."""
        codes = np.zeros(n_students, np.dtype(np.min_scalar_type(len(self.levels))).newbyteorder("<"))
        codes[rows] = self.codes + 1
        packed = {"codes": b64encode(codes.tobytes()).decode(), "bytes": codes.itemsize}
        return {"title": self.title, "levels": [("", ""), *self.levels], **packed}


def confidential_pages(parts: Sequence[Part]) -> dict[str, Callable[[], str]]:
    """The pages that these steps allow, by name."""
    pages: dict[str, Callable[[], str]] = {}
    # Where two models diagnose the same skills, the first speaks for the students.
    sources = {
        name: part for part in reversed(parts) for name in _STUDENT_TABLES if name in part.results.student_tables
    }
    if sources := {name: sources[name] for name in _STUDENT_TABLES if name in sources}:
        pages["students"] = partial(_students_page, sources)
    for results in (part.results for part in parts):
        if "typical_essays" in results.student_tables and "text" in results.student_tables["typical_essays"]:
            pages["essays"] = partial(_essays_page, results)
    return pages


def _essays_page(results: Results) -> str:
    essays, words = (
        results.student_tables["typical_essays"],
        results.tables["topic_summary"].set_index("topic")["words"],
    )
    topics = [
        {
            "title": f"Topic {topic}: {label}",
            "words": words[topic],
            "essays": [
                {"id": row.iloc[0], "share": percent(row["proportion"]), "pieces": _pieces(row["text"], row["spans"])}
                for _, row in essays[essays["topic"] == topic].iterrows()
            ],
        }
        for topic, label in topic_labels(results.tables, results.facts).items()
    ]
    return render("essays", title="Typical essays", confidential=True, topics=topics)


def _pieces(text: str, spans: Any) -> list[tuple[str, bool]]:
    """The text, cut at the `start:end` spans into pieces that are marked or not."""
    shown = text if len(text) <= _LONGEST_ESSAY else f"{text[:_LONGEST_ESSAY]} […]"
    cuts = [0, *(int(cut) for span in ("" if pd.isna(spans) else spans).split() for cut in span.split(":")), len(shown)]
    return [(shown[start:end], bool(n % 2)) for n, (start, end) in enumerate(pairwise(cuts))]


def _students_page(sources: dict[str, Part]) -> str:
    makers = {"profiles": _skills, "proportions": _writing, "abilities": _ability}
    tables = []  # for each source, those whom it analysed and those whom it left out
    for name, part in sources.items():
        analysed, excluded = (_by_id(part.results.student_tables[table]) for table in (name, "excluded"))
        if name == "proportions" and not analysed.index.is_unique:  # several answers, of which some may be left out
            analysed = analysed.filter(like="topic_").groupby(level=0, sort=False).mean()
        tables += [analysed, excluded]
    places, ids = pd.factorize(tables[0].index.append([table.index for table in tables[1:]]))
    rows = np.split(places, np.cumsum([len(table) for table in tables]))

    columns = []
    for position, (name, part) in enumerate(sources.items()):
        analysed, excluded = tables[2 * position : 2 * position + 2]
        present, absent = rows[2 * position : 2 * position + 2]
        first, *others = makers[name](analysed, part.results)
        # The first column says why a student has no result.
        is_out = ~np.isin(absent, present)
        reasons = _coded("", excluded["reason"].to_numpy()[is_out], partial(_left_out, part))
        columns.append(first.after(reasons).packed(np.append(absent[is_out], present), len(ids)))
        columns += [column.packed(present, len(ids)) for column in others]
    return render(
        "students",
        title="Students",
        confidential=True,
        guide=[_GUIDES[name] for name in sources],
        cautions=[f"{part.chapter.title}: {caution}" for part in sources.values() for caution in part.cautions],
        ids=ids.tolist(),
        columns=columns,
    )


def _left_out(part: Part, reason: str) -> tuple[str, str]:
    return f"left out: {part.without_folders(reason)}", "soft"


def _by_id(students: pd.DataFrame) -> pd.DataFrame:
    return students.iloc[:, 1:].set_axis(pd.Index(students.iloc[:, 0], dtype="str"))


def _coded(title: str, keys: np.ndarray, cell: Callable[[Any], tuple[str, str]]) -> _Column:
    codes, distinct = pd.factorize(keys)
    return _Column(title, codes, [cell(key) for key in distinct.tolist()])


def _percents(shares: Any) -> np.ndarray:
    return np.rint(100 * np.asarray(shares, dtype=float)).astype(int)


def _chance(points: int) -> str:
    return "<1%" if points < 1 else ">99%" if points > 99 else f"{points}%"


def _skills(profiles: pd.DataFrame, results: Results) -> Iterator[_Column]:
    untested = _untested(results)
    for name in [name for name in profiles if f"p_{name}" in profiles]:
        has_bounds = f"p_{name}_lower" in profiles
        lower, upper = (_percents(profiles[f"p_{name}{end * has_bounds}"]) for end in ("_lower", "_upper"))
        # Without bounds, an undetermined skill's probabilities are one of many sets that fit equally well.
        is_arbitrary = name in results.facts.get("undetermined", ()) and not has_bounds
        keys = np.where(untested.get(name, False), _UNTESTED, 101 * lower + upper)
        yield _coded(name, keys, partial(_skill_cell, is_arbitrary=is_arbitrary))


def _untested(results: Results) -> dict[str, np.ndarray]:
    """For each skill, whether a student answered none of its items, so that only other skills speak for it."""
    if "scores" not in results.student_tables:
        return {}
    items, qmatrix = results.tables["items"], results.tables["qmatrix"].set_index("item")
    if (items["n_responses"] == results.facts["n_students"]).all():
        return {}
    qmatrix = qmatrix.drop(items.loc[items["status"] == "set aside", "item"])
    is_blank = results.student_tables["scores"][qmatrix.index].isna().to_numpy()
    return {name: is_blank[:, required.to_numpy(dtype=bool)].all(axis=1) for name, required in qmatrix.items()}


def _skill_cell(key: int, *, is_arbitrary: bool) -> tuple[str, str]:
    lower, upper = divmod(key, 101)
    if key == _UNTESTED:
        return "not tested", "soft"
    if is_arbitrary:
        return "not determined", ""
    chance = _chance(lower) if lower == upper else f"{_chance(lower)} to {_chance(upper)}"
    verdict, style = (
        ("mastered", "yes") if lower >= _SURE else ("not yet", "no") if upper <= 100 - _SURE else ("unsure", "")
    )
    return f"{verdict} ({chance})", style


def _writing(proportions: pd.DataFrame, results: Results) -> Iterator[_Column]:
    shares = proportions.filter(regex=r"^topic_\d+$")
    named = dict(enumerate(results.facts["topic_names"], start=1))
    labels = topic_labels(results.tables, results.facts) if "topics" in results.tables else named

    def cell(key: int) -> tuple[str, str]:
        topic, points = divmod(key, 101)
        return f"{topic + 1}. {labels[topic + 1] or 'topic'} ({_chance(points)})", ""

    values = shares.to_numpy()
    order = np.argsort(-values, axis=1, kind="stable")
    for title, topics in zip(("Writing pattern", "Next most used"), order.T, strict=False):
        yield _coded(title, 101 * topics + _percents(values[np.arange(len(values)), topics]), cell)


def _ability(abilities: pd.DataFrame, results: Results) -> Iterator[_Column]:
    keys = abilities["ability"].round(1).to_numpy() + 1j * abilities["se"].round(1).to_numpy()
    yield _coded("Ability", keys, lambda key: (f"{number(key.real, 1)} ± {number(key.imag, 1)}", "number"))
