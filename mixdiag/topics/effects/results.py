"""Estimated effects, and the questions that can be put to them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypedDict

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError
from mixdiag.core.privacy import FEWEST_STUDENTS
from mixdiag.core.saving import saved
from mixdiag.diagnosis.profiles import class_patterns, profile_labels
from mixdiag.stats.significance import adjusted
from mixdiag.topics.covariates.prevalence import Prevalence
from mixdiag.topics.effects.estimates import TOO_FEW, Estimates

_MOST_ATTRIBUTES_IN_PROFILES = 8

Setting = Mapping[str, object]
"""Values of covariates, by name."""


class Method(TypedDict, total=False):
    """How the effects were estimated."""

    mastery: str | None
    missing_essays_modelled: bool
    cluster: str | None
    cluster_is_default: bool
    n_clusters: int
    strata: str | None
    replicate_method: str | None
    weights: str | None


class EffectFacts(Method):
    """The entry `effects` of `summary.json`."""

    attributes: list[str]
    information: dict[str, float]
    among_essays_kept: bool


@saved("topics.effects")
@dataclass(frozen=True, kw_only=True, eq=False)
class Effects:
    """Changes in the mean proportion of each topic, per unit of each term."""

    prevalence: Prevalence
    patterns: np.ndarray  # the permitted profiles x the attributes of `prevalence`
    corrected: Estimates
    naive: Estimates
    measures: tuple[str, ...]
    on_measures: Estimates | None
    joint_tests: pd.DataFrame
    left_out: pd.DataFrame
    information: np.ndarray  # terms
    among_kept: bool
    used: Method
    cautions: tuple[str, ...]
    at_equal_length: Estimates | None = None
    profile_sizes: np.ndarray | None = None  # the expected students in each of `patterns`
    further: Mapping[str, pd.DataFrame] = field(default_factory=dict)  # tables on length and on non-answers

    def table(self, topic: int | None = None) -> pd.DataFrame:
        """The rows of `effects.csv`, for all topics or for one. The p-values are adjusted over all topics."""
        methods = {"corrected": self.corrected, "naive": self.naive}
        parts = [by_topic(self._terms(estimates), {"term": self.prevalence.columns}) for estimates in methods.values()]
        if self.at_equal_length is not None:
            held = self._terms(self.at_equal_length).loc[:, "estimate":"p_adjusted"]
            parts[0] = parts[0].join(held.add_suffix("_equal_length"))
        table = pd.concat(parts, keys=methods, names=["method"]).reset_index("method").reset_index(drop=True)
        if topic is None:
            return table
        if not (chosen := table["topic"] == topic).any():
            raise InputError(f"There is no topic {topic}. They are numbered 1 to {table['topic'].max()}.")
        return table[chosen].reset_index(drop=True)

    def measure_table(self) -> pd.DataFrame:
        """Corrected effects on the further measures of each essay."""
        if self.on_measures is None:
            raise InputError("There are no measures of borrowing. Give the fit its source passages.")
        table = by_topic(self._terms(self.on_measures, of_topics=False), {"term": self.prevalence.columns})
        return table.assign(topic=np.array(self.measures)[table["topic"] - 1]).rename(columns={"topic": "measure"})

    def contrast(self, first: Setting, second: Setting) -> pd.DataFrame:
        """Topic use at the values `first` less that at `second`. Variables that are not named stay at their means."""
        table = self.corrected.combinations((self._row(first) - self._row(second))[None])
        table = _tested(table, mirrored=len(table) == 2)
        return by_topic(table, {"contrast": [f"{_shown(first)} vs {_shown(second)}"]})

    def expected(self, *settings: Setting) -> pd.DataFrame:
        """Mean topic use at each setting of the variables. Shares lie between 0 and 1, and sum to 1."""
        table = self.corrected.combinations(np.array([self._row(setting) for setting in settings]))
        shares = table["estimate"].to_numpy().reshape(-1, len(settings)).clip(0)
        shares = (shares / shares.sum(axis=0)).ravel()
        lower = np.minimum(table["lower"].clip(0, 1), shares)
        upper = np.maximum(table["upper"].clip(0, 1), shares)
        table = table.assign(estimate=shares, lower=lower, upper=upper).drop(columns="p_value")
        return by_topic(table, {"setting": [_shown(setting) for setting in settings]})

    def by_profile(self) -> pd.DataFrame:
        """Mean topic use in each permitted mastery profile, with the other covariates at their means."""
        attributes = self.prevalence.attributes
        if not 0 < len(attributes) <= _MOST_ATTRIBUTES_IN_PROFILES:
            raise InputError(
                f"Profiles need 1 to {_MOST_ATTRIBUTES_IN_PROFILES} attributes as covariates. Use `expected`."
            )
        patterns = class_patterns(len(attributes))
        patterns = patterns[(patterns[:, None] == self.patterns).all(axis=2).any(axis=1)]
        table = self.expected(*(dict(zip(attributes, row, strict=True)) for row in patterns.astype(int).tolist()))
        table.insert(1, "profile", np.resize(profile_labels(patterns), len(table)))
        if self.profile_sizes is None:
            return table
        rare = profile_labels(self.patterns[self.profile_sizes.round() < FEWEST_STUDENTS])
        return withheld(table, table["profile"].isin(rare).to_numpy())

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {"effects": self.table()}
        if len(self.joint_tests):
            tables["joint_tests"] = self.joint_tests
        if 0 < len(self.prevalence.attributes) <= _MOST_ATTRIBUTES_IN_PROFILES:
            tables["topics_by_profile"] = self.by_profile()
        if len(self.left_out):
            tables["left_out_by_mastery"] = self.left_out
        if self.measures:
            tables["borrowing_effects"] = self.measure_table()
        return tables | dict(self.further)

    def facts(self) -> EffectFacts:
        return {
            "attributes": list(self.prevalence.attributes),
            "information": dict(zip(self.prevalence.columns, self.information.tolist(), strict=True)),
            **self.used,
            "among_essays_kept": self.among_kept,
        }

    def _terms(self, estimates: Estimates, *, of_topics: bool = True) -> pd.DataFrame:
        table = tested_terms(estimates, of_topics=of_topics)
        return table.assign(students="among essays kept") if self.among_kept else table

    def _row(self, values: Setting) -> np.ndarray:
        for name in set(values) & set(self.prevalence.attributes):
            if pd.to_numeric(values[name], errors="coerce") not in (0, 1):
                raise InputError(f'Mastery of "{name}" is 0 or 1, and not "{values[name]}".')
        return self.prevalence.design.row(values)


def tested_terms(estimates: Estimates, *, of_topics: bool = False) -> pd.DataFrame:
    """Every coefficient by outcome, with p-values adjusted over all but the intercepts."""
    n_terms = len(estimates.notes)
    table = estimates.combinations(np.eye(n_terms))
    return _tested(table, np.arange(len(table)) % n_terms > 0, mirrored=of_topics and len(table) == 2 * n_terms)


def withheld(table: pd.DataFrame, too_few: np.ndarray) -> pd.DataFrame:
    """`table` without the numbers of the rows that would describe `too_few` students (a mask)."""
    table = table.copy()
    numbers = table.columns.intersection(["estimate", "se", "lower", "upper", "p_value", "p_adjusted"])
    table.loc[too_few, numbers] = np.nan
    table.loc[too_few, "note"] = TOO_FEW
    return table


def by_topic(table: pd.DataFrame, labels: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """Put the topic's number and the label in front of rows that run by topic, then by label."""
    ((name, values),) = labels.items()
    front = {"topic": np.arange(len(table)) // len(values) + 1, name: list(values) * (len(table) // len(values))}
    return pd.concat([pd.DataFrame(front), table], axis="columns")


def _tested(table: pd.DataFrame, in_family: np.ndarray | bool = True, *, mirrored: bool) -> pd.DataFrame:
    """What one of two topics gains the other loses: such `mirrored` tests count once."""
    families = np.split(np.where(in_family, table["p_value"], np.nan), 1 + mirrored)
    p_adjusted = np.concatenate([adjusted(family, "holm") for family in families])
    return table.drop(columns="note").assign(p_adjusted=p_adjusted, note=table["note"])


def _shown(values: Setting) -> str:
    return ", ".join(f"{name}={value}" for name, value in values.items())
