"""Whole commands from CSV, in time and memory: python -m tests.benchmarks.commands [NAME]..."""

import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from corpora import simulated_study
from mixdiag.topics.simulation import simulate_counts
from pipelines.folders import write_files
from tests.benchmarks.time_diagnosis import write_simulated

# For each command, the same work through `pipelines` and through the library.
FEATURES = {
    "fit-lcdm": ("fit_lcdm()", "md.LCDM('qmatrix.csv').fit('responses.csv')"),
    "fit-stm --topics 4 --covariates profiles.csv": (
        "fit_stm(covariates='profiles.csv', n_topics=4)",
        "md.STM(4).fit('texts.csv', md.LCDM('qmatrix.csv').fit('responses.csv'))",
    ),
    "fit-stm": ("fit_stm()", "md.STM().fit('texts.csv')"),
    "score stm texts.csv": ("score('stm', 'texts.csv')", "md.load('stm').score('texts.csv')"),
    "item-features": ("item_features()", "md.item_features('items.csv')"),
    "explain-items": (
        "explain_items('responses.csv', 'qmatrix.csv', 'items.csv')",
        "md.IEHODINA('qmatrix.csv').fit('responses.csv', md.item_features('items.csv'))",
    ),
    "fit-irt --model 2pl": ("fit_irt(model='2pl')", "md.IRT('2pl').fit('responses.csv')"),
    "compare-models": ("compare_models()", None),
}
# A child's peak memory starts at its parent's, so a small process stands between.
_WATCH = """import resource, subprocess, sys
subprocess.run([sys.executable, *sys.argv[1:]], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def measured(folder, *arguments, repeats=1):
    """Median seconds, and peak gigabytes, of a Python process."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        peak = subprocess.check_output([sys.executable, "-c", _WATCH, *arguments], cwd=folder)
        times.append(time.perf_counter() - started)
    return median(times), int(peak) / 2**20


def command(folder, line, repeats=1):
    return measured(folder, "-m", "pipelines.cli", *line.split(), repeats=repeats)


def features(folder, n_students, repeats):
    write_files(folder, simulated_study(n_students=n_students).files())
    print(f"| {n_students:,} students | library | pipelines | command | with report |\n|---|---|---|---|---|")
    for line, (workflow, library) in FEATURES.items():
        scripts = [
            library and f"import mixdiag as md; r = {library}; r.student_tables()",
            f"import pipelines; pipelines.{workflow}.write(report=False)",
        ]
        times = [script and measured(folder, "-c", script, repeats=repeats)[0] for script in scripts]
        times += [command(folder, line + flag, repeats)[0] for flag in (" --no-report", "")]
        print(f"| `{line}` |", " | ".join(f"{each:.1f}" if each else "" for each in times), "|", flush=True)


def write_essays(folder, n_essays):
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=n_essays)
    counts = simulate_counts(rng, n_words=5000, means=np.outer(group, np.linspace(-0.5, 0.5, 19))).counts
    words = np.array(["".join("bcdfghjklm"[int(digit)] + "o" for digit in f"{n:04}") for n in range(5000)], object)
    tokens = np.split(np.repeat(counts.indices, counts.data.astype(int)), counts.sum(axis=1).cumsum().astype(int))
    texts = pd.DataFrame({"group": group, "text": [" ".join(words[each]) for each in tokens[:-1]]})
    texts.to_csv(folder / "texts.csv", index_label="student")


def at_scale(folder, title, line):
    seconds, gigabytes = command(folder, f"{line} --no-report")
    print(f"| {title} | `{line}` | {seconds:.1f} s | {gigabytes:.2f} GB |", flush=True)


def students(folder):
    for size in (100_000, 1_000_000):
        at_scale(write_simulated(folder, size, 60, 6), f"{size:,} students x 60 items x 6 attributes", "fit-lcdm")


def attributes(folder):
    write_simulated(folder, 5000, 60, 15, conjunctive=True)
    at_scale(folder, "5,000 students x 60 items x 15 attributes", "fit-lcdm --model dina")


def essays(folder):
    for size in (20_000, 200_000):
        write_essays(folder, size)
        at_scale(folder, f"{size:,} essays", "fit-stm --topics 20 --prevalence group")


PARTS = {
    "small": lambda folder: features(folder, 2323, 3),
    "large": lambda folder: features(folder, 23_230, 1),
    "students": students,
    "attributes": attributes,
    "essays": essays,
}

if __name__ == "__main__":
    os.environ["PYTHONPATH"] = str(Path(__file__).parents[2])
    for name in sys.argv[1:] or PARTS:
        with TemporaryDirectory() as scratch:
            PARTS[name](Path(scratch))
