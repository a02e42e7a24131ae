"""From a corpus and its covariates to a fitted model, in two steps or jointly."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from time import perf_counter

import numpy as np
import pandas as pd

from mixdiag.core.parallel import single_threaded_blas
from mixdiag.topics.covariates.prevalence import Covariates
from mixdiag.topics.estimation.content import Groups, fit_content
from mixdiag.topics.estimation.counts import Sorted
from mixdiag.topics.estimation.em import ROUGH_TOLERANCE, Fit, fit_em
from mixdiag.topics.estimation.inference import Posterior, State
from mixdiag.topics.estimation.matching import match_topics
from mixdiag.topics.estimation.mixtures import RUNS
from mixdiag.topics.estimation.search import TopicSearch
from mixdiag.topics.estimation.starts import Topics, fit_topics, recurrence
from mixdiag.topics.parameters import Scores, TopicModel


@dataclass(frozen=True)
class Outcome:
    """A finished fit."""

    model: TopicModel
    fit: Fit  # its modes have the covariates in their prior
    from_text: Posterior  # each document by its words alone
    seconds: float


@dataclass(frozen=True, kw_only=True, eq=False)
class Estimation:
    """The steps of one fit; each is worked out when first needed. It holds students' data."""

    covariates: Covariates
    ordered: Sorted
    n_topics: int
    search: TopicSearch | None
    starts: int
    resamples: int
    tol: float | None
    smoothing: float
    max_iterations: int
    joint: bool  # and there are covariates
    seed: int
    groups: Groups | None
    cells: np.ndarray  # each document's, among `groups`
    rubric: pd.Series | None  # each document's score
    began: float  # on the clock of `perf_counter`

    def chosen_by(self, search: TopicSearch) -> "Estimation":
        """The same steps, with the `search` as it ended."""
        chosen = copy.copy(self)  # unlike `replace`, this keeps what has been worked out
        object.__setattr__(chosen, "search", search)
        return chosen

    @cached_property
    def topics(self) -> Topics:
        """The topics, on the sorted counts."""
        return self._fit_topics(self.covariates.matrix[self.ordered.rows] if self.joint else None)

    @cached_property
    def from_texts(self) -> State:
        """The topics as learned without covariates, numbered as the reported ones are."""
        state = self.topics.fit.state
        if self.joint:
            alone = self._fit_topics(None).fit.state
            state = alone.reorder(match_topics(state.topic_words, alone.topic_words))
        return self.ordered.restore(state)

    @cached_property
    def outcome(self) -> Outcome:
        corpus = self.covariates.corpus
        design = self.covariates.matrix
        counts = corpus.counts
        fit = replace(self.topics.fit, state=self.ordered.restore(self.topics.fit.state))
        shaping = design if self.joint else design[:, :1]
        content = None
        if self.groups is not None:
            clusters = self.covariates.clusters
            content, state, ended = fit_content(
                counts, fit.state, self.groups, self.cells, clusters, shaping, self.smoothing
            )
            counts = content.spread(counts, self.cells)
            fit = Fit(state, fit.iterations, fit.converged and ended)
        means = shaping @ fit.state.gamma
        centred = means - means.mean(axis=0)
        marginal_sigma = fit.state.sigma + centred.T @ centred / len(means)
        if shaping.shape != design.shape:
            tol = min(self.topics.tol, ROUGH_TOLERANCE)
            held = fit_em(counts, fit.state, design, tol=tol, freeze_words=True, max_iterations=self.max_iterations)
            fit = Fit(held.state, fit.iterations + held.iterations, fit.converged and held.converged)
        model = TopicModel(
            vocabulary=corpus.vocabulary,
            word_totals=corpus.counts.sum(axis=0),
            topic_words=fit.state.topic_words if content is None else content.pooled,
            prevalence=self.covariates.prevalence,
            gamma=fit.state.gamma,
            sigma=fit.state.sigma,
            marginal_mean=means.mean(axis=0),
            marginal_sigma=marginal_sigma,
            content=content,
            prompt=self.covariates.request.prompt,
        )
        # A posterior can have two peaks. Starting afresh finds the one that scoring the same text later will find.
        from_text = model.from_text(corpus)
        fit = replace(fit, state=replace(fit.state, topic_words=model.topic_words))
        return Outcome(model, fit, from_text, perf_counter() - self.began)

    @cached_property
    def scores(self) -> Scores:
        """The reported proportions."""
        return Scores(
            corpus=self.covariates.corpus,
            proportions=self.outcome.from_text.proportions,
            used_covariates=np.zeros(len(self.cells), bool),
            prompt=self.covariates.request.prompt,
        )

    @cached_property
    def posterior(self) -> Posterior:
        """Each document under the whole model, with its covariates and group."""
        model = self.outcome.model
        if not model.variables:
            return self.outcome.from_text
        return model.posterior(self.covariates.corpus, self.cells, self.covariates.matrix @ model.gamma, model.sigma)

    @cached_property
    def stability(self) -> np.ndarray:
        """Each topic's lowest correlation with its match in the resamples; NaN without any, and for noise."""
        if not self.resamples or self.is_noise:
            return np.full(self.n_topics, np.nan)
        rows = self.ordered.rows
        refit = partial(
            fit_topics, starts=RUNS, tol=self.tol, smoothing=self.smoothing, max_iterations=self.max_iterations
        )
        students = pd.factorize(self.covariates.corpus.ids[rows])[0]
        rival = self.search.runner_up if self.search else None
        numbers = np.resize([self.n_topics, rival or self.n_topics], self.resamples).tolist()
        rng = np.random.default_rng([self.seed, 2])
        with single_threaded_blas():
            found = recurrence(self.ordered.counts, self.scores.proportions[rows], students, refit, numbers, rng)
        return found.min(axis=0)

    @property
    def is_noise(self) -> bool:
        """Whether the topics predict held-out words no better than plain word frequencies."""
        return not self.topics.starts.held_out > self.topics.starts.held_out_one_topic

    def _fit_topics(self, design: np.ndarray | None) -> Topics:
        return fit_topics(
            self.ordered.counts,
            self.n_topics,
            np.random.default_rng(self.seed),
            design,
            starts=self.starts,
            tol=self.tol,
            smoothing=self.smoothing,
            max_iterations=self.max_iterations,
        )
