"""What the Rasch model makes of DINA and NIDA data."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from mixdiag.plots import marks
from mixdiag.plots.canvas import Chart, Facts, Plot, Tables, panels
from mixdiag.plots.comparison import item_panels


def charts(tables: Tables, facts: Facts) -> Iterator[Chart]:
    text = "Simulated data. The mean Rasch ability of learners, by how many skills they have."
    yield Chart(
        "ability", "Ability by number of skills", text, partial(_ability, tables["ability_by_number_of_skills"])
    )
    for condition, items in tables["items"].groupby("condition"):
        text = "Simulated data. Each dot is an item: its mean estimated difficulty against its true parameters."
        draw = partial(item_panels, items, items["rasch_difficulty"], "Difficulty")
        yield Chart(f"difficulty_{condition}", f"Rasch difficulty under {str(condition).upper()}", text, draw)


def _ability(rows: pd.DataFrame) -> Plot:
    conditions = list(rows["condition"].unique())
    legend = marks.marker_key(name.upper() for name in conditions)
    figure, (axes,) = panels(height=2.2, xlabel="Skills mastered", ylabel="Rasch ability", legend=legend)
    for number, condition in enumerate(conditions):
        some = rows[rows["condition"] == condition]
        axes.plot(some["n_skills"], some["rasch_ability"], **marks.series_style(number))
    axes.set_xticks(rows["n_skills"].unique())
    return figure
