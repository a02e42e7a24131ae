"""Reading the user's lists of words and phrases to keep, stop and merge."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypeAlias

from mixdiag.core.errors import InputError, option
from mixdiag.data import read_text
from mixdiag.features.text.languages import is_negated, without_clitics
from mixdiag.features.text.tokens import WORD, lowered

WordList: TypeAlias = str | Path | Iterable["WordList"]
WordGroups: TypeAlias = WordList | Mapping[str, WordList]

_FILE_NAME = re.compile(r"[/\\]|\w\.[^\W\d]{2}")


def read_entries(words: WordList, name: str, language: str) -> list[str]:
    """The words and phrases of the list `name`, in lower case. Commas and lines separate them.

    In a stop list, capitalised words such as `Ann Fielding` are a name, and each of them is an entry.
    """
    if isinstance(words, Path):
        words = read_text(words)
    if isinstance(words, Iterable) and not isinstance(words, str):
        return [entry for part in words for entry in read_entries(part, name, language)]
    entries: list[str] = []
    for entry in filter(None, map(str.strip, re.split(r"[\n\r\t,;:=]", str(words)))):
        parts = WORD.findall(lowered(entry, language))
        if not parts or _FILE_NAME.search(entry):
            raise InputError(
                f'{option(name)} holds "{entry}", which is neither a word or phrase nor a file that exists. '
                "Separate words and phrases by commas, or put them on lines of their own."
            )
        is_name = name == "stop" and entry[0].isupper() and entry.split()[-1][0].isupper()
        if len(parts) > 1 and language == "en":  # as in texts, `don't know` is `do not know`
            parts = [f"{without_clitics(part, language)} not" if is_negated(part) else part for part in parts]
        entries += parts if is_name else [" ".join(parts)]
    return entries


def read_groups(groups: WordGroups, language: str) -> list[tuple[str, ...]]:
    """The merge groups, each with its head first. Semicolons and lines separate them."""
    if isinstance(groups, Path | str):
        groups = re.split(r"[\n\r;]", read_text(groups) if isinstance(groups, Path) else groups)
    elif isinstance(groups, Mapping):
        groups = [(other, word) if isinstance(other, str) else (word, other) for word, other in groups.items()]
    found: list[tuple[str, ...]] = []
    for group in groups:
        if isinstance(group, Path):
            found += read_groups(group, language)
            continue
        entries = read_entries(group, "merge", language)
        if len(entries) == 1:  # words with only spaces between them
            entries = entries[0].split(" ")
        if len(entries) == 1:
            raise InputError(f'The merge group "{entries[0]}" has one word. Write a group as: timber=timberland,wood')
        if entries:
            found.append(tuple(entries))
    return found
