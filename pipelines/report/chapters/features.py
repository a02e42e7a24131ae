"""The chapter on the items' wording and other features."""

from mixdiag.plots.phrases import when
from pipelines.report.blocks import Chapter, Results, table
from pipelines.report.wording import counted, names, sentences


def chapter(results: Results) -> Chapter:
    facts, features = results.facts, results.tables["descriptives"]
    kept, is_kept = facts["screened"], features["kept"].astype(bool)
    spread = {"feature": "Feature", "mean": "Mean|g", "sd": "SD|g", "min": "Least|g", "max": "Most|g"}
    n_measured = int((features["family"] != "given").sum())
    return Chapter(
        title="Item features",
        analysed=counted(facts["n_items"], "item"),
        findings=[
            f"Of {counted(facts['n_features'], 'feature')} of the items, the screen for overlap keeps {len(kept)}"
            + when(kept, f": {names(kept, 8)}")
            + "."
        ],
        blocks=[
            *table("Features kept", features[is_kept], spread | {"vif": "VIF|2"}),
            *results.figures("correlations"),
            *table("Features dropped", features[~is_kept], spread | {"reason": "Why"}, folded=True),
        ],
        methods=sentences(
            f"The {counted(facts['n_items'], 'item')} were described by {counted(facts['n_features'], 'feature')}.",
            n_measured
            and f"Of these, {n_measured} were measured from the wording (language: {facts['language']}"
            + when(facts["tagger"], f"; part-of-speech tagger: {facts['tagger']}")
            + f"; word frequencies: {facts['frequencies']}). The screen dropped a measure if it correlated "
            f"{facts['max_correlation']:g} or more with a feature already kept.",
        ),
    )
