"""Joining covariates and mastery to documents, and turning them into a design matrix."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, listing
from mixdiag.core.saving import saved
from mixdiag.data import exclusions, join_students
from mixdiag.diagnosis import Mastery
from mixdiag.features import Corpus
from mixdiag.features.design.matrices import Design, check_rank, used_variables
from mixdiag.topics.covariates.sources import Source, as_sources


@saved("topics.prevalence")
@dataclass(frozen=True)
class Prevalence:
    """The rule that gives a document its row of the design matrix."""

    design: Design
    attributes: tuple[str, ...]  # the variables that are mastery, known only through probabilities

    @property
    def columns(self) -> list[str]:
        return self.design.columns

    @property
    def variables(self) -> list[str]:
        return self.design.variables

    def of_classes(self, mastery: Mastery) -> np.ndarray:
        """Classes x columns: each column's product of attributes."""
        patterns = pd.DataFrame(mastery.patterns.astype(float), columns=list(mastery.attributes))
        return self.design.matrix(patterns, without=set(self.variables) - set(self.attributes))

    def of_documents(self, table: pd.DataFrame) -> np.ndarray:
        """Documents x columns: each column's product of observed covariates."""
        return self.design.matrix(table, without=self.attributes)

    def matrix_for(self, corpus: Corpus, covariates: Any) -> np.ndarray:
        """The design matrix of new documents. A row is NaN where a covariate is blank or the student is not listed."""
        corpus, sources = _with_ids(corpus, as_sources(covariates))
        joined = _join(corpus, sources, self.variables)
        attributes = tuple(name for name in self.variables if joined.mastery and name in joined.mastery.attributes)
        matrix = np.full((len(corpus), len(self.columns)), np.nan)
        matrix[joined.rows] = Covariates(**vars(joined), prevalence=replace(self, attributes=attributes)).matrix
        return matrix


@dataclass(frozen=True, kw_only=True, eq=False)
class _Joined:
    corpus: Corpus  # the documents that stay; its `excluded` lists everyone else
    rows: np.ndarray  # their positions in the corpus as given
    table: pd.DataFrame  # documents x variables, with mastery as probabilities
    mastery: Mastery | None
    mastery_rows: np.ndarray  # each document's student in `mastery`
    mastery_is_complete: bool  # it came from a fitted model, and not from a table of probabilities


@dataclass(frozen=True, kw_only=True, eq=False)
class Covariates(_Joined):
    """What is known about each document beside its words."""

    prevalence: Prevalence
    cluster_column: str | None = None
    weight_column: str | None = None

    @cached_property
    def observed(self) -> np.ndarray:
        return self.prevalence.of_documents(self.table)

    @cached_property
    def matrix(self) -> np.ndarray:
        """Documents x columns, intercept first, averaged over each student's class probabilities."""
        if self.mastery is None:
            return self.observed
        return self.observed * (self.mastery.posterior[self.mastery_rows] @ self.prevalence.of_classes(self.mastery))

    @cached_property
    def clusters(self) -> np.ndarray:
        """A code for each document; without a cluster column, its student's."""
        return pd.factorize(self.table.index if self.cluster_column is None else self.table[self.cluster_column])[0]

    @cached_property
    def weights(self) -> np.ndarray:
        """Sampling weights with mean 1: the named column's, or else those of the diagnosis."""
        weights = np.ones(len(self.table))
        if self.weight_column is not None:
            weights = self.table[self.weight_column].to_numpy(dtype=float)
        elif self.mastery is not None:
            weights = self.mastery.weights[self.mastery_rows]
        return weights / weights.mean()


def gather_covariates(
    corpus: Corpus,
    covariates: Any = None,
    *,
    formula: str | None = None,
    cluster: str | None = None,
    weights: str | None = None,
    also: Sequence[str] = (),
) -> Covariates:
    """Join a table, a diagnosis or a list of them to `corpus` by id.

    Without a formula every column of `covariates` is a main effect, but those named as `cluster` or `weights`. The
    corpus's own columns enter only by name. The columns in `also` are joined into `table` and get no term.
    """
    corpus, sources = _with_ids(corpus, as_sources(covariates))
    offered = [name for source in sources for name in source.table]
    known = pd.DataFrame(columns=list(dict.fromkeys([*offered, *corpus.extras])))
    cluster, weights = (name and used_variables(known, None, [name])[0] for name in (cluster, weights))
    terms = [name for name in dict.fromkeys(offered) if name not in (cluster, weights)]
    variables = used_variables(known, formula, terms)
    others = [*filter(None, (cluster, weights)), *used_variables(known, None, also)]
    joined = _join(corpus, sources, list(dict.fromkeys([*variables, *others])), weights)

    design = Design.learn(joined.table, formula, columns=terms)
    attributes = tuple(name for name in variables if joined.mastery and name in joined.mastery.attributes)
    _check_attributes(design, attributes, joined.mastery_is_complete)
    if not attributes:
        joined = replace(joined, mastery=None)
    if weights:
        _check_weights(joined.table[weights])
    if cluster:
        _check_clusters(joined.table[cluster])
    prevalence = Prevalence(design, attributes)
    gathered = Covariates(**vars(joined), prevalence=prevalence, cluster_column=cluster, weight_column=weights)
    check_rank(gathered.matrix, design.columns)
    return gathered


def _with_ids(corpus: Corpus, sources: list[Source]) -> tuple[Corpus, list[Source]]:
    """Counts that came without ids line up with the first table, row by row."""
    if not (corpus.by_position and sources):
        return corpus, sources
    first = sources[0]
    if len(first.table) != corpus.n_read or first.is_fitted:
        raise InputError(
            f"{corpus.source} has {corpus.n_read:,} documents and no ids, so the first covariates must be a table with "
            f"one row for each, in the same order. {first.name} has {len(first.table):,} students"
            f"{', and is a diagnosis' if first.is_fitted else ''}."
        )
    return corpus.with_ids(first.table.index), sources


def _join(corpus: Corpus, sources: list[Source], variables: list[str], weights: str | None = None) -> _Joined:
    homes = {name: _home(name, sources, corpus) for name in variables}
    used = [source for source in sources if source in homes.values()]
    if len(diagnoses := [source for source in used if source.mastery is not None]) > 1:
        raise InputError(f"Mastery comes from {listing(source.name for source in diagnoses)}. Give one diagnosis.")
    table, listed = pd.DataFrame(index=corpus.ids), np.ones(len(corpus), bool)
    excluded, mastery_rows = [corpus.excluded], np.zeros(len(corpus), int)
    set_aside = corpus.excluded.iloc[:, 0]
    for source in used:
        join = join_students(
            corpus.ids, source.table.index, left_source=corpus.source, right_source=source.name, set_aside=set_aside
        )
        found = np.full(len(corpus), -1)
        found[join.left_rows] = join.right_rows
        for name in (name for name in variables if homes[name] is source):
            table[name] = source.table[name].array[found]
        if source.mastery is not None:
            mastery_rows = found
        listed &= found >= 0
        excluded.append(join.excluded[~join.excluded.iloc[:, 0].isin(set_aside)])
    for name in (name for name in variables if homes[name] is None):
        table[name] = corpus.extras[name].array
    for name in variables:
        blank = listed & table[name].isna().to_numpy()
        excluded.append(exclusions(corpus.ids[blank], f'"{name}" is blank'))
        listed &= ~blank
    if weights:
        weightless = listed & (table[weights] == 0).to_numpy(bool, na_value=False)
        excluded.append(exclusions(corpus.ids[weightless], f'zero in "{weights}"'))
        listed &= ~weightless
    if not listed.any():
        raise InputError(f"No student has a text and a value for each of {listing(variables)}. Use fewer covariates.")

    rows = np.flatnonzero(listed)
    kept = corpus if listed.all() else corpus.take(rows)
    later = pd.concat(excluded[1:] or [corpus.excluded[:0]])
    everyone = pd.concat([corpus.excluded, later.drop_duplicates(later.columns[0])], ignore_index=True)
    return _Joined(
        corpus=replace(kept, excluded=everyone),
        rows=rows,
        table=table.iloc[rows],
        mastery=diagnoses[0].mastery if diagnoses else None,
        mastery_rows=mastery_rows[rows],
        mastery_is_complete=any(source.is_fitted for source in diagnoses),
    )


def _home(name: str, sources: list[Source], corpus: Corpus) -> Source | None:
    """The source of a column, or None for the corpus's own."""
    homes = [source for source in sources if name in source.table]
    if len(homes) > 1:
        raise InputError(f'Column "{name}" is in {listing(home.name for home in homes)}. Keep it in one of them.')
    if not homes and name not in corpus.extras:
        raise InputError(f'The model needs the covariate "{name}", which none of the tables has. Add its table.')
    return homes[0] if homes else None


def _check_attributes(design: Design, attributes: Iterable[str], is_complete: bool) -> None:
    for term in design.terms:
        among = [factor for factor in term if factor.variable in attributes]
        if changed := [factor.variable for factor in among if factor.kind != "number"]:
            raise InputError(f"Mastery of {listing(changed)} is 0 or 1: write its plain name in the formula.")
        if len(among) > 1 and not is_complete:
            raise InputError(
                f"The interaction of {listing(factor.variable for factor in among)} needs their joint probabilities, "
                "which a table of profiles lacks. Name the folder that fit-lcdm wrote with --mastery."
            )


def _check_weights(column: pd.Series) -> None:
    values = pd.to_numeric(column, errors="coerce").to_numpy(dtype=float)
    for row in np.flatnonzero(~(np.isfinite(values) & (values > 0)))[:1]:
        raise InputError(
            f'Column "{column.name}" gives "{column.index[row]}" the weight "{column.iloc[row]}", but weights must be '
            "numbers, and not negative. A blank or 0 leaves the student out."
        )


def _check_clusters(column: pd.Series) -> None:
    if column.nunique() < 2:
        raise InputError(f'Column "{column.name}" has one value only, and errors need two clusters or more.')
    if (split := column.groupby(level=0).nunique() > 1).any():
        raise InputError(f'Column "{column.name}" puts {listing(split.index[split])} in several clusters. Choose one.')
