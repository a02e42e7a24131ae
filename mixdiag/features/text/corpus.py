"""Documents as counts of words, with a record of every text that was left out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mixdiag.core.errors import InputError
from mixdiag.data import Layout, Texts, as_texts, check_limit, exclusions
from mixdiag.data.limits import MAX_VOCABULARY
from mixdiag.features.borrowing.sources import as_sources
from mixdiag.features.text import count_files, filters
from mixdiag.features.text.analyzer import Analyzer
from mixdiag.features.text.filters import Selection
from mixdiag.features.text.phrases import find_phrases, join_phrases
from mixdiag.features.text.spelling import Speller, correction_log
from mixdiag.features.text.tokens import Tokens, students_using, tokenize
from mixdiag.features.text.vocabulary import Vocabulary, display_words

_MOSTLY_UNKNOWN = 0.3


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Corpus:
    """Documents x words `counts`. Every document has a counted word; the rest of the input is in `excluded`."""

    counts: sparse.csr_array
    ids: pd.Index  # an id repeats when a student has several answers
    vocabulary: Vocabulary
    extras: pd.DataFrame  # the input's other columns
    excluded: pd.DataFrame
    source: str
    positions: np.ndarray  # each document's row among the `n_read` of the input
    n_read: int
    texts: pd.Series | None = None
    by_position: bool = False  # the input had no ids, so these are "1", "2", ...
    selected_by_text: bool = False  # some texts were left out for their length or score
    corrections: pd.DataFrame | None = None  # of spelling: written, corrected, count
    unknown_share: np.ndarray | None = None  # of each new document's words, those that the vocabulary lacks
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
        source: Any,
        *,
        analyzer: Analyzer | None = None,
        layout: Layout | None = None,
        min_count: int = 1,
        min_students: int = 2,
        min_length: int = 1,
        min_score: float | None = None,
        score_column: str | None = None,
        sources: Any = (),
    ) -> "Corpus":
        """Count the words of texts: a Series by id, a table, a file, or a folder of .txt files.

        First texts scored under `min_score` are left out, then those with fewer than `min_length` words after stop
        words. Of the rest, a word is kept if it occurs `min_count` times and `min_students` students use it.
        `sources`, the passages that students read, teach the spelling correction their words.
        """
        analyzer, texts = analyzer or Analyzer(), as_texts(source, layout)
        selection = _written(texts)
        n_written = len(selection.rows)
        if min_score is not None:
            filters.drop_low_scores(selection, texts, min_score, score_column)
        selection.require_some("Check that the right column holds the texts (--text), and any minimum score.")
        some_scored_low = len(selection.rows) < n_written
        writers = pd.factorize(selection.ids)[0]

        tokens = written = tokenize(selection.remaining(texts.texts), analyzer.language)
        speller, phrases = None, None
        if analyzer.spelling:
            speller = Speller.learn(written, writers[selection.rows], list(as_sources(sources).values()), analyzer)
            tokens = speller.correct(written, analyzer)
        terms = analyzer.terms(tokens.forms)
        lengths = _lengths(tokens, terms)
        tokens = tokens.take(has_words := selection.drop(lengths == 0, filters.NO_WORDS))
        too_short = lengths[has_words] < min_length
        tokens = tokens.take(selection.drop(too_short, f"fewer than {min_length} words are left after stop words"))
        selection.require_some("Check the column of texts (--text), --language and --min-length.")
        if analyzer.phrases:
            phrases = find_phrases(tokens, terms, writers[selection.rows], min_count, min_students)
            tokens, terms = join_phrases(tokens, terms, phrases)

        shown = display_words(tokens, terms, analyzer)
        names = tuple(sorted(set(terms) - {""}))
        vocabulary = Vocabulary(
            terms=names,
            words=tuple(shown.get(name, name) for name in names),
            analyzer=analyzer,
            speller=speller,
            phrases=phrases or (),
        )
        counts = tokens.count(vocabulary.columns(terms), len(names))
        totals = counts.sum(axis=0)
        common = (totals >= min_count) & (students_using(counts, writers[selection.rows]) >= min_students)
        columns = np.flatnonzero((common | pd.Index(names).isin(analyzer.terms(analyzer.keep))) & (totals > 0))
        check_limit(len(columns), MAX_VOCABULARY, "different words", "Raise --min-count.", source=texts.source)
        counts = counts[:, columns]
        counts = counts[selection.drop(np.diff(counts.indptr) == 0, filters.ONLY_RARE_WORDS)]
        selection.require_some(f"Lower --min-students (now {min_students}) or --min-count (now {min_count}).")
        return cls._of(
            counts,
            vocabulary.select(columns),
            selection,
            texts,
            selected_by_text=some_scored_low or bool(too_short.any()),
            corrections=correction_log(written, tokens) if speller else None,
        )

    @classmethod
    def from_counts(cls, matrix: Any, words: Iterable[str] | None = None, *, ids: Any = None) -> "Corpus":
        """Take documents x words counts as they are: scikit-learn's matrix and feature names, or a DataFrame."""
        if isinstance(matrix, pd.DataFrame):
            words = matrix.columns if words is None else words
            ids = matrix.index if ids is None and not isinstance(matrix.index, pd.RangeIndex) else ids
        if words is None:
            raise InputError("Counts need their words. From scikit-learn, pass vectorizer.get_feature_names_out().")
        return cls._ready(matrix, words, ids, "the counts")

    @classmethod
    def from_gensim(cls, corpus: Iterable[Any], dictionary: Any, *, ids: Any = None) -> "Corpus":
        """Take gensim's bags of words and their `Dictionary`."""
        return cls._ready(*count_files.from_bags(corpus, dictionary), ids, "the gensim corpus")

    @classmethod
    def from_ldac(cls, path: str | Path, vocab: str | Path, *, ids: Any = None) -> "Corpus":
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
    def in_vocabulary(cls, source: Any, vocabulary: Vocabulary, *, layout: Layout | None = None) -> "Corpus":
        """Count new texts, or the words of another corpus, in the columns of `vocabulary`. No filter applies."""
        if isinstance(source, Corpus):
            return source._recounted(vocabulary)
        texts = as_texts(source, layout)
        selection = _written(texts)
        written = tokenize(selection.remaining(texts.texts), vocabulary.text_analyzer().language)
        tokens, terms = vocabulary.analyze(written)
        counts, lengths = tokens.count(vocabulary.columns(terms), len(vocabulary)), _lengths(tokens, terms)
        has_words = selection.drop(lengths == 0, filters.NO_WORDS)
        corrections = correction_log(written, tokens) if vocabulary.speller else None
        return cls._new(counts[has_words], lengths[has_words], vocabulary, selection, texts, corrections=corrections)

    def take(self, rows: Any) -> "Corpus":
        """The documents at these positions, or under this mask, in the same columns."""
        rows = np.arange(len(self))[rows]
        return replace(
            self,
            counts=self.counts[rows],
            ids=self.ids[rows],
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

    def with_ids(self, ids: Any) -> "Corpus":
        """Name the documents of counts that came without ids; `ids` has one for each of the `n_read`."""
        ids = _checked_ids(ids, self.n_read, self.source)
        left_out = ids[self.excluded.iloc[:, 0].astype(int) - 1]
        kept = ids[self.positions]
        excluded = exclusions(left_out, self.excluded["reason"])
        return replace(self, ids=kept, extras=self.extras.set_axis(kept), excluded=excluded, by_position=False)

    def to_gensim(self) -> tuple[Any, Any]:
        """gensim's bags of words and `Dictionary`, numbered as the columns are."""
        from gensim.corpora import Dictionary
        from gensim.matutils import Sparse2Corpus

        bags = list(Sparse2Corpus(sparse.csr_matrix(self.counts), documents_columns=False))
        return bags, Dictionary.from_corpus(bags, dict(enumerate(self.words)))

    def token_lists(self) -> list[list[str]]:
        """Each document's counted words in the order written, as gensim's c_v and NPMI coherence need them."""
        if self.texts is None:
            raise InputError("Ready counts have lost the order of words. Use the u_mass coherence, or give texts.")
        tokens, terms = self.vocabulary.analyze(tokenize(self.texts, self.vocabulary.text_analyzer().language))
        columns = self.vocabulary.columns(terms)
        counted = tokens.where(columns[tokens.codes] >= 0)
        words = np.array(self.words, dtype=object)[columns[counted.codes]]
        return [document.tolist() for document in np.split(words, counted.starts[1:-1])]

    @classmethod
    def _of(
        cls, counts: sparse.csr_array, vocabulary: Vocabulary, selection: Selection, texts: Texts | None, **more: Any
    ) -> "Corpus":
        rows, ids = selection.rows, selection.ids[selection.rows]
        return cls(
            counts=counts,
            ids=ids,
            vocabulary=vocabulary,
            extras=pd.DataFrame(index=ids) if texts is None else texts.extras.iloc[rows],
            excluded=selection.excluded(),
            source=selection.source,
            positions=rows,
            n_read=len(selection.ids),
            texts=None if texts is None else texts.texts.iloc[rows],
            **more,
        )

    @classmethod
    def _ready(cls, matrix: Any, words: Iterable[str], ids: Any, source: str) -> "Corpus":
        names = tuple(str(word) for word in words)
        check_limit(len(names), MAX_VOCABULARY, "different words", "Drop the rarest.", source=source)
        counts = count_files.checked_counts(matrix, names, source)
        numbers = pd.RangeIndex(1, counts.shape[0] + 1, name="document")
        selection = Selection(_checked_ids(numbers if ids is None else ids, len(numbers), source), source)
        counts = counts[selection.drop(np.diff(counts.indptr) == 0, "the document has no counts")]
        selection.require_some("Check the counts.")
        return cls._of(counts, Vocabulary(terms=names, words=names), selection, None, by_position=ids is None)

    @classmethod
    def _new(
        cls,
        counts: sparse.csr_array,
        lengths: np.ndarray,
        vocabulary: Vocabulary,
        selection: Selection,
        texts: Texts | None,
        **more: Any,
    ) -> "Corpus":
        """The corpus of new documents that have `lengths` words, of which the vocabulary knows `counts`."""
        known = counts.sum(axis=1)
        stay = selection.drop(known == 0, filters.ONLY_UNKNOWN_WORDS)
        selection.require_some("Check the column of texts (--text), and that the model is the one for this question.")
        unknown = 1 - known.sum() / lengths.sum()
        caution = f"The model does not know {unknown:.0%} of the new texts' words. Check that they answer its question."
        cautions = (caution,) if unknown > _MOSTLY_UNKNOWN else ()
        shares = 1 - known[stay] / lengths[stay]
        return cls._of(counts[stay], vocabulary, selection, texts, unknown_share=shares, cautions=cautions, **more)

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
        return replace(
            self.take(new.positions),
            counts=new.counts,
            vocabulary=vocabulary,
            excluded=pd.concat([self.excluded, new.excluded], ignore_index=True),
            unknown_share=new.unknown_share,
            cautions=new.cautions,
        )


def _written(texts: Texts) -> Selection:
    selection = Selection(texts.texts.index, texts.source)
    selection.drop((texts.texts == "").to_numpy(bool), filters.BLANK)
    return selection


def _lengths(tokens: Tokens, terms: Sequence[str]) -> np.ndarray:
    """How many words each text has, stop words aside."""
    is_word = np.array([bool(term) for term in terms])
    return np.concatenate([np.diff(block.where(is_word[block.codes]).starts) for block in tokens.blocks()])


def _checked_ids(ids: Any, n_documents: int, source: str) -> pd.Index:
    index = pd.Index(ids)
    if len(index) != n_documents:
        raise InputError(f"{source} has {n_documents:,} documents, but {len(index):,} ids were given. Give one each.")
    return index.astype("str").rename(index.name or "id")
