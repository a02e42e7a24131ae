"""Students who are followed over occasions: their scores, and what is known of each."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, listing, option
from mixdiag.core.progress import note
from mixdiag.data import Responses, check_limit, match_names
from mixdiag.latent.sample import Sample

MAX_OCCASIONS = 30

# Names of occasions that say where they belong.
_STAGES = [
    re.compile(r"pre([\W_].*|test|assessment)?|baseline|before|start|begin.*|boy|fall|autumn", re.IGNORECASE),
    re.compile(r"mid.*|moy|winter", re.IGNORECASE),
    re.compile(r"post([\W_].*|test|assessment)?|end(line|[\W_].*)?|after|final|eoy|spring", re.IGNORECASE),
    re.compile(r"follow[\W_]?up|delayed.*|summer", re.IGNORECASE),
]


@dataclass(frozen=True, eq=False)
class Panel:
    """The students as analysed."""

    sample: Sample  # a row for each student
    scores: np.ndarray  # (occasions, students, items), -1 for a blank
    latest: pd.DataFrame  # the other columns of the responses, on each student's last occasion

    @classmethod
    def of(cls, responses: Responses, times: Sequence[str], sample: Sample) -> "Panel":
        """The rows of `responses` that belong to the students of `sample`."""
        students = sample.ids.get_indexer(responses.ids)
        occasions = _occasions(responses, times)
        kept = students >= 0
        scores = np.full((len(times), len(sample.ids), len(responses.items)), -1, np.int8)
        scores[occasions[kept], students[kept]] = responses.scores[kept]
        latest = responses.extras.iloc[np.argsort(occasions, kind="stable")].groupby(level=0).last()
        return cls(sample, scores, latest.reindex(sample.ids))

    @property
    def columns(self) -> pd.DataFrame:
        """All that is known of the students now, such as their classes."""
        return self.sample.extras.assign(**{name: self.latest[name] for name in self.latest})


def with_matched_ids(responses: Responses) -> Responses:
    """With one spelling for ids that differ only in letter case or leading zeros, unless an occasion has both."""
    rows = pd.DataFrame({"id": responses.ids, "time": _times(responses).codes})
    rows["key"] = rows["id"].str.casefold().str.replace(r"^0+(\d+)$", r"\1", regex=True)
    is_ambiguous = rows["key"].isin(rows["key"][rows.duplicated(["key", "time"])])
    spelled = rows["id"].where(is_ambiguous, rows.groupby("key")["id"].transform("first"))
    if not (n_respelled := rows["id"][spelled != rows["id"]].nunique()):
        return responses
    note(f"{n_respelled:,} ids were matched over time despite their letter case or leading zeros.")
    ids = pd.Index(spelled, name=responses.ids.name)
    return replace(responses, ids=ids, extras=responses.extras.set_axis(ids))


def ordered_times(responses: Responses, given: str | Sequence[str] | None) -> tuple[str, ...]:
    """The occasions in the `given` order, or else as they were read, unless their names speak against that."""
    found = list(_times(responses).remove_unused_categories().categories)
    check_limit(len(found), MAX_OCCASIONS, "occasions", "Number the occasions, in place of each student's own date.")
    if len(found) < 2:
        raise InputError(f"{responses.source} has only the occasion {listing(found)}. Growth needs two or more.")
    if given is not None:
        names = [str(name).strip() for name in (given.split(",") if isinstance(given, str) else given)]
        ordered = [found[at] for at in match_names(names, found) if at is not None]
        if len(ordered) < len(names) or sorted(ordered) != sorted(found):
            raise InputError(f"{option('times')} must name each occasion once. They are {listing(found, 30)}.")
        return tuple(ordered)
    stages = {name: stage for name in found for stage, words in enumerate(_STAGES) if words.fullmatch(name)}
    is_staged = list(stages.values()) == sorted(stages.values())
    if not is_staged or (len(set(stages.values())) < len(found) and _is_accidental(responses, found)):
        likely = "FIRST,SECOND,..." if is_staged else ",".join(sorted(found, key=lambda name: stages.get(name, 1)))
        raise InputError(
            f"{responses.source} has the occasions in the order {listing(found)}, which may not be that of time, and "
            f"could turn gains into losses. Give their order with {option('times', likely)}."
        )
    return tuple(found)


def _is_accidental(responses: Responses, times: list[str]) -> bool:
    """Whether these are words in the order of a file that was sorted by them, or that lists some student otherwise."""
    stems = {re.sub(r"[\W\d_]", "", name) for name in times}
    occasions = _occasions(responses, times)
    if len(stems) == 1 or (np.diff(pd.unique(occasions)) < 0).any():
        return False
    is_alphabetical = times in (sorted(times), sorted(times, key=str.casefold))
    return is_alphabetical or bool((pd.Series(occasions, responses.ids).groupby(level=0).diff() < 0).any())


def by_student(responses: Responses, times: Sequence[str], constant: Iterable[object]) -> Responses:
    """A row for each student, with the highest scores and the earliest value of every other column.

    Those of `constant` that name columns must have one value for each student.
    """
    rows = responses.take(np.argsort(_occasions(responses, times), kind="stable"))
    grouped = rows.extras.groupby(level=0, sort=False)
    names = {name.strip().casefold() for name in constant if isinstance(name, str)}
    for name in (name for name in rows.extras if name.casefold() in names):
        if (varies := grouped[name].nunique() > 1).any():
            student = varies.idxmax()
            raise InputError(
                f'{responses.source}, column "{name}": student "{student}" has '
                f"{listing(rows.extras.loc[student, name].dropna().unique())}, but it must be the same on every "
                "occasion. Give each student one value, such as the group to which they were assigned."
            )
    students, ids = pd.factorize(rows.ids)
    ids = ids.rename(responses.ids.name)
    highest = np.full((len(ids), len(rows.items)), -1, np.int8)
    np.maximum.at(highest, students, rows.scores)
    extras = grouped.first().reindex(ids)
    extras.attrs = responses.extras.attrs
    return replace(responses, ids=ids, scores=highest, extras=extras, choices=None, times=None)


def _times(responses: Responses) -> pd.Categorical:
    if responses.times is None:
        raise InputError(f"{responses.source} was read without its occasions. Give the table itself.")
    return responses.times


def _occasions(responses: Responses, times: Sequence[str]) -> np.ndarray:
    """Each row's position among `times`."""
    read = _times(responses).remove_unused_categories()
    positions = match_names(list(read.categories), times)
    if unknown := [name for name, at in zip(read.categories, positions, strict=True) if at is None]:
        raise InputError(f"{responses.source} has the occasion {listing(unknown)}; the model knows {listing(times)}.")
    return np.array(positions)[read.codes]
