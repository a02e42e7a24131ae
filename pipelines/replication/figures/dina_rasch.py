"""What the Rasch model makes of DINA and NIDA data."""

from collections.abc import Iterator

import pandas as pd

from mixdiag.plots.comparison import item_panels
from mixdiag.plots.drawing import Axis, Chart, Facts, Panel, Picture, Tables, marks


def charts(tables: Tables, facts: Facts) -> Iterator[Chart]:
    text = "Simulated data. The mean Rasch ability of learners, by how many skills they have."
    yield Chart("ability", "Ability by number of skills", text, _ability(tables["ability_by_number_of_skills"]))
    for condition, items in tables["items"].groupby("condition"):
        text = "Simulated data. Each dot is an item: its mean estimated difficulty against its true parameters."
        picture = item_panels(items, items["rasch_difficulty"], "Difficulty")
        yield Chart(f"difficulty_{condition}", f"Rasch difficulty under {str(condition).upper()}", text, picture)


def _ability(rows: pd.DataFrame) -> Picture:
    key, drawn = {}, []
    for number, (condition, some) in enumerate(rows.groupby("condition", sort=False)):
        key[str(condition).upper()] = style = marks.series(number)
        x, y = some["n_skills"], some["rasch_ability"]
        drawn += [marks.line(x, y, style.colour), marks.dots(x, y, style)]
    return Picture(
        panels=[Panel(drawn)], x=Axis(label="Skills mastered", whole=True), y=Axis(label="Rasch ability"), key=key
    )
