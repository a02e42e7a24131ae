"""The passages and prompts that students had before them."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypeAlias

from mixdiag.core.errors import InputError, listing
from mixdiag.data import check_limit, read_text
from mixdiag.data.limits import MAX_TEXT_CHARACTERS

Sources: TypeAlias = str | Path | Iterable[str | Path] | Mapping[str, str | Path]

_LONGEST_QUESTION = 200  # words
_SHARE_OF_A_PASSAGE = 0.25
_INSTRUCTION = re.compile(
    r"(?:^|[.,:!?\"”]\s+|\n)\W*(?:write|explain|describe|summari[sz]e|discuss|compare|analy[sz]e|argue|cite|identify"
    r"|evaluate|justify|tell|give|support your)\s",
    re.IGNORECASE,
)
_PROMPT = re.compile(r"(prompt|question|item|task|assignment|essayset|passage)(id|no|nr|num|number|code|name|title)?")


def names_a_prompt(column: str) -> bool:
    """Whether a column of this name, beside texts, says what each one answers."""
    return bool(_PROMPT.fullmatch(re.sub(r"[\W_]", "", column.casefold())))


def as_sources(sources: Sources) -> dict[str, str]:
    """Each source's text by name, in the order of the names.

    `sources` is one or more text files, which are named by their file names, or a mapping from name to text or `Path`.
    """
    if not isinstance(sources, Mapping):
        paths = [Path(path) for path in ([sources] if isinstance(sources, str | Path) else sources)]
        sources = {path.stem: path for path in paths}
        if clashing := [path for path in paths if sources[path.stem] != path]:
            raise InputError(
                f'{clashing[0]} and {sources[clashing[0].stem]} are both the source "{clashing[0].stem}". Rename one.'
            )
    texts = {str(name): read_text(text) if isinstance(text, Path) else str(text) for name, text in sources.items()}
    for name, text in texts.items():
        check_limit(len(text), MAX_TEXT_CHARACTERS, "characters", "Give the part that students read.", source=name)
        if not any(character.isalpha() for character in text):
            raise InputError(f'The source "{name}" has no words. Give the passage as a plain text file.')
    return dict(sorted(texts.items()))


def source_files(sources: Sources) -> list[str | Path]:
    """Those of `sources` that are files. In a mapping, a string is the text itself."""
    if isinstance(sources, Mapping):
        return [source for source in sources.values() if isinstance(source, Path)]
    return [sources] if isinstance(sources, str | Path) else list(sources)


def find_questions(texts: Mapping[str, str], language: str, named: str | Iterable[str] | None = None) -> list[str]:
    """The sources that set the task: those `named`, or else those that read like it, whatever they are called.

    A question is short, and ends in a question mark or gives an instruction. Instructions are known in English only,
    so in another language any short source beside a much longer one is a question.
    """
    if named is not None:
        names = [named] if isinstance(named, str) else list(named)
        if unknown := [name for name in names if name not in texts]:
            raise InputError(f"The question {listing(unknown)} is no source. The sources are {listing(texts)}.")
        return names
    lengths = {name: len(text.split()) for name, text in texts.items()}

    def asks(name: str) -> bool:
        if language == "en":
            return bool(_INSTRUCTION.search(texts[name]))
        return lengths[name] < _SHARE_OF_A_PASSAGE * max(lengths.values())

    short = [name for name in texts if lengths[name] <= _LONGEST_QUESTION]
    return [name for name in short if texts[name].rstrip().endswith("?") or asks(name)]
