"""The width of text, and its breaking into lines. Widths are those of Arial and Helvetica, in pixels."""

import re
import unicodedata
from functools import cache

_WIDTHS = {
    0.22: "'ijl’",
    0.28: " !,./:;I[\\]ft|",
    0.36: '()-`r{}"*“”',
    0.50: "Jcksvxyz^",
    0.57: "#$0123456789?L_abdeghnopqu+<=>~−–",
    0.67: "&ABEKPSVXYFTZ",
    0.72: "CDHNRUw",
    0.83: "GOQMm",
    1.00: "%W@→…",
}
_WIDTH_OF = {character: width for width, characters in _WIDTHS.items() for character in characters}
_SPARE = 1.04  # for other fonts, and bold type
_PIECES = re.compile(r"[^ _/]+[ _/]*|[ _/]+")  # a line may end after any of these


@cache
def _letter_width(character: str) -> float:
    if character in _WIDTH_OF:
        return _WIDTH_OF[character]
    if unicodedata.east_asian_width(character) in "WF":
        return 1.0
    return 0.0 if unicodedata.combining(character) else 0.78 if character.isupper() else 0.62


def width_of(text: str, size: float) -> float:
    return _SPARE * size * sum(map(_letter_width, text))


def printable(text: object) -> str:
    """`text` on one line, without the control characters that XML forbids."""
    return " ".join("".join(character if character.isprintable() else " " for character in str(text)).split())


def wrapped(text: object, room: float, size: float) -> list[str]:
    """`text` in lines of at most `room` pixels. Nothing is left out: a word that is too long is broken."""
    lines = [""]
    for piece in _PIECES.findall(printable(text)):
        for part in [piece] if width_of(piece.rstrip(), size) <= room else piece:
            if lines[-1] and width_of((lines[-1] + part).rstrip(), size) > room:
                lines.append("")
            lines[-1] += part
    return [line.strip() for line in lines if line.strip()]
