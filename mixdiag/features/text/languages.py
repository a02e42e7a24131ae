"""What the analyzer knows of each language: function words, contractions, lemmas and stems."""

import re
from collections.abc import Sequence
from functools import cache
from importlib import import_module

from mixdiag.core.errors import InputError

NO_LANGUAGE = "none"

# Each has a Snowball stemmer, a simplemma dictionary and a spaCy stop list.
LANGUAGES = {
    "ca": "catalan", "cs": "czech", "da": "danish", "de": "german", "el": "greek", "en": "english", "es": "spanish",
    "et": "estonian", "fa": "persian", "fi": "finnish", "fr": "french", "ga": "irish", "hi": "hindi",
    "hu": "hungarian", "hy": "armenian", "id": "indonesian", "it": "italian", "lt": "lithuanian", "nb": "norwegian",
    "nl": "dutch", "pl": "polish", "pt": "portuguese", "ro": "romanian", "ru": "russian", "sv": "swedish",
    "tr": "turkish",
}  # fmt: skip

_CLOSED_CLASSES = """
    a an the this that these those some any each every either neither no all both such other another
    many much more most few less own same
    i me my mine myself we us our ours ourselves you your yours yourself yourselves he him his himself
    she her hers herself it its itself they them their theirs themselves
    who whom whose which what whatever whoever when where why how there here
    am is are was were be been being have has had having do does did doing done
    can could will would shall may might
    about above across after against along among around as at before behind below beside between beyond by despite
    down during except for from in inside into of off on onto out outside over per since through throughout to toward
    towards under until up upon via with within without
    and but or nor so yet because although though while whereas if unless whether than then
    not also too very just only even again
"""
_ENGLISH_STOP_WORDS = frozenset(_CLOSED_CLASSES.split())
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
def stop_words(language: str) -> frozenset[str]:
    """The words that say nothing of a topic."""
    if language == NO_LANGUAGE:
        return frozenset()
    if language == "en":
        return _ENGLISH_STOP_WORDS
    return frozenset(import_module(f"spacy.lang.{language}.stop_words").STOP_WORDS)


def without_clitics(word: str, language: str) -> str:
    """The main word of a contraction or possessive: `shouldn't` is `should`, `l'eau` is `eau`."""
    if language == "en":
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
