"""From a corpus and its covariates to a fitted model, in two steps or jointly."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from mixdiag.topics.covariates.prevalence import Covariates
from mixdiag.topics.estimation.content import Groups, fit_content
from mixdiag.topics.estimation.counts import Sorted
from mixdiag.topics.estimation.em import Fit, fit_em
from mixdiag.topics.estimation.inference import State
from mixdiag.topics.estimation.matching import agreement, match_topics
from mixdiag.topics.estimation.starts import BestFit, fit_topics
from mixdiag.topics.parameters import Scores, TopicModel

SAME_TOPIC = 0.7
"""The agreement from which two fits count as having found the same topic."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Estimation:
    """The steps of one fit; each is worked out when first needed. It holds students' data."""

    covariates: Covariates
    ordered: Sorted
    n_topics: int
    starts: int
    tol: float
    smoothing: float
    max_iterations: int
    joint: bool  # and there are covariates
    seed: int
    groups: Groups | None
    cells: np.ndarray  # each document's, among `groups`

    @cached_property
    def topics(self) -> BestFit:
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
    def outcome(self) -> tuple[TopicModel, Fit]:
        """The model, and the fit of its documents."""
        corpus, design, fit = self.covariates.corpus, self.covariates.matrix, self.topics.fit
        counts, state, content, converged = corpus.counts, self.ordered.restore(fit.state), None, fit.converged
        if self.groups is not None:
            shaping = design if self.joint else design[:, :1]
            clusters = self.covariates.clusters
            content, state, ended = fit_content(
                counts, state, self.groups, self.cells, clusters, shaping, self.smoothing
            )
            counts, converged = content.spread(counts, self.cells), converged and ended
        iterations = fit.iterations
        if design.shape[1] > 1 and not self.joint:
            fit = fit_em(counts, state, design, tol=self.tol, freeze_words=True, max_iterations=self.max_iterations)
            state, iterations, converged = fit.state, iterations + fit.iterations, converged and fit.converged
        means = design @ state.gamma
        centred = means - means.mean(axis=0)
        model = TopicModel(
            vocabulary=corpus.vocabulary,
            word_totals=corpus.counts.sum(axis=0),
            topic_words=state.topic_words if content is None else content.pooled,
            prevalence=self.covariates.prevalence,
            gamma=state.gamma,
            sigma=state.sigma,
            marginal_mean=means.mean(axis=0),
            marginal_sigma=state.sigma + centred.T @ centred / len(means),
            content=content,
        )
        # A posterior can have two peaks. Starting afresh finds the one that scoring the same text later will find.
        posterior = model.posterior(corpus, self.cells, means, state.sigma)
        state = replace(state, topic_words=model.topic_words, eta=posterior.eta)
        return model, Fit(state, float(posterior.bounds.sum()), iterations, converged, posterior.repaired)

    @cached_property
    def scores(self) -> Scores:
        model, fit = self.outcome
        used = np.full(len(self.cells), bool(model.variables))
        return Scores(corpus=self.covariates.corpus, proportions=fit.state.proportions, used_covariates=used)

    def start_agreements(self) -> np.ndarray:
        """(starts, K): how like each final topic its partner in each start was."""
        final = self.topics.fit.state.topic_words
        return np.array([agreement(final, trial.state.topic_words) for trial in self.topics.trials])

    def start_table(self) -> pd.DataFrame:
        """Each start as it stood when the best was chosen."""
        trials, agreements = self.topics.trials, self.start_agreements()
        bounds = np.array([trial.bound for trial in trials])
        columns = {
            "start": np.arange(1, len(trials) + 1),
            "bound": bounds,
            "iterations": [trial.iterations for trial in trials],
            "agreement": agreements.mean(axis=1),
            "topics_found": (agreements >= SAME_TOPIC).sum(axis=1),
            "chosen": np.arange(len(trials)) == bounds.argmax(),
        }
        return pd.DataFrame(columns)

    def _fit_topics(self, design: np.ndarray | None) -> BestFit:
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
