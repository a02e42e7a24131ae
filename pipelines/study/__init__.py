"""A whole study: every step that its inputs allow, and one report."""

from pipelines.study.outcome import Study
from pipelines.study.runner import mixed_format, run

__all__ = ["Study", "mixed_format", "run"]
