"""Figures of the simulation studies."""

from pipelines.replication.figures import dina_rasch, item_features, topic_effects

CHARTS = {
    "dina-rasch": dina_rasch.charts,
    "item-features": item_features.charts,
    "topic-effects": topic_effects.charts,
}
"""For each study that has figures, what gives them from its tables and facts."""
