"""Workflows: files in, a results folder out."""

from mixdiag.core.lazy import lazy_names

# Workflows are imported on first use, so that the command line starts at once.
_HOMES = {
    "learn_q": "workflows.discovery",
    "fit_lcdm": "workflows.diagnosis",
    "fit_growth": "workflows.growth",
    "fit_stm": "workflows.topics",
    "name_topics": "workflows.topics",
    "item_features": "workflows.stem_features",
    "explain_items": "workflows.explanation",
    "fit_irt": "workflows.irt",
    "compare_models": "workflows.comparison",
    "score": "workflows.scoring",
    "example": "workflows.examples",
    "simulate": "workflows.simulation",
    "replicate": "replication.running",
    "share": "workflows.sharing",
    "export": "workflows.sharing",
    "mixed_format": "study",
    "run": "study",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
