"""The students of an analysis: their scores, weights, clusters and places in the population."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Unpack

import numpy as np
import pandas as pd

from mixdiag.core.arguments import as_list
from mixdiag.core.errors import InputError, listing, option
from mixdiag.core.inputs import ColumnSource, TableSources
from mixdiag.core.privacy import FEWEST_STUDENTS, POOLED, pool_small_groups
from mixdiag.core.progress import note
from mixdiag.core.saving import saved
from mixdiag.data import Layout, Responses, check_limit, exclusions, losses, usable
from mixdiag.latent.steps import Steps
from mixdiag.latent.student_columns import StudentTables
from mixdiag.latent.survey import NO_CLUSTER, Survey, design_cautions, replicate_columns
from mixdiag.latent.survey_options import DEFAULT_FAY, SurveyOptions
from mixdiag.stats.survey import Replicates, SurveyDesign

if TYPE_CHECKING:
    from mixdiag.features.design.matrices import Design

MAX_GROUPS = 100
MAX_COUNTED_SCORES = 200_000_000
ONLY_SET_ASIDE = "answered only items that were set aside"  # a reason for leaving a student out
_COUNT_NAMES = re.compile(r"n|f|.*(freq|count).*", re.IGNORECASE)


@saved("diagnosis.population")
@dataclass(frozen=True, kw_only=True, eq=False)
class Population(Survey):
    """The columns that weight, cluster, group and describe the students, and what was learned from them.

    Attributes
    ----------
    groups : str or None
        The column of groups.
    group_names : tuple of str
        Its groups in their natural order. Those of fewer than 10 students are pooled, and come last.
    covariates : tuple of str
        The columns on which mastery or ability is regressed.
    regression : Design or None
        The rule that makes them a matrix.

    See Also
    --------
    Survey : The attributes that name the sampling design.
    """

    groups: str | None = None
    group_names: tuple[str, ...] = ()
    covariates: tuple[str, ...] = ()
    regression: "Design | None" = None

    @property
    def predictors(self) -> list[str]:
        """The column of groups, or the covariates."""
        return [self.groups] if self.groups is not None else list(self.covariates)

    @property
    def variables(self) -> list[str]:
        """Every column that is used."""
        return list(dict.fromkeys([*self.survey_columns, *self.predictors]))

    def without_design(self) -> "Population":
        """The groups or covariates alone, which is all that new students can need."""
        return Population(
            groups=self.groups, group_names=self.group_names, covariates=self.covariates, regression=self.regression
        )

    def learn(self, table: pd.DataFrame, formula: str | None) -> "Population":
        """Add the groups, and the levels of the regression `formula`, that are found in `table`."""
        if self.groups is not None:
            return replace(self, group_names=_group_names(table[self.groups]))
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
        positions = pd.Index(self.group_names).get_indexer(pd.Index(labels))
        if POOLED in self.group_names:
            positions[positions < 0] = self.group_names.index(POOLED)
        if (positions < 0).any():
            raise InputError(
                f'Column "{self.groups}" has the group {listing(np.array(labels)[positions < 0])}, which the model '
                f"does not know. Its groups are {listing(self.group_names, 20)}."
            )
        return positions[codes], np.eye(len(self.group_names))


def _labels(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    codes, values = pd.factorize(column)
    return codes, [str(int(v) if isinstance(v, float) and v.is_integer() else v) for v in values.tolist()]


def _natural_key(label: str) -> list[str | float]:
    """Sorts `grade 9` before `grade 10`, and -2 before -1."""
    parts = re.split(r"((?:^-)?\d+(?:\.\d+)?)", label.casefold())
    return [float(part) if position % 2 else part for position, part in enumerate(parts)]


def _group_names(column: pd.Series) -> tuple[str, ...]:
    codes, labels = _labels(column)
    order = sorted(set(labels), key=lambda label: (_natural_key(label), label))
    if isinstance(column.dtype, pd.CategoricalDtype):
        order = _labels(column.drop_duplicates().sort_values())[1]
    kept = set(pool_small_groups(pd.Series(np.array(labels, object)[codes])).unique())
    names = [label for label in order if label in kept and label != POOLED] + [POOLED] * (POOLED in kept)
    check_limit(len(names), MAX_GROUPS, f'groups in "{column.name}"', f"For schools, use {option('cluster')}.")
    if names == [POOLED]:
        raise InputError(
            f'Column "{column.name}" does not split the students into groups of {FEWEST_STUDENTS} or more, and smaller '
            f"groups are not described. Merge groups, or leave out {option('groups')}."
        )
    if POOLED in kept:
        note(
            f'{len(order) - len(names) + 1} groups in "{column.name}" are pooled as "{POOLED}", so that no result '
            f"describes fewer than {FEWEST_STUDENTS} students."
        )
    return tuple(names)


@dataclass(frozen=True, kw_only=True, eq=False)
class Sample:
    """The students as analysed."""

    ids: pd.Index
    scores: np.ndarray  # (students, items), -1 for a blank
    extras: pd.DataFrame  # every other column that was given, by id
    left_out: tuple[pd.DataFrame, ...]
    left_out_extras: tuple[pd.DataFrame, ...] = ()  # their columns, by id: a class's page lists them too
    weights: np.ndarray | None = None  # with mean 1
    clusters: np.ndarray | None = None  # numbered from 0
    strata: np.ndarray | None = None  # numbered from 0
    replicates: Replicates | None = None
    rows: np.ndarray | None = None  # each student's row of `design`
    design: np.ndarray = field(default_factory=lambda: np.ones((1, 1)))  # (rows, columns)

    @classmethod
    def gather(
        cls, tables: StudentTables, variables: Sequence[str], *, labels: Collection[str | None] = ()
    ) -> "Sample":
        """The students who have every one of `variables`. In those among `labels`, no value is a missing code."""
        responses = tables.responses
        extras = tables.table() if tables.columns else responses.extras
        if variables:
            extras = extras.assign(**usable(extras[list(variables)], tables.layout, labels=labels))
        sample = cls(ids=responses.ids, scores=responses.scores, extras=extras, left_out=(responses.excluded,))
        sample = replace(sample, left_out_extras=tuple(tables.others))
        if variables and (blank := extras[list(variables)].isna()).to_numpy().any():
            lacking = blank[blank.any(axis=1)]
            reasons = lacking.idxmax(axis=1).map('blank in "{}"'.format)
            for unmatched in tables.unmatched:
                reasons.update(unmatched.set_index(unmatched.columns[0])["reason"])
            sample = sample.without(blank.any(axis=1).to_numpy(), reasons)
        strangers = (table[~table.iloc[:, 0].isin(responses.ids)] for table in tables.unmatched)
        return replace(sample, left_out=(*sample.left_out, *strangers))

    def without(self, leaving: np.ndarray, reason: str | pd.Series) -> "Sample":
        """Without the students of the mask `leaving`. Those who stay have yet to be `placed`."""
        if leaving.all():
            raise InputError(f"No student is left to analyse: {reason if isinstance(reason, str) else reason.iloc[0]}.")
        left_out = (*self.left_out, exclusions(self.ids[leaving], reason))
        return Sample(
            ids=self.ids[~leaving],
            scores=self.scores[~leaving],
            extras=self.extras[~leaving],
            left_out=left_out,
            left_out_extras=(*self.left_out_extras, self.extras[leaving]),
        )

    def attempting(self, steps: Steps) -> "Sample":
        """Without the students who attempted none of `steps`, and so could be classified by the prior alone."""
        if np.count_nonzero(steps.levels == 1) == self.scores.shape[1]:
            return self
        return self._with_any(steps.expand(self.scores))

    def answering(self, n_items: int) -> "Sample":
        """Without the students who answered none of the first `n_items` items; the others were set aside."""
        if n_items == self.scores.shape[1]:
            return self
        return self._with_any(self.scores[:, :n_items])

    def _with_any(self, answers: np.ndarray) -> "Sample":
        silent = answers.max(axis=1) < 0
        return self.without(silent, ONLY_SET_ASIDE) if silent.any() else self

    def placed(self, population: Population) -> "Sample":
        """With weights, the sampling design, and the design matrix of groups or covariates."""
        weights = population.weights_in(self.extras)
        survey = population.design_of(self.extras) if population.is_complex else SurveyDesign(len(self.ids))
        rows, design = population.place(self.extras)
        return replace(
            self,
            weights=weights,
            clusters=survey.clusters,
            strata=survey.strata,
            replicates=survey.replicates,
            rows=rows,
            design=design,
        )

    @property
    def survey(self) -> SurveyDesign:
        """How the students were sampled."""
        return SurveyDesign(len(self.ids), self.clusters, self.strata, self.replicates)

    @property
    def excluded(self) -> pd.DataFrame:
        """Everyone in an input who is not among the students, with the first reason."""
        table = pd.concat(self.left_out, ignore_index=True)
        return table.drop_duplicates(table.columns[0], ignore_index=True)

    def student_weights(self) -> np.ndarray:
        """The weights, which are 1 where none were given."""
        return np.ones(len(self.ids)) if self.weights is None else self.weights

    def cautions(self, population: Population) -> list[str]:
        """About the weights and clusters of students who are `placed` in `population`, and those left out."""
        found = losses(self.excluded, len(self.ids))
        if population.weights is not None and self._are_counts(self.extras[population.weights]):
            return [
                *found,
                f'"{population.weights}" seems to count the students who gave each pattern of answers. As sampling '
                f"weights it leaves {len(self.ids):,} students, and standard errors far too large. "
                f"Use {option('counts', population.weights)}.",
            ]
        if population.groups is not None and self.clusters is not None:
            alone = pd.Series(self.clusters).groupby(self.rows).nunique().to_numpy() == 1
            if alone.any():
                found.append(
                    f"The students of {listing(np.array(population.group_names)[alone])} are in one cluster each, so "
                    "what sets the group apart cannot be told from what sets the cluster apart, and there is no "
                    f"standard error. For errors about these clusters alone, pass {option('cluster', NO_CLUSTER)}."
                )
        return [*found, *design_cautions(population, self.survey, self.weights)]

    def _are_counts(self, column: pd.Series) -> bool:
        """Whole numbers, beside rows that all differ where many students would repeat one another."""
        values = column.to_numpy(float)
        if (values != np.rint(values)).any() or values.max() == 1:
            return False
        log_patterns = np.log(self.scores.max(axis=0).clip(0) + 1.0).sum()
        if not _COUNT_NAMES.fullmatch(str(column.name)) and 2 * np.log(len(values)) < np.log(8) + log_patterns:
            return False
        return not pd.DataFrame(self.scores).assign(row=self.rows).duplicated().any()


def named_columns(*given: ColumnSource | None, formula: str | None = None) -> list[str]:
    """The names and patterns of columns among the options `given` and in `formula`. Such columns are no items."""
    names = [name for each in given for name in as_list(each) if isinstance(name, str)]
    if formula is not None:
        from mixdiag.features.design.formulas import parse_formula

        names += [mention.variable for term in parse_formula(formula) for mention in term]
    return list(dict.fromkeys([*names, *(part.strip() for name in names for part in name.split(","))]))


def gather_students(
    responses: Responses,
    *,
    counts: ColumnSource | None = None,
    groups: ColumnSource | None = None,
    covariates: TableSources | None = None,
    formula: str | None = None,
    students: TableSources | None = None,
    layout: Layout | None = None,
    **survey: Unpack[SurveyOptions[ColumnSource]],
) -> tuple[Sample, Population]:
    """The students who have every column that is used and a weight above zero, and the names of those columns.

    The parameters are those of `LCDM.fit`. What is left to do, once the model has set students aside, is
    `population = population.learn(sample.extras, formula)` and `sample.placed(population)`.
    """
    tables = StudentTables(responses, layout)
    tables.add(students)
    offered = tables.add(covariates)
    cluster = survey.get("cluster")
    is_independent = isinstance(cluster, str) and cluster.casefold() == NO_CLUSTER
    weight_column = tables.find(survey.get("weights"), "weights")
    count_column = tables.find(counts, "counts")
    population = Population(
        weights=weight_column,
        cluster=None if is_independent else tables.find(cluster, "cluster"),
        strata=tables.find(survey.get("strata"), "strata"),
        replicate_weights=tuple(replicate_columns(survey.get("replicate_weights"), tables.columns, weight_column)),
        replicate_method=survey.get("replicate_method"),
        fay=survey.get("fay", DEFAULT_FAY),
        groups=tables.find(groups, "groups"),
    )
    named = []
    if formula is not None:
        from mixdiag.features.design.matrices import used_variables

        named = used_variables(tables.table(), formula)
    if not is_independent:
        population = population.with_default_cluster(tables.table(), compared=[*population.predictors, *named])
    if formula is None:
        named = [name for name in offered if name not in (*population.variables, count_column)]
    if named and population.groups is not None:
        raise InputError(
            f'Groups cannot be combined with covariates. Make "{population.groups}" one of the covariates.'
        )
    population = replace(population, covariates=tuple(named))
    needed = [name for name in population.variables if name not in population.optional_columns]
    labels = (population.cluster, population.strata, count_column, *population.replicate_weights)
    sample = Sample.gather(tables, [*needed, count_column] if count_column else needed, labels=labels)
    for name in filter(None, (weight_column, count_column)):
        if (is_zero := (pd.to_numeric(sample.extras[name], errors="coerce") == 0).to_numpy(bool)).any():
            sample = sample.without(is_zero, f'zero in "{name}"')
    return sample if count_column is None else _repeated(sample, count_column), population


def _repeated(sample: Sample, name: str) -> Sample:
    """With each row as many students as the column `name` says. Those of row `7` get the ids `7/1`, `7/2`, ..."""
    column = sample.extras[name]
    counts = pd.to_numeric(column, errors="coerce").to_numpy(float)
    if (faulty := ~np.isfinite(counts) | (counts < 0) | (counts != np.rint(counts))).any():
        raise InputError(
            f'Column "{name}", row "{column.index[faulty][0]}": found "{column[faulty].iloc[0]}", but a count must be '
            f"a whole number, zero or more. For sampling weights, use {option('weights', name)}."
        )
    n_scores = int(counts.clip(max=1e15).sum()) * max(sample.scores.shape[1], 40)
    check_limit(
        n_scores, MAX_COUNTED_SCORES, f'scores counted in "{name}" (40 a student at least)', "Check the counts."
    )
    rows = np.repeat(np.arange(len(counts)), counts.astype(int))
    numbers = np.arange(len(rows)) - np.searchsorted(rows, rows) + 1
    ids = pd.Index([f"{row}/{n}" for row, n in zip(sample.ids[rows], numbers, strict=True)], name=sample.ids.name)
    return replace(sample, ids=ids, scores=sample.scores[rows], extras=sample.extras.iloc[rows].set_axis(ids))
