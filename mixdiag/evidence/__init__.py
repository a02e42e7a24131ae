"""What students write, as evidence of mastery beside their item responses."""

from mixdiag.evidence.model import WritingEvidence
from mixdiag.evidence.result import WritingResult

__all__ = ["WritingEvidence", "WritingResult"]
