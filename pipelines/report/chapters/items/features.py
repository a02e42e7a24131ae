"""The chapter on the items' wording and other features."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from mixdiag.plots.items.features import plain_name
from mixdiag.plots.wording import counted, joined, sentences, when
from pipelines.report.blocks import Chapter, Heading, Headline, table
from pipelines.report.results import Results

if TYPE_CHECKING:
    from mixdiag.features.items.stems import ItemFeatureFacts

_TOOLS = {"textblob PatternTagger": "TextBlob’s pattern tagger", "wordfreq": "the wordfreq lists"}


def chapters(results: "Results[ItemFeatureFacts]") -> Iterator[Chapter]:
    facts, features = results.facts, results.tables["descriptives"]
    kept, is_kept = facts["screened"], features["kept"].astype(bool)
    reasons = features["reason"].fillna("").str.replace(r"\w+", _plain, regex=True)
    features = features.assign(plain=features["feature"].map(plain_name), reason=reasons)
    spread = {"plain": "Feature", "mean": "Mean|g", "sd": "SD|g", "min": "Least|g", "max": "Most|g"}
    n_measured = int((features["family"] != "given").sum())
    answer = (
        f"Of {counted(facts['n_features'], 'feature')} of the items, the screen for overlap keeps {len(kept)}"
        + when(kept, f": {joined(map(plain_name, kept), 8)}")
        + "."
    )
    yield Chapter(
        title="Item features",
        analysed=counted(facts["n_items"], "item"),
        headline=Headline("In what do the items differ?", answer),
        findings=[],
        blocks=[
            Heading("The features", "those kept, and why the others were dropped"),
            *table("Features kept", features[is_kept], spread | {"vif": "VIF|2"}),
            *results.figures("correlations"),
            *table("Features dropped", features[~is_kept], spread | {"reason": "Why"}, folded=True),
        ],
        methods=sentences(
            f"The {counted(facts['n_items'], 'item')} were described by {counted(facts['n_features'], 'feature')}.",
            n_measured
            and f"Of these, {n_measured} were measured from the wording (cf. Liao et al., 2024)"
            + when(facts["tagger"], f", with parts of speech from {_tool(facts['tagger'])}")
            + f" and word frequencies from {_tool(facts['frequencies'])}. "
            f"The screen dropped a measure if it correlated {facts['max_correlation']:g} or more with a "
            "feature already kept.",
        ),
        yields_to=["lcdm", "growth", "item-explanations"],
    )


def _tool(name: str | None) -> str:
    return _TOOLS.get(str(name), str(name))


def _plain(word: re.Match[str]) -> str:
    return plain_name(word[0])
