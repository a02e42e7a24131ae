"""The students of an analysis: their scores, weights, clusters and places in the population."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, listing
from mixdiag.core.saving import saved
from mixdiag.data import check_limit, exclusions
from mixdiag.latent.steps import Steps
from mixdiag.latent.student_columns import StudentTables

if TYPE_CHECKING:
    from mixdiag.features.design.matrices import Design

MAX_GROUPS = 100


@saved("diagnosis.population")
@dataclass(frozen=True, kw_only=True, eq=False)
class Population:
    """The columns that weight, cluster, group and describe the students, and what was learned from them."""

    weights: str | None = None
    cluster: str | None = None
    groups: str | None = None
    group_names: tuple[str, ...] = ()
    covariates: tuple[str, ...] = ()
    regression: "Design | None" = None

    @property
    def variables(self) -> list[str]:
        names = (self.weights, self.cluster, self.groups, *self.covariates)
        return [name for name in dict.fromkeys(names) if name is not None]

    def learn(self, table: pd.DataFrame, formula: str | None) -> "Population":
        """Add the groups and the regression's levels found in `table`."""
        if self.groups is not None:
            _, labels = _labels(table[self.groups])
            check_limit(
                len(set(labels)), MAX_GROUPS, f'groups in "{self.groups}"', "For schools or classes, use --cluster."
            )
            return replace(self, group_names=tuple(sorted(set(labels))))
        if not self.covariates:
            return self
        from mixdiag.features.design.matrices import Design, check_rank

        regression = Design.learn(table, formula, columns=self.covariates)
        check_rank(regression.matrix(table), regression.columns)
        return replace(self, regression=regression)

    def place(self, table: pd.DataFrame) -> tuple[np.ndarray | None, np.ndarray]:
        """Each student's row of the design (None if there is but one), and the design."""
        if self.regression is not None:
            design, rows = np.unique(self.regression.matrix(table), axis=0, return_inverse=True)
            return rows.ravel(), design
        if self.groups is None:
            return None, np.ones((1, 1))
        codes, labels = _labels(table[self.groups])
        if unknown := sorted(set(labels) - set(self.group_names)):
            raise InputError(
                f'Column "{self.groups}" has the group {listing(unknown)}, which the model does not know. '
                f"Its groups are {listing(self.group_names, 20)}."
            )
        return np.array([self.group_names.index(label) for label in labels])[codes], np.eye(len(self.group_names))


def _labels(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    codes, values = pd.factorize(column)
    return codes, [str(int(v) if isinstance(v, float) and v.is_integer() else v) for v in values.tolist()]


@dataclass(frozen=True, kw_only=True, eq=False)
class Sample:
    """The students as analysed."""

    ids: pd.Index
    scores: np.ndarray  # (students, items), -1 for a blank
    extras: pd.DataFrame  # every other column that was given, by id
    left_out: tuple[pd.DataFrame, ...]
    weights: np.ndarray | None = None  # with mean 1
    clusters: np.ndarray | None = None  # numbered from 0
    rows: np.ndarray | None = None  # each student's row of `design`
    design: np.ndarray = field(default_factory=lambda: np.ones((1, 1)))  # (rows, columns)

    @classmethod
    def gather(cls, tables: StudentTables, variables: Sequence[str]) -> "Sample":
        """The students who have every one of `variables`."""
        responses = tables.responses
        extras = tables.table() if tables.columns else responses.extras
        sample = cls(ids=responses.ids, scores=responses.scores, extras=extras, left_out=(responses.excluded,))
        if variables and (blank := extras[list(variables)].isna()).to_numpy().any():
            lacking = blank[blank.any(axis=1)]
            reasons = lacking.idxmax(axis=1).map('blank in "{}"'.format)
            for unmatched in tables.unmatched:
                reasons.update(unmatched.set_index(unmatched.columns[0])["reason"])
            sample = sample.without(blank.any(axis=1).to_numpy(), reasons)
        strangers = (table[~table.iloc[:, 0].isin(responses.ids)] for table in tables.unmatched)
        return replace(sample, left_out=(*sample.left_out, *strangers))

    def without(self, leaving: np.ndarray, reason: Any) -> "Sample":
        if leaving.all():
            raise InputError(f"No student is left to analyse: {reason if isinstance(reason, str) else reason.iloc[0]}.")
        left_out = (*self.left_out, exclusions(self.ids[leaving], reason))
        return Sample(
            ids=self.ids[~leaving], scores=self.scores[~leaving], extras=self.extras[~leaving], left_out=left_out
        )

    def attempting(self, steps: Steps) -> "Sample":
        """Without the students who attempted none of `steps`, and so could be classified by the prior alone."""
        if np.count_nonzero(steps.levels == 1) == self.scores.shape[1]:
            return self
        silent = steps.expand(self.scores).max(axis=1) < 0
        return self.without(silent, "answered only items that were set aside") if silent.any() else self

    def placed(self, population: Population) -> "Sample":
        """With weights, clusters and the design."""
        weights = clusters = None
        if population.weights is not None:
            weights = _weights(self.extras[population.weights])
        if population.cluster is not None:
            clusters = pd.factorize(self.extras[population.cluster])[0]
            if not clusters.any():
                raise InputError(f'Column "{population.cluster}" holds one cluster, and robust errors need many.')
        rows, design = population.place(self.extras)
        return replace(self, weights=weights, clusters=clusters, rows=rows, design=design)

    @property
    def excluded(self) -> pd.DataFrame:
        """Everyone in an input who is not among the students, with the first reason."""
        table = pd.concat(self.left_out, ignore_index=True)
        return table.drop_duplicates(table.columns[0], ignore_index=True)

    def student_weights(self) -> np.ndarray:
        return np.ones(len(self.ids)) if self.weights is None else self.weights


def _weights(column: pd.Series) -> np.ndarray:
    weights = pd.to_numeric(column, errors="coerce").to_numpy(float)
    if (faulty := ~np.isfinite(weights) | (weights < 0)).any():
        raise InputError(
            f'Column "{column.name}", student "{column.index[faulty][0]}": found "{column[faulty].iloc[0]}", '
            "but a weight must be a number, zero or more."
        )
    return weights / weights.mean()
