"""The passages and prompts that students had before them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mixdiag.core.errors import InputError
from mixdiag.data import check_limit, read_text
from mixdiag.data.limits import MAX_TEXT_CHARACTERS


def as_sources(sources: Any) -> dict[str, str]:
    """Each source's text by name, in the order of the names.

    `sources` is one or more text files, which are named by their file names, or a mapping from name to text or `Path`.
    """
    if not isinstance(sources, Mapping):
        paths = [Path(path) for path in ([sources] if isinstance(sources, str | Path) else sources)]
        sources = {path.stem: path for path in paths}
        if twins := [path for path in paths if sources[path.stem] != path]:
            raise InputError(
                f'{twins[0]} and {sources[twins[0].stem]} are both the source "{twins[0].stem}". Rename one.'
            )
    texts = {str(name): read_text(text) if isinstance(text, Path) else str(text) for name, text in sources.items()}
    for name, text in texts.items():
        check_limit(len(text), MAX_TEXT_CHARACTERS, "characters", "Give the part that students read.", source=name)
        if not any(character.isalpha() for character in text):
            raise InputError(f'The source "{name}" has no words. Give the passage as a plain text file.')
    return dict(sorted(texts.items()))
