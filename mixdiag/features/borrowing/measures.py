"""How much of each essay, and of each topic, is taken word for word from the sources."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mixdiag.core.errors import InputError
from mixdiag.features.borrowing.shared_runs import RunFinder, inside_quotes
from mixdiag.features.borrowing.sources import as_sources
from mixdiag.features.text.corpus import Corpus
from mixdiag.features.text.tokens import MARKS, tokenize

WAYS = ("copied", "quoted")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Borrowing:
    """A word is *borrowed* if it lies in a run that a source has too: *quoted* in quotation marks, else *copied*."""

    sources: tuple[str, ...]
    essays: pd.DataFrame  # by id: words, and the shares copied, quoted, own, copied_<source>, quoted_<source>
    counts: sparse.csr_array  # documents x words: the corpus's
    borrowed: Mapping[tuple[str, str], sparse.csr_array]  # the part of `counts` for each way and source
    in_source: np.ndarray  # words x sources: whether the source uses the word

    def by_source(self) -> pd.DataFrame:
        """For each source: the essays' mean shares `copied` and `quoted`, and the shares of essays that do either."""
        rows = []
        for source in self.sources:
            copied, quoted = (self.essays[f"{way}_{source}"] for way in WAYS)
            rows.append((source, copied.mean(), quoted.mean(), (copied > 0).mean(), (quoted > 0).mean()))
        return pd.DataFrame(rows, columns=["source", *WAYS, "essays_copying", "essays_quoting"])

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
        return table


def measure_borrowing(corpus: Corpus, sources: Any, *, min_words: int = 4) -> Borrowing:
    """Find the runs of `min_words` or more words that each essay of `corpus` shares with a source.

    `sources` is a list of text files, or a mapping from name to text. Case, punctuation, endings and typos are ignored.
    """
    texts = as_sources(sources)
    if corpus.texts is None:
        raise InputError("Borrowing is measured on the words in their order, which counts have lost. Give the texts.")
    if not texts:
        raise InputError("Borrowing needs a source. Give the passages or the prompt as text files (--sources).")
    if min_words < 2:
        raise InputError(f"min_words is {min_words}, but a run has 2 words or more.")
    vocabulary, analyzer = corpus.vocabulary, corpus.vocabulary.text_analyzer()
    written = tokenize(corpus.texts, analyzer.language)
    passages = tokenize(texts.values(), analyzer.language)
    finder = RunFinder(passages, written.forms, analyzer.language, min_words)
    analyzed, terms = vocabulary.analyze(written)  # token for token beside `written`
    columns = vocabulary.columns(terms)

    keys = [(way, source) for source in texts for way in WAYS]
    word_counts, parts = [], {key: [] for key in keys}  # type: ignore[var-annotated]
    for block, counted in zip(written.blocks(), analyzed.blocks(), strict=True):
        is_word = block.codes >= len(MARKS)
        source = np.full(len(is_word), -1)
        source[is_word] = finder.sources_of(block.where(is_word))
        # 0 for the writer's own words, then copied and quoted for each source in turn.
        label = np.where(source >= 0, 1 + len(WAYS) * source + inside_quotes(block), 0)
        cells = block.text_of_token()[is_word] * (len(keys) + 1) + label[is_word]
        word_counts.append(np.bincount(cells, minlength=block.n_texts * (len(keys) + 1)).reshape(block.n_texts, -1))
        for number, key in enumerate(keys, start=1):
            parts[key].append(counted.where(label == number).count(columns, len(vocabulary)))

    found, source_terms = vocabulary.analyze(passages)
    uses = found.count(vocabulary.columns(source_terms), len(vocabulary))
    return Borrowing(
        sources=tuple(texts),
        essays=_essay_table(np.vstack(word_counts), keys, corpus.ids),
        counts=corpus.counts,
        borrowed={key: sparse.vstack(blocks, format="csr") for key, blocks in parts.items()},
        in_source=uses.toarray().T > 0,
    )


def _essay_table(word_counts: np.ndarray, keys: list[tuple[str, str]], ids: pd.Index) -> pd.DataFrame:
    lengths = word_counts.sum(axis=1)
    shares = word_counts / lengths[:, None]
    totals = {way: word_counts[:, first :: len(WAYS)].sum(axis=1) / lengths for first, way in enumerate(WAYS, start=1)}
    by_source = {f"{way}_{source}": shares[:, number] for number, (way, source) in enumerate(keys, start=1)}
    return pd.DataFrame({"words": lengths, **totals, "own": shares[:, 0], **by_source}, index=ids)


def _topic_totals(counts: sparse.csr_array, proportions: np.ndarray, topic_words: np.ndarray) -> np.ndarray:
    """How many of these words each topic is expected to have written, (topics,)."""
    totals, word_topics = np.zeros(len(topic_words)), np.ascontiguousarray(topic_words.T)
    entries, step = counts.tocoo(), 2**16 // len(topic_words) + 1
    for first in range(0, entries.nnz, step):
        some = slice(first, first + step)
        joint = proportions[entries.row[some]] * word_topics[entries.col[some]]
        totals += entries.data[some] / np.maximum(joint.sum(axis=1), np.finfo(float).tiny) @ joint
    return totals
