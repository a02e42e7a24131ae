"""The fitted model without its students: all that is needed to score a text."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mixdiag.core.parallel import single_threaded_blas
from mixdiag.core.saving import saved
from mixdiag.features import Corpus, Vocabulary
from mixdiag.topics.covariates.joining import column_of, known_columns, with_ids
from mixdiag.topics.covariates.prevalence import Prevalence
from mixdiag.topics.covariates.sources import Source
from mixdiag.topics.estimation.content import Content
from mixdiag.topics.estimation.inference import Posterior, infer


@dataclass(frozen=True, kw_only=True, eq=False)
class Scores:
    """The topic proportions of a corpus's documents.

    Attributes
    ----------
    corpus : Corpus
        The documents, and in its `excluded` the texts that have no proportions.
    proportions : ndarray of shape (documents, topics)
    used_covariates : ndarray of bool
        Whether covariates entered each document's proportions, as they do only on request.
    prompt : str or None
        The column beside the texts that says what each one answers.
    """

    corpus: Corpus
    proportions: np.ndarray
    used_covariates: np.ndarray
    prompt: str | None = None

    def table(self) -> pd.DataFrame:
        """`topic_1`, `topic_2`, ... by id."""
        columns = [f"topic_{number}" for number in range(1, self.proportions.shape[1] + 1)]
        return pd.DataFrame(self.proportions, index=self.corpus.ids, columns=columns)

    @property
    def answers(self) -> dict[str, np.ndarray]:
        """The columns that say which answer each document is: `text_number`, its row in the input, and `prompt`."""
        columns = {"text_number": self.corpus.positions + 1}
        if self.prompt in self.corpus.extras:
            columns["prompt"] = self.corpus.extras[self.prompt].to_numpy()
        return columns

    def with_answers(self, table: pd.DataFrame) -> pd.DataFrame:
        """A `table` of the documents, by id, as it is written: with `answers` too where the id does not say enough."""
        read = self.corpus.ids if self.corpus.non_answers is None else self.corpus.non_answers.index
        if read.has_duplicates or len(self.answers) > 1:
            table = table.drop(columns=list(self.answers), errors="ignore")
            table = table.assign(**self.answers)[[*self.answers, *table]]
        return table.reset_index(allow_duplicates=True)

    def student_tables(self) -> dict[str, pd.DataFrame]:
        """`proportions`, `documents` (the same rows), `excluded`, and `corrections` of spelling."""
        corpus = self.corpus
        about = {
            **self.answers,
            "words": corpus.counts.sum(axis=1),
            "topic": self.proportions.argmax(axis=1) + 1,
            "used_covariates": self.used_covariates,
        }
        if corpus.unknown_share is not None:
            about["unknown_share"] = corpus.unknown_share
        tables = {
            "proportions": self.with_answers(self.table()),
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
    marginal_mean: np.ndarray  # the prior of a document that is judged by its text alone
    marginal_sigma: np.ndarray
    content: Content | None
    prompt: str | None = None  # the column that was held fixed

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

    def from_text(self, corpus: Corpus) -> Posterior:
        """The posterior of documents of which nothing is known but their words."""
        return infer(corpus.counts, self.topic_words, self.marginal_mean, self.marginal_sigma)

    def score(self, corpus: Corpus, sources: Sequence[Source] = (), *, use_background: bool = False) -> Scores:
        """Score a corpus that is counted in this vocabulary: by its texts alone, unless `use_background`."""
        corpus = with_ids(corpus, sources)
        design = np.full((len(corpus), len(self.gamma)), np.nan)
        cells = np.full(len(corpus), -1)
        known_names = set(known_columns(corpus, sources)) if use_background else set()
        if use_background and self.prevalence.variables:
            design = self.prevalence.matrix_for(corpus, sources)
        if self.content and self.content.groups.variable in known_names:
            cells = self.content.groups.cells(column_of(corpus, sources, self.content.groups.variable))
        known = ~np.isnan(design).any(axis=1)
        proportions = np.empty((len(corpus), len(self.topic_words)))
        priors = (known, design[known] @ self.gamma, self.sigma), (~known, self.marginal_mean, self.marginal_sigma)
        with single_threaded_blas():
            for rows, means, sigma in priors:
                proportions[rows] = self.posterior(corpus.take(rows), cells[rows], means, sigma).proportions
        return Scores(corpus=corpus, proportions=proportions, used_covariates=known | (cells >= 0), prompt=self.prompt)
