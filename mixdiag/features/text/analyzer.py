"""The settings that decide which words count, and which count as one."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from mixdiag.core.errors import InputError, listing
from mixdiag.core.saving import saved
from mixdiag.data import read_text
from mixdiag.features.text import languages
from mixdiag.features.text.tokens import WORD, lowered


@saved("features.analyzer")
@dataclass(frozen=True, kw_only=True)
class Analyzer:
    """How essays and stems become words.

    A *term* is what is counted: the stem of a word's lemma, which all forms of that word share.

    Parameters
    ----------
    language : a code such as "en" or "es", or "none" to take words as they are.
    lemmas, stems : whether to join a word's inflections (done, do) and its derivations (polluter, pollution).
    stop_words : whether to drop the language's function words.
    keep : words that count although they are stop words, numbers, single letters or rare.
    stop : further words to drop, in all their forms.
    merge : groups of words that count as the first of them: `{"timber": ["timberland"]}`, or
        `[("timber", "timberland")]`.
    spelling : whether to correct misspelt words, from the texts' own words and their sources.
    phrases : whether to count two words that mostly occur together as one.

    Each list may also be a string of words, or the `Path` of a text file; a merge group is a line of it.
    """

    language: str = "en"
    lemmas: bool = True
    stems: bool = True
    stop_words: bool = True
    keep: Any = ()
    stop: Any = ()
    merge: Any = ()
    spelling: bool = False
    phrases: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "language", languages.language_code(self.language))
        object.__setattr__(self, "keep", tuple(sorted(set(self._listed(self.keep, "keep")))))
        object.__setattr__(self, "stop", tuple(sorted(set(self._listed(self.stop, "stop")))))
        object.__setattr__(self, "merge", tuple(self._groups(self.merge)))
        if both := set(self.keep) & set(self.stop):
            raise InputError(f"{listing(sorted(both))} is in both the keep and the stop list. Take it out of one.")
        if self.spelling and self.language == languages.NO_LANGUAGE:
            raise InputError("Spelling correction needs a language's dictionary. Name the language, or leave it off.")

    def settings(self) -> dict[str, Any]:
        """The settings, as `summary.json` records them."""
        return asdict(self)

    def word(self, form: str) -> str:
        """A lower-case token without its clitics: `mill's` is `mill`."""
        return form if form in self.keep else languages.without_clitics(form, self.language)

    def terms(self, forms: Sequence[str]) -> list[str]:
        """The term that each lower-case token counts as; "" for marks, numbers and stop words."""
        words = [self.word(form) for form in forms]
        dropped = languages.stop_words(self.language) if self.stop_words else frozenset()
        kept, stopped, merged = set(self.keep), set(self.roots(self.stop)), self._merged_roots()
        shortest = 1 if self.language == languages.NO_LANGUAGE else 2

        def counts(word: str, root: str) -> bool:
            return word in kept or (
                len(word) >= shortest and word[0].isalpha() and word not in dropped and root not in stopped
            )

        pairs = zip(words, self.roots(words), strict=True)
        return [merged.get(root, root) if counts(word, root) else "" for word, root in pairs]

    def roots(self, words: Sequence[str]) -> list[str]:
        """Each word's lemma, stemmed, as far as the settings ask for either."""
        roots = languages.lemmas(words, self.language) if self.lemmas else list(words)
        return languages.stems(roots, self.language) if self.stems else roots

    def _merged_roots(self) -> dict[str, str]:
        merged: dict[str, str] = {}
        for group in self.merge:
            # Groups that share a word become one.
            members = [merged.get(root, root) for root in self.roots(group)]
            merged = {root: members[0] if head in members else head for root, head in merged.items()}
            merged |= dict.fromkeys(members, members[0])
        return merged

    def _listed(self, words: Path | str | Iterable[Any], name: str) -> list[str]:
        if isinstance(words, Path):
            return self._listed(read_text(words), f"{name} ({words})")
        if not isinstance(words, str):
            return [word for entry in words for word in self._listed(_entry(entry), name)]
        listed = re.findall(r"[^\s,;:=]+", lowered(words, self.language))
        if wrong := [word for word in listed if not WORD.fullmatch(word)]:
            raise InputError(
                f"The list {name} holds {listing(wrong)}, which is neither one word nor a file that exists. "
                "List single words, without hyphens or other marks, separated by commas or on lines of their own."
            )
        return listed

    def _groups(self, groups: Any) -> list[tuple[str, ...]]:
        if isinstance(groups, Path | str):
            groups = re.split(r"[\n\r;]", read_text(groups) if isinstance(groups, Path) else groups)
        elif isinstance(groups, Mapping):
            groups = [(other, word) if isinstance(other, str) else (word, *other) for word, other in groups.items()]
        found: list[tuple[str, ...]] = []
        for group in groups:
            if isinstance(group, Path):
                found += self._groups(group)
            elif len(words := self._listed(group, "merge")) == 1:
                raise InputError(f'The merge group "{words[0]}" has one word. Write a group as: timber=timberland,wood')
            elif words:
                found.append(tuple(words))
        return found


def _entry(entry: object) -> Path | str:
    return entry if isinstance(entry, Path) else str(entry)
