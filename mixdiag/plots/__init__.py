"""Figures, described from a result's tables and facts alone, so that a results folder gives the same as the result."""

from importlib import import_module

from mixdiag.plots.drawing import Chart, Facts, Tables

__all__ = ["Chart", "charts"]

# For each kind of result, the modules whose `charts(tables, facts)` give its figures.
_MODULES = {
    "learned-q": ["discovery"],
    "lcdm": ["diagnosis", "checks", "evidence"],
    "scores": ["diagnosis", "checks"],
    "growth": ["growth"],
    "stm": ["topics"],
    "item-features": ["items.features"],
    "item-explanations": ["items.explanation"],
    "irt": ["irt", "checks"],
    "comparison": ["comparison"],
    "design-study": ["simulation"],
}


def charts(kind: str, tables: Tables, facts: Facts) -> list[Chart]:
    """The figures that a result's tables allow.

    Parameters
    ----------
    kind : str
        The name of the results folder, such as "lcdm".
    tables, facts : mapping
        The result's `tables()` and `facts()`, or those read back from its folder.

    Returns
    -------
    list of Chart
        Not yet drawn; empty for a kind that has no figures.
    """
    modules = (import_module(f"{__name__}.{name}") for name in _MODULES.get(kind, ()))
    return [chart for module in modules for chart in module.charts(tables, facts)]
