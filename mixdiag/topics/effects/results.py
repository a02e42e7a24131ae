"""Estimated effects, and the questions that can be put to them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError
from mixdiag.core.saving import saved
from mixdiag.diagnosis.profiles import class_patterns, profile_labels
from mixdiag.stats.significance import adjusted
from mixdiag.topics.covariates.prevalence import Prevalence
from mixdiag.topics.effects.estimates import Estimates

_MOST_ATTRIBUTES_IN_PROFILES = 8
_MOST_LINES = 12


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
    used: Mapping[str, Any]
    cautions: tuple[str, ...]

    def table(self, topic: int | None = None) -> pd.DataFrame:
        """The rows of `effects.csv`, for all topics or for one. The p-values are adjusted over all topics."""
        methods = {"corrected": self.corrected, "naive": self.naive}
        parts = [by_topic(self._terms(estimates), {"term": self.prevalence.columns}) for estimates in methods.values()]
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

    def contrast(self, first: Mapping[str, Any], second: Mapping[str, Any]) -> pd.DataFrame:
        """Topic use at the values `first` less that at `second`. Variables that are not named stay at their means."""
        table = self.corrected.combinations((self._row(first) - self._row(second))[None])
        table = _tested(table, mirrored=len(table) == 2)
        return by_topic(table, {"contrast": [f"{_shown(first)} vs {_shown(second)}"]})

    def expected(self, *settings: Mapping[str, Any]) -> pd.DataFrame:
        """Mean topic use at each setting of the variables. Shares lie between 0 and 1, and sum to 1."""
        table = self.corrected.combinations(np.array([self._row(setting) for setting in settings]))
        shares = table["estimate"].to_numpy().reshape(-1, len(settings)).clip(0)
        shares = (shares / shares.sum(axis=0)).ravel()
        lower, upper = np.minimum(table["lower"].clip(0, 1), shares), np.maximum(table["upper"].clip(0, 1), shares)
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
        return table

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
        return tables

    def facts(self) -> dict[str, Any]:
        information = dict(zip(self.prevalence.columns, self.information.tolist(), strict=True))
        facts = {"attributes": list(self.prevalence.attributes), "information": information, **self.used}
        return {"effects": facts | {"among_essays_kept": self.among_kept}}

    def summary(self) -> str:
        if not self.prevalence.variables:
            return ""
        rows = self.table().query("method == 'corrected' and term != 'intercept'")
        clear = rows[rows["p_adjusted"] < 0.05].sort_values("p_value", kind="stable")
        scope = ", among essays kept" if self.among_kept else ""
        lines = [f"Corrected effects on topic proportions{scope} (95% intervals; shown if Holm-adjusted p < .05):"]
        lines += [
            f"  {row.term} on topic {row.topic}: {row.estimate:+.3g} ({row.lower:+.3g} to {row.upper:+.3g})"
            for row in clear.head(_MOST_LINES).itertuples()
        ]
        if len(clear) > _MOST_LINES:
            lines.append(f"  and {len(clear) - _MOST_LINES} more")
        elif clear.empty:
            lines.append("  none" if rows["p_value"].notna().any() else "  none could be tested")
        lines += [
            f"  {term}: {note}" for term, note in rows.groupby("term", sort=False)["note"].first().items() if note
        ]
        return "\n".join(lines)

    def _terms(self, estimates: Estimates, *, of_topics: bool = True) -> pd.DataFrame:
        n_terms = len(self.prevalence.columns)
        table = estimates.combinations(np.eye(n_terms))
        mirrored = of_topics and len(table) == 2 * n_terms
        table = _tested(table, np.arange(len(table)) % n_terms > 0, mirrored=mirrored)
        return table.assign(students="among essays kept") if self.among_kept else table

    def _row(self, values: Mapping[str, Any]) -> np.ndarray:
        for name in set(values) & set(self.prevalence.attributes):
            if pd.to_numeric(values[name], errors="coerce") not in (0, 1):
                raise InputError(f'Mastery of "{name}" is 0 or 1, and not "{values[name]}".')
        return self.prevalence.design.row(values)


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


def _shown(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in values.items())
