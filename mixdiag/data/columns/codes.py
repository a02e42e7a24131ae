"""The codes that the user gave to --missing and --wrong."""

from collections.abc import Iterable
from dataclasses import dataclass

from mixdiag.data.columns.names import fits_pattern
from mixdiag.data.reading.cells import Cell, as_text
from mixdiag.data.reading.numbers import plain_number


@dataclass(frozen=True)
class Codes:
    """A set of cells, in which `9` is also `9.0`, and `NR` also `nr`."""

    values: frozenset[str | float]

    @classmethod
    def general(cls, given: Iterable[str]) -> "Codes":
        """Those that name no column."""
        return cls(frozenset(comparable(code) for code in given if "=" not in code[1:]))

    @classmethod
    def of_column(cls, given: Iterable[str], name: str) -> "Codes":
        """Those given as `name=code`."""
        pairs = [code.rsplit("=", 1) for code in given if "=" in code[1:]]
        return cls(frozenset(comparable(code.strip()) for column, code in pairs if fits_pattern(name, column)))

    @classmethod
    def applying_to(cls, given: Iterable[str], name: str) -> "Codes":
        """The general ones, and those of the column `name`."""
        return cls(cls.general(given).values | cls.of_column(given, name).values)

    def __contains__(self, cell: Cell) -> bool:
        return bool(self.values) and comparable(cell) in self.values


def comparable(cell: Cell) -> str | float:
    """A cell's number, or else its text without letter case."""
    return as_text(cell).casefold() if (number := plain_number(cell)) is None else number
