"""What the analyzer knows of each language: function words, contractions, lemmas and stems."""

import re
from collections.abc import Sequence
from functools import cache
from importlib import import_module

from mixdiag.core.errors import InputError
from mixdiag.features.text.languages.function_words import CLOSED_CLASSES, NEGATIONS

NO_LANGUAGE = "none"
NEGATIVE_CLITIC = "n't"

# Each has a Snowball stemmer, a simplemma dictionary and a list of function words.
LANGUAGES = {
    "ca": "catalan", "cs": "czech", "da": "danish", "de": "german", "el": "greek", "en": "english", "es": "spanish",
    "et": "estonian", "fa": "persian", "fi": "finnish", "fr": "french", "ga": "irish", "hi": "hindi",
    "hu": "hungarian", "hy": "armenian", "id": "indonesian", "it": "italian", "lt": "lithuanian", "nb": "norwegian",
    "nl": "dutch", "pl": "polish", "pt": "portuguese", "ro": "romanian", "ru": "russian", "sv": "swedish",
    "tr": "turkish",
}  # fmt: skip

_ENGLISH_STOP_WORDS = frozenset(f"{CLOSED_CLASSES['en']} {NEGATIONS['en']}".split())
# These are function words too, but they carry an essay's stance, so topics keep them.
ENGLISH_FUNCTION_WORDS = _ENGLISH_STOP_WORDS | {"should", "must", "ought"}

_NEGATED = re.compile(r"(do|does|did|is|are|was|were|has|have|had|could|would|should|must)(?:n'?t|'nt|'ent)|(need)n't")
_CLITICS = re.compile(r"(?:n't|'(?:s|re|ve|ll|d|m)){1,3}$")
_IRREGULAR = {
    "can't": "can", "cant": "can", "cannot": "can", "won't": "will", "wont": "will", "shan't": "shall", "ain't": "is",
    "im": "i", "ive": "i", "hes": "he", "shes": "she", "thats": "that", "theres": "there", "theyre": "they",
    "youre": "you", "whats": "what",
}  # fmt: skip
# simplemma has these as words of their own, but students mostly mean the verb.
_PAST_FORMS = {
    "thought": "think", "felt": "feel", "gone": "go", "broke": "break", "won": "win", "shot": "shoot",
    "shook": "shake", "smelt": "smell",
}  # fmt: skip
_ELISION = re.compile(r"^(?:\w{1,2}|\w*(?:qu|ll)|quest)'")


def language_code(language: str) -> str:
    """The code of a language given by code or by English name."""
    codes = {name: code for code, name in LANGUAGES.items()} | {code: code for code in (*LANGUAGES, NO_LANGUAGE)}
    if (code := codes.get(language.strip().lower())) is None:
        raise InputError(
            f'There is no language "{language}". Choose from {", ".join(LANGUAGES)}. For any other, choose '
            f"{NO_LANGUAGE}, which counts the words between spaces as they are, and give your own stop words."
        )
    return code


@cache
def negations(language: str) -> frozenset[str]:
    """The function words that deny."""
    return frozenset(NEGATIONS.get(language, "").split())


@cache
def closed_classes(language: str) -> frozenset[str]:
    """The language's function words, negations included."""
    return frozenset(CLOSED_CLASSES.get(language, "").split()) | negations(language)


def is_negated(word: str) -> bool:
    """Whether an English word holds a negation: `isn't`, `dont`, `cannot`."""
    return word != NEGATIVE_CLITIC and (
        NEGATIVE_CLITIC in word or word in ("cant", "cannot", "wont") or bool(_NEGATED.fullmatch(word))
    )


@cache
def stop_words(language: str) -> frozenset[str]:
    """spaCy's broad stop list, which has common nouns and verbs too. For English, the closed classes."""
    if language == NO_LANGUAGE:
        return frozenset()
    if language == "en":
        return _ENGLISH_STOP_WORDS
    return frozenset(import_module(f"spacy.lang.{language}.stop_words").STOP_WORDS)


def without_clitics(word: str, language: str) -> str:
    """The main word of a contraction or possessive: `shouldn't` is `should`, `l'eau` is `eau`."""
    if language == "en":
        if word == NEGATIVE_CLITIC:
            return "not"
        if negated := _NEGATED.fullmatch(word):
            return negated[1] or negated[2]
        return _IRREGULAR.get(word) or (_CLITICS.sub("", word) if "'" in word else word)
    if language in ("fr", "it", "ca"):
        return _ELISION.sub("", word)
    return word.partition("'")[0] if language in ("de", "nl", "tr") else word


def lemmas(words: Sequence[str], language: str) -> list[str]:
    """The dictionary form of each word, out of context: `done` is `do`."""
    if language == NO_LANGUAGE:
        return list(words)
    from simplemma import lemmatize

    verbs = _PAST_FORMS if language == "en" else {}
    return [verbs.get(word) or (word and lemmatize(word, lang=language).lower()) for word in words]


def stems(words: Sequence[str], language: str) -> list[str]:
    """Each word without its endings: `polluter` and `pollution` are `pollut`."""
    if language == NO_LANGUAGE:
        return list(words)
    from Stemmer import Stemmer

    stemmed = Stemmer(LANGUAGES[language], 0).stemWords(words)
    return [stem or word for stem, word in zip(stemmed, words, strict=True)]
