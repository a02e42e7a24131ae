"""The options that students chose, kept beside their scores."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mixdiag.core.errors import InputError, listing
from mixdiag.core.privacy import FEWEST_STUDENTS
from mixdiag.data.columns.codes import Codes, comparable
from mixdiag.data.columns.names import natural_order
from mixdiag.data.columns.scores import BLANK, Options, is_option, level_scores
from mixdiag.data.layout import Layout
from mixdiag.data.reading.cells import Column, Table, as_text

OTHER_ANSWERS = "(other answers)"
_MOST_OPTIONS = 26


@dataclass(frozen=True, kw_only=True, eq=False)
class Choices:
    """Each student's chosen options. They are confidential, as the scores are.

    Attributes
    ----------
    labels : tuple of tuple of str
        Each item's options; none for an item without a key. Written answers that few students gave are one option.
    is_key : tuple of ndarray
        For each item, which of its options are right.
    chosen : ndarray of shape (students, items)
        A position in the item's `labels`, or -1 where no option was chosen.
    """

    labels: tuple[tuple[str, ...], ...]
    is_key: tuple[np.ndarray, ...]
    chosen: np.ndarray

    def take(self, rows: np.ndarray) -> "Choices":
        """The students at `rows`, which are positions or a mask."""
        return replace(self, chosen=self.chosen[rows])

    def of_items(self, positions: Sequence[int | None]) -> "Choices":
        """The items at `positions`, where None is an item that was not given."""
        chosen = self.chosen[:, [at or 0 for at in positions]]
        chosen[:, [at is None for at in positions]] = BLANK
        return Choices(
            labels=tuple(() if at is None else self.labels[at] for at in positions),
            is_key=tuple(np.zeros(0, bool) if at is None else self.is_key[at] for at in positions),
            chosen=chosen,
        )


def read_choices(
    table: Table,
    columns: Sequence[Column | None],
    keys: Mapping[Column, Options],
    listed: Mapping[Column, tuple[str, ...]],
    layout: Layout,
) -> Choices:
    """The options chosen in the `columns` that have a key. `listed` has those that a Q-matrix names."""
    answers = {column: _answers(column, key, layout) for column, key in keys.items()}
    seen = {column: _seen_options(column, answers[column], keys[column]) for column in keys}
    usual = Counter(map(frozenset, seen.values())).most_common(1)[0][0]
    labels: list[tuple[str, ...]] = []
    is_key = []
    chosen = np.full((len(table.rows), len(columns)), BLANK, np.int8)
    for j, column in enumerate(columns):
        if column is None or column not in keys:
            labels.append(())
            is_key.append(np.zeros(0, bool))
            continue
        options = seen[column]
        if len(options) == len(usual) - 1 > 2 and options < usual:  # an option that nobody picked
            options = set(usual)
        names = listed.get(column) or _labels(options)
        position = {comparable(name): at for at, name in enumerate(names)}
        by_level = np.full(len(column.levels), BLANK, np.int8)
        for level, answer in answers[column].items():
            if answer not in position and column in listed:
                raise InputError(f"{table.locate(column, level)}, but the Q-matrix has the options {listing(names)}.")
            by_level[level] = position.get(answer, len(names))
        if len(names) in by_level:
            names = (*names, OTHER_ANSWERS)
        labels.append(names)
        is_key.append(np.array([comparable(name) in keys[column] for name in names]))
        chosen[:, j] = by_level[column.codes]
    return Choices(labels=tuple(labels), is_key=tuple(is_key), chosen=chosen)


def _answers(column: Column, key: Options, layout: Layout) -> dict[int, str | float]:
    """The answer of each level that is no blank or code."""
    is_given = level_scores(column, layout, key) != BLANK
    wrong = Codes.applying_to(layout.wrong, column.name)
    return {i: comparable(cell) for i, cell in enumerate(column.levels) if is_given[i] and cell not in wrong}


def _seen_options(column: Column, answers: Mapping[int, str | float], key: Options) -> set[str | float]:
    """The keys, the letters or digits, and the written answers that are common enough to be passed on."""
    counts: Counter[str | float] = Counter()
    by_level = column.counts()
    for level, answer in answers.items():
        counts[answer] += int(by_level[level])
    commonest = counts.most_common(_MOST_OPTIONS)
    return {*key, *(answer for answer, count in commonest if is_option(answer) or count >= FEWEST_STUDENTS)}


def _labels(options: set[str | float]) -> tuple[str, ...]:
    texts = [as_text(answer).upper() if is_option(answer) else as_text(answer) for answer in options]
    return tuple(sorted(texts, key=natural_order))
