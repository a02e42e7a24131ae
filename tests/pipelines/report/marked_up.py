"""A small simulated study whose names and essays hold markup, and whose ids and folder are easy to search for."""

import pandas as pd

from pipelines.folders import write_files

ITEMS = {"R01": "<img src=x onerror=alert(1)>", "R02": "$\\frac{a$ & b", "R03": "=1+1", "R04": "<r><t>rich</t></r>"}
SKILL = "<i>$x_1$</i> and a name that is much too long for any axis"
ESSAY = "</script><b id=injected>Zebulon wrote **this**</b> {{ 7*7 }} "
ID_PREFIX, FOLDER = "<u>pupil-", "class-of-ms-quillfeather"
STEM, OPTION = "<u>Which</u> xylophonist \\input{secret} plays?", "<s>a marimba</s>"
NAME, CLASS = "<b>O'Neil</b>", "../<i>7</i> & B"
TOPIC = "<s>$5 or $6</s> 中文, a long name with a comma, and its end"
STUDY = f"""
title = "<b>A & B</b>"
classes = "room"
[inputs]
sources = ["passage_a.txt", "prompt.txt"]
[fit-lcdm]
method = "ml"
starts = 1
students = "roster.csv"
groups = "group"
dif = "group"
[fit-stm]
topics = 12
starts = 1
resamples = 0
tol = 1e-4
stop = ["zebulon", "injected", "script"]
name = {{1 = "{TOPIC}"}}
[explain-items]
method = "mode"
[compare-models]
models = ["dina", "2pl"]
starts = 1
"""


def write_marked_up_study(study, parent, n_students=400):
    """Write the input files, and return their folder."""
    files = dict(study.files())
    known = set(files["responses.csv"]["student"][:n_students])
    rooms = ["con" if number % 2 else CLASS for number in range(len(files["students.csv"]))]
    files["roster.csv"] = files["students.csv"].assign(room=rooms, name=NAME)
    items = files["items.csv"].assign(option_A=OPTION, option_B="a drum", key="A")
    files["items.csv"] = items.assign(stem=[STEM, *items["stem"][1:]])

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
