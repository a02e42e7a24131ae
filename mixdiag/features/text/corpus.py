"""Documents as counts of words, with a record of every text that was left out."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from mixdiag.core.arguments import check_whole_number
from mixdiag.core.errors import InputError, option
from mixdiag.core.inputs import TableSource
from mixdiag.core.privacy import FEWEST_AUTHORS
from mixdiag.core.saving import saved
from mixdiag.data import Layout, Texts, as_texts, check_limit, exclusions
from mixdiag.data.limits import MAX_VOCABULARY
from mixdiag.features.borrowing.sources import Sources, as_sources
from mixdiag.features.text import count_files, filters, learning
from mixdiag.features.text.analyzer import Analyzer
from mixdiag.features.text.filters import Selection
from mixdiag.features.text.lexicon import Lexicon
from mixdiag.features.text.markup import without_html
from mixdiag.features.text.spelling import correction_log

if TYPE_CHECKING:
    from gensim.corpora import Dictionary

_LEAST_COVERAGE = 0.7  # of new texts, against that of the texts which made the vocabulary


@saved("features.vocabulary")
@dataclass(frozen=True, kw_only=True, repr=False)
class Vocabulary(Lexicon):
    """The columns of a corpus. It holds words that several students used, and nothing of any one of them.

    Attributes
    ----------
    terms : tuple of str
        What is counted: `pollut`.
    words : tuple of str
        How each term is shown: `pollution`.
    analyzer : Analyzer or None
        The settings, without the rare words and names of their lists. None when the counts were made elsewhere.
    speller : Speller or None
        The words that misspellings are corrected to.
    phrases : tuple of str
        The pairs of terms that count as one.
    word_limit : int or None
        The most words that count of one student.
    coverage : float
        The share of its own texts' words, stop words aside, that the vocabulary has.
    """

    def count(self, texts: "TableSource | Texts | Corpus", layout: Layout | None = None) -> "Corpus":
        """Count new texts, or a `Corpus`, in these columns. A student's text is counted as it would be among others."""
        return Corpus.in_vocabulary(texts, self, layout=layout)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Corpus:
    """Documents as counts of words. Every document has a counted word; the rest of the input is in `excluded`.

    Attributes
    ----------
    counts : sparse array, documents x words
    ids : Index
        Each document's student. An id repeats when a student has several answers.
    vocabulary : Vocabulary
    lengths : ndarray
        The words written in each document, stop words included and pasted repeats not. Of ready counts, their sum.
    extras : DataFrame
        The input's other columns, a row for each document.
    excluded : DataFrame
        The id of each text that was left out, the `reason` and, if ids repeat, its `text_number` in the input.
    source : str
        The input's name.
    positions : ndarray
        Each document's row in the input.
    n_read : int
        The rows of the input.
    texts : Series or None
        Each document's text, without HTML.
    non_answers : Series or None
        For every row of the input, by id, whether it is a non-answer such as "I don't know".
    read_extras : DataFrame or None
        The other columns for every row of the input.
    limits : dict or None
        `min_count`, `min_students`, `min_length` and `min_score`, if the words were chosen from these texts.
    n_shortened : int
        The documents that were shortened, since their writer passed the vocabulary's `word_limit`.
    by_position : bool
        Whether the input had no ids, so that these are "1", "2", ...
    selected_by_text : bool
        Whether some texts were left out for their length or score.
    corrections : DataFrame or None
        Of spelling: `written`, `corrected`, `count`.
    unknown_share : ndarray or None
        Of each new document's words, the share that the vocabulary lacks.
    cautions : tuple of str

    Examples
    --------
    >>> corpus = Corpus.from_texts(["The mills pollute."] * 5 + ["Zebedee's mill", "I don't know"])
    >>> corpus.words, len(corpus), int(corpus.non_answers.sum())
    (('mills', 'pollute'), 6, 1)
    """

    counts: sparse.csr_array
    ids: pd.Index
    vocabulary: Vocabulary
    lengths: np.ndarray
    extras: pd.DataFrame
    excluded: pd.DataFrame
    source: str
    positions: np.ndarray
    n_read: int
    texts: pd.Series | None = None
    non_answers: pd.Series | None = None
    read_extras: pd.DataFrame | None = None
    limits: dict[str, float | None] | None = None
    n_shortened: int = 0
    by_position: bool = False
    selected_by_text: bool = False
    corrections: pd.DataFrame | None = None
    unknown_share: np.ndarray | None = None
    cautions: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"Corpus({len(self):,} documents, {len(self.vocabulary):,} words, {len(self.excluded):,} excluded)"

    @property
    def words(self) -> tuple[str, ...]:
        """The name of each column."""
        return self.vocabulary.words

    @classmethod
    def from_texts(
        cls,
        source: TableSource | Texts,
        *,
        analyzer: Analyzer | None = None,
        layout: Layout | None = None,
        min_count: int = 1,
        min_students: int = FEWEST_AUTHORS,
        min_length: int = 1,
        min_score: float | None = None,
        score_column: str | None = None,
        sources: Sources = (),
    ) -> "Corpus":
        """Count the words of texts. Filters of texts apply first, and then those of words.

        Parameters
        ----------
        source : path, DataFrame, Series, mapping or list
            The texts: a table, a folder of .txt files, or texts by id.
        analyzer : Analyzer, optional
            How texts become words.
        layout : Layout, optional
            Which columns hold the ids and the texts.
        min_count : int, default 1
            Words that occur fewer times are dropped.
        min_students : int, default 5
            Words that fewer students use are dropped. Under 5, the results can name a student.
        min_length : int, default 1
            Texts with fewer words, stop words aside, are left out.
        min_score : float, optional
            Texts with a lower score, or none, are left out.
        score_column : str, optional
            The column that `min_score` reads. By default `score`.
        sources : paths or mapping, optional
            The passages that students read. Spelling correction leaves their words alone.
        """
        counted_limits = {"min_count": min_count, "min_students": min_students, "min_length": min_length}
        for name, value in counted_limits.items():
            check_whole_number(name, value, least=0)
        analyzer = analyzer or Analyzer()
        texts = _read(source, layout, analyzer)
        analyzer = learning.in_their_language(analyzer, texts.texts.tolist(), texts.source)
        selection = filters.answers(texts, analyzer)
        n_answers = len(selection.rows)
        if min_score is not None:
            filters.drop_low_scores(selection, texts, min_score, score_column)
        selection.require_some(f"Check that the right column holds the texts ({option('text')}), and any least score.")
        some_scored_low = len(selection.rows) < n_answers
        found = learning.learn_words(
            selection,
            texts,
            analyzer,
            list(as_sources(sources).values()) if analyzer.spelling else [],
            min_count=min_count,
            min_students=min_students,
            min_length=min_length,
        )
        corpus = cls._of(found.counts, Vocabulary(**vars(found.lexicon)), selection, texts)
        return replace(
            corpus,
            lengths=found.lengths[selection.rows],
            limits={**counted_limits, "min_score": min_score},
            n_shortened=found.n_shortened,
            selected_by_text=some_scored_low or found.some_too_short,
            corrections=found.corrections,
            cautions=found.cautions,
        )

    @classmethod
    def from_counts(
        cls, matrix: count_files.Counts, words: Iterable[str] | None = None, *, ids: ArrayLike | None = None
    ) -> "Corpus":
        """Take documents x words counts as they are: scikit-learn's matrix and feature names, or a DataFrame."""
        if isinstance(matrix, pd.DataFrame):
            words = matrix.columns if words is None else words
            ids = matrix.index if ids is None and not isinstance(matrix.index, pd.RangeIndex) else ids
        if words is None:
            raise InputError("Counts need their words. From scikit-learn, pass vectorizer.get_feature_names_out().")
        return cls._ready(matrix, words, ids, "the counts")

    @classmethod
    def from_gensim(
        cls,
        corpus: Iterable[Iterable[tuple[int, float]]],
        dictionary: Mapping[int, str],
        *,
        ids: ArrayLike | None = None,
    ) -> "Corpus":
        """Take gensim's bags of words and their `Dictionary`."""
        return cls._ready(*count_files.from_bags(corpus, dictionary), ids, "the gensim corpus")

    @classmethod
    def from_ldac(cls, path: str | Path, vocab: str | Path, *, ids: ArrayLike | None = None) -> "Corpus":
        """Read counts in LDA-C format, and their words, one a line."""
        counts, words = count_files.read_ldac(path, vocab)
        corpus = cls._ready(counts, words, ids, str(path))
        if (used := counts.indices.max(initial=-1) + 1) == len(words):
            return corpus
        caution = (  # words are matched by position, so a heading line would give each word its neighbour's name
            f"{Path(vocab).name} has {len(words):,} words, but {Path(path).name} uses none after the first {used:,}. "
            "If it has a heading, or was written for other counts, the words of the topics are wrong."
        )
        return replace(corpus, cautions=(caution,))

    @classmethod
    def in_vocabulary(
        cls, source: "TableSource | Texts | Corpus", vocabulary: Vocabulary, *, layout: Layout | None = None
    ) -> "Corpus":
        """Count new texts, or the words of another corpus, in the columns of `vocabulary`. No filter applies."""
        if isinstance(source, Corpus):
            return source._recounted(vocabulary)
        analyzer = vocabulary.text_analyzer()
        texts = _read(source, layout, analyzer)
        selection = filters.answers(texts, analyzer)
        rows = selection.rows
        written = analyzer.tokenize(selection.remaining(texts.texts))
        tokens, terms = vocabulary.analyze(written, pd.factorize(selection.ids[rows])[0])
        counts = tokens.count(vocabulary.columns(terms), len(vocabulary))
        n_terms = filters.n_terms(tokens, terms)
        has_words = selection.drop(n_terms == 0, filters.NO_WORDS)
        corpus = cls._new(counts[has_words], n_terms[has_words], vocabulary, selection, texts)
        return replace(
            corpus,
            lengths=vocabulary.without_repeats(written).lengths()[np.isin(rows, selection.rows)],
            corrections=correction_log(written, tokens) if vocabulary.speller else None,
        )

    def take(self, rows: np.ndarray | Sequence[int] | slice) -> "Corpus":
        """The documents at these positions, or under this mask, in the same columns."""
        rows = np.arange(len(self))[rows]
        return replace(
            self,
            counts=self.counts[rows],
            ids=self.ids[rows],
            lengths=self.lengths[rows],
            extras=self.extras.iloc[rows],
            positions=self.positions[rows],
            texts=None if self.texts is None else self.texts.iloc[rows],
            unknown_share=None if self.unknown_share is None else self.unknown_share[rows],
        )

    def without_unused_words(self) -> "Corpus":
        """The same documents, without the columns that none of them uses."""
        used = np.flatnonzero(self.counts.sum(axis=0))
        if len(used) == len(self.vocabulary):
            return self
        return replace(self, counts=self.counts[:, used], vocabulary=self.vocabulary.select(used))

    def with_ids(self, ids: ArrayLike) -> "Corpus":
        """Name the documents of counts that came without ids; `ids` has one for each of the `n_read`."""
        index = _checked_ids(ids, self.n_read, self.source)
        left_out = index[self.excluded.iloc[:, 0].astype(int) - 1]
        kept = index[self.positions]
        excluded = exclusions(left_out, self.excluded["reason"])
        return replace(self, ids=kept, extras=self.extras.set_axis(kept), excluded=excluded, by_position=False)

    def to_gensim(self) -> tuple[list[list[tuple[int, int]]], "Dictionary"]:
        """gensim's bags of words and `Dictionary`, numbered as the columns are."""
        try:
            from gensim.corpora import Dictionary
            from gensim.matutils import Sparse2Corpus
        except ModuleNotFoundError as error:
            raise InputError("This needs gensim, which runs on Python 3.13 or earlier: pip install gensim") from error

        bags = list(Sparse2Corpus(sparse.csr_matrix(self.counts), documents_columns=False))
        return bags, Dictionary.from_corpus(bags, dict(enumerate(self.words)))

    def token_lists(self) -> list[list[str]]:
        """Each document's counted words in the order written, as gensim's c_v and NPMI coherence need them."""
        if self.texts is None:
            raise InputError("Ready counts have lost the order of words. Use the u_mass coherence, or give texts.")
        written = self.vocabulary.text_analyzer().tokenize(self.texts)
        tokens, terms = self.vocabulary.analyze(written, pd.factorize(self.ids)[0])
        columns = self.vocabulary.columns(terms)
        counted = tokens.where(columns[tokens.codes] >= 0)
        words = np.array(self.words, dtype=object)[columns[counted.codes]]
        return [document.tolist() for document in np.split(words, counted.starts[1:-1])]

    def word_spans(self, rows: slice = slice(None)) -> pd.DataFrame:
        """Each use of a vocabulary word: its `document` and `column`, and its `start` and `end` in the text.

        Parameters
        ----------
        rows : slice, optional
            The documents to look in; all by default.
        """
        if self.texts is None:
            raise InputError("Ready counts have no texts to find their words in. Give texts.")
        written, places = self.vocabulary.text_analyzer().locate(self.texts.iloc[rows].tolist())
        tokens, terms = self.vocabulary.analyze(written)
        columns = self.vocabulary.columns(terms)[tokens.codes]
        first = np.flatnonzero(columns >= 0)
        last = first + np.array([form.count(" ") for form in tokens.forms])[tokens.codes[first]]
        documents = np.arange(len(self))[rows][tokens.text_of_token()[first]]
        return pd.DataFrame(
            {"document": documents, "column": columns[first], "start": places[first, 0], "end": places[last, 1]}
        )

    @classmethod
    def _of(
        cls, counts: sparse.csr_array, vocabulary: Vocabulary, selection: Selection, texts: Texts | None
    ) -> "Corpus":
        rows, ids = selection.rows, selection.ids[selection.rows]
        return cls(
            counts=counts,
            ids=ids,
            vocabulary=vocabulary,
            lengths=counts.sum(axis=1),
            extras=pd.DataFrame(index=ids) if texts is None else texts.extras.iloc[rows],
            excluded=selection.excluded(),
            source=selection.source,
            positions=rows,
            n_read=len(selection.ids),
            texts=None if texts is None else texts.texts.iloc[rows],
            non_answers=None if texts is None else selection.left_out_for(filters.NON_ANSWER),
            read_extras=None if texts is None else texts.extras,
        )

    @classmethod
    def _ready(cls, matrix: count_files.Counts, words: Iterable[str], ids: ArrayLike | None, source: str) -> "Corpus":
        names = tuple(str(word) for word in words)
        check_limit(len(names), MAX_VOCABULARY, "different words", "Drop the rarest.", source=source)
        counts = count_files.checked_counts(matrix, names, source)
        numbers = pd.RangeIndex(1, counts.shape[0] + 1, name="document")
        selection = Selection(_checked_ids(numbers if ids is None else ids, len(numbers), source), source)
        counts = counts[selection.drop(np.diff(counts.indptr) == 0, "the document has no counts")]
        selection.require_some("Check the counts.")
        return replace(cls._of(counts, Vocabulary(terms=names, words=names), selection, None), by_position=ids is None)

    @classmethod
    def _new(
        cls,
        counts: sparse.csr_array,
        lengths: np.ndarray,
        vocabulary: Vocabulary,
        selection: Selection,
        texts: Texts | None,
    ) -> "Corpus":
        """The corpus of new documents that have `lengths` words, of which the vocabulary knows `counts`."""
        known = counts.sum(axis=1)
        stay = selection.drop(known == 0, filters.ONLY_UNKNOWN_WORDS)
        selection.require_some(f"Check the column of texts ({option('text')}), and that the model is this question's.")
        unknown = 1 - known.sum() / lengths.sum()
        caution = f"The model does not know {unknown:.0%} of the new texts' words. Check that they answer its question."
        cautions = (caution,) if 1 - unknown < _LEAST_COVERAGE * vocabulary.coverage else ()
        shares = 1 - known[stay] / lengths[stay]
        return replace(cls._of(counts[stay], vocabulary, selection, texts), unknown_share=shares, cautions=cautions)

    def _recounted(self, vocabulary: Vocabulary) -> "Corpus":
        if self.texts is not None and vocabulary.analyzer is not None:
            new = Corpus.in_vocabulary(self.texts, vocabulary, layout=Layout(long=self.ids.has_duplicates))
        else:
            columns = pd.Index(vocabulary.words).get_indexer(self.words)
            known = np.flatnonzero(columns >= 0)
            shape = (len(self.words), len(vocabulary))
            renumber = sparse.csr_array((np.ones(len(known), np.int32), (known, columns[known])), shape=shape)
            counts = count_files.checked_counts(self.counts @ renumber, vocabulary.words, self.source)
            new = Corpus._new(counts, self.counts.sum(axis=1), vocabulary, Selection(self.ids, self.source), None)
        later = new.excluded
        if "text_number" in later:
            later = later.assign(text_number=self.positions[later["text_number"] - 1] + 1)
        return replace(
            self.take(new.positions),
            counts=new.counts,
            vocabulary=vocabulary,
            limits=None,
            excluded=pd.concat([self.excluded, later], ignore_index=True),
            unknown_share=new.unknown_share,
            cautions=new.cautions,
        )


def _read(source: TableSource | Texts, layout: Layout | None, analyzer: Analyzer) -> Texts:
    texts = as_texts(source, layout)
    return replace(texts, texts=texts.texts.map(without_html).astype("str")) if analyzer.strip_markup else texts


def _checked_ids(ids: ArrayLike, n_documents: int, source: str) -> pd.Index:
    index = pd.Index(ids)
    if len(index) != n_documents:
        raise InputError(f"{source} has {n_documents:,} documents, but {len(index):,} ids were given. Give one each.")
    return index.astype("str").rename(index.name or "id")
