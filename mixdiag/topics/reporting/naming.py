"""The names that users give to topics."""

from collections.abc import Mapping, Sequence
from numbers import Integral

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, listing

Names = Mapping[int, str] | Mapping[str, str] | Sequence[str]


def checked_topic(topic: int | str, names: Sequence[str]) -> int:
    """The number of the topic with this number or name."""
    if topic and topic in names:
        return names.index(topic) + 1
    number = str(topic).removeprefix("topic_")
    if not (isinstance(topic, Integral | str) and number.isdecimal() and 1 <= int(number) <= len(names)):
        named = f", and named {listing(filter(None, names))}" if any(names) else ""
        raise InputError(f'There is no topic "{topic}". They are numbered 1 to {len(names)}{named}.')
    return int(number)


def renamed(names: Sequence[str], given: Names) -> tuple[str, ...]:
    """`names` after a change: new names by topic, or one for each topic in order. An empty name removes one."""
    if not isinstance(given, Mapping) and (isinstance(given, str) or len(given) != len(names)):
        raise InputError(f'Give {len(names)} names, one for each topic, or say which is which: {{1: "Copying"}}.')
    changed = list(names)
    for topic, name in given.items() if isinstance(given, Mapping) else enumerate(given, start=1):
        changed[checked_topic(topic, names) - 1] = " ".join(str(name).split())
    if twice := sorted({name for name in changed if name and changed.count(name) > 1}):
        raise InputError(f"Two topics are named {listing(twice)}. Give each its own name.")
    if numbers := [name for name in changed if name.removeprefix("topic_").isdecimal()]:
        raise InputError(f"The name {listing(numbers)} would be taken for a topic's number. Put a word in it.")
    return tuple(changed)


def with_names(table: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """The table with a last column `topic_name`, if it has topics and any of them is named."""
    table = table.drop(columns="topic_name", errors="ignore")
    if not any(names) or "topic" not in table or not pd.api.types.is_integer_dtype(table["topic"]):
        return table
    return table.assign(topic_name=np.array(names)[table["topic"] - 1])


def topic_title(number: int, names: Sequence[str]) -> str:
    """`Topic 2`, or `Topic 2, Copying`."""
    return ", ".join(filter(None, [f"Topic {number}", names[number - 1]]))
