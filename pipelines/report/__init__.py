"""Reports, made from steps' tables and facts alone: pages for each kind of reader, workbooks and files for a paper."""

from pipelines.report.files import audience, step_files, study_files, study_page, study_text
from pipelines.report.pages.site import without_dead_links
from pipelines.report.results import Results

__all__ = ["Results", "audience", "step_files", "study_files", "study_page", "study_text", "without_dead_links"]
