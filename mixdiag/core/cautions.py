"""Cautions that say what they are about, so that a report can put the gravest first."""

from enum import IntEnum, auto
from typing import Self


class Concern(IntEnum):
    """What a caution is about, the gravest first."""

    OUTDATED = auto()  # the step rests on results that have been replaced
    CONVERGENCE = auto()  # the fit did not finish, so every number is provisional
    IDENTIFICATION = auto()  # the design or the data leave a main result open
    WRONG_ITEMS = auto()  # a key is wrong, or items no longer work as they did
    WRONG_MODEL = auto()  # the main results should not be read as they stand
    RELIABILITY = auto()  # single students should not be judged
    SUSPECT_ITEMS = auto()  # a key should be checked
    OTHER = auto()  # any plain sentence
    DETAIL = auto()  # changes no decision


class Caution(str):
    """A sentence with its concern. It is a string, and goes wherever a plain caution does.

    Parameters
    ----------
    concern : Concern
    text : str
    """

    concern: Concern

    def __new__(cls, concern: Concern, text: str) -> Self:
        caution = super().__new__(cls, text)
        caution.concern = concern
        return caution

    def __reduce__(self) -> tuple[type[Self], tuple[Concern, str]]:
        return type(self), (self.concern, str(self))


def concern_of(caution: str) -> Concern:
    """That of a `Caution`; a plain sentence has `Concern.OTHER`."""
    return caution.concern if isinstance(caution, Caution) else Concern.OTHER


def introduced(opening: str, caution: str) -> Caution:
    """`caution` after a few words that say where it comes from. It keeps its concern."""
    return Caution(concern_of(caution), f"{opening}: {caution}")
