"""The structural topic model against topica. Both are fitted to the same words, and scored on the same others.

Each time runs from counts and a design matrix to topics, coefficients and proportions. Stability and effects are
worked out on first use, and topica's fit has neither. `--starts 1` is our quickest fit: one block of eight starts.
"""

import warnings
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy import sparse

import mixdiag as md
from mixdiag.topics.reporting.quality import with_entries, word_probabilities
from tests.benchmarks.harness import DATA, Case, Run, timed

CORPORA = {
    "asap 3": ("asap/set3.csv", ["score"]),
    "asap 4": ("asap/set4.csv", ["score"]),
    "classe_egypt": ("classe_egypt/texts.csv", ["content", "wording"]),
    "classe_jungle": ("classe_jungle/texts.csv", ["content", "wording"]),
}
HELD_OUT_SHARE = 0.2


@dataclass(frozen=True)
class Split:
    """A corpus with a fifth of each essay's words set aside."""

    training: sparse.csr_array
    test: sparse.csr_array
    covariates: pd.DataFrame

    @property
    def words(self):
        return [f"w{column:06}" for column in range(self.training.shape[1])]

    def score(self, proportions, topic_words):
        """The mean log probability of a held-out word."""
        return float(self.test.data @ np.log(word_probabilities(self.test, proportions, topic_words)) / self.test.sum())


@cache
def split(name):
    file, columns = CORPORA[name]
    corpus = md.Corpus.from_texts(DATA / file)
    test = with_entries(corpus.counts, np.random.default_rng(0).binomial(corpus.counts.data, HELD_OUT_SHARE))
    training = corpus.counts - test
    rows = np.flatnonzero(training.sum(axis=1))
    words = np.flatnonzero(training.sum(axis=0))
    covariates = corpus.extras[columns].iloc[rows].astype(float)
    return Split(training[rows][:, words], test[rows][:, words], covariates)


def ours(name, n_topics, **options):
    parts = split(name)
    corpus = md.Corpus.from_counts(parts.training, parts.words, ids=parts.covariates.index)
    with warnings.catch_warnings(action="ignore", category=md.MixdiagWarning):
        result = md.STM(n_topics, **options).fit(corpus, parts.covariates)
    return Run(result.estimation.outcome.seconds, parts.score(result.proportions.to_numpy(), result.model.topic_words))


def theirs(name, n_topics):
    import topica

    parts = split(name)
    tokens = np.repeat(np.array(parts.words)[parts.training.indices], parts.training.data)
    documents = [document.tolist() for document in np.split(tokens, parts.training.sum(axis=1).cumsum()[:-1])]
    corpus = topica.Corpus.from_documents(documents)
    model = topica.STM(n_topics)
    return timed(
        lambda: model.fit(corpus, prevalence=parts.covariates.to_numpy()),
        lambda _: parts.score(model.doc_topic, model.topic_word[:, np.argsort(model.vocabulary)]),
    )


def cases():
    for work, options in {"defaults": {}, "--starts 1": {"starts": 1}}.items():
        for name in CORPORA:
            for n_topics in (4, 10, 20):
                peers = {"topica": partial(theirs, name, n_topics)}
                yield Case(f"STM, {work}, {name}, K = {n_topics}", partial(ours, name, n_topics, **options), peers)
