"""Rerun the benchmarks against whichever peers are installed: python -m tests.benchmarks [SUITE]..."""

import pkgutil
from importlib import import_module
from pathlib import Path
from statistics import median

import click

from tests.benchmarks.harness import NotInstalled, Run

SUITES = [m.name[5:] for m in pkgutil.iter_modules([str(Path(__file__).parent)]) if m.name.startswith("time_")]


def typical(work, repeats):
    runs = [work() for _ in range(repeats)]
    return Run(median(run.seconds for run in runs), runs[0].fit)


def shown(run):
    return f"{run.seconds:.3g} s" + ("" if run.fit is None else f" ({run.fit:.8g})")


@click.command(help=__doc__)
@click.argument("suites", nargs=-1, type=click.Choice(SUITES))
@click.option("--match", default="", help="Only the cases whose name holds this text.")
@click.option("--repeats", default=5, show_default=True)
def main(suites, match, repeats):
    print("| case | mixdiag (fit) | peers (fit) | fastest peer / mixdiag |\n|---|---|---|---|")
    for suite in suites or SUITES:
        for case in import_module(f"tests.benchmarks.time_{suite}").cases():
            if match not in case.name:
                continue
            if repeats > 1:
                case.ours()  # loads the compiled code
            ours, peers = typical(case.ours, repeats), {}
            for name, work in case.peers.items():
                try:
                    peers[name] = typical(work, min(repeats, case.peer_repeats))
                except (NotInstalled, ImportError):
                    continue
            ratio = f"{min(run.seconds for run in peers.values()) / ours.seconds:.1f}" if peers else ""
            others = "; ".join(f"{name} {shown(run)}" for name, run in peers.items())
            print(f"| {case.name} | {shown(ours)} | {others} | {ratio} |", flush=True)


main()
