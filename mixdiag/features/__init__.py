"""The one feature layer: words of essays and stems, their counts, overlap with sources, and design matrices."""

from typing import TYPE_CHECKING

from mixdiag.core.lazy import lazy_names

if TYPE_CHECKING:
    from mixdiag.features.borrowing.measures import Borrowing as Borrowing
    from mixdiag.features.borrowing.measures import measure_borrowing as measure_borrowing
    from mixdiag.features.borrowing.sources import as_sources as as_sources
    from mixdiag.features.design.matrices import Design as Design
    from mixdiag.features.items.screening import screen_features as screen_features
    from mixdiag.features.items.stems import ItemFeatures as ItemFeatures
    from mixdiag.features.items.stems import item_features as item_features
    from mixdiag.features.text.analyzer import Analyzer as Analyzer
    from mixdiag.features.text.corpus import Corpus as Corpus
    from mixdiag.features.text.corpus import Vocabulary as Vocabulary

# Names are imported on first use: a diagnosis needs `design` alone, and should not wait for the text libraries.
_HOMES = {
    "Design": "design.matrices",
    "Analyzer": "text.analyzer",
    "Corpus": "text.corpus",
    "Vocabulary": "text.corpus",
    "Borrowing": "borrowing.measures",
    "measure_borrowing": "borrowing.measures",
    "as_sources": "borrowing.sources",
    "screen_features": "items.screening",
    "ItemFeatures": "items.stems",
    "item_features": "items.stems",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
