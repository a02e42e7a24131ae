"""What the user can say about files where they are ambiguous."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Layout:
    """How to read the inputs. Every field is optional; a reader that needs one says so."""

    id: str | None = None
    text: str | None = None
    sheet: str | None = None
    missing: tuple[str, ...] = ()
    wrong: tuple[str, ...] = ()
    key: Any = None
    long: bool = False
    not_items: tuple[str, ...] = ()
    max_score: int | None = None
    decimal: str | None = None
    separator: str | None = None
    encoding: str | None = None
