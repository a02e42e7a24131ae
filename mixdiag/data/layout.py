"""What the user can say about files where they are ambiguous."""

from dataclasses import dataclass
from numbers import Integral

from mixdiag.core.errors import InputError, option
from mixdiag.core.inputs import TableSource
from mixdiag.data.limits import MAX_SCORE, check_limit

_LISTS = ("missing", "wrong", "item_columns", "not_items", "categories", "numbers", "blanks")


@dataclass(frozen=True, kw_only=True)
class Layout:
    """How to read the inputs. Every field is optional; a reader that needs one says so.

    The fields that are tuples may also be given as a list, a single value, or one string with commas.

    Parameters
    ----------
    id : str, optional
        The column of student ids; several names with commas when the files differ; "none" numbers the rows.
    text : str, optional
        The column of essays or stems; several names with commas when the files differ.
    sheet : str, optional
        The sheet of a workbook, or one for each kind of input: "responses=Scores,qmatrix=Skills".
    missing : tuple of str
        Codes that mean no value. "gender=9" holds for one column only.
    wrong : tuple of str
        Codes that score 0.
    key : path, table or mapping, optional
        The answer key of items whose cells are chosen options.
    long : bool, default False
        Whether a student may have several written answers.
    item_columns : tuple of str
        The items, where no Q-matrix names them. `*` stands for any characters.
    not_items : tuple of str
        Columns of the responses that are not items. `*` stands for any characters.
    categories : tuple of str
        Columns whose values are labels, even where they look like numbers.
    numbers : tuple of str
        Columns in which a number such as 99 is real, though it looks like a code for no value.
    blanks : tuple of str
        What the blanks of a covariate mean: "support=none" fills them in, and "support=exclude" leaves those
        students out, however many they are.
    max_score : int, optional
        The highest real score, where a high one could be a code.
    decimal, separator, encoding : str, optional
        The decimal mark, separator and encoding of text files, in place of those detected.

    Examples
    --------
    >>> Layout(missing="9,-99").missing
    ('9', '-99')
    """

    id: str | None = None
    text: str | None = None
    sheet: str | None = None
    missing: tuple[str, ...] = ()
    wrong: tuple[str, ...] = ()
    key: TableSource | None = None
    long: bool = False
    item_columns: tuple[str, ...] = ()
    not_items: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    numbers: tuple[str, ...] = ()
    blanks: tuple[str, ...] = ()
    max_score: int | None = None
    decimal: str | None = None
    separator: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        for name in _LISTS:
            object.__setattr__(self, name, split_list(getattr(self, name)))
        if self.separator in ("tab", "\\t", "space"):
            object.__setattr__(self, "separator", " " if self.separator == "space" else "\t")
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise InputError(f'{option("separator", self.separator)} must be one character, "tab" or "space".')
        if self.decimal not in (None, ".", ","):
            raise InputError(f'{option("decimal", self.decimal)} must be "." or ",".')
        if both := sorted(set(self.missing) & set(self.wrong)):
            raise InputError(f'"{both[0]}" is given to both {option("missing")} and {option("wrong")}. Keep it in one.')
        for given in self.blanks:
            if not all(given.partition("=")):
                raise InputError(f"{option('blanks', given)} must be COLUMN=VALUE, or COLUMN=exclude.")
        if self.max_score is not None and not (isinstance(self.max_score, Integral) and self.max_score > 0):
            raise InputError(f"{option('max_score', self.max_score)} must be a whole number from 1.")
        check_limit(self.max_score or 0, MAX_SCORE, "points on one item", f"Lower {option('max_score')}.")


def split_list(given: object) -> tuple[str, ...]:
    """The separate values in a list, a single value, or a string with commas."""
    values = given if isinstance(given, list | tuple | set) else [] if given is None else [given]
    return tuple(part.strip() for value in values for part in str(value).split(",") if part.strip())
