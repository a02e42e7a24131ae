"""The structural topic model: topics of written answers, and how their use depends on mastery and other covariates."""

from mixdiag.topics.by_prompt import PromptResults
from mixdiag.topics.model import STM
from mixdiag.topics.result import STMResult

__all__ = ["STM", "PromptResults", "STMResult"]
