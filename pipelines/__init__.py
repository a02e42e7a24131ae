"""Workflows: files in, a results folder out."""

from mixdiag.core.lazy import lazy_names

# Workflows are imported on first use, so that the command line starts at once.
_HOMES = {
    "fit_lcdm": "diagnosis",
    "fit_stm": "topics",
    "name_topics": "topics",
    "item_features": "stem_features",
    "explain_items": "explanation",
    "fit_irt": "irt",
    "compare_models": "comparison",
    "score": "scoring",
    "example": "examples",
    "simulate": "simulation",
    "replicate": "replication",
    "mixed_format": "study",
    "run": "study",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
