"""Effects of mastery and other covariates on topic proportions."""

from mixdiag.topics.effects.analysis import EffectAnalysis
from mixdiag.topics.effects.results import Effects

__all__ = ["EffectAnalysis", "Effects"]
