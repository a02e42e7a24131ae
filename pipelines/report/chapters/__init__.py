"""The chapters. Each module here has `chapters(results)`, which yields those that a step's results allow."""

from importlib import import_module
from weakref import WeakKeyDictionary

from pipelines.report.blocks import Chapter
from pipelines.report.results import Results

# For each results folder of a study, in the order of the report, the modules that write its chapters.
STUDY_CHAPTERS = {
    "lcdm": ["diagnosis", "evidence"],
    "growth": ["growth"],
    "stm": ["writing.topics"],
    "learned-q": ["discovery"],
    "item-explanations": ["items.explanation"],
    "item-features": ["items.features"],
    "irt": ["irt"],
    "comparison": ["comparison"],
}
_CHAPTERS = STUDY_CHAPTERS | {"scores": ["cohort"]}

_written: WeakKeyDictionary[Results, list[Chapter]] = WeakKeyDictionary()  # a step's report and the study's share them


def chapters_of(results: Results) -> list[Chapter]:
    if results not in _written:
        modules = (import_module(f"{__name__}.{name}") for name in _CHAPTERS.get(results.folder, ["other"]))
        _written[results] = [chapter for module in modules for chapter in module.chapters(results)]
    return _written[results]
