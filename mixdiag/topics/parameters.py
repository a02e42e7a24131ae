"""The fitted model without its students: all that is needed to score a text."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mixdiag.core.parallel import single_threaded_blas
from mixdiag.core.saving import saved
from mixdiag.features import Corpus, Vocabulary
from mixdiag.topics.covariates.columns import column_of
from mixdiag.topics.covariates.prevalence import Prevalence, gather_covariates
from mixdiag.topics.covariates.sources import as_sources
from mixdiag.topics.estimation.content import Content
from mixdiag.topics.estimation.inference import Posterior, infer


@dataclass(frozen=True, kw_only=True, eq=False)
class Scores:
    """The topic proportions of a corpus's documents."""

    corpus: Corpus
    proportions: np.ndarray  # (documents, K)
    used_covariates: np.ndarray  # (documents,)

    def table(self) -> pd.DataFrame:
        """`topic_1`, `topic_2`, ... by id."""
        columns = [f"topic_{number}" for number in range(1, self.proportions.shape[1] + 1)]
        return pd.DataFrame(self.proportions, index=self.corpus.ids, columns=columns)

    def student_tables(self) -> dict[str, pd.DataFrame]:
        """`proportions`, `documents` (the same rows), `excluded`, and `corrections` of spelling."""
        corpus = self.corpus
        about = {
            "text_number": corpus.positions + 1,
            "words": corpus.counts.sum(axis=1),
            "topic": self.proportions.argmax(axis=1) + 1,
            "used_covariates": self.used_covariates,
        }
        if corpus.unknown_share is not None:
            about["unknown_share"] = corpus.unknown_share
        tables = {
            "proportions": self.table().reset_index(),
            "documents": pd.DataFrame(about, index=corpus.ids).reset_index(allow_duplicates=True),
            "excluded": corpus.excluded,
        }
        return tables if corpus.corrections is None else tables | {"corrections": corpus.corrections}


@saved("topics.model")
@dataclass(frozen=True, kw_only=True, eq=False)
class TopicModel:
    """Parameters of a model with K topics. Log odds are taken against the last topic."""

    vocabulary: Vocabulary
    word_totals: np.ndarray  # (words,), in the texts that it was fitted to
    topic_words: np.ndarray  # (K, words); with a content covariate, of all groups together
    prevalence: Prevalence
    gamma: np.ndarray  # (design columns, K - 1)
    sigma: np.ndarray  # (K - 1, K - 1)
    marginal_mean: np.ndarray  # the prior of a document whose covariates are unknown
    marginal_sigma: np.ndarray
    content: Content | None

    @property
    def variables(self) -> list[str]:
        """The covariates that the model can use."""
        grouping = [self.content.groups.variable] if self.content else []
        return list(dict.fromkeys([*self.prevalence.variables, *grouping]))

    def posterior(self, corpus: Corpus, cells: np.ndarray, means: np.ndarray, sigma: np.ndarray) -> Posterior:
        """The posterior of documents in these `cells` of the content covariate, under the given prior."""
        if self.content is None:
            return infer(corpus.counts, self.topic_words, means, sigma)
        return infer(self.content.spread(corpus.counts, cells), self.content.words_of_cells(), means, sigma)

    def score(self, corpus: Corpus, covariates: Any = None) -> Scores:
        """Score a corpus that is counted in this vocabulary, with the covariates that are given or that it holds."""
        if corpus.by_position:  # counts without ids take those of their covariates
            corpus = gather_covariates(corpus, covariates, formula="~ 1").corpus
        design, cells = np.full((len(corpus), len(self.gamma)), np.nan), np.full(len(corpus), -1)
        offered = {name for source in as_sources(covariates) for name in source.table}
        if self.prevalence.variables and (offered or set(self.prevalence.variables) <= set(corpus.extras)):
            design = self.prevalence.matrix_for(corpus, covariates)
        if self.content and (name := self.content.groups.variable) in {*offered, *corpus.extras}:
            cells = self.content.groups.cells(column_of(corpus, covariates, name))
        known = ~np.isnan(design).any(axis=1)
        proportions = np.empty((len(corpus), len(self.topic_words)))
        priors = (known, design[known] @ self.gamma, self.sigma), (~known, self.marginal_mean, self.marginal_sigma)
        with single_threaded_blas():
            for rows, means, sigma in priors:
                proportions[rows] = self.posterior(corpus.take(rows), cells[rows], means, sigma).proportions
        used = (known | (not self.prevalence.variables)) & ((cells >= 0) | (self.content is None))
        return Scores(corpus=corpus, proportions=proportions, used_covariates=used & bool(self.variables))
