"""The workflow of `mixdiag item-features`."""

from pathlib import Path

from mixdiag import features
from mixdiag.core.inputs import TableSource
from mixdiag.data import Layout
from pipelines.step import Step


def item_features(
    items: TableSource = "items.csv",
    *,
    layout: Layout | None = None,
    language: str = "en",
    spacy_model: str | None = None,
    frequencies: TableSource | None = None,
    max_correlation: float = 0.3,
) -> Step:
    """Measure the wording of `items`, describe the features, and screen them."""
    result = features.item_features(
        items,
        analyzer=features.Analyzer(language=language),
        layout=layout,
        spacy_model=spacy_model,
        frequencies=frequencies,
        max_correlation=max_correlation,
    )
    settings = {
        "language": language,
        "spacy_model": spacy_model,
        "frequencies": str(frequencies) if isinstance(frequencies, str | Path) else None,
        "max_correlation": max_correlation,
    }
    tables = result.tables() | ({} if result.stems is None else {"stems": result.stems})
    return Step.of(result, tables=tables, inputs=[items, frequencies], settings=settings)
