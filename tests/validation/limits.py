"""Give the commands input beyond each stated limit: python -m tests.validation.limits

Each must exit with 2 and name the limit, within 5 seconds of processor time and 2 GB of address space.
"""

import os
import resource
import subprocess
import sys
import time
from itertools import islice, product
from pathlib import Path
from string import ascii_lowercase
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from mixdiag.data import limits
from pipelines.folders import write_files
from tests.validation.tiny_study import write_study

_SECONDS, _BYTES = 5, 2 * 10**9


def scores(n_rows, n_columns, prefix):
    return pd.DataFrame(np.random.default_rng(0).integers(0, 2, (n_rows, n_columns))).add_prefix(prefix)


def cases():
    """The limit, the command, and its files."""
    wide_q = scores(30, 30, "skill").assign(item=[f"R{j:02}" for j in range(1, 31)])
    for command in ("fit-lcdm", "explain-items"):
        yield "attributes", f"{command} --qmatrix q.csv", {"q.csv": wide_q}
    yield "items", "fit-irt r.csv", {"r.csv": scores(500, limits.MAX_ITEMS + 1, "q")}
    yield "columns", "fit-irt r.csv", {"r.csv": scores(50, 10 * limits.MAX_COLUMNS, "q")}
    students = np.arange(500_000)
    long = pd.DataFrame({"student": students, "item": students % limits.MAX_ITEMS, "score": 1})
    yield "students times items", "fit-irt r.csv", {"r.csv": long}
    yield "points", f"fit-irt --max-score {limits.MAX_SCORE + 1}", {}
    yield "topics", f"fit-stm --topics {limits.MAX_TOPICS + 1}", {}
    yield "topics, in a search", "fit-stm --topics 2-5000", {}
    letters = [letter for letter in ascii_lowercase if letter not in "aeiouysd"]
    words = ["q" + "".join(word) for word in islice(product(letters, repeat=4), limits.MAX_VOCABULARY + 1_000)]
    essays = [" ".join(words[start::100]) for start in range(100)] * 2
    yield (
        "words",
        "fit-stm t.csv --topics 3 --min-students 2",
        {"t.csv": pd.DataFrame({"id": range(200), "text": essays})},
    )
    essay = "word " * 20_000_000
    yield "characters", "fit-stm t.csv --topics 3", {"t.csv": f"id,text\n1,{essay}\n"}
    yield "characters, in a folder", "fit-stm essays --topics 3", {"essays/1.txt": essay}
    yield "characters of a stem", "item-features i.csv", {"i.csv": f"item,stem\n1,{essay}\n"}


def refuse(command, folder):
    """The message, exit code, processor seconds and seconds on the clock."""
    start, used = time.perf_counter(), sum(os.times()[2:4])
    outcome = subprocess.run(
        [sys.executable, "-m", "pipelines.cli", *command.split(), "--quiet"],
        cwd=folder,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (_BYTES, _BYTES)),
    )
    return outcome.stderr.strip(), outcome.returncode, sum(os.times()[2:4]) - used, time.perf_counter() - start


def main():
    failed = False
    with TemporaryDirectory() as folder:
        write_study(Path(folder))
        for limit, command, files in cases():
            write_files(folder, files)
            message, code, processor, clock = refuse(command, folder)
            passed = code == 2 and "limit" in message and processor <= _SECONDS
            failed |= not passed
            print(
                f"{'ok' if passed else 'FAILED':6} {limit:24} {processor:4.1f} s ({clock:4.1f} s on the clock)",
                end="  ",
            )
            print(message.splitlines()[-1][:110] if message else f"exit code {code}", flush=True)
    sys.exit(failed)


if __name__ == "__main__":
    main()
