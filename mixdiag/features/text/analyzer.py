"""The settings that decide which words count, and which count as one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from itertools import islice

import numpy as np

from mixdiag.core.errors import InputError, listing, option
from mixdiag.core.saving import Fields, migration, saved
from mixdiag.features.text import languages
from mixdiag.features.text.markup import without_tags
from mixdiag.features.text.phrases import join_listed
from mixdiag.features.text.tokens import Tokens, locate, tokenize
from mixdiag.features.text.word_lists import WordGroups, WordList, read_entries, read_groups

AUTOMATIC = "auto"
_LISTS = ("keep", "stop", "merge")


@saved("features.analyzer")
@dataclass(frozen=True, kw_only=True, init=False)
class Analyzer:
    """How essays and stems become words.

    A *term* is what is counted: the stem of a word's lemma, which all forms of that word share.

    Parameters
    ----------
    language : str, default "auto"
        A code such as "en" or "es", or "none" to take words as they are. With "auto", a `Corpus` detects the language
        of its texts, and all else takes English.
    lemmas, stems : bool, default True
        Whether to join a word's inflections (done, do) and its derivations (polluter, pollution).
    stop_words : bool, default True
        Whether to drop the language's function words.
    keep : str, Path or list, optional
        Words and phrases that count although they are stop words, numbers or single letters.
    stop : str, Path or list, optional
        Further words and phrases to drop, in all their forms. The words are never saved.
    merge : str, Path, dict or list, optional
        Groups that count as the first of them: `{"timber": ["timberland"]}`, or `[("timber", "timberland")]`.
        In a file, each line is a group.
    spelling : bool, default False
        Whether to correct misspelt words, from the texts' own words.
    phrases : bool, default False
        Whether to count two words that mostly occur together as one.
    negation : bool, default True
        Whether `not`, `no` and their kin count, also within `isn't`.
    strip_markup : bool, default True
        Whether to leave out HTML, and anonymisers' tags such as `@CAPS1` and `[NAME]`.
    drop_non_answers : bool, default True
        Whether to leave out texts such as "I don't know".
    broad_stop_words : bool, default False
        Whether to use spaCy's stop list, which has common nouns and verbs too, for a language other than English.
    detect_language : bool, default False
        Whether `language` holds only until the texts are seen. "auto" sets it.
    list_lengths : tuple of int, optional
        In a fitted model, the lengths that the three lists had before rare words and names were taken out of them.

    Examples
    --------
    >>> Analyzer(stop="passage").terms(["the", "passage", "is", "not", "polluted"])
    ['', '', '', 'not', 'pollut']
    """

    language: str
    lemmas: bool
    stems: bool
    stop_words: bool
    keep: tuple[str, ...]
    stop: tuple[str, ...]
    merge: tuple[tuple[str, ...], ...]
    spelling: bool
    phrases: bool
    negation: bool
    strip_markup: bool
    drop_non_answers: bool
    broad_stop_words: bool
    detect_language: bool
    list_lengths: tuple[int, ...]

    def __init__(
        self,
        *,
        language: str = AUTOMATIC,
        lemmas: bool = True,
        stems: bool = True,
        stop_words: bool = True,
        keep: WordList = (),
        stop: WordList = (),
        merge: WordGroups = (),
        spelling: bool = False,
        phrases: bool = False,
        negation: bool = True,
        strip_markup: bool = True,
        drop_non_answers: bool = True,
        broad_stop_words: bool = False,
        detect_language: bool = False,
        list_lengths: tuple[int, ...] = (),
    ) -> None:
        switches = {
            "lemmas": lemmas,
            "stems": stems,
            "stop_words": stop_words,
            "spelling": spelling,
            "phrases": phrases,
            "negation": negation,
            "strip_markup": strip_markup,
            "drop_non_answers": drop_non_answers,
            "broad_stop_words": broad_stop_words,
            "detect_language": detect_language or language == AUTOMATIC,
        }
        for name, value in switches.items():
            if value not in (True, False):
                raise InputError(f"{name} is {value!r}, but it must be True or False.")
        code = "en" if language == AUTOMATIC else languages.language_code(str(language))
        vars(self).update(
            switches,
            language=code,
            list_lengths=list_lengths,
            keep=tuple(sorted(set(read_entries(keep, "keep", code)))),
            stop=tuple(sorted(set(read_entries(stop, "stop", code)))),
            merge=tuple(read_groups(merge, code)),
        )
        if both := set(self.keep) & set(self.stop):
            raise InputError(f"{listing(sorted(both))} is in both the keep and the stop list. Take it out of one.")
        if spelling and code == languages.NO_LANGUAGE:
            raise InputError(f"{option('spelling', True)} needs a dictionary. Name the language, or leave it off.")

    def settings(self) -> dict[str, str | bool | int]:
        """The settings, as `summary.json` records them. A list may hold names, so only its length is given."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        lengths = values.pop("list_lengths") or self.lengths_of_lists()
        return values | dict(zip(_LISTS, lengths, strict=True))

    def lengths_of_lists(self) -> tuple[int, ...]:
        """How many entries `keep` and `stop` have, and how many groups `merge`."""
        return tuple(len(getattr(self, name)) for name in _LISTS)

    def entries(self) -> list[str]:
        """Every word and phrase of the three lists."""
        return [*self.keep, *self.stop, *(entry for group in self.merge for entry in group)]

    def function_words(self) -> frozenset[str]:
        """The language's function words, negations included."""
        return (languages.stop_words if self.broad_stop_words else languages.closed_classes)(self.language)

    def tokenize(self, texts: Iterable[str]) -> Tokens:
        """The words and marks of `texts`, as they are written."""
        texts = map(without_tags, texts) if self.strip_markup else texts
        return tokenize(texts, self.language, negation=self.negation)

    def locate(self, texts: Iterable[str]) -> tuple[Tokens, np.ndarray]:
        """The tokens of `texts`, and where each starts and ends, in characters of its own text, (tokens, 2)."""
        texts = map(without_tags, texts) if self.strip_markup else texts
        return locate(texts, self.language, negation=self.negation)

    def join_listed(self, tokens: Tokens) -> Tokens:
        """`tokens` with one token for each use of a phrase of the lists, and pauses in place of its other words."""
        if not (phrases := [entry for entry in self.entries() if " " in entry]):
            return tokens
        return join_listed(tokens, self.roots(tokens.forms), self.roots(phrases))

    def word(self, form: str) -> str:
        """A lower-case token without its clitics: `mill's` is `mill`."""
        if " " in form:
            return " ".join(map(self.word, form.split(" ")))
        return form if form in self.keep else languages.without_clitics(form, self.language)

    def terms(self, forms: Sequence[str]) -> list[str]:
        """The term that each lower-case token counts as; "" for marks, numbers and stop words."""
        dropped = self.function_words() if self.stop_words else frozenset()
        kept = {*self.keep, *(languages.negations(self.language) if self.negation else ())} - set(self.stop)
        stopped, merged = set(self.roots(self.stop)), self.merged_roots()
        shortest = 1 if self.language == languages.NO_LANGUAGE else 2

        def counts(word: str, root: str) -> bool:
            is_word = " " in word or (len(word) >= shortest and word[0].isalpha())
            return word in kept or (is_word and word not in dropped and root not in stopped)

        pairs = zip(map(self.word, forms), self.roots(forms), strict=True)
        return [merged.get(root, root) if counts(word, root) else "" for word, root in pairs]

    def roots(self, forms: Sequence[str]) -> list[str]:
        """Each word's lemma, stemmed, as far as the settings ask for either. A phrase has those of its words."""
        roots = [word for form in forms for word in self.word(form).split(" ")]
        roots = languages.lemmas(roots, self.language) if self.lemmas else roots
        remaining = iter(languages.stems(roots, self.language) if self.stems else roots)
        return [" ".join(islice(remaining, form.count(" ") + 1)) for form in forms]

    def merged_roots(self) -> dict[str, str]:
        """For each root in a merge group, the root that it counts as. Groups that share a word become one."""
        merged: dict[str, str] = {}
        for group in self.merge:
            members = [merged.get(root, root) for root in self.roots(group)]
            merged = {root: members[0] if head in members else head for root, head in merged.items()}
            merged |= dict.fromkeys(members, members[0])
        return merged


@migration("features.analyzer", to_version=2)
def _with_the_first_rules(old: Fields) -> Fields:
    return old | {"negation": False, "strip_markup": False, "drop_non_answers": False, "broad_stop_words": True}
