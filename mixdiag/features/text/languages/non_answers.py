"""Texts that say only that the student has no answer: "I don't know" and its kin."""

import re
from functools import cache

from mixdiag.features.text.tokens import lowered, rejoined

_LONGEST = 120  # characters

# Patterns are matched in lower case, with apostrophes removed and other marks turned into spaces.
_I = r"(?:(?:i|im|i am|ive) )?(?:(?:really|realy|honestly|just|still) )?"
_ABOUT = (
    r"(?: (?:it|this|that|the|one|answer|question|story|text|passage|article|essay|why|how|what|about|"
    r"to (?:write|say|put|do|answer)|(?:it|this) (?:is|means)|is|means|at all|really|yet|anything))*"
)
_DECLINING = (
    r"(?:do ?no?t|did ?no?t|dint|can ?no?t|cant) (?:really |even )?"
    r"(?:know|kno|now|no|knwo|kow|understand|get|remember|care|read|finish|answer|have (?:a clue|any idea|time))"
    r"|(?:have |got |have got )?(?:absolutely )?no (?:idea|clue|answer|comment|response|opinion)"
    r"|not (?:really |too |quite )?sure|unsure|forgot|d[uo]n+o|dontknow|ide?k+|idc|dk"
)
_ANYWHERE = r"n ?a|idk"
_ASIDES = r"sorry|srry|um+|uh+|er+m?|hm+|lol|tbh|then|actually|well|ok|but|and|so|because|miss|sir"
_PHRASES = {
    "en": rf"{_I}(?:{_DECLINING}){_ABOUT}",
    "ca": r"no (?:ho )?sé|ni idea",
    "cs": r"(?:já )?nev[ií]m|netuším",
    "da": r"(?:det |jeg )?ved (?:jeg |det )?ikke",
    "de": r"(?:ich |das )?wei(?:ß|ss) (?:ich |es )?nicht|(?:ich habe? )?keine ahnung|kein plan|k ?a",
    "el": r"δεν (?:ξέρω|γνωρίζω)",
    "es": r"(?:yo )?no (?:lo )?(?:s[eé]|entiendo|entend[ií]|recuerdo|me acuerdo)|nose|(?:no tengo|no tengo ni|ni) idea",
    "et": r"(?:ma )?ei tea",
    "fa": r"نمی\W?دانم|نمی\W?دونم",
    "fi": r"en tiedä|en osaa sanoa",
    "fr": r"(?:je )?(?:ne )?(?:sais|comprends) pas|jsp|aucune idée",
    "ga": r"níl a fhios agam",
    "hi": r"(?:मुझे )?(?:पता नहीं|नहीं पता)",
    "hu": r"nem tudom|fogalmam sincs",
    "hy": r"չգիտեմ",
    "id": r"(?:saya |aku )?(?:tidak|gak|nggak) (?:tahu|tau)",
    "it": r"non (?:lo )?so|boh|non (?:ne )?ho idea|non ho capito",
    "lt": r"(?:aš )?nežinau",
    "nb": r"(?:jeg )?(?:vet|aner) ikke",
    "nl": r"(?:ik )?weet (?:ik |het )?niet|geen idee",
    "pl": r"nie wiem|nie mam pojęcia",
    "pt": r"(?:eu )?(?:n[aã]o|n) (?:sei|entendi|lembro|faço ideia)|sei l[aá]",
    "ro": r"nu [șşs]tiu|habar n ?am",
    "ru": r"(?:я )?не (?:знаю|помню|понимаю)",
    "sv": r"(?:jag )?vet (?:inte|ej)|ingen aning",
    "tr": r"bilmiyorum|fikrim yok",
}
_APOSTROPHES = re.compile("['\"]")
_MARKS = re.compile(r"[\s!-/:-@\[-`{-~¿¡…—–।؟]+")


def is_non_answer(text: str, language: str) -> bool:
    """Whether the whole of `text` declines to answer. "No", "nothing" and "he didn't know" are answers."""
    if len(text) > _LONGEST:
        return False
    words = _MARKS.sub(" ", _APOSTROPHES.sub("", lowered(rejoined(text), language))).strip()
    return bool(_pattern(language).fullmatch(words + " ")) if words else "?" in text


@cache
def _pattern(language: str) -> re.Pattern[str]:
    phrases = _PHRASES.get(language, _PHRASES["en"])
    asides = rf"(?:(?:{_ASIDES}) )*"
    return re.compile(rf"{asides}(?>(?:{phrases}|{_ANYWHERE}) {asides})+")
