"""The figure of a design study."""

from collections.abc import Iterator

from mixdiag.plots.drawing import Axis, Chart, Facts, Panel, Picture, Tables, marks
from mixdiag.plots.wording import capitalised, counted, number


def charts(tables: Tables, facts: Facts) -> Iterator[Chart]:
    designs, measure = tables["designs"], facts["measure"]
    drawn, key = [marks.rule(y=facts["target"])], {}
    for place, (n_students, rows) in enumerate(designs.groupby("n_students")):
        key[counted(n_students, "student")] = style = marks.series(place)
        x, y, error = rows["n_items"], rows[measure], rows[f"{measure}_se"]
        drawn += [
            marks.line(x, y, style.colour, width=1.4),
            marks.segments(x, y - error, x, y + error, style.colour),
            marks.dots(x, y, style),
        ]
    named = measure.replace("_", " ")
    picture = Picture(
        panels=[Panel(drawn)], x=Axis(label="Items", whole=True), y=Axis(label=capitalised(named)), key=key
    )
    text = (
        f"The {named} of each simulated design, give or take one standard error of the simulation. The level line is "
        f"the target, {number(facts['target'])}."
    )
    yield Chart("designs", "What each design reaches", text, picture)
