"""Bias and coverage of the corrected and the naive effects."""

from collections.abc import Iterator

from mixdiag.plots.drawing import Axis, Chart, Facts, Panel, Picture, Tables, marks


def charts(tables: Tables, facts: Facts) -> Iterator[Chart]:
    rows = tables["recovery"]
    conditions, methods = list(rows["condition"].unique()), list(rows["method"].unique())
    panels = []
    for measure, title, aim in (("relative_bias", "Relative bias", 0.0), ("coverage", "Coverage", 0.95)):
        values = rows.pivot(index="condition", columns="method", values=measure).reindex(conditions)
        panels.append(Panel(marks.intervals([values[[method] * 3] for method in methods], reference=aim), title))
    key = {method: marks.series(number) for number, method in enumerate(methods)}
    picture = Picture(panels=panels, rows=conditions, x=Axis(percent=True, shared=False), key=key)
    text = "Simulated data. A sound method lies on the lines: no bias, and 95% intervals that cover 95% of the time."
    yield Chart("recovery", "Recovery of effects", text, picture)
