"""Damage small input files at random, and check that every reader gives a result or an `InputError`.

python -m tests.validation.fuzzing [--seconds 180] [--seed 0]
"""

import csv
import io
import random
import sys
import time
import traceback
import warnings
from collections import Counter
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import pandas as pd
import xlsxwriter

from mixdiag import InputError, Layout, MixdiagWarning, data

SAMPLES = {
    "wide": "student,school,q1,q2,q3\n007,West,1,0,2\n008,East,0,,1\n009,West,1,1,0\n010,East,0,0,0\n",
    "options": "id;q1;q2;q3\n1;A;C;1\n2;B;;0\n3;a;D;2\n",
    "long": "student,item,score\na,q1,1\na,q2,0\nb,q1,0\nb,q3,2\n",
    "matrix": '"","add","carry"\n"q1",1,0\n"q2",0,1\n"q3",1,1\n',
    "transposed": "skill\tq1\tq2\tq3\nadd\tx\t\tx\ncarry\t\tx\tx\n",
    "skills": 'item,skills\nq1,add\nq2,"carry, add"\nq3,carry\n',
    "texts": 'id,score,text\n1,2,"The mill, ""old""\nand grey."\n2,0,NA\n3,1,It harms the café.\n',
    "covariates": "Spring\n\nid;age;income;sex\n1;9,5;1.200;girl\n2;10;31.000,5;Girl\n3;NA;-99;boy\n",
    "items": "item,stem,key,length\nq1,What is 3/4 of 12?,A,1.5\nq2,Circle the word.,C,2\nq3,Why?,,3\n",
}
CELLS = [
    *["", " ", "0", "1", "9", "-99", "1.0", "1,234", "1.234", "1e+05", "1e999", "9E+999", "nan", "NA", ".", "²", "٣"],
    *["9" * 400, "007", "x", "A", "TRUE", "=1+1", "'=a", "id", "item", "row", "score", "text", "skills", "Total", "q1"],
    *["ß", "İ", "\\", "[", "\0", "\ufeff", "\n", '"', "```", "Unnamed: 0", "one two three four five.", "key", "stem"],
]
BYTES = [b'"', b",", b";", b"\t", b"\n", b"\r", b"\0", b" ", b"\xff", b"\xc3", b"\xff\xfe", b"sep=", b"|"]
LAYOUTS = {
    "id": ["none", "student", "q1", "text", "item"],
    "text": ["text", "id", "stem"],
    "missing": ["9,-99", "0,1", "age=9", "NA", "="],
    "wrong": ["x", "q1=A"],
    "key": [{"q1": "A", "q2": "C"}, {"q3": 1}],
    "long": [True],
    "item_columns": ["q*", "*"],
    "not_items": ["school", "*"],
    "categories": ["*"],
    "max_score": [1, 20],
    "decimal": [",", "."],
    "separator": [";", "space", "\\"],
    "encoding": ["utf-8", "utf-16", "hex", "nonsense"],
}


def damaged_rows(text, rng):
    separator = max(",;\t", key=text.count)
    rows = [row or [""] for row in csv.reader(io.StringIO(text), delimiter=separator)]
    for _ in range(rng.randint(0, 4)):
        i, j, cell = rng.randrange(len(rows)), rng.randrange(6), rng.choice(CELLS)
        rows = rng.choice(
            [
                [
                    [cell if (k, m) == (i, j % len(row)) else old for m, old in enumerate(row)]
                    for k, row in enumerate(rows)
                ],
                [[cell if (k, m) == (0, j) else old for m, old in enumerate(row)] for k, row in enumerate(rows)],
                [[*row[:j], rng.choice([cell, ""]), *row[j:]] for row in rows],
                [row[:j] + row[j + 1 :] or [""] for row in rows],
                [row[:j] + row[j : j + 1] + row[j:] for row in rows],
                rows[:i] + rows[i + 1 :] or rows,
                rows[: i + 1] + rows[i:],
                rows[: i + 1],
                [list(column) for column in zip(*rows, strict=False)],
            ]
        )
    return rows, separator


def damaged_source(text, folder, rng):
    """A CSV file, a workbook or a DataFrame."""
    rows, separator = damaged_rows(text, rng)
    form = rng.choices(["csv", "bytes", "xlsx", "frame"], [10, 6, 1, 4])[0]
    if form == "frame":
        frame = pd.DataFrame([(row + [None] * 99)[: len(rows[0])] for row in rows[1:]])
        frame = frame.set_axis(rows[0][: frame.shape[1]], axis="columns") if rng.random() < 0.8 else frame
        return frame.set_axis(frame.iloc[:, 0]).iloc[:, 1:] if frame.size and rng.random() < 0.3 else frame
    if form == "xlsx":
        with xlsxwriter.Workbook(buffer := io.BytesIO(), {"in_memory": True, "strings_to_numbers": True}) as book:
            sheet = book.add_worksheet()
            for i, row in enumerate(rows):
                sheet.write_row(i, 0, row)
        content = buffer.getvalue()
    else:
        csv.writer(lines := io.StringIO(), delimiter=separator, quoting=rng.choice([0, 0, 1])).writerows(rows)
        content = lines.getvalue().encode()
    for _ in range(rng.randint(0, 3) if form != "csv" else 0):
        at = rng.randint(0, len(content))
        content = content[:at] + rng.choice([*BYTES, b"", rng.randbytes(3)]) + content[at + rng.randint(0, 2) :]
    (path := folder / f"input.{'xlsx' if form == 'xlsx' else rng.choice(['csv', 'txt'])}").write_bytes(content)
    return path


def crashes(n_cases, seed):
    """Try `n_cases` damaged inputs; return the count of each outcome, and one case for each place that crashed."""
    rng, outcomes, found = random.Random(seed), Counter(), {}
    scores = pd.read_csv(io.StringIO(SAMPLES["wide"]))
    matrix = pd.read_csv(io.StringIO(SAMPLES["matrix"]))
    readers = {
        "wide options long": [data.as_responses, lambda source, layout: data.as_test(source, matrix, layout)],
        "matrix transposed skills": [data.as_qmatrix, partial(data.as_test, scores)],
        "texts": [data.as_texts],
        "covariates": [data.as_covariates],
        "items": [data.as_items, lambda source, layout: data.as_responses(scores, Layout(key=source))],
    }
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="error"):
        warnings.simplefilter("ignore", MixdiagWarning)
        for _ in range(n_cases):
            name = rng.choice(list(SAMPLES))
            source = damaged_source(SAMPLES[name], Path(folder), rng)
            kind = rng.choice([kind for kind in readers if name in kind or rng.random() < 0.1])
            given = {key: rng.choice(LAYOUTS[key]) for key in rng.sample(list(LAYOUTS), rng.choice([0, 0, 1, 2]))}
            try:
                rng.choice(readers[kind])(source, Layout(**given))
                outcomes["read"] += 1
            except InputError:
                outcomes["refused"] += 1
            except Exception as error:
                outcomes["crashed"] += 1
                shown = source.read_bytes()[:300] if isinstance(source, Path) else source.to_csv()[:300]
                ours = [frame for frame in traceback.extract_tb(error.__traceback__) if "mixdiag" in frame.filename]
                place = f"{ours[-1].filename}:{ours[-1].lineno}" if ours else "outside mixdiag"
                found.setdefault(place, f"{error!r:.200} from {kind} {given} {shown!r}")
    return outcomes, found


@click.command()
@click.option("--seconds", default=180.0, help="Processor time to spend.")
@click.option("--seed", default=0)
def main(seconds, seed):
    outcomes, found = Counter(), {}
    while time.process_time() < seconds:
        more, places = crashes(500, f"{seed} {outcomes.total()}")
        outcomes, found = outcomes + more, places | found
    print(*(f"{place}: {case}" for place, case in found.items()), dict(outcomes), sep="\n")
    sys.exit(bool(found))


if __name__ == "__main__":
    main()
