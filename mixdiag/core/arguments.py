"""Reading and checking the arguments that several models and workflows take alike."""

import math
from collections.abc import Collection
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any

from mixdiag.core.errors import InputError, listing


def as_list(given: Any) -> list[Any]:
    """An argument that may be None, one value, or a list or tuple of them."""
    return list(given) if isinstance(given, list | tuple) else [] if given is None else [given]


def check_choice(name: str, value: object, offered: Collection[str | None]) -> None:
    """Refuse a `value` that is not offered. None may be, as the default, and is not named in the message."""
    if value not in offered:
        raise InputError(f'{name} is "{value}". Choose from {listing(filter(None, offered))}.')


def check_whole_number(name: str, value: object, *, least: int = 1) -> None:
    """Refuse a `value` that is no integer, or is below `least`."""
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} is {value}, but it must be a whole number, {least} or more.")


def check_number(name: str, value: object, *, least: float = 0.0, most: float = math.inf) -> None:
    """Refuse a `value` that is no finite number from `least` to `most`."""
    if not isinstance(value, Real) or not math.isfinite(value) or not least <= float(value) <= most:
        allowed = f"{least:g} or more" if most == math.inf else f"from {least:g} to {most:g}"
        raise InputError(f"{name} is {value!r}, but it must be a number, {allowed}.")


def suggestion(name: str, known: Collection[str]) -> str:
    """`Did you mean "x"? ` for the message about an unknown name; empty if no known one is near."""
    near = get_close_matches(name, list(known), n=1)
    return f"Did you mean {listing(near)}? " if near else ""
