"""A fitted structural topic model."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, listing, warn
from mixdiag.core.progress import note
from mixdiag.core.results import Result, students_needed
from mixdiag.core.saving import confidential, saved
from mixdiag.data import Layout
from mixdiag.features import Corpus
from mixdiag.topics.effects import EffectAnalysis, Effects
from mixdiag.topics.estimation.fitting import SAME_TOPIC, Estimation
from mixdiag.topics.estimation.matching import agreement
from mixdiag.topics.parameters import Scores, TopicModel
from mixdiag.topics.reporting import usage
from mixdiag.topics.reporting.findings import Findings
from mixdiag.topics.reporting.labels import RANKINGS, top_columns, word_scores
from mixdiag.topics.reporting.naming import Names, checked_topic, renamed, with_names
from mixdiag.topics.reporting.summaries import summarize

if TYPE_CHECKING:
    from mixdiag.features import Borrowing

_LISTED_WORDS = 15
_SUMMARY_WORDS = 8
_TYPICAL_ESSAYS = 3
_GENSIM_MEASURES = ("c_v", "c_npmi", "c_uci", "u_mass")


@saved("topics.result")
@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class STMResult(Result):
    """Topics, numbered from 1 and from the largest down; their use; and the effects of covariates on it."""

    kind: ClassVar[str] = "stm"
    saved_properties: ClassVar[tuple[str, ...]] = ("inference",)

    model: TopicModel
    findings: Findings
    names: tuple[str, ...]  # empty where the user has given none
    estimation: Estimation | None = confidential()
    borrowing: "Borrowing | None" = confidential()

    def __repr__(self) -> str:
        return f"STMResult({self.n_topics} topics, {self.findings.facts['n_documents']:,} documents)"

    @property
    def n_topics(self) -> int:
        return len(self.names)

    @property
    def corpus(self) -> Corpus:
        """The documents that were analysed."""
        return students_needed(self.estimation, "corpus").covariates.corpus

    @property
    def proportions(self) -> pd.DataFrame:
        """Each document's use of each topic, by id."""
        return students_needed(self.estimation, "proportions").scores.table()

    @property
    def topic_words(self) -> pd.DataFrame:
        """Topics x words: the probabilities."""
        numbers = pd.RangeIndex(1, self.n_topics + 1, name="topic")
        return pd.DataFrame(self.model.topic_words, index=numbers, columns=list(self.model.vocabulary.words), copy=True)

    @property
    def search(self) -> pd.DataFrame:
        """The measures of each candidate number of topics."""
        if "search" not in self.findings.tables:
            raise InputError('The number of topics was given, so there was no search. Fit STM("2-20") for one.')
        return self.findings.tables["search"].copy()

    def named(self, names: Names) -> "STMResult":
        """The same fit with names for its topics: `{1: "Copying"}`, or a list. Nothing is fitted again."""
        named = copy.copy(self)  # unlike `replace`, this keeps what has been worked out
        object.__setattr__(named, "names", renamed(self.names, names))
        return named

    def top_words(self, by: str = "probability", n: int = 10) -> pd.DataFrame:
        """Ranks x topics: the top words by `probability`, `frex`, `lift` or `score`."""
        words = self._top_words(by, n)
        columns = [name or f"topic_{number}" for number, name in enumerate(self.names, start=1)]
        return pd.DataFrame(words.T, index=pd.RangeIndex(1, words.shape[1] + 1, name="rank"), columns=columns)

    def typical_essays(self, topic: int | str | None = None, n: int = _TYPICAL_ESSAYS) -> pd.DataFrame:
        """By id, the `n` essays that use a topic most (or each topic), with its top words marked."""
        scores, words = students_needed(self.estimation, "essays").scores, self._top_words("probability", _LISTED_WORDS)
        topics = range(1, self.n_topics + 1) if topic is None else [checked_topic(topic, self.names)]
        essays = usage.typical_essays(scores, {each: list(words[each - 1]) for each in topics}, _at_least_one(n))
        return with_names(essays, self.names)

    def essay(self, student: str, topic: int | str) -> str:
        """A student's text, with the topic's top words in `**`. Several answers are set apart by blank lines."""
        corpus, words = self.corpus, self._top_words("probability", _LISTED_WORDS)[checked_topic(topic, self.names) - 1]
        if corpus.texts is None or str(student) not in corpus.ids:
            raise InputError(f'No text of "{student}" was analysed. Some ids are {listing(corpus.ids, 3)}.')
        texts = corpus.texts[corpus.ids == str(student)]
        return "\n\n".join(usage.marked(corpus.vocabulary.mark(text, words))["marked"] for text in texts)

    def score(self, texts: Any, covariates: Any = None, *, layout: Layout | None = None) -> Scores:
        """As `transform`, but with the corpus too: who was left out, and the shares of unknown words."""
        corpus = self.model.vocabulary.count(texts, layout)
        scores = self.model.score(corpus, covariates)
        warn(*corpus.cautions)
        if self.model.variables and (without := int((~scores.used_covariates).sum())):
            note(f"{without:,} of {len(corpus):,} texts were scored without {listing(self.model.variables)}.")
        return scores

    def transform(self, texts: Any, covariates: Any = None, *, layout: Layout | None = None) -> pd.DataFrame:
        """The topic proportions of new texts, by id. Covariates are used if given, and are not needed."""
        scores = self.score(texts, covariates, layout=layout)
        if len(left_out := scores.corpus.excluded):
            warn(f"Texts with no word that the model knows have no row: {listing(left_out.iloc[:, 0])}.")
        return scores.table()

    def to_gensim(self, n: int = 10) -> dict[str, Any]:
        """The arguments of gensim's `CoherenceModel`: `CoherenceModel(**result.to_gensim(), coherence="c_v")`."""
        bags, dictionary = self.corpus.to_gensim()
        texts = None if self.corpus.texts is None else self.corpus.token_lists()
        topics = self._top_words("probability", n).tolist()
        return {"topics": topics, "corpus": bags, "dictionary": dictionary, "texts": texts, "topn": n, "processes": 1}

    def coherence(self, measure: str = "c_v", n: int = 10) -> pd.Series:
        """Each topic's coherence by one of gensim's measures: `c_v`, `c_npmi`, `c_uci` or `u_mass`."""
        from gensim.models import CoherenceModel

        if measure not in (offered := _GENSIM_MEASURES if self.corpus.texts is not None else ("u_mass",)):
            raise InputError(f'There is no coherence "{measure}" for this corpus. Choose from {listing(offered)}.')
        values = CoherenceModel(**self.to_gensim(n), coherence=measure).get_coherence_per_topic()
        return pd.Series(values, index=self.topic_words.index, name=measure)

    @cached_property
    def inference(self) -> Effects:
        """The effects of the covariates, worked out on first use."""
        analysis = self._analysis
        effects = analysis.effects(None if self.borrowing is None else self.borrowing.essays.drop(columns="words"))
        if analysis.covariates.prevalence.variables:
            unlike = np.flatnonzero(agreement(self.model.topic_words, analysis.from_texts.topic_words) < SAME_TOPIC) + 1
            caution = (
                f"Corrected effects belong to the topics that the texts give without covariates, and none of those is "
                f"like topic {', '.join(map(str, unlike))}. Fit without --joint and --content to read the effects."
            )
            effects = replace(effects, cautions=(*effects.cautions, caution)) if len(unlike) else effects
        warn(*effects.cautions)
        return effects

    def effects(self, topic: int | str | None = None) -> pd.DataFrame:
        """The effect of each term on each topic's proportion, or on one topic's: corrected, and naive."""
        return with_names(self.inference.table(None if topic is None else checked_topic(topic, self.names)), self.names)

    def contrast(self, first: Mapping[str, Any], second: Mapping[str, Any]) -> pd.DataFrame:
        """Topic use at the covariate values `first`, less that at `second`."""
        return with_names(self.inference.contrast(first, second), self.names)

    def expected(self, *settings: Mapping[str, Any]) -> pd.DataFrame:
        """Mean topic use at each setting of the covariates."""
        return with_names(self.inference.expected(*settings), self.names)

    def by_profile(self) -> pd.DataFrame:
        """Mean topic use in each mastery profile."""
        return with_names(self.inference.by_profile(), self.names)

    @property
    def joint_tests(self) -> pd.DataFrame:
        """For each variable, one test of its effects on all topics."""
        return self.inference.joint_tests

    def permutation_test(self, permutations: int = 999) -> pd.DataFrame:
        """Test each corrected effect against its values when the essays are handed to other students."""
        return with_names(self._analysis.permutation_test(permutations), self.names)

    def summary(self) -> str:
        return summarize(self.findings.facts, self.tables(), self.inference.summary())

    def facts(self) -> dict[str, Any]:
        cautions = [*self.findings.cautions, *self.inference.cautions]
        return {**self.findings.facts, "topic_names": list(self.names), **self.inference.facts(), "cautions": cautions}

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {"topics": self._word_table, **self.findings.tables, **self.inference.tables()}
        first = self._word_table[self._word_table["rank"] <= _SUMMARY_WORDS]
        lists = first.groupby(["ranking", "topic"])["word"].agg(", ".join)
        words = {"words": lists["probability"].to_numpy(), "frex_words": lists["frex"].to_numpy()}
        tables["topic_summary"] = tables["topic_summary"].assign(**words)
        return {name: with_names(table, self.names) for name, table in tables.items()}

    def student_tables(self) -> dict[str, pd.DataFrame]:
        if self.estimation is None:
            return {}
        tables = self.estimation.scores.student_tables()
        tables["typical_essays"] = self.typical_essays().reset_index(allow_duplicates=True)
        if self.borrowing is not None:
            tables["borrowing"] = self.borrowing.essays.reset_index()
        return {name: with_names(table, self.names) for name, table in tables.items()}

    @cached_property
    def _analysis(self) -> EffectAnalysis:
        estimation = students_needed(self.estimation, "essays to permute")
        return EffectAnalysis(
            covariates=estimation.covariates,
            state=estimation.outcome[1].state,
            from_texts=estimation.from_texts,
            smoothing=estimation.smoothing,
            joint=estimation.joint,
            seed=estimation.seed,
        )

    @cached_property
    def _word_table(self) -> pd.DataFrame:
        model, parts = self.model, []
        for ranking in RANKINGS:
            scores = word_scores(model.topic_words, model.word_totals, ranking)
            columns = top_columns(scores, _LISTED_WORDS)
            topics, ranks = np.indices(columns.shape).reshape(2, -1)
            part = {"topic": topics + 1, "ranking": ranking, "rank": ranks + 1, "word": self._words(columns.ravel())}
            cells = topics, columns.ravel()
            parts.append(pd.DataFrame({**part, "value": scores[cells], "probability": model.topic_words[cells]}))
        return pd.concat(parts).sort_values("topic", kind="stable").reset_index(drop=True)

    def _top_words(self, by: str, n: int) -> np.ndarray:
        scores = word_scores(self.model.topic_words, self.model.word_totals, by)
        return self._words(top_columns(scores, _at_least_one(n)))

    def _words(self, columns: np.ndarray) -> np.ndarray:
        return np.array(self.model.vocabulary.words, dtype=object)[columns]


def _at_least_one(n: int) -> int:
    if n < 1:
        raise InputError(f"n is {n}, but it must be 1 or more.")
    return n
