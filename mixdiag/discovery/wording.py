"""What the items' stems add: words for each attribute, and attributes for items that nobody has taken yet."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from typing import TypedDict

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, listing, option
from mixdiag.core.inputs import TableSource
from mixdiag.data import Layout, QMatrix, match_names
from mixdiag.features.items.stem_extractor import as_item_table, find_stem_column
from mixdiag.features.text.analyzer import Analyzer

_LABEL_WORDS = 3
_NEIGHBOURS = 3
_FEWEST_STEMS = 4


class HitRates(TypedDict):
    """With each item left out in turn: how often the first attribute suggested is among the item's own."""

    n_items: int
    hit_rate: float
    whole_row: float  # how often every entry is right
    commonest: float  # the hit rate of always naming the commonest attribute


@dataclass(frozen=True, eq=False)
class Stems:
    """The stems of a test's items and of new ones, as weighted terms."""

    texts: pd.Series  # by item
    vectors: np.ndarray  # (items, terms) tf-idf, of length 1
    words: list[str]  # the commonest spelling of each term

    @classmethod
    def read(cls, source: TableSource, items: tuple[str, ...], language: str, layout: Layout | None) -> "Stems":
        """Rows for the test's `items` take their spelling; all other rows are new items."""
        from sklearn.feature_extraction.text import TfidfVectorizer

        table = as_item_table(source, layout)
        name = table.attrs.get("source", "The table of items")
        if (column := find_stem_column(table, layout)) is None:
            raise InputError(f'{name} has no stems. Call their column "stem", or name it with {option("text")}.')
        rows = match_names(items, list(table.index))
        spellings = {table.index[row]: item for item, row in zip(items, rows, strict=True) if row is not None}
        texts = table[column].dropna().astype(str).rename(index=spellings)
        if texts.index.isin(items).sum() < _FEWEST_STEMS:
            raise InputError(
                f"{name} has stems for fewer than {_FEWEST_STEMS} of the items {listing(items, 3)}. Spell the items as "
                f"in the responses, or leave out {option('items')}."
            )
        analyzer = Analyzer(language=language, negation=False)
        tokens = analyzer.tokenize(texts)
        forms = [form.lower() for form in tokens.forms]
        terms = analyzer.terms(forms)
        by_item = [list(filter(None, (terms[code] for code in tokens.codes[a:b]))) for a, b in pairwise(tokens.starts)]
        if not any(by_item):
            raise InputError(f'{name}: column "{column}" holds no words. Leave out {option("items")}.')
        vectorizer = TfidfVectorizer(analyzer=list, sublinear_tf=True)
        vectors = vectorizer.fit_transform(by_item).toarray()
        word_of = {terms[code]: forms[code] for code, _ in reversed(Counter(tokens.codes.tolist()).most_common())}
        return cls(texts, vectors, [word_of[term] for term in vectorizer.get_feature_names_out()])

    def labels(self, effects: pd.DataFrame) -> pd.DataFrame:
        """For each attribute, the words that set its items apart, and its items from the strongest down.

        `effects` is items x attributes. A word must be in two of the attribute's items.
        """
        is_known = self.texts.index.isin(effects.index)
        has_word = self.vectors[is_known] > 0
        rows = []
        for attribute, own in effects.items():
            weights = own.loc[self.texts.index[is_known]].to_numpy()
            inside = weights @ has_word / max(weights.sum(), 1e-9)
            outside = has_word[weights == 0].sum(axis=0) / max(np.count_nonzero(weights == 0), 1)
            contrast = (inside - outside).round(9)  # so that rounding error neither picks a word nor breaks a tie
            scores = contrast * (has_word[weights > 0].sum(axis=0) > 1)
            best = [term for term in np.argsort(-scores, kind="stable")[:_LABEL_WORDS] if scores[term] > 0]
            label = ", ".join(self.words[term] for term in best)
            for item, effect in own[own > 0].sort_values(ascending=False, kind="stable").items():
                rows.append((attribute, label, item, effect, self.texts.get(item)))
        return pd.DataFrame(rows, columns=["attribute", "suggested_label", "item", "effect", "stem"])

    def suggestions(self, qmatrix: QMatrix, taken: tuple[str, ...]) -> tuple[pd.DataFrame, HitRates]:
        """Attributes for each item that is not among those `taken`, by the vote of the most similar stems."""
        is_known = self.texts.index.isin(qmatrix.items)
        known = self.texts.index[is_known]
        matrix = qmatrix.to_frame().loc[known].to_numpy(bool)
        similarities = self.vectors @ self.vectors[is_known].T
        similarities[np.flatnonzero(is_known), np.arange(len(known))] = 0  # so each known item is left out in turn
        nearest = np.argsort(-similarities, axis=1, kind="stable")[:, :_NEIGHBOURS]
        closeness = np.take_along_axis(similarities, nearest, axis=1)
        weights = closeness**2 / (closeness**2).sum(axis=1, keepdims=True).clip(1e-12)
        votes = np.einsum("in,ink->ik", weights, matrix[nearest])
        has_match = closeness[:, 0] > 0
        suggested = ((votes > 0.5) | (votes.argmax(axis=1)[:, None] == np.arange(votes.shape[1]))) & has_match[:, None]

        hits = matrix[np.arange(len(known)), votes[is_known].argmax(axis=1)] & has_match[is_known]
        rates: HitRates = {
            "n_items": len(known),
            "hit_rate": float(hits.mean()),
            "whole_row": float((suggested[is_known] == matrix).all(axis=1).mean()),
            "commonest": float(matrix.mean(axis=0).max()),
        }
        rows = [
            (
                self.texts.index[row],
                ", ".join(np.array(qmatrix.attributes)[suggested[row]]),
                ", ".join(known[nearest[row][closeness[row] > 0]]),
                closeness[row, 0],
            )
            for row in np.flatnonzero(~self.texts.index.isin(taken))
        ]
        return pd.DataFrame(rows, columns=["item", "suggested_attributes", "similar_items", "similarity"]), rates
