"""What a benchmark is: our run and the peers' runs of the same work, each reporting its own time and fit."""

import os
import shutil
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

DATA = Path(os.environ.get("MIXDIAG_TEST_DATA", Path(__file__).parents[3] / "shared" / "data")).resolve()


class NotInstalled(Exception):
    """A peer is absent, so its column stays empty."""


@dataclass(frozen=True)
class Run:
    seconds: float
    fit: float | None = None  # higher is better


@dataclass(frozen=True)
class Case:
    name: str
    ours: Callable[[], Run]
    peers: dict[str, Callable[[], Run]] = field(default_factory=dict)
    peer_repeats: int = 3


def timed(work, fit=lambda result: None):
    """Time `work()`; `fit` scores its result outside the clock."""
    started = time.perf_counter()
    result = work()
    return Run(time.perf_counter() - started, fit(result))


def in_r(package, script):
    """Run an R script whose last line of output holds its seconds and its fit. `RSCRIPT` names the program."""
    rscript = shutil.which(os.environ.get("RSCRIPT", "Rscript"))
    if rscript is None:
        raise NotInstalled("R")
    guard = f'if (!suppressMessages(require("{package}", quietly=TRUE))) quit(status=9)\n'
    done = subprocess.run([rscript, "-"], input=guard + script, capture_output=True, text=True)
    if done.returncode == 9:
        raise NotInstalled(package)
    if done.returncode:
        raise RuntimeError(done.stderr)
    seconds, fit = done.stdout.strip().splitlines()[-1].split()
    return Run(float(seconds), float(fit))
