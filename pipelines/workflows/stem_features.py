"""The workflow of `mixdiag item-features`."""

from pathlib import Path
from typing import Any

from mixdiag import features
from mixdiag.data import Layout
from pipelines.step import Step


def item_features(
    items: Any = "items.csv",
    *,
    layout: Layout | None = None,
    language: str = "en",
    spacy_model: str | None = None,
    frequencies: Any = None,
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
    return Step.of(result, inputs=[items, frequencies], settings=settings)
