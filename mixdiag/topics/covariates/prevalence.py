"""From covariates and mastery to a design matrix, with the sampling design and what is held fixed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Unpack

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, listing, option
from mixdiag.core.progress import note
from mixdiag.core.saving import saved
from mixdiag.data import Layout
from mixdiag.diagnosis import Mastery
from mixdiag.features import Corpus
from mixdiag.features.design.formulas import Mention, parse_formula
from mixdiag.features.design.matrices import Design, Formula, check_rank, used_variables
from mixdiag.latent.survey import NO_CLUSTER, Survey, cluster_candidates, replicate_columns
from mixdiag.latent.survey_options import DEFAULT_FAY, SurveyOptions
from mixdiag.stats.survey import SurveyDesign
from mixdiag.topics.covariates.joining import Joined, join, known_columns, spelled, with_ids
from mixdiag.topics.covariates.prompts import find_prompt
from mixdiag.topics.covariates.sources import CovariateSources, Source, as_sources

NO_PROMPT = "none"

_ALIASED = 1e-7
_MOST_DISCRETE = 12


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

    def matrix_for(self, corpus: Corpus, sources: Sequence[Source]) -> np.ndarray:
        """The design matrix of new documents. A row is NaN where a covariate is blank or the student is not listed."""
        joined = join(with_ids(corpus, sources), sources, self.variables)
        attributes = _attributes_among(self.variables, joined)
        matrix = np.full((len(corpus), len(self.columns)), np.nan)
        matrix[joined.rows] = Covariates(**vars(joined), prevalence=replace(self, attributes=attributes)).matrix
        return matrix


@dataclass(frozen=True, kw_only=True, eq=False)
class Request:
    """The columns that were asked for or found, by their role."""

    sources: Sequence[Source] = ()
    formula: Formula | None = None
    variables: Sequence[str] = ()
    survey: Survey = field(default_factory=Survey)
    prompt: str | None = None
    also: Sequence[str] = ()  # joined, but given no term
    layout: Layout = field(default_factory=Layout)
    elsewhere: Sequence[str] = ()  # students who answered other prompts
    dropped: Mapping[str, InputError] = field(default_factory=dict)  # terms that cannot be estimated, and why

    def estimable(self, corpus: Corpus) -> "Request":
        """Without the terms that `corpus` cannot estimate beside those before them, and their interactions."""
        terms = (
            parse_formula(self.formula) if isinstance(self.formula, str) else [(Mention(v),) for v in self.variables]
        )
        variables = pd.DataFrame(columns=list(self.variables))
        kept: list[tuple[Mention, ...]] = []
        failed: dict[tuple[Mention, ...], InputError] = {}
        request = replace(self, formula=[], variables=[])
        for term in terms:
            if any(set(part) < set(term) for part in failed):
                continue
            trial = replace(self, formula=[*kept, term], variables=used_variables(variables, [*kept, term]))
            try:
                trial.covariates_of(corpus)
            except InputError as error:
                failed[term] = error
            else:
                kept.append(term)
                request = trial
        return replace(request, dropped={":".join(each.variable for each in term): failed[term] for term in failed})

    def covariates_of(self, corpus: Corpus) -> "Covariates":
        """Join the columns to `corpus`, and learn the design."""
        survey = self.survey
        optional = [*survey.optional_columns, *filter(None, [self.prompt])]
        needed = [*self.variables, *self.also, *(name for name in survey.survey_columns if name not in optional)]
        joined = join(
            corpus,
            self.sources,
            list(dict.fromkeys(needed)),
            optional=optional,
            labels=[survey.cluster, survey.strata, *self.also],
            weights=survey.weights,
            layout=self.layout,
            elsewhere=self.elsewhere,
        )
        design = Design.learn(joined.table, self.formula, columns=self.variables)
        attributes = _attributes_among(self.variables, joined)
        _check_attributes(design, attributes, joined.mastery_is_complete)
        if not attributes:
            joined = replace(joined, mastery=None)
        if survey.cluster:
            _check_clusters(joined.table[survey.cluster])
        covariates = Covariates(**vars(joined), prevalence=Prevalence(design, attributes), request=self)
        check_rank(covariates.matrix, design.columns)
        if self.prompt and self.variables:
            prompts = pd.get_dummies(joined.table[self.prompt].astype(str).fillna(""), drop_first=True, dtype=float)
            covariates = covariates.holding(prompts.to_numpy())
            if covariates.held.shape[1] < prompts.shape[1]:
                raise InputError(
                    f'A covariate follows from the prompt in "{self.prompt}", so its effect would compare one prompt '
                    f"with another. Leave it out, or name {option('prompt', NO_PROMPT)} if that is no prompt."
                )
        covariates.weights, covariates.sampling  # noqa: B018  (their faults should not wait for the fit)
        return covariates


@dataclass(frozen=True, kw_only=True, eq=False)
class Covariates(Joined):
    """What is known about each document beside its words."""

    prevalence: Prevalence
    request: Request = field(default_factory=Request)
    held: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))  # centred columns that get no reported term

    @cached_property
    def observed(self) -> np.ndarray:
        """Documents x columns: each term's product of observed covariates, and then the `held` columns."""
        return self.with_held(self.prevalence.of_documents(self.table))

    @cached_property
    def of_classes(self) -> np.ndarray:
        """Classes x the columns of `observed`: each one's product of attributes."""
        assert self.mastery is not None
        return np.pad(self.prevalence.of_classes(self.mastery), ((0, 0), (0, self.held.shape[1])), constant_values=1)

    @cached_property
    def matrix(self) -> np.ndarray:
        """Documents x terms, intercept first, averaged over each student's class probabilities."""
        matrix = self.observed
        if self.mastery is not None:
            matrix = matrix * (self.mastery.posterior[self.mastery_rows] @ self.of_classes)
        return matrix[:, : len(self.prevalence.columns)]

    @cached_property
    def sampling(self) -> SurveyDesign:
        """How the documents were sampled."""
        return self.request.survey.design_of(self.table)

    @cached_property
    def clusters(self) -> np.ndarray:
        """A code for each document; without clusters, its student's."""
        return pd.factorize(self.table.index)[0] if self.sampling.clusters is None else self.sampling.clusters

    @cached_property
    def weights(self) -> np.ndarray:
        """Sampling weights with mean 1: the named column's, or else those of the diagnosis."""
        weights = self.request.survey.weights_in(self.table)
        if weights is None:
            weights = np.ones(len(self.table)) if self.mastery is None else self.mastery.weights[self.mastery_rows]
        return weights / weights.mean()

    def with_held(self, matrix: np.ndarray) -> np.ndarray:
        """`matrix` and the `held` columns side by side."""
        return np.hstack([matrix, self.held]) if self.held.size else matrix

    def holding(self, columns: np.ndarray) -> "Covariates":
        """With these `columns` held fixed too, but for those that follow from the others."""
        before = self.with_held(self.matrix)
        columns = columns[:, : len(before) - before.shape[1]]
        own_lengths = np.abs(np.diag(np.linalg.qr(np.hstack([before, columns]), mode="r"))[before.shape[1] :])
        columns = columns[:, own_lengths > _ALIASED * np.linalg.norm(columns, axis=0)]
        return replace(self, held=self.with_held(columns - np.average(columns, axis=0, weights=self.weights)))

    def students_with(self, setting: Mapping[str, object]) -> float:
        """How many students have these values, or the nearest that occur: of mastery, the expected number.

        A variable with many values restricts nothing, since its slope rests on everyone.
        """
        design = self.prevalence.design
        values = design.values(self.table)
        factors = {factor.variable: factor for term in design.terms for factor in term}
        chance = np.ones(len(values))
        statuses = {name: float(str(setting[name])) for name in setting if name in self.prevalence.attributes}
        for name in setting.keys() - statuses.keys():
            wanted = factors[name].values(pd.Series([setting[name]], name=name)).iloc[0]
            if factors[name].kind == "levels":
                chance *= (values[name] == wanted).to_numpy(bool)
            elif values[name].nunique() <= _MOST_DISCRETE:
                distances = np.abs(values[name].to_numpy(float) - float(wanted))
                chance *= distances == distances.min()
        if self.mastery is not None and statuses:
            places = [self.mastery.attributes.index(name) for name in statuses]
            classes = (self.mastery.patterns[:, places] == list(statuses.values())).all(axis=1)
            chance *= (self.mastery.posterior @ classes)[self.mastery_rows]
        return float(pd.Series(chance).groupby(pd.factorize(values.index)[0]).max().sum())


def gather_covariates(
    corpus: Corpus,
    covariates: CovariateSources = None,
    *,
    formula: str | None = None,
    find_prompts: bool = True,
    also: Sequence[str] = (),
    layout: Layout | None = None,
    elsewhere: Sequence[str] | None = None,
    **options: Unpack[SurveyOptions[str]],
) -> Covariates:
    """Join a table, a diagnosis or a list of them to `corpus` by id. The parameters are those of `STM.fit`.

    Without a formula every column of `covariates` is a main effect, but those of the sampling design. The corpus's own
    columns enter only by name. If `corpus` is one prompt of several, `elsewhere` has the students who answered only
    others, and terms that this one cannot estimate are dropped.
    """
    sources = as_sources(covariates)
    corpus = with_ids(corpus, sources)
    known = known_columns(corpus, sources)
    cluster = options.get("cluster")
    strata = options.get("strata")
    weights = options.get("weights")
    is_independent = str(cluster).casefold() == NO_CLUSTER and cluster is not None
    weights = weights and spelled(weights, known)
    survey = Survey(
        weights=weights,
        cluster=spelled(cluster, known) if cluster and not is_independent else None,
        strata=strata and spelled(strata, known),
        replicate_weights=tuple(replicate_columns(options.get("replicate_weights"), known, weights)),
        replicate_method=options.get("replicate_method"),
        fay=options.get("fay", DEFAULT_FAY),
    )
    also = [spelled(name, known) for name in also]
    offered = list(dict.fromkeys(name for source in sources if source.survey is None for name in source.table))
    named = used_variables(known, formula, [])
    if not is_independent and (named if formula else offered):
        terms = named if formula else [name for name in offered if not cluster_candidates([str(name)])]
        survey = _with_defaults(survey, corpus, sources, terms, compared=[*named, *also])
    not_terms = set(survey.survey_columns) - {survey.cluster_within}
    variables = named if formula else [name for name in offered if name not in not_terms]
    request = Request(
        sources=sources,
        formula=formula,
        variables=variables,
        survey=survey,
        prompt=find_prompt(corpus, compared=[*variables, *also]) if find_prompts else None,
        also=also,
        layout=layout or Layout(),
        elsewhere=elsewhere or (),
    )
    try:
        return request.covariates_of(corpus)
    except InputError:
        if elsewhere is None:
            raise
        return request.estimable(corpus).covariates_of(corpus)


def _with_defaults(
    survey: Survey, corpus: Corpus, sources: Sequence[Source], terms: Sequence[str], compared: Sequence[str]
) -> Survey:
    """Unless a design was named: that which the diagnosis was given, or else schools or classes as clusters.

    A column that is `compared` is no cluster. A few clusters count if each has one value of one of the `terms`.
    """
    if survey.cluster or survey.replicate_weights:
        return survey
    for given in (source.survey for source in sources if source.survey is not None and not survey.strata):
        if given.replicate_weights or given.strata or (given.cluster and not given.cluster_is_default):
            design = {each.name: getattr(given, each.name) for each in fields(Survey)}
            survey = replace(Survey(**design), weights=survey.weights or given.weights)
            if survey.cluster in compared:
                return replace(survey, cluster=None, cluster_within=None, cluster_is_default=False)
            note("The errors of effects allow for the sampling design of the diagnosis.")
            return survey
    names = cluster_candidates(map(str, known_columns(corpus, sources)))
    if not names:
        return survey
    observed = [name for name in terms if not any(each.mastery and name in each.table for each in sources)]
    table = join(corpus, sources, [], optional=[*names, *observed, *filter(None, [survey.strata])]).table
    table = table.drop(columns=[name for name in names if table[name].groupby(level=0).nunique().max() > 1])
    return survey.with_default_cluster(table[~table.index.duplicated()], compared=[*compared, *observed])


def _attributes_among(variables: Iterable[str], joined: Joined) -> tuple[str, ...]:
    return tuple(name for name in variables if joined.mastery and name in joined.mastery.attributes)


def _check_attributes(design: Design, attributes: Iterable[str], is_complete: bool) -> None:
    for term in design.terms:
        among = [factor for factor in term if factor.variable in attributes]
        if changed := [factor.variable for factor in among if factor.kind != "number"]:
            raise InputError(f"Mastery of {listing(changed)} is 0 or 1: write its plain name in the formula.")
        if len(among) > 1 and not is_complete:
            raise InputError(
                f"The interaction of {listing(factor.variable for factor in among)} needs their joint probabilities, "
                f"which a table of profiles lacks. Name the folder that fit-lcdm wrote with {option('mastery')}."
            )


def _check_clusters(column: pd.Series) -> None:
    if column.nunique() < 2:
        raise InputError(f'Column "{column.name}" has one value only, and errors need two clusters or more.')
    if (split := column.groupby(level=0).nunique() > 1).any():
        raise InputError(f'Column "{column.name}" puts {listing(split.index[split])} in several clusters. Choose one.')
