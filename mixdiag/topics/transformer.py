"""A topic model as a step of a scikit-learn `Pipeline`."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Self, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from mixdiag.core.errors import InputError
from mixdiag.core.results import DEFAULT_SEED
from mixdiag.data import Texts
from mixdiag.features import Analyzer, Corpus
from mixdiag.topics.estimation.inference import infer, to_proportions
from mixdiag.topics.model import STM

Documents: TypeAlias = Iterable[str] | np.ndarray | pd.DataFrame | sparse.sparray | sparse.spmatrix


class STMTransformer(TransformerMixin, BaseEstimator):
    """Turn texts, or a vectorizer's counts, into topic proportions. The target never enters them.

    Every document gets a row. One without a known word gets the proportions of the prior.

    Parameters
    ----------
    n_topics : int, str or iterable of int, optional
        As in `STM`. By default the number is chosen from 2 to 20.
    analyzer : Analyzer, optional
        How texts become words.
    seed : int, default 0
        For the starts.

    Attributes
    ----------
    result_ : STMResult
        The fitted topics. The words of counts are the numbers of their columns.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.pipeline import make_pipeline
    >>> texts = ["turtles nest on the dark beach", "the bank lends money to the factory"] * 30
    >>> pipeline = make_pipeline(STMTransformer(2), LogisticRegression()).fit(texts, ["nature", "trade"] * 30)
    >>> pipeline.predict(["A turtle on a beach"]).tolist()
    ['nature']
    """

    def __init__(
        self,
        n_topics: int | str | Iterable[int] | None = None,
        *,
        analyzer: Analyzer | None = None,
        seed: int = DEFAULT_SEED,
    ) -> None:
        self.n_topics = n_topics
        self.analyzer = analyzer
        self.seed = seed

    def fit(self, X: Documents, y: object = None) -> Self:
        """Learn the topics.

        Parameters
        ----------
        X : texts, or counts of shape (documents, words)
            Each is taken as another student's.
        y : ignored
        """
        documents = _read(X)
        if isinstance(documents, Texts):
            corpus = Corpus.from_texts(documents, analyzer=self.analyzer)
        else:
            corpus = Corpus.from_counts(documents, map(str, range(documents.shape[1])))
        self.result_ = STM(self.n_topics, seed=self.seed).fit(corpus)
        return self

    def transform(self, X: Documents) -> np.ndarray:
        """The proportions, of shape (documents, topics).

        Parameters
        ----------
        X : texts, or counts of shape (documents, words)
            In the form that `fit` was given.
        """
        check_is_fitted(self)
        model = self.result_.model
        documents = _read(X)
        if isinstance(documents, Texts):
            model.vocabulary.text_analyzer()  # refuses a model of counts
            proportions = np.tile(to_proportions(model.marginal_mean), (len(documents.texts), 1))
            with suppress(InputError):  # no text has a known word
                corpus = model.vocabulary.count(documents)
                proportions[corpus.positions] = model.score(corpus).proportions
            return proportions
        counts = documents[:, [int(word) for word in model.vocabulary.words]]
        return infer(counts, model.topic_words, model.marginal_mean, model.marginal_sigma).proportions

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """`topic_1`, `topic_2`, ...

        Parameters
        ----------
        input_features : ignored
        """
        return np.array([f"topic_{number}" for number in range(1, self.result_.n_topics + 1)], object)


def _read(documents: Documents) -> Texts | sparse.csr_array:
    shape: tuple[int, ...] = getattr(documents, "shape", ())
    if len(shape) == 2 and shape[1] > 1:
        return sparse.csr_array(documents)
    texts = pd.Series(np.ravel(np.array(documents, object)), dtype="str").fillna("")
    texts.index = pd.RangeIndex(1, len(texts) + 1, name="id").astype("str")
    return Texts(texts=texts, extras=pd.DataFrame(index=texts.index), source="the texts")
