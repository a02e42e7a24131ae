"""A fitted structural topic model."""

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pandas as pd

from mixdiag.core.arguments import as_list, check_whole_number
from mixdiag.core.errors import InputError, listing, option, warn
from mixdiag.core.inputs import TableSource
from mixdiag.core.parallel import single_threaded_blas
from mixdiag.core.privacy import FEWEST_STUDENTS
from mixdiag.core.progress import note
from mixdiag.core.results import Result, students_needed
from mixdiag.core.saving import confidential, saved
from mixdiag.data import Layout, Texts
from mixdiag.features import Corpus
from mixdiag.topics.covariates.sources import CovariateSources, as_sources
from mixdiag.topics.effects import EffectAnalysis, Effects
from mixdiag.topics.effects.results import Setting, withheld
from mixdiag.topics.fitting import Estimation
from mixdiag.topics.parameters import Scores, TopicModel
from mixdiag.topics.reporting import usage
from mixdiag.topics.reporting.facts import TopicFacts
from mixdiag.topics.reporting.findings import Findings, describe, fit_cautions
from mixdiag.topics.reporting.labels import top_columns
from mixdiag.topics.reporting.naming import Names, checked_topic, renamed, with_names
from mixdiag.topics.reporting.summaries import summarize
from mixdiag.topics.reporting.words import LISTED_WORDS, summary_words, top_words, word_table

if TYPE_CHECKING:
    from mixdiag.features import Borrowing

_TYPICAL_ESSAYS = 3
_GENSIM_MEASURES = ("c_v", "c_npmi", "c_uci", "u_mass")
_SOURCES_OF_FINDINGS = ("effects", "topic_use_by_score", "topics_by_profile", "borrowing_by_topic", "content_words")


@saved("topics.result")
@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class STMResult(Result):
    """Topics, numbered from 1 and from the largest down; their use; and the effects of covariates on it.

    Stability and effects are worked out when they are first asked for.

    Attributes
    ----------
    model : TopicModel
        The parameters.
    names : tuple of str
        The topics' names, which are empty where the user has given none.
    estimation : Estimation or None
        The steps of the fit, with the students' data. A saved model has none.
    borrowing : Borrowing or None
        What each essay takes from the sources, if there were any.
    """

    kind: ClassVar[str] = "stm"
    saved_properties: ClassVar[tuple[str, ...]] = ("findings", "inference")

    model: TopicModel
    names: tuple[str, ...]
    estimation: Estimation | None = confidential()
    borrowing: "Borrowing | None" = confidential()

    def __repr__(self) -> str:
        n_documents = len(self.corpus) if self.estimation else self.findings.facts["n_documents"]
        return f"STMResult({self.n_topics} topics, {n_documents:,} documents)"

    @property
    def n_topics(self) -> int:
        """The number of topics."""
        return len(self.names)

    @property
    def corpus(self) -> Corpus:
        """The documents that were analysed."""
        return students_needed(self.estimation, "corpus").covariates.corpus

    @property
    def proportions(self) -> pd.DataFrame:
        """Each document's use of each topic, by id. It comes from the text alone."""
        return students_needed(self.estimation, "proportions").scores.table()

    @property
    def topic_words(self) -> pd.DataFrame:
        """Topics x words: the probabilities."""
        return pd.DataFrame(self.model.topic_words, self._numbers, list(self.model.vocabulary.words), copy=True)

    @property
    def stable(self) -> pd.Series:
        """For each topic, whether it comes back in every resample of the students; blank if there were none."""
        known = self.findings.tables["topic_summary"].get("stable", [pd.NA] * self.n_topics)
        return pd.Series(list(known), self._numbers, "boolean", name="stable")

    @property
    def search(self) -> pd.DataFrame:
        """The measures of each candidate number of topics."""
        if "search" not in self.findings.tables:
            raise InputError('The number of topics was given, so there was no search. Fit STM("2-20") for one.')
        return self.findings.tables["search"].copy()

    def named(self, names: Names) -> "STMResult":
        """The same fit with names for its topics. Nothing is fitted again.

        Parameters
        ----------
        names : mapping or list
            Such as `{1: "Copying"}`, or a name for each topic. An empty name removes one.
        """
        named = copy.copy(self)  # unlike `replace`, this keeps what has been worked out
        object.__setattr__(named, "names", renamed(self.names, names))
        return named

    def top_words(self, by: str = "probability", n: int = 10) -> pd.DataFrame:
        """Ranks x topics: the top words.

        Parameters
        ----------
        by : {"probability", "frex", "lift", "score"}
            The ranking.
        n : int, default 10
            How many words.
        """
        words = top_words(self.model, by, n)
        columns = [name or f"topic_{number}" for number, name in enumerate(self.names, start=1)]
        return pd.DataFrame(words.T, index=pd.RangeIndex(1, words.shape[1] + 1, name="rank"), columns=columns)

    def typical_essays(self, topic: int | str | None = None, n: int = _TYPICAL_ESSAYS) -> pd.DataFrame:
        """By id, the essays that use a topic most, with its top words marked.

        Parameters
        ----------
        topic : int or str, optional
            Its number or name. By default each topic.
        n : int, default 3
            How many essays of a topic.
        """
        check_whole_number("n", n)
        scores = students_needed(self.estimation, "essays").scores
        words = top_words(self.model)
        topics = range(1, self.n_topics + 1) if topic is None else [checked_topic(topic, self.names)]
        return with_names(usage.typical_essays(scores, {each: list(words[each - 1]) for each in topics}, n), self.names)

    def essay(self, student: str, topic: int | str) -> str:
        """A student's text, with the topic's top words in `**`. Several answers are set apart by blank lines.

        Parameters
        ----------
        student : str
            The id.
        topic : int or str
            Its number or name.
        """
        corpus = self.corpus
        words = top_words(self.model)[checked_topic(topic, self.names) - 1]
        if corpus.texts is None or str(student) not in corpus.ids:
            raise InputError(f'No text of "{student}" was analysed. Some ids are {listing(corpus.ids, 3)}.')
        texts = corpus.texts[corpus.ids == str(student)]
        return "\n\n".join(usage.marked(corpus.vocabulary.mark(text, words))["marked"] for text in texts)

    def score(
        self,
        texts: TableSource | Texts | Corpus,
        covariates: CovariateSources = None,
        *,
        use_background: bool = False,
        layout: Layout | None = None,
    ) -> Scores:
        """As `transform`, but with the corpus too: who was left out, and the shares of unknown words.

        Parameters
        ----------
        texts, covariates, use_background, layout
            As in `transform`.
        """
        corpus = self.model.vocabulary.count(texts, layout)
        scores = self.model.score(corpus, as_sources(covariates), use_background=use_background)
        warn(*corpus.cautions)
        if n_drawn := int(scores.used_covariates.sum()):
            note(
                f"As asked, the proportions of {n_drawn:,} of {len(corpus):,} texts are "
                f"drawn toward what {listing(self.model.variables)} predicts."
            )
        elif as_list(covariates) and self.model.variables and not use_background:
            note(f"Proportions come from the texts alone. Covariates enter only with {option('use_background', True)}.")
        return scores

    def transform(
        self,
        texts: TableSource | Texts | Corpus,
        covariates: CovariateSources = None,
        *,
        use_background: bool = False,
        layout: Layout | None = None,
    ) -> pd.DataFrame:
        """The topic proportions of new texts, by id.

        Parameters
        ----------
        texts : path, table or Corpus
            The new essays.
        covariates : diagnosis, table or list of them, optional
            What is known of their writers, for `use_background`.
        use_background : bool, default False
            Draw the proportions toward what the covariates, or columns beside the texts, predict. Such proportions
            must not be set against those covariates.
        layout : Layout, optional
            How to read the file.
        """
        scores = self.score(texts, covariates, use_background=use_background, layout=layout)
        if len(left_out := scores.corpus.excluded):
            warn(f"Texts with no word that the model knows have no row: {listing(left_out.iloc[:, 0])}.")
        return scores.table()

    def to_gensim(self, n: int = 10) -> dict[str, object]:
        """The arguments of gensim's `CoherenceModel`: `CoherenceModel(**result.to_gensim(), coherence="c_v")`.

        Parameters
        ----------
        n : int, default 10
            The top words of each topic.
        """
        bags, dictionary = self.corpus.to_gensim()
        texts = None if self.corpus.texts is None else self.corpus.token_lists()
        topics = top_words(self.model, "probability", n).tolist()
        return {"topics": topics, "corpus": bags, "dictionary": dictionary, "texts": texts, "topn": n, "processes": 1}

    def coherence(self, measure: str = "c_v", n: int = 10) -> pd.Series:
        """Each topic's coherence by one of gensim's measures.

        Parameters
        ----------
        measure : {"c_v", "c_npmi", "c_uci", "u_mass"}
            Ready counts have only the last.
        n : int, default 10
            The top words of each topic.
        """
        if measure not in (offered := _GENSIM_MEASURES if self.corpus.texts is not None else ("u_mass",)):
            raise InputError(f'There is no coherence "{measure}" for this corpus. Choose from {listing(offered)}.')
        arguments = self.to_gensim(n)  # which explains if gensim is not installed
        from gensim.models import CoherenceModel

        values = CoherenceModel(**arguments, coherence=measure).get_coherence_per_topic()
        return pd.Series(values, index=self._numbers, name=measure)

    @cached_property
    def findings(self) -> Findings:
        """The tables and facts of the topics themselves, their stability among them."""
        estimation = students_needed(self.estimation, "findings")
        with single_threaded_blas():
            findings = describe(estimation, self.borrowing)
        warn(*findings.cautions[len(fit_cautions(estimation)) :])
        return findings

    @cached_property
    def inference(self) -> Effects:
        """The effects of the covariates."""
        measures = None if self.borrowing is None else self.borrowing.essays.drop(columns="words")
        effects = self._analysis.effects(measures)
        warn(*effects.cautions)
        return effects

    def effects(self, topic: int | str | None = None) -> pd.DataFrame:
        """The effect of each term on each topic's proportion: corrected, also at equal length, and naive.

        Parameters
        ----------
        topic : int or str, optional
            The number or name of the one topic to show.
        """
        return self._marked(self.inference.table(None if topic is None else checked_topic(topic, self.names)))

    def contrast(self, first: Setting, second: Setting) -> pd.DataFrame:
        """Topic use at one setting of the covariates less that at another, with the students who have each.

        Parameters
        ----------
        first, second : mapping
            Values by variable. Those that are not named stay at their means.
        """
        table = self.inference.contrast(first, second)
        if self.estimation is not None:
            sizes = [round(self.estimation.covariates.students_with(setting)) for setting in (first, second)]
            shown = pd.array([size if size >= FEWEST_STUDENTS else None for size in sizes], "Int64")
            table = withheld(table, np.full(len(table), min(sizes) < FEWEST_STUDENTS))
            table = table.assign(n_first=shown[[0] * len(table)], n_second=shown[[1] * len(table)])
        return self._marked(table)

    def expected(self, *settings: Setting) -> pd.DataFrame:
        """Mean topic use at each setting of the covariates.

        Parameters
        ----------
        *settings : mapping
            Values by variable. Those that are not named stay at their means.
        """
        return self._marked(self.inference.expected(*settings))

    def by_profile(self) -> pd.DataFrame:
        """Mean topic use in each mastery profile."""
        return self._marked(self.inference.by_profile())

    @property
    def joint_tests(self) -> pd.DataFrame:
        """For each variable, one test of its effects on all topics."""
        return self.inference.joint_tests

    def permutation_test(self, permutations: int = 999) -> pd.DataFrame:
        """Test each corrected effect against its values when the essays are handed to other students.

        Parameters
        ----------
        permutations : int, default 999
            How often they are handed out.
        """
        return self._marked(self._analysis.permutation_test(permutations))

    def summary(self) -> str:
        return summarize(self.facts(), self.tables())

    def facts(self) -> TopicFacts:
        facts = self.findings.facts.copy()
        facts["topic_names"] = list(self.names)
        facts["effects"] = self.inference.facts()
        facts["cautions"] = [*self.findings.cautions, *self.inference.cautions]
        return facts

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {"topics": self._word_table, **self.findings.tables, **self.inference.tables()}
        tables["topic_summary"] = tables["topic_summary"].assign(**summary_words(self._word_table))
        return {
            name: self._marked(table) if name in _SOURCES_OF_FINDINGS else with_names(table, self.names)
            for name, table in tables.items()
        }

    def student_tables(self) -> dict[str, pd.DataFrame]:
        if self.estimation is None:
            return {}
        typical = self.typical_essays().reset_index(allow_duplicates=True)
        return self.tables_of(self.estimation.scores, self.borrowing) | {"typical_essays": typical}

    def tables_of(self, scores: Scores, borrowing: "Borrowing | None" = None) -> dict[str, pd.DataFrame]:
        """The confidential tables of scored texts.

        Parameters
        ----------
        scores : Scores
            From `score`.
        borrowing : Borrowing, optional
            Measured on the same corpus.
        """
        tables = scores.student_tables()
        if scores.corpus.texts is not None and self.model.vocabulary.analyzer is not None:
            tables["essays"] = usage.essays(scores, top_columns(self.model.topic_words, LISTED_WORDS))
        if borrowing is not None:
            tables |= borrowing.student_tables() | {"borrowing": scores.with_answers(borrowing.essays)}
        return {name: with_names(table, self.names) for name, table in tables.items()}

    @property
    def _numbers(self) -> pd.Index:
        return pd.RangeIndex(1, self.n_topics + 1, name="topic")

    def _marked(self, table: pd.DataFrame) -> pd.DataFrame:
        """With each row's topic marked as stable or not, and named."""
        return with_names(table.assign(stable=self.stable.array[table["topic"].to_numpy(int) - 1]), self.names)

    @cached_property
    def _analysis(self) -> EffectAnalysis:
        estimation = students_needed(self.estimation, "essays to permute")
        return EffectAnalysis(
            covariates=estimation.covariates,
            state=estimation.outcome.fit.state,
            from_texts=estimation.from_texts,
            smoothing=estimation.smoothing,
            joint=estimation.joint,
            seed=estimation.seed,
        )

    @cached_property
    def _word_table(self) -> pd.DataFrame:
        return word_table(self.model)
