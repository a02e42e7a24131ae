"""Text that a spreadsheet would run as a formula is written after an apostrophe, which reading takes off again."""

import re

_FORMULA = re.compile(r"'*(?:[=@\t\r]|[+-](?!\d*\.?\d*\Z))")


def protect(text: str) -> str:
    """`text` as it is written to a CSV file."""
    return f"'{text}" if _FORMULA.match(text) else text


def restore(text: str) -> str:
    """The inverse of `protect`."""
    return text[1:] if text[:1] == "'" and _FORMULA.match(text) else text
