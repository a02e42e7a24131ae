"""The rule that turns a table of items into numeric features, the same way for new items."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, listing, option
from mixdiag.core.inputs import TableSource
from mixdiag.core.saving import saved
from mixdiag.data import Layout, as_items, check_unmixed
from mixdiag.features.design.matrices import Design
from mixdiag.features.items.answer_options import OptionColumns, option_measures
from mixdiag.features.items.parts_of_speech import speech_measures, tagger
from mixdiag.features.items.screening import bare
from mixdiag.features.items.stem_measures import Stem, token_measures
from mixdiag.features.items.word_lists import list_measures
from mixdiag.features.text.analyzer import Analyzer

STEM_COLUMNS = ("stem", "item_text", "text", "question", "prompt", "wording")
MAX_LEVELS = 12
_ANSWER_COLUMN = re.compile(r"(correct|right)?(answers?|key|solution)(key|index)?|correct(option|choice|response)?")


@saved("features.extractor")
@dataclass(frozen=True, kw_only=True)
class FeatureExtractor:
    """All that is needed to give new items the features of the old."""

    analyzer: Analyzer
    stem_column: str | None
    spacy_model: str | None
    frequencies: dict[str, float] | None  # the user's own, per million words
    families: dict[str, str]  # every feature, in order: tokens, parts of speech, word lists, options or given
    designs: dict[str, Design]  # the user's columns, by name

    @classmethod
    def learn(
        cls,
        table: pd.DataFrame,
        *,
        analyzer: Analyzer,
        layout: Layout | None,
        spacy_model: str | None,
        frequencies: dict[str, float] | None,
    ) -> tuple["FeatureExtractor", pd.DataFrame, dict[str, str]]:
        """The extractor for `table`, its items x features values, and why each unusable column is not a feature."""
        stem_column = find_stem_column(table, layout)
        options = OptionColumns.find(table)
        others = sorted(set(table.columns) - {stem_column, options.key, *options.options})
        unused = {name: why for name in others if (why := _why_unusable(table[name]))}
        designs = {name: _design(table[name]) for name in others if name not in unused}
        extractor = cls(
            analyzer=analyzer,
            stem_column=stem_column,
            spacy_model=spacy_model,
            frequencies=frequencies,
            families={},
            designs=designs,
        )
        given = extractor._given(table, designs)
        measured = extractor._measured(table, stem_column) if stem_column else {}
        # A column of the user's stands in for the measure of the same name.
        parts = {family: part.drop(columns=given.columns, errors="ignore") for family, part in measured.items()}
        parts["given"] = given
        families = {name: family for family, part in parts.items() for name in part.columns}
        if not families:
            raise InputError(
                f"{_source(table)} has neither stems nor usable features among its columns "
                f'({listing(table.columns) or "none"}). Call the column of stems "stem", or '
                f"name it with {option('text')}."
            )
        return replace(extractor, families=families), pd.concat(parts.values(), axis=1), unused

    def transform(
        self, items: TableSource, layout: Layout | None = None, columns: Sequence[str] | None = None
    ) -> pd.DataFrame:
        """The features of new items, or only these `columns`; the table needs only what those are made from."""
        table = as_item_table(items, layout)
        columns = list(self.families if columns is None else columns)
        needed = [name for name, design in self.designs.items() if set(design.columns[1:]) & set(columns)]
        if missing := [name for name in needed if name not in table.columns]:
            raise InputError(f"{_source(table)} lacks the column {listing(missing)}, which the model uses. Add it.")
        parts = [self._given(table, needed)]
        if measures := [name for name in columns if self.families[name] != "given"]:
            if (stem_column := find_stem_column(table, layout, self.stem_column)) is None:
                raise InputError(f'{_source(table)} has no stems. Put them in a column called "{self.stem_column}".')
            measured = pd.concat(self._measured(table, stem_column).values(), axis=1)
            if missing := [name for name in measures if name not in measured.columns]:
                raise InputError(
                    f"{_source(table)} lacks the options or the key, which {listing(missing)} needs. Add them."
                )
            parts.append(measured[measures])
        return pd.concat(parts, axis=1)[columns]

    def recipe(self, feature: str) -> object:
        """What a feature's values depend on. Two extractors give the same feature only if this is equal."""
        for design in self.designs.values():
            if feature in design.columns[1:]:
                return design.terms[0][0].levels
        return self.analyzer, self.spacy_model, self.frequencies

    @property
    def tagger_name(self) -> str | None:
        """What finds the parts of speech; None if nothing can."""
        return self.spacy_model or ("textblob PatternTagger" if self.analyzer.language == "en" else None)

    def _measured(self, table: pd.DataFrame, stem_column: str) -> dict[str, pd.DataFrame]:
        texts = table[stem_column].astype("str").fillna("").str.strip()
        language = self.analyzer.language
        if len(blank := table.index[(texts == "").to_numpy()]):
            raise InputError(
                f'{_source(table)}, column "{stem_column}": item {listing(blank)} has no stem. '
                "Write its wording there, or take the item out."
            )
        stems = [Stem.parse(text, language) for text in texts]
        rows = {"tokens": [token_measures(stem) for stem in stems]}
        if self.tagger_name:
            tag = tagger(self.spacy_model)
            rows["parts of speech"] = [speech_measures(stem, tag, language) for stem in stems]
        rows["word lists"] = [list_measures(stem, self.analyzer, self.frequencies) for stem in stems]
        if (columns := OptionColumns.find(table)).options:
            rows["options"] = [
                option_measures(stem, *columns.read(row, _source(table)), self.analyzer)
                for stem, (_, row) in zip(stems, table.astype(object).iterrows(), strict=True)
            ]
        parts = {family: pd.DataFrame(values, index=table.index, dtype=float) for family, values in rows.items()}
        return {family: part.dropna(axis="columns", how="all") for family, part in parts.items()}

    def _given(self, table: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
        parts = [pd.DataFrame(index=table.index)]
        for name in names:
            design = self.designs[name]
            filled = table[[name]].dropna()
            part = pd.DataFrame(design.matrix(filled)[:, 1:], index=filled.index, columns=design.columns[1:])
            parts.append(part.reindex(table.index))
        return pd.concat(parts, axis=1)


def as_item_table(items: TableSource, layout: Layout | None) -> pd.DataFrame:
    """The items as a table. Stems may also come alone: as a Series or mapping by item, or as a list."""
    if isinstance(items, pd.Series | dict | list | tuple) and all(pd.api.types.is_scalar(s) for s in pd.Series(items)):
        items = pd.Series(items)
        items = items.to_frame() if pd.api.types.is_numeric_dtype(items) else items.to_frame("stem")
    return as_items(items, layout)


def _source(table: pd.DataFrame) -> str:
    return table.attrs.get("source", "the table of items")


def find_stem_column(table: pd.DataFrame, layout: Layout | None, usual: str | None = None) -> str | None:
    names = {name.lower(): name for name in table.columns}
    if layout is not None and layout.text is not None:
        if layout.text.lower() not in names:
            raise InputError(f'{_source(table)} has no column "{layout.text}". It has {listing(table.columns, 20)}.')
        return names[layout.text.lower()]
    worded = {key: name for key, name in names.items() if not pd.api.types.is_numeric_dtype(table[name])}
    candidates = [(usual or "").lower(), *STEM_COLUMNS]
    if found := next((worded[key] for key in candidates if key in worded), names.get("stem")):
        return found
    options = OptionColumns.find(table).options
    prose = [name for name in worded.values() if name not in options and _is_prose(table[name])]
    if len(prose) > 1:
        raise InputError(
            f"{_source(table)}: the stems could be in {listing(prose)}. Name their column with {option('text')}."
        )
    return next(iter(prose), None)


def _is_prose(column: pd.Series) -> bool:
    texts = column.dropna().astype("str")
    return len(texts) > 0 and texts.nunique() > len(texts) / 2 and texts.str.count(" ").mean() >= 3


def _why_unusable(column: pd.Series) -> str:
    filled = column.dropna()
    if filled.empty:
        return "it is blank"
    if _ANSWER_COLUMN.fullmatch(bare(str(column.name))):
        return "it holds the answers"
    if pd.api.types.is_numeric_dtype(column):
        return "" if np.isfinite(filled.to_numpy(float)).all() else "it holds an infinite value"
    check_unmixed(column)
    if filled.nunique() == 1:
        return "it is the same for every item"
    if filled.nunique() > min(MAX_LEVELS, max(2, len(filled) // 2)):
        return f"it is text with {filled.nunique()} different values, too many for categories"
    return ""


def _design(column: pd.Series) -> Design:
    return Design.learn(column.dropna().to_frame(), of_students=False)
