"""Matching the names of columns and items, which people type in many ways."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase

import pandas as pd

from mixdiag.core.errors import InputError, listing

_PEOPLE = ("student", "stu", "stud", "pupil", "examinee", "respondent", "participant", "candidate", "person", "learner")
_ITEMS = ("item", "question")
_NUMBERING = ("id", "ids", "no", "nr", "num", "number", "code")

STUDENT_NAMES = frozenset(
    {"id", "ids", "sid", "ssid", "idstud", "idstudent", "userid", "subjectid", "caseid", "students"}
    | {person + ending for person in _PEOPLE for ending in ("", *_NUMBERING)}
)
ITEM_NAMES = frozenset(item + ending for item in _ITEMS for ending in ("", "s", "name", "label", *_NUMBERING))
TEXT_NAMES = ("text", "texts", "essay", "essays", "essaytext", "fulltext", "answer", "response", "writing", "document")
ATTRIBUTE_NAMES = frozenset({"attribute", "attributes", "skill", "skills", "kc", "kcs"})
KNOWN_NAMES = STUDENT_NAMES | ITEM_NAMES | ATTRIBUTE_NAMES | {*TEXT_NAMES, "stem"}

NUMBERED = "row"
"""The name of ids that are only row numbers."""

_SEPARATORS = re.compile(r"(?<=\d)[\W_]+(?=\d)|([\W_]+)")


def name_key(name: object) -> str:
    """`Item 1`, `item_1` and `ITEM.1` share a key; `1.1` and `11` do not."""
    return _SEPARATORS.sub(lambda found: "" if found[1] else ".", _folded(name))


def _folded(name: object) -> str:
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def _without_added_x(name: object) -> str:
    """R puts an X before a name that starts with a digit, and Excel takes the zeros off one that is a number."""
    return re.sub(r"^x?0*(?=\d)", "", name_key(name))


def _number_alone(name: object) -> str:
    """Where one file only numbers the items, 7 is `Q7` or `item_07`."""
    return re.sub(r"^\D*0*(?=\d)", "", name_key(name))


def match_names(wanted: Sequence[object], offered: Sequence[object]) -> list[int | None]:
    """The position in `offered` of each wanted name, or None. A loose match counts only if it is the only one."""
    found: list[int | None] = [None] * len(wanted)
    keys: tuple[Callable[[object], str], ...] = (str, _folded, name_key, _without_added_x)
    if all(str(name).isdecimal() for name in wanted):
        keys += (_number_alone,)
    for key in keys:
        taken = set(found)
        if None not in taken:
            break
        seeking = {i: key(name) for i, name in enumerate(wanted) if found[i] is None}
        free = {j: key(name) for j, name in enumerate(offered) if j not in taken}
        n_seeking = Counter(seeking.values())
        n_free = Counter(free.values())
        position = {name: j for j, name in free.items()}
        for i, name in seeking.items():
            if name and n_seeking[name] == n_free[name] == 1:
                found[i] = position[name]
    return found


def first_named(wanted: Iterable[object], offered: Sequence[object]) -> int | None:
    """The position in `offered` of the first of `wanted` that is there."""
    return next((found for name in wanted if (found := match_names([name], offered)[0]) is not None), None)


def find_column(table: pd.DataFrame, name: str) -> str:
    """The column of `table` that the user means by `name`."""
    if (found := first_named([name], list(table.columns))) is None:
        others = f"Choose from {listing(table.columns, 20)}." if len(table.columns) else "It has no further columns."
        raise InputError(f'{table.attrs.get("source", "The table")} has no column "{name}". {others}')
    return table.columns[found]


def find_columns(table: pd.DataFrame, pattern: str) -> list[str]:
    """The columns of `table` that fit `pattern`, in which `*` stands for any characters."""
    return [name for name in table.columns if fits_pattern(name, pattern)] or [find_column(table, pattern)]


def fits_pattern(name: str, pattern: str) -> bool:
    """Whether `name` is the one meant by `pattern`, in which `*` stands for any characters."""
    return name_key(name) == name_key(pattern) if "*" not in pattern else fnmatchcase(_folded(name), _folded(pattern))


def family(name: str) -> str | None:
    """What numbered names have in common: `item` for `Item 12b`. None for a name without a number."""
    found = re.match(r"(\D*)\d", name_key(name))
    return found[1] if found else None


def natural_order(name: str) -> tuple[list[str], str]:
    """A sort key by which `item2` comes before `item10`."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", _folded(name))], name


def numbered(prefix: str, count: int) -> tuple[str, ...]:
    """The names of things that came without any: `item_1`, `item_2`, ..."""
    return tuple(f"{prefix}_{number}" for number in range(1, count + 1))
