"""Simulated essays: sentences drawn from four writing patterns, with a record of every borrowed word."""

import re
import tomllib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from corpora.streetlights import material

PATTERNS = ("argument", "everyday", "copying_a", "copying_b")
SOURCES = ("passage_a", "passage_b", "prompt")

# Shares of sentences.
_ARGUMENT_QUOTES = 0.18
_ARGUMENT_COPIES_PROMPT = 0.08
_COPYING_IS_VERBATIM = 0.7  # the rest is retold in the passage's words
_VERBATIM_IS_QUOTED = 0.12
_HAS_TYPO = 0.04
_NAMES_OWN_PLACE = 0.85  # of the places in everyday sentences, those of the writer's group

_WORDS_IN_A_QUOTE = 6
_BATCH = 1024


@dataclass(frozen=True)
class _Sentence:
    text: str
    borrowed: str = "own"  # or a column of the record, such as `quoted_prompt`
    n_borrowed: int = 0


def group_words() -> dict[str, list[str]]:
    """The words of the everyday pattern that each group prefers."""
    return _grammar()["everyday"]["places"]


def write_essays(
    sentence_counts: np.ndarray, groups: Sequence[str], rng: np.random.Generator
) -> tuple[list[str], pd.DataFrame]:
    """One essay per row of students x `PATTERNS` `sentence_counts`, and the shares of its words that are borrowed."""
    writer, essays, records = _Writer(rng), [], []
    for counts, group in zip(sentence_counts.tolist(), groups, strict=True):
        sentences = writer.sentences(counts, group)
        typos = rng.random(len(sentences)) < _HAS_TYPO
        texts = [_with_typo(s.text, rng) if typo else s.text for s, typo in zip(sentences, typos, strict=True)]
        essays.append(" ".join(texts))
        records.append(borrowed := Counter[str]())
        for sentence in sentences:
            borrowed[sentence.borrowed] += sentence.n_borrowed
    columns = [f"{way}_{source}" for source in SOURCES for way in ("copied", "quoted")]
    lengths = [len(essay.split()) for essay in essays]
    shares = pd.DataFrame([[record[name] for name in columns] for record in records], columns=columns).div(
        lengths, axis=0
    )
    copied, quoted = (shares.filter(like=way).sum(axis=1) for way in ("copied", "quoted"))
    totals = pd.DataFrame({"words": lengths, "copied": copied, "quoted": quoted, "own": 1 - copied - quoted})
    return essays, totals.join(shares)


class _Writer:
    def __init__(self, rng: np.random.Generator) -> None:
        self._rng, grammar = rng, _grammar()
        self._sources = {name: _sentences(material(f"{name}.txt")) for name in SOURCES}
        self._source_of = {name: grammar[name]["source"] for name in PATTERNS[2:]}
        self._own = {name: _filled(grammar[name]["frames"], grammar[name]["slots"], rng) for name in PATTERNS}
        self._quoting = _filled(grammar["argument"]["quoting"], grammar["argument"]["slots"], rng)
        everyday, places = grammar["everyday"], grammar["everyday"]["places"]
        own_weight = round(_NAMES_OWN_PLACE / (1 - _NAMES_OWN_PLACE))
        self._everyday = {}
        for group in places:
            named = [word for other in places for word in places[other] * (own_weight if other == group else 1)]
            self._everyday[group] = _filled(everyday["frames"], everyday["slots"] | {"place": named}, rng)

    def sentences(self, counts: Sequence[int], group: str) -> list[_Sentence]:
        """An essay's sentences: an opening in the writer's own voice, what was taken from the passages, a close."""
        argument = [self._argue() for _ in range(counts[0])]
        everyday = [_Sentence(next(self._everyday[group])) for _ in range(counts[1])]
        taken = [s for pattern, n in zip(PATTERNS[2:], counts[2:], strict=True) for s in self._copy(pattern, n)]
        return [*argument[::2], *everyday[::2], *taken, *everyday[1::2], *argument[1::2]]

    def _argue(self) -> _Sentence:
        kind, where, which = self._rng.random(3)
        if kind > _ARGUMENT_QUOTES + _ARGUMENT_COPIES_PROMPT:
            return _Sentence(next(self._own["argument"]))
        source = SOURCES[int(where * len(SOURCES))] if kind < _ARGUMENT_QUOTES else "prompt"
        line = self._sources[source][int(which * len(self._sources[source]))]
        if kind >= _ARGUMENT_QUOTES:
            return _Sentence(line, "copied_prompt", len(line.split()))
        words = line.rstrip(".").split()[-_WORDS_IN_A_QUOTE:]
        return _Sentence(next(self._quoting).replace("QUOTE", " ".join(words)), f"quoted_{source}", len(words))

    def _copy(self, pattern: str, n_sentences: int) -> Iterator[_Sentence]:
        """Work down the passage, taking one sentence from each stretch of it."""
        lines = self._sources[source := self._source_of[pattern]]
        edges = np.linspace(0, len(lines), n_sentences + 1).astype(int).tolist()
        for first, end, (which, verbatim, quoted) in zip(
            edges, edges[1:], self._rng.random((n_sentences, 3)).tolist(), strict=False
        ):
            line = lines[first + int(which * (end - first))]
            if verbatim > _COPYING_IS_VERBATIM or end == first:
                yield _Sentence(next(self._own[pattern]))
            elif quoted < _VERBATIM_IS_QUOTED:
                yield _Sentence(f'"{line}"', f"quoted_{source}", len(line.split()))
            else:
                yield _Sentence(line, f"copied_{source}", len(line.split()))


def _grammar() -> dict[str, Any]:
    return tomllib.loads(material("patterns.toml"))


def _sentences(source: str) -> list[str]:
    """A title has no full stop, and so is not among them."""
    return re.findall(r"[A-Z][^.\n]*\.", source)


def _filled(frames: Sequence[str], slots: Mapping[str, Sequence[str]], rng: np.random.Generator) -> Iterator[str]:
    """An endless supply of sentences: a random frame, with a random filling of each slot."""
    blanks = [re.sub(r"\{\w+\}", "{}", frame) for frame in frames]
    choices = [[slots[name] for name in re.findall(r"\{(\w+)\}", frame)] for frame in frames]
    while True:
        for which, *draws in rng.random((_BATCH, 1 + max(map(len, choices)))).tolist():
            frame = int(which * len(frames))
            fillings = [words[int(draw * len(words))] for words, draw in zip(choices[frame], draws, strict=False)]
            sentence = blanks[frame].format(*fillings)
            yield sentence[0].upper() + sentence[1:]


def _with_typo(sentence: str, rng: np.random.Generator) -> str:
    """Swap, drop or double a letter inside one longer word."""
    if not (words := list(re.finditer(r"[A-Za-z]{6,}", sentence))):
        return sentence
    word = words[rng.integers(len(words))]
    at = rng.integers(word.start() + 1, word.end() - 2)
    this, following = sentence[at], sentence[at + 1]
    return sentence[:at] + (following + this, following, this + this + following)[rng.integers(3)] + sentence[at + 2 :]
