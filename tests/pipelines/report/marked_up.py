"""A small simulated study whose names and essays hold markup, and whose ids and folder are easy to search for."""

import pandas as pd

from pipelines.folders import write_files

ITEMS = {"R01": "<img src=x onerror=alert(1)>", "R02": "$\\frac{a$ & b", "R03": "=1+1", "R04": "<r><t>rich</t></r>"}
SKILL = "<i>$x_1$</i> and a name that is much too long for any axis"
ESSAY = "</script><b id=injected>Zebulon wrote **this**</b> {{ 7*7 }} "
ID_PREFIX, FOLDER = "<u>pupil-", "class-of-ms-quillfeather"


def write_marked_up_study(study, parent, n_students=400):
    """Write the input files, and return their folder."""
    files = study.files()
    known = set(files["responses.csv"]["student"][:n_students])

    def renamed(table):
        if not isinstance(table, pd.DataFrame):
            return table
        if "student" in table:
            table = table[table["student"].isin(known)]
            table = table.assign(student=ID_PREFIX + table["student"])
        if "text" in table:
            table = table.assign(
                text=table["text"].where(table["text"].fillna("") == "", ESSAY.strip() + table["text"])
            )
        if "item" in table:
            table = table.assign(item=table["item"].replace(ITEMS))
        return table.rename(columns={**ITEMS, "inference": SKILL})

    return write_files(parent / FOLDER, {name: renamed(table) for name, table in files.items()})
