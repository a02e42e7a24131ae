"""The answer options of items, and their features."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, takewhile
from statistics import pstdev
from string import ascii_lowercase

import pandas as pd

from mixdiag.core.errors import InputError, listing
from mixdiag.features.items.stem_measures import Stem, long_word_share, mean, ratio
from mixdiag.features.text.analyzer import Analyzer

_OPTION_COLUMN = re.compile(r"(?:option|choice)[ _.]?([a-r]|\d+)", re.IGNORECASE)
_LIST_COLUMNS = ("options", "choices")
_KEY_COLUMNS = ("key", "key_index")


@dataclass(frozen=True)
class OptionColumns:
    """Which columns of an items table hold the options, and which the key."""

    options: dict[str, str]  # each column's label: option_A is "a"; "" for one column that lists them all
    key: str | None

    @classmethod
    def find(cls, table: pd.DataFrame) -> "OptionColumns":
        names = {name.lower(): name for name in table.columns}
        labelled = {name: found[1].lower() for name in names.values() if (found := _OPTION_COLUMN.fullmatch(name))}
        listed = {names[name]: "" for name in _LIST_COLUMNS if name in names}
        lettered = [names[letter] for letter in takewhile(names.__contains__, ascii_lowercase)]
        # Columns a, b and c of numbers alone are more likely item parameters.
        if not (labelled or listed) and len(lettered) > 2 and table[lettered].select_dtypes(exclude="number").size:
            labelled = {name: name.lower() for name in lettered}
        key = next((names[name] for name in _KEY_COLUMNS if name in names), None)
        return cls(dict(sorted(labelled.items(), key=lambda column: column[1])) or listed, key)

    def read(self, row: pd.Series, source: str) -> tuple[list[str], list[int] | None]:
        """An item's options, and the places of the right ones; None if it has options but no key."""
        options = self.by_label(row, source)
        if not options:
            return [], []
        if self.key is None or not (key := _text(row[self.key])):
            return list(options.values()), None
        return list(options.values()), self._right(key, options, f'{source}, item "{row.name}", column "{self.key}"')

    def by_label(self, row: pd.Series, source: str) -> dict[str, str]:
        """An item's options by their labels, which are a, b, c where one cell lists them."""
        where = f'{source}, item "{row.name}"'
        options: dict[str, str] = {}
        for column, label in self.options.items():
            if label and (text := _text(row[column])):
                options[label] = text
            elif not label:
                options |= zip(ascii_lowercase, _listed(row[column], f'{where}, column "{column}"'), strict=False)
        return options

    def _right(self, key: str, options: dict[str, str], where: str) -> list[int] | None:
        parts = re.findall(r"[^\s,;\[\]()]+", key.lower())
        counts_from_zero = str(self.key).lower() == "key_index"
        labels = [str(place) for place in range(len(options))] if counts_from_zero else list(options)
        if parts and set(parts) <= set(labels):
            return sorted({labels.index(part) for part in parts})
        if not counts_from_zero and key in options.values():
            return [list(options.values()).index(key)]
        raise InputError(
            f'{where}: found "{key}", which is not one of its options. Write {listing(labels)}, or leave it blank.'
        )


def wording(table: pd.DataFrame, stem_column: str | None) -> pd.DataFrame | None:
    """A row per item with whichever of `stem`, `key` and `option_<label>` the table has; None if it has none."""
    columns = OptionColumns.find(table)
    source = table.attrs.get("source", "the table of items")
    rows = []
    for _, row in table.astype(object).iterrows():
        cells = {name: _text(row[column]) for name, column in [("stem", stem_column), ("key", columns.key)] if column}
        options = columns.by_label(row, source)
        if options and cells.get("key"):
            right = columns.read(row, source)[1] or []
            cells["key"] = "|".join(list(options)[place].upper() for place in right)
        rows.append(cells | {f"option_{label.upper()}": text for label, text in options.items()})
    return pd.DataFrame(rows, table.index.rename("item")).reset_index() if any(rows) else None


def option_measures(stem: Stem, texts: Sequence[str], right: list[int] | None, analyzer: Analyzer) -> dict[str, float]:
    """One item's features of options; all 0 for an item without any. Those of the key are NaN if it is not given."""
    options = [Stem.parse(text, analyzer.language) for text in texts]
    in_stem = set(analyzer.terms(stem.words)) - {""}
    terms = [set(analyzer.terms(option.words)) - {""} for option in options]
    lengths = [len(option.words) for option in options]
    echoes = [ratio(len(own & in_stem), len(own)) for own in terms]

    def key_advantage(values: Sequence[float]) -> float:
        if right is None:
            return float("nan")
        wrong = [value for place, value in enumerate(values) if place not in right]
        return mean([values[place] for place in right]) - mean(wrong) if wrong else 0.0

    return {
        "option_count": len(options),
        "option_word_count": mean(lengths),
        "option_length_sd": pstdev(lengths) if lengths else 0.0,
        "option_long_word_share": long_word_share(word for option in options for word in option.words),
        "option_wordless_share": mean([not length for length in lengths]),
        "option_stem_overlap": mean(echoes),
        "option_similarity": mean([ratio(len(a & b), len(a | b)) for a, b in combinations(terms, 2)]),
        "key_extra_words": key_advantage(lengths),
        "key_extra_stem_overlap": key_advantage(echoes),
    }


def _text(cell: object) -> str:
    if cell is None or cell is pd.NA or cell != cell:
        return ""
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell).strip()


def _listed(cell: object, where: str) -> list[str]:
    """The options in one cell: a list, a JSON list, or texts separated by | or by line breaks."""
    if isinstance(cell, list | tuple):
        return [_text(option) for option in cell]
    if (text := _text(cell)).startswith("[") and "|" not in text.partition('"')[0]:
        try:
            return [_text(option) for option in json.loads(text)]
        except (ValueError, RecursionError):
            raise InputError(f'{where}: cannot read "{text[:40]}". Write the options as: one | two | three') from None
    return [option.strip() for option in re.split(r"\|" if "|" in text else r"\n", text) if option.strip()]
