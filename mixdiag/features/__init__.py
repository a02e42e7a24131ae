"""The one feature layer: words of essays and stems, their counts, overlap with sources, and design matrices."""

from typing import TYPE_CHECKING

from mixdiag.core.lazy import lazy_names

if TYPE_CHECKING:
    from mixdiag.features.analyzer import Analyzer as Analyzer
    from mixdiag.features.borrowing import Borrowing as Borrowing
    from mixdiag.features.borrowing import measure_borrowing as measure_borrowing
    from mixdiag.features.corpus import Corpus as Corpus
    from mixdiag.features.screening import screen_features as screen_features
    from mixdiag.features.sources import as_sources as as_sources
    from mixdiag.features.stems import ItemFeatures as ItemFeatures
    from mixdiag.features.stems import item_features as item_features
    from mixdiag.features.vocabulary import Vocabulary as Vocabulary

# Names are imported on first use: a diagnosis needs `design` alone, and should not wait for the text libraries.
_HOMES = {
    "Design": "design",
    "Analyzer": "analyzer",
    "Corpus": "corpus",
    "Vocabulary": "vocabulary",
    "Borrowing": "borrowing",
    "measure_borrowing": "borrowing",
    "as_sources": "sources",
    "screen_features": "screening",
    "ItemFeatures": "stems",
    "item_features": "stems",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
