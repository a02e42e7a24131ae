"""Whole commands beside an earlier release: python -m tests.benchmarks.releases CHECKOUT [--match TEXT]

CHECKOUT is a folder with that release's source. Both run in this environment, in turns, after one run to compile.
"""

import os
import shlex
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import click
import pandas as pd

from corpora import simulated_study
from pipelines.folders import write_files
from tests.benchmarks.commands import measured
from tests.benchmarks.harness import DATA
from tests.benchmarks.time_diagnosis import write_simulated


def real(name):
    return lambda folder: DATA / name


def simulated(*sizes, **options):
    return lambda folder: write_simulated(folder / "data", *sizes, **options)


def one_class(folder):
    files = {name: pd.read_csv(DATA / "ecpe" / name) for name in ("responses.csv", "qmatrix.csv")}
    return write_files(folder / "data", files | {"responses.csv": files["responses.csv"].sample(30, random_state=0)})


def large_study(folder):
    return write_files(folder / "data", simulated_study(n_students=20_000).files())


# name: (its data, the command, whether it is too slow to repeat)
CASES = {
    "ECPE": (real("ecpe"), "fit-lcdm", False),
    "ECPE, tables only": (real("ecpe"), "fit-lcdm --no-report", False),
    "a class of 30": (one_class, "fit-lcdm", False),
    "SPISA": (real("spisa"), "fit-lcdm", False),
    "fraction subtraction": (real("fraction"), "fit-lcdm", False),
    "PISA 2000": (real("pisa2000"), "fit-lcdm", False),
    "higher-order DINA": (real("fraction"), "fit-lcdm --model dina --structure higher-order", False),
    "9 attributes": (simulated(1500, 37, 9), "fit-lcdm", False),
    "9 attributes, several maxima": (simulated(1500, 37, 9, conjunctive=True, hard=True), "fit-lcdm", False),
    "9 attributes, weak items": (simulated(1500, 37, 9, hard=True), "fit-lcdm", False),
    "15 attributes": (simulated(5000, 60, 15, conjunctive=True), "fit-lcdm --model dina", True),
    "a million students": (simulated(1_000_000, 60, 6), "fit-lcdm", False),
    "comparison, TIMSS": (real("timss2011_aut"), "compare-models", False),
    "comparison, with a bootstrap": (real("probability"), "compare-models", False),
    "comparison, 9 attributes": (simulated(1500, 37, 9), "compare-models", False),
    "comparison, several maxima": (simulated(1500, 37, 9, conjunctive=True, hard=True), "compare-models", False),
    "explanation, TIMSS": (real("timss2011_aut"), "explain-items --explain none", False),
    "topics, CLASSE Egypt": (real("classe_egypt"), "fit-stm", False),
    "topics, ASAP set 3": (real("asap"), "fit-stm set3.csv", False),
    "topics, 4 given": (real("classe_egypt"), "fit-stm --topics 4", False),
    "topics, 4 given, 20,000 students": (large_study, "fit-stm --topics 4", False),
    "topics, 20,000 students": (large_study, "fit-stm", True),
    "IRT, TIMSS": (real("timss2011_aut"), "fit-irt --model 2pl", False),
    "stems, NAEP": (real("naep_items"), "item-features", False),
}


@click.command(help=__doc__)
@click.argument("checkout", type=click.Path(exists=True, resolve_path=True))
@click.option("--match", default="", help="Only the cases whose name holds this text.")
@click.option("--repeats", default=3, show_default=True)
def main(checkout, match, repeats):
    sources = {"earlier": checkout, "now": str(Path(__file__).parents[2])}
    print("| case | command | earlier | now | ratio |\n|---|---|---|---|---|")
    for name, (data, line, is_slow) in CASES.items():
        if match not in name:
            continue
        runs = {release: [] for release in sources}
        with TemporaryDirectory() as scratch:
            folder = data(Path(scratch))
            for turn in range(1 if is_slow else repeats + 1):
                for release, source in sources.items():
                    os.environ["PYTHONPATH"] = source
                    out = Path(scratch, f"{release}-{turn}")
                    runs[release].append(measured(folder, "-m", "pipelines.cli", *shlex.split(line), f"--out={out}"))
        seconds = [median(run[0] for run in each[-repeats:]) for each in runs.values()]
        cells = [f"{time:.2f} s, {each[-1][1]:.2f} GB" for time, each in zip(seconds, runs.values(), strict=True)]
        print(f"| {name} | `{line}` | {' | '.join(cells)} | {seconds[0] / seconds[1]:.1f} |", flush=True)


if __name__ == "__main__":
    main()
