"""How much of each essay, and of each topic, is taken word for word from the sources."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from mixdiag.core.arguments import check_whole_number
from mixdiag.core.errors import InputError, listing, option
from mixdiag.core.progress import note
from mixdiag.features.borrowing.shared_runs import RunFinder, inside_quotes
from mixdiag.features.borrowing.sources import Sources, as_sources, find_questions
from mixdiag.features.text.corpus import Corpus
from mixdiag.features.text.tokens import MARKS, Tokens

WAYS = ("copied", "quoted")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Borrowing:
    """What essays take word for word from their sources.

    A word that lies in a run which a passage has too is *quoted* in quotation marks, and otherwise *copied*. One that
    lies in a run of the question is *restated*.

    Attributes
    ----------
    sources : tuple of str
        The names of the passages and questions.
    questions : tuple of str
        Those of the sources that set the task.
    essays : DataFrame
        By id: `words`, and the shares `copied`, `quoted`, `restated`, `own`, `copied_<source>` and `quoted_<source>`.
    spans : DataFrame
        Each borrowed stretch: the id, `text_number`, `source`, `way`, its `start` and `end` in the characters of the
        corpus's text, and the `passage` as the student wrote it.
    counts : sparse array, documents x words
        The corpus's counts.
    borrowed : mapping
        The part of `counts` for each way and source.
    in_source : ndarray, words x sources
        Whether the source uses the word.
    """

    sources: tuple[str, ...]
    questions: tuple[str, ...]
    essays: pd.DataFrame
    spans: pd.DataFrame
    counts: sparse.csr_array
    borrowed: Mapping[tuple[str, str], sparse.csr_array]
    in_source: np.ndarray

    def student_tables(self) -> dict[str, pd.DataFrame]:
        """The confidential tables, by name."""
        return {"borrowing": self.essays.reset_index(), "borrowed_spans": self.spans}

    def by_source(self) -> pd.DataFrame:
        """For each source: the essays' mean shares `copied` and `quoted`, and the shares of essays that do either."""
        rows = []
        for source in self.sources:
            copied, quoted = (self.essays[f"{way}_{source}"] for way in WAYS)
            rows.append((source, copied.mean(), quoted.mean(), (copied > 0).mean(), (quoted > 0).mean()))
        return self._with_roles(pd.DataFrame(rows, columns=["source", *WAYS, "essays_copying", "essays_quoting"]))

    def by_topic(self, proportions: np.ndarray, topic_words: np.ndarray) -> pd.DataFrame:
        """For each topic and source, the shares of the topic's words in the essays that are borrowed.

        `proportions` is documents x topics and `topic_words` topics x words. `borrowed` is `copied` plus `quoted`;
        `shared_words` is the topic's probability of words that the source has, wherever they stand.
        """
        proportions, topic_words = np.asarray(proportions, float), np.asarray(topic_words, float)
        if (len(proportions), topic_words.shape[1]) != self.counts.shape:
            raise InputError("Borrowing was measured on other documents or words than these topics were fitted to.")
        totals = _topic_totals(self.counts, proportions, topic_words)
        shares = {key: _topic_totals(part, proportions, topic_words) / totals for key, part in self.borrowed.items()}
        shared_words = topic_words @ self.in_source
        rows = [
            (topic + 1, source, *(shares[way, source][topic] for way in WAYS), shared_words[topic, place])
            for topic in range(len(topic_words))
            for place, source in enumerate(self.sources)
        ]
        table = pd.DataFrame(rows, columns=["topic", "source", *WAYS, "shared_words"])
        table.insert(4, "borrowed", table["copied"] + table["quoted"])
        return self._with_roles(table)

    def _with_roles(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(role=np.where(table["source"].isin(self.questions), "question", "passage"))


def measure_borrowing(
    corpus: Corpus, sources: Sources, *, question: str | Iterable[str] | None = None, min_words: int = 4
) -> Borrowing:
    """Find the runs of words that each essay shares with a source. Case, punctuation, endings and typos are ignored.

    Parameters
    ----------
    corpus : Corpus
        The essays, counted from their texts.
    sources : paths or mapping
        Text files, or a mapping from name to text.
    question : str or list of str, optional
        The names of the sources that set the task. By default they are told from their text.
    min_words : int, default 4
        The shortest run. A name counts as one word.

    Returns
    -------
    Borrowing
    """
    texts = as_sources(sources)
    if corpus.texts is None:
        raise InputError("Borrowing is measured on the words in their order, which counts have lost. Give the texts.")
    if not texts:
        raise InputError(f"Borrowing needs a source. Give the passages or the prompt as files ({option('sources')}).")
    check_whole_number("min_words", min_words, least=2)
    vocabulary, analyzer = corpus.vocabulary, corpus.vocabulary.text_analyzer()
    questions = find_questions(texts, analyzer.language, question)
    if questions and question is None:
        note(f"Took the source {listing(questions)} as the question: restating it is counted apart from copying.")
    written, places = analyzer.locate(corpus.texts)
    analyzed, terms = vocabulary.analyze(written, pd.factorize(corpus.ids)[0])  # token for token beside `written`
    columns = vocabulary.columns(terms)
    # Runs of equal length go to a passage before a question, which may quote it, and then to the longer source.
    precedence = sorted(texts, key=lambda name: (name in questions, -len(texts[name]), texts[name]))
    finder = RunFinder([texts[name] for name in precedence], written.forms, analyzer, min_words)
    place_of_source = np.array([*map(list(texts).index, precedence), -1])

    keys = [(way, source) for source in texts for way in WAYS]
    is_content = np.array([analyzer.word(form) not in analyzer.function_words() for form in written.forms])
    word_counts, labels = [], []
    parts: dict[tuple[str, str], list[sparse.csr_array]] = {key: [] for key in keys}
    for block, counted in zip(written.blocks(), analyzed.blocks(), strict=True):
        is_word = block.codes >= len(MARKS)
        source = np.full(len(is_word), -1)
        source[is_word] = place_of_source[finder.sources_of(block.where(is_word))]
        # 0 for the writer's own words, then copied and quoted for each source in turn.
        label = np.where(source >= 0, 1 + len(WAYS) * source + inside_quotes(block), 0)
        label[is_word] = _without_scraps(label[is_word], block.where(is_word), is_content)
        labels.append(label.astype(np.int16))
        cells = block.text_of_token()[is_word] * (len(keys) + 1) + label[is_word]
        word_counts.append(np.bincount(cells, minlength=block.n_texts * (len(keys) + 1)).reshape(block.n_texts, -1))
        for number, key in enumerate(keys, start=1):
            parts[key].append(counted.where(label == number).count(columns, len(vocabulary)))

    found, source_terms = vocabulary.analyze(analyzer.tokenize(texts.values()))
    uses = found.count(vocabulary.columns(source_terms), len(vocabulary))
    ways = [("restated" if source in questions else way, source) for way, source in keys]
    return Borrowing(
        sources=tuple(texts),
        questions=tuple(questions),
        essays=_essay_table(np.vstack(word_counts), keys, ways, corpus.ids),
        spans=_span_table(corpus, written, places, np.concatenate(labels), ways),
        counts=corpus.counts,
        borrowed={key: sparse.vstack(blocks, format="csr") for key, blocks in parts.items()},
        in_source=uses.toarray().T > 0,
    )


def _without_scraps(labels: np.ndarray, words: Tokens, is_content: np.ndarray) -> np.ndarray:
    """Give back to the writer each stretch of function words alone, such as `the` before a quotation."""
    is_first = (np.diff(labels, prepend=-1) != 0) | (np.diff(words.text_of_token(), prepend=-1) != 0)
    stretch = np.cumsum(is_first) - 1
    return np.where(np.bincount(stretch, is_content[words.codes])[stretch] > 0, labels, 0)


def _essay_table(
    word_counts: np.ndarray, keys: list[tuple[str, str]], ways: list[tuple[str, str]], ids: pd.Index
) -> pd.DataFrame:
    lengths = word_counts.sum(axis=1)
    shares = word_counts / lengths[:, None]
    way_of_label = np.array(["own", *(way for way, _ in ways)])
    totals = {way: shares[:, way_of_label == way].sum(axis=1) for way in (*WAYS, "restated", "own")}
    by_source = {f"{way}_{source}": shares[:, number] for number, (way, source) in enumerate(keys, start=1)}
    return pd.DataFrame({"words": lengths, **totals, **by_source}, index=ids)


def _span_table(
    corpus: Corpus, written: Tokens, places: np.ndarray, labels: np.ndarray, ways: list[tuple[str, str]]
) -> pd.DataFrame:
    """A row for each stretch of words that have one label, other than 0."""
    assert corpus.texts is not None
    is_word = written.codes >= len(MARKS)
    places = places[is_word]
    rows = written.text_of_token()[is_word]
    labels = labels[is_word]
    edges = np.flatnonzero(np.diff(labels, prepend=-1, append=-1) | np.diff(rows, prepend=-1, append=-1))
    is_borrowed = labels[edges[:-1]] > 0
    first = edges[:-1][is_borrowed]
    last = edges[1:][is_borrowed] - 1
    texts = corpus.texts.tolist()
    spans = [
        (corpus.positions[row] + 1, *reversed(ways[label - 1]), start, end, texts[row][start:end])
        for row, label, start, end in zip(rows[first], labels[first], places[first, 0], places[last, 1], strict=True)
    ]
    columns = ["text_number", "source", "way", "start", "end", "passage"]
    return pd.DataFrame(spans, columns=columns, index=corpus.ids[rows[first]]).reset_index(allow_duplicates=True)


def _topic_totals(counts: sparse.csr_array, proportions: np.ndarray, topic_words: np.ndarray) -> np.ndarray:
    """How many of these words each topic is expected to have written, (topics,)."""
    totals, word_topics = np.zeros(len(topic_words)), np.ascontiguousarray(topic_words.T)
    entries, step = counts.tocoo(), 2**16 // len(topic_words) + 1
    for first in range(0, entries.nnz, step):
        some = slice(first, first + step)
        joint = proportions[entries.row[some]] * word_topics[entries.col[some]]
        totals += entries.data[some] / np.maximum(joint.sum(axis=1), np.finfo(float).tiny) @ joint
    return totals
