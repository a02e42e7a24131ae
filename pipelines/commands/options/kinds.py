"""The types of options that name an input. By them, a study knows which settings are paths."""

import os
from pathlib import Path

import click


class InputPath(click.ParamType):
    """A file or folder to read. Its reader says what is wrong with it, so nothing is checked here."""

    def __init__(self, name: str) -> None:
        self.name = name


class WordsOrFile(click.ParamType):
    """A file of words if there is one of that name, and else the words themselves."""

    name = "words|file"

    def convert(self, value: str | Path, param: click.Parameter | None, ctx: click.Context | None) -> str | Path:
        # Unlike Path.is_file, this says no to a list of words that is too long to be a file name.
        return Path(value) if os.path.isfile(value) else value  # noqa: PTH113


FILE = InputPath("file")
FOLDER = InputPath("folder")
WORDS_OR_FILE = WordsOrFile()
