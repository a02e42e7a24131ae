"""What the user can say about files where they are ambiguous."""

from dataclasses import dataclass
from typing import Any

from mixdiag.core.errors import InputError
from mixdiag.data.limits import MAX_SCORE, check_limit

_LISTS = ("missing", "wrong", "item_columns", "not_items", "categories")


@dataclass(frozen=True, kw_only=True)
class Layout:
    """How to read the inputs. Every field is optional; a reader that needs one says so.

    The fields that are tuples may also be given as a list, a single value, or one string with commas.
    """

    id: str | None = None
    """The column of student ids; several names with commas when the files differ; "none" numbers the rows."""
    text: str | None = None
    """The column of essays or stems; several names with commas when the files differ."""
    sheet: str | None = None
    """The sheet of a workbook, or one for each kind of input: "responses=Scores,qmatrix=Skills"."""
    missing: tuple[str, ...] = ()
    """Codes that mean no value. "gender=9" holds for one column only."""
    wrong: tuple[str, ...] = ()
    """Codes that score 0."""
    key: Any = None
    """The answer key of items whose cells are chosen options: a file, a table, or a mapping by item."""
    long: bool = False
    """Whether a student may have several rows."""
    item_columns: tuple[str, ...] = ()
    """The items, where no Q-matrix names them. `*` stands for any characters."""
    not_items: tuple[str, ...] = ()
    """Columns of the responses that are not items. `*` stands for any characters."""
    categories: tuple[str, ...] = ()
    """Columns whose values are labels, even where they look like numbers."""
    max_score: int | None = None
    """The highest real score, where a high one could be a code."""
    decimal: str | None = None
    separator: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        for name in _LISTS:
            object.__setattr__(self, name, split_list(getattr(self, name)))
        if self.separator in ("tab", "\\t", "space"):
            object.__setattr__(self, "separator", " " if self.separator == "space" else "\t")
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise InputError(f'--separator is "{self.separator}", but it must be one character, "tab" or "space".')
        if self.decimal not in (None, ".", ","):
            raise InputError(f'--decimal is "{self.decimal}", but it must be "." or ",".')
        if both := sorted(set(self.missing) & set(self.wrong)):
            raise InputError(f'"{both[0]}" is given to both --missing and --wrong. Keep it in one of them.')
        check_limit(self.max_score or 0, MAX_SCORE, "points on one item", "Lower --max-score.")


def split_list(given: Any) -> tuple[str, ...]:
    """The separate values in a list, a single value, or a string with commas."""
    values = given if isinstance(given, list | tuple | set) else [] if given is None else [given]
    return tuple(part.strip() for value in values for part in str(value).split(",") if part.strip())
