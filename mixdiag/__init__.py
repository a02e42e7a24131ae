"""Diagnosis, topics and item explanations for tests that mix selected-response items with written answers."""

from mixdiag.core.lazy import lazy_names

__version__ = "0.2.0"

# Names are imported on first use, so that a diagnosis does not wait for the text libraries.
_HOMES = {
    "InputError": "core.errors",
    "MixdiagWarning": "core.errors",
    "load": "core.saving",
    "parallel": "core.parallel",
    "reporting": "core.progress",
    "Layout": "data",
    "QMatrix": "data",
    "Responses": "data",
    "Analyzer": "features",
    "Corpus": "features",
    "item_features": "features",
    "LCDM": "diagnosis",
    "likelihood_ratio": "diagnosis",
    "WritingEvidence": "evidence",
    "QLearner": "discovery",
    "TDCM": "growth",
    "STM": "topics",
    "STMTransformer": "topics.transformer",
    "IEHODINA": "explanation",
    "IRT": "irt",
    "charts": "plots",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
