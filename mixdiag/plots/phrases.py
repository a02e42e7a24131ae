"""Putting captions and sentences together."""


def when(condition: object, text: str) -> str:
    """`text` if `condition` holds, else nothing."""
    return text if condition else ""
