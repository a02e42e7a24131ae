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
    """Measure the wording of items, describe the features, and screen them.

    Parameters
    ----------
    items : path or table, default "items.csv"
        The stems, and any options and further columns.
    layout : Layout, optional
        How to read them.
    language : str, default "en"
        The language of the stems.
    spacy_model : str, optional
        An installed spaCy model, to find parts of speech with in place of TextBlob.
    frequencies : path or table, optional
        Your own counts of words, in place of wordfreq's.
    max_correlation : float, default 0.3
        The screen drops a measure that correlates this much with one that it has kept.

    Returns
    -------
    Step
        Its `result` is the `ItemFeatures`.
    """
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
