"""Features of items, from their wording and from the user's own columns."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import ClassVar, TypedDict

import numpy as np
import pandas as pd

from mixdiag.core.arguments import suggestion
from mixdiag.core.errors import InputError, listing, option, warn
from mixdiag.core.inputs import TableSource
from mixdiag.core.progress import note
from mixdiag.core.results import Result
from mixdiag.core.saving import confidential, saved
from mixdiag.data import Layout
from mixdiag.features.design.matrices import Design
from mixdiag.features.items.answer_options import wording
from mixdiag.features.items.screening import screen_features, variance_inflation
from mixdiag.features.items.stem_extractor import FeatureExtractor, as_item_table
from mixdiag.features.items.word_lists import as_frequencies
from mixdiag.features.text.analyzer import Analyzer


class ItemFeatureFacts(TypedDict):
    """What `summary.json` says about item features."""

    converged: bool
    fit_seconds: float
    n_items: int
    n_features: int
    screened: list[str]
    max_correlation: float
    stem_column: str | None
    language: str
    tagger: str | None
    frequencies: str
    unused_columns: dict[str, str]
    cautions: list[str]


@saved("features.item_features")
@dataclass(frozen=True, kw_only=True, eq=False)
class ItemFeatures(Result):
    """The features of items.

    Attributes
    ----------
    values : DataFrame
        Items x features.
    extractor : FeatureExtractor
        It gives new items the same columns.
    unused : dict
        The user's columns that are not features, and why.
    max_correlation : float
        The screen drops a measure that correlates this much with one that it has kept.
    fit_seconds : float
        How long the measuring took.
    stems : DataFrame or None
        `item`, and whichever of `stem`, `key` and `option_<label>` were given. It gives the test away, so it is in
        no table and is never saved.
    """

    kind: ClassVar[str] = "item-features"

    values: pd.DataFrame
    extractor: FeatureExtractor
    unused: dict[str, str]
    max_correlation: float
    fit_seconds: float
    stems: pd.DataFrame | None = confidential()

    @property
    def given(self) -> tuple[str, ...]:
        """The features that are the user's own columns."""
        return tuple(name for name, family in self.extractor.families.items() if family == "given")

    @property
    def linguistic(self) -> tuple[str, ...]:
        """The features that were measured from stems and options."""
        return tuple(name for name in self.values.columns if name not in self.given)

    @property
    def screened(self) -> tuple[str, ...]:
        """The features that pass the screen."""
        screen = self.screen()
        return tuple(screen["feature"][screen["kept"]])

    def screen(self) -> pd.DataFrame:
        """The screen's verdict on each feature: `feature`, `kept`, `reason`."""
        return self._verdicts.copy()

    @cached_property
    def _verdicts(self) -> pd.DataFrame:
        return screen_features(self.values, self.max_correlation)

    def take(self, rows: list[int]) -> "ItemFeatures":
        """The features of some items. A category that none of them has is forgotten: it can have no effect."""
        values = self.values.iloc[rows]
        designs = dict(self.extractor.designs)
        for name, design in self.extractor.designs.items():
            if (factor := design.terms[0][0]).kind != "levels":
                continue
            flags = values[factor.columns].dropna()
            is_present = [(flags.sum(axis=1) == 0).any(), *flags.any()]
            if len(levels := tuple(compress(factor.levels, is_present))) > 1:
                kept = replace(factor, levels=levels)
                designs[name] = Design(((replace(kept, means=tuple(flags[kept.columns].mean())),),))
                values = values.drop(columns=[column for column in flags if column not in kept.columns])
        families = {name: self.extractor.families[name] for name in values.columns}
        extractor = replace(self.extractor, designs=designs, families=families)
        stems = None if self.stems is None else self.stems.iloc[rows]
        return replace(self, values=values, extractor=extractor, stems=stems)

    def resolve(self, names: Iterable[str]) -> tuple[str, ...]:
        """The columns that `names` stand for, in any letter case. A categorical column stands for its levels."""
        columns = {name: [name] for name in self.values.columns}
        columns |= {name: design.columns[1:] for name, design in self.extractor.designs.items()}
        columns = {name.lower(): found for name, found in columns.items()} | columns
        resolved = []
        for name in map(str.strip, names):
            if name in self.unused:
                raise InputError(f'Column "{name}" cannot be a feature: {self.unused[name]}.')
            if (found := columns.get(name) or columns.get(name.lower())) is None:
                hint = suggestion(name, self.values.columns)
                raise InputError(f'There is no feature "{name}". {hint}Choose from {listing(self.values.columns, 80)}.')
            resolved += found
        return tuple(dict.fromkeys(resolved))

    def descriptives(self) -> pd.DataFrame:
        """One row per feature: its family, distribution and verdict, and the VIF among the features kept."""
        screen = self.screen().set_index("feature")
        kept = self.values.loc[:, screen["kept"]]
        table = self.values.agg(["count", "mean", "std", "min", "median", "max"]).T
        table = table.rename(columns={"count": "n", "std": "sd"}).astype({"n": int})
        table.insert(0, "family", pd.Series(self.extractor.families))
        table["vif"] = pd.Series({name: variance_inflation(kept[name], kept.drop(columns=name)) for name in kept})
        return table.astype({"vif": float}).join(screen).rename_axis("feature").reset_index()

    def cautions(self) -> list[str]:
        if "word_count" not in self.linguistic or np.mean(self.values["word_count"] == 0) <= 0.5:
            return []
        return [
            "Most stems hold no words, so their linguistic features say little. "
            f"Check the column of stems ({option('text')})."
        ]

    def facts(self) -> ItemFeatureFacts:
        return {
            "converged": True,
            "fit_seconds": self.fit_seconds,
            "n_items": len(self.values),
            "n_features": self.values.shape[1],
            "screened": list(self.screened),
            "max_correlation": self.max_correlation,
            "stem_column": self.extractor.stem_column,
            "language": self.extractor.analyzer.language,
            "tagger": self.extractor.tagger_name if self.linguistic else None,
            "frequencies": "wordfreq" if self.extractor.frequencies is None else "the user's table",
            "unused_columns": self.unused,
            "cautions": self.cautions(),
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            "features": self.values.rename_axis("item").reset_index(),
            "descriptives": self.descriptives(),
            "correlations": self.values.corr().rename_axis("feature").reset_index(allow_duplicates=True),
        }

    def summary(self) -> str:
        table = self.descriptives()
        kept = table.loc[table["kept"], ["feature", "mean", "sd", "min", "max", "vif"]]
        lines = [
            f"{len(self.values):,} items: {len(self.linguistic)} features of wording, {len(self.given)} of yours.",
            f"The screen keeps {len(kept)}; it drops a measure that hardly varies, or that correlates "
            f"{self.max_correlation:g} or more with one already kept.",
        ]
        if len(kept):
            lines += ["", kept.to_string(index=False, float_format="{:.2f}".format)]
        if len(dropped := table["feature"][~table["kept"]]):
            lines += ["", f"Dropped: {listing(dropped, 5)}. descriptives.csv gives each reason."]
        return "\n".join(lines)


def item_features(
    items: TableSource,
    *,
    analyzer: Analyzer | None = None,
    layout: Layout | None = None,
    spacy_model: str | None = None,
    frequencies: TableSource | None = None,
    max_correlation: float = 0.3,
) -> ItemFeatures:
    """Measure the wording of items, and take their other columns as features.

    Parameters
    ----------
    items : path or table
        A Series of stems by item, or a table with a column `stem`, options and further columns.
    analyzer : Analyzer, optional
        The language, and how words become terms. Negations are never terms here.
    layout : Layout, optional
        How to read `items`.
    spacy_model : str, optional
        The name of an installed spaCy model, to find parts of speech with in place of TextBlob.
    frequencies : path, table or mapping, optional
        The user's own counts of words, in place of wordfreq's.
    max_correlation : float, default 0.3
        The screen drops a measure that correlates this much with one that it has kept.

    Returns
    -------
    ItemFeatures

    Examples
    --------
    >>> stems = {"q1": "Add the two numbers.", "q2": "Ann has a rope. How long is it?"}
    >>> item_features(stems).values["sentence_count"].tolist()
    [1.0, 2.0]
    """
    analyzer = replace(analyzer or Analyzer(), negation=False)
    table = as_item_table(items, layout)
    per_million = None if frequencies is None else as_frequencies(frequencies, analyzer.language)
    started = time.perf_counter()
    extractor, values, unused = FeatureExtractor.learn(
        table, analyzer=analyzer, layout=layout, spacy_model=spacy_model, frequencies=per_million
    )
    for name, reason in unused.items():
        note(f'Column "{name}" is not a feature: {reason}.')
    features = ItemFeatures(
        values=values,
        extractor=extractor,
        unused=unused,
        max_correlation=max_correlation,
        fit_seconds=time.perf_counter() - started,
        stems=wording(table, extractor.stem_column),
    )
    warn(*features.cautions())
    return features
