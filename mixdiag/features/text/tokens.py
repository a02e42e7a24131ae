"""Texts as arrays of numbered words and marks. Each distinct run of characters between spaces is analysed once."""

import re
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import accumulate, chain, count

import numpy as np
import regex
from scipy import sparse

from mixdiag.features.text.languages import NEGATIVE_CLITIC, is_negated

# Punctuation has the first codes. A double quotation mark whose place does not show its direction is a QUOTE.
# A NEGATION, the last mark, follows a word such as `isn't`: it counts as `not`, but adds nothing to a text's length.
MARKS = (".", "“", "”", '"', "‘", "’", NEGATIVE_CLITIC)
PAUSE, OPENING, CLOSING, QUOTE, SINGLE_OPENING, SINGLE_CLOSING, NEGATION = range(len(MARKS))

_TEXTS_PER_BLOCK = 512
_REMEMBERED_CHUNKS = 2**15
_APOSTROPHES = "'’‘‛ʼ´`′＇"
_INVISIBLE = "\u00ad\u2060\ufeff\u200e\u200f"
_PLAIN = str.maketrans(
    dict.fromkeys(_APOSTROPHES, "'") | dict.fromkeys("“”„‟«»″¨", '"') | dict.fromkeys(_INVISIBLE, "") | {"İ": "i"}
)
_LETTERS = rf"[\p{{L}}\p{{M}}\p{{N}}\u200c\u200d{_INVISIBLE}]*"
WORD = regex.compile(rf"\d+(?:[.,]\d+)+|[\p{{L}}\p{{N}}]{_LETTERS}(?:[{_APOSTROPHES}]\p{{L}}{_LETTERS})*")
_TOKEN = regex.compile(rf"({WORD.pattern})|[\"'.,;:!?()\[\]—–/।。،]")
_SPLIT_CLITIC = re.compile(r" (?=(?:n['’]t|['’](?:s|re|ve|ll|d|m))\b(?!['’]))", re.IGNORECASE)
_JOINER = "\u2060"  # one of the invisible characters
_IS_SPACE = np.strings.isspace(np.arange(0x3002, dtype=np.uint32).view("U1"))  # by code; no space lies beyond
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def plain(text: str) -> str:
    """`text` in one Unicode form, with straight quotation marks and no invisible characters."""
    return unicodedata.normalize("NFKC", text.translate(_PLAIN)).replace("''", '"')


def lowered(text: str, language: str) -> str:
    """`text` as words are compared: plain, and in lower case."""
    return plain(text.replace("I", "ı") if language == "tr" else text).lower()


def rejoined(text: str, joiner: str = "") -> str:
    """Undo an earlier tokenizer's work on contractions: `did n't` is `didn't`."""
    may_be_split = " '" in text or " n'" in text or " N'" in text or "’" in text
    return _SPLIT_CLITIC.sub(joiner, text) if may_be_split else text


@dataclass(frozen=True)
class Tokens:
    """Text i is `[forms[code] for code in codes[starts[i]:starts[i + 1]]]`. `forms` opens with the `MARKS`."""

    forms: Sequence[str]
    codes: np.ndarray  # (tokens,)
    starts: np.ndarray  # (texts + 1,)

    @property
    def n_texts(self) -> int:
        return len(self.starts) - 1

    def text_of_token(self) -> np.ndarray:
        """The row of each token, (tokens,)."""
        return np.repeat(np.arange(self.n_texts, dtype=np.int32), np.diff(self.starts))

    def lengths(self) -> np.ndarray:
        """How many words and numbers each text has, (texts,)."""
        return np.concatenate([np.diff(block.where(block.codes >= len(MARKS)).starts) for block in self.blocks()])

    def blocks(self) -> Iterator["Tokens"]:
        """The texts, a few at a time, so that work on them needs little memory."""
        for first in range(0, max(self.n_texts, 1), _TEXTS_PER_BLOCK):
            starts = self.starts[first : first + _TEXTS_PER_BLOCK + 1]
            yield Tokens(self.forms, self.codes[starts[0] : starts[-1]], starts - starts[0])

    def take(self, kept: np.ndarray) -> "Tokens":
        """The texts where the mask `kept` is true."""
        if kept.all():
            return self
        lengths = np.diff(self.starts)
        return replace(self, codes=self.codes[np.repeat(kept, lengths)], starts=_starts(lengths[kept]))

    def where(self, kept: np.ndarray) -> "Tokens":
        """Every text, with only the tokens where the mask `kept` is true."""
        return replace(self, codes=self.codes[kept], starts=_starts(kept)[self.starts])

    def frequencies(self) -> np.ndarray:
        """How often each form occurs, (forms,)."""
        totals = np.zeros(len(self.forms), np.int64)
        np.add.at(totals, self.codes, 1)
        return totals

    def count(self, column_of_form: np.ndarray, n_columns: int) -> sparse.csr_array:
        """The texts x columns matrix of counts. A form whose column is -1 is not counted."""
        parts = []
        for block in self.blocks():
            columns = column_of_form[block.codes].astype(np.int32, copy=False)
            counted = columns >= 0
            entries = (np.ones(counted.sum(), np.int32), columns[counted], block.where(counted).starts.astype(np.int32))
            parts.append(sparse.csr_array(entries, shape=(block.n_texts, n_columns)))
            parts[-1].sum_duplicates()
        return sparse.vstack(parts, format="csr")


def tokenize(texts: Iterable[str], language: str, *, negation: bool = False) -> Tokens:
    """Split `texts` into lower-case words, numbers and marks. Hyphens and symbols separate words and are dropped.

    With `negation`, an English negated contraction is followed by the mark `NEGATION`.
    """
    return _tokens(_chunks(map(rejoined, texts)), language, negation)


def locate(texts: Iterable[str], language: str, *, negation: bool = False) -> tuple[Tokens, np.ndarray]:
    """What `tokenize` gives, and where each token starts and ends, in characters of its own text, (tokens, 2)."""
    joined = [rejoined(text, _JOINER) for text in texts]
    chunks = _chunks(joined)
    in_chunk = _Lists.of([_places(chunk, language, negation) for chunk in chunks.forms])
    places = []
    for number, block in enumerate(chunks.blocks()):
        edges = in_chunk.take(block.codes)
        chunk_starts = _chunk_starts(joined[number * _TEXTS_PER_BLOCK : (number + 1) * _TEXTS_PER_BLOCK])
        places.append(edges.values + np.repeat(chunk_starts, np.diff(edges.starts)))
    return _tokens(chunks, language, negation), np.concatenate(places).reshape(-1, 2)


@dataclass(frozen=True)
class _Lists:
    """List i is `values[starts[i]:starts[i + 1]]`."""

    values: np.ndarray
    starts: np.ndarray

    @classmethod
    def of(cls, lists: Sequence[Sequence[int]]) -> "_Lists":
        starts = _starts(np.fromiter(map(len, lists), np.int64))
        return cls(np.fromiter(chain.from_iterable(lists), np.int32, starts[-1]), starts)

    def take(self, numbers: np.ndarray) -> "_Lists":
        """The lists with these `numbers`, in their order."""
        firsts = self.starts[numbers]
        sizes = self.starts[numbers + 1] - firsts
        starts = _starts(sizes)
        return _Lists(self.values[np.repeat(firsts - starts[:-1], sizes) + np.arange(starts[-1])], starts)


def _chunks(texts: Iterable[str]) -> Tokens:
    """The runs of characters between spaces. Here `forms` has those alone, and no marks."""
    code_of_chunk: dict[str, int] = defaultdict(count().__next__)
    look_up = code_of_chunk.__getitem__
    codes, lengths = array("i"), []
    for text in texts:
        chunks = text.split()
        codes.fromlist(list(map(look_up, chunks)))
        lengths.append(len(chunks))
    return Tokens(list(code_of_chunk), np.asarray(codes), _starts(np.array(lengths, np.int64)))


def _tokens(chunks: Tokens, language: str, negation: bool) -> Tokens:
    code_of_form: dict[str, int] = defaultdict(count(len(MARKS)).__next__, zip(MARKS, count()))
    in_chunk = _Lists.of([[code_of_form[form] for form in _forms(each, language, negation)] for each in chunks.forms])
    codes, lengths = [], []
    for block in chunks.blocks():
        spelled_out = in_chunk.take(block.codes)
        codes.append(spelled_out.values)
        lengths.append(np.diff(spelled_out.starts[block.starts]))
    return Tokens(list(code_of_form), np.concatenate(codes), _starts(np.concatenate(lengths)))


def _chunk_starts(texts: Sequence[str]) -> np.ndarray:
    """Where each run of characters between spaces starts in its own text."""
    characters = np.array([f" {' '.join(texts)} "]).view(np.uint32)
    is_space = _IS_SPACE.take(characters, mode="clip")
    starts = np.flatnonzero(is_space[:-1] & ~is_space[1:])
    text_starts = _starts(np.array([len(text) + 1 for text in texts], np.int64))
    return starts - np.repeat(text_starts[:-1], np.diff(np.searchsorted(starts, text_starts)))


@lru_cache(maxsize=_REMEMBERED_CHUNKS)
def _places(chunk: str, language: str, negation: bool) -> list[int]:
    """Each token's start and end in turn. A mark stands where the word before it does.

    If normalising made other words, each spans the whole chunk.
    """
    forms = _forms(chunk, language, negation)
    if len(forms) == 1 and chunk.isalpha():
        return [0, len(chunk)]
    words = [word.span() for word in WORD.finditer(chunk)]
    if len(words) != sum(form not in MARKS for form in forms):
        return [0, len(chunk)] * len(forms)
    spans = [(0, 0), *words]
    return [edge for n_words in accumulate(int(form not in MARKS) for form in forms) for edge in spans[n_words]]


@lru_cache(maxsize=_REMEMBERED_CHUNKS)
def _forms(chunk: str, language: str, negation: bool) -> list[str]:
    negation = negation and language == "en"
    chunk = lowered(chunk, language)
    if negation:
        chunk = chunk.replace('n"t', NEGATIVE_CLITIC)  # typed with the shift key down
    if chunk.isalpha():
        forms = [chunk]
    else:
        forms = [found[1] or MARKS[_mark(chunk, found.start())] for found in _TOKEN.finditer(chunk)]
    if negation:
        return [part for form in forms for part in ((form, NEGATIVE_CLITIC) if is_negated(form) else (form,))]
    return forms


def window_keys(numbers: np.ndarray, at: np.ndarray, width: int) -> np.ndarray:
    """A 64-bit key for the `width` numbers that start at each place of `at`."""
    keys = np.zeros(len(at), np.uint64)
    for offset in range(width):
        keys = (keys + numbers[at + offset].astype(np.uint64) + np.uint64(1)) * _MIXER
    return keys


def _mark(chunk: str, at: int) -> int:
    if chunk[at] not in "\"'":
        return PAUSE
    before, opens = chunk[max(at - 1, 0) : at], chunk[at + 1 : at + 2].isalnum()
    if chunk[at] == "'":
        return SINGLE_OPENING if opens else SINGLE_CLOSING
    if opens and before in ("", "(", ",", ":"):
        return OPENING
    return CLOSING if not opens and before in (".", "!", "?") else QUOTE


def _starts(lengths: np.ndarray) -> np.ndarray:
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def students_using(counts: sparse.csr_array, students: np.ndarray) -> np.ndarray:
    """How many different students used each column of texts x columns `counts`; `students` numbers each row's."""
    if len(np.unique(students)) < len(students):
        counts = sparse.csr_array((np.ones(len(students), np.int32), (students, np.arange(len(students))))) @ counts
    users = np.zeros(counts.shape[1], np.int64)
    np.add.at(users, counts.indices, 1)
    return users
