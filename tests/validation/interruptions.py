"""Kill each command at random moments, and check that the next command finds the old results or the new.

    python -m tests.validation.interruptions [--kills 50] [COMMAND ...]

Until a command writes, it touches nothing, so only a few kills fall there. For the others the command runs once, and is
forked where it starts to write: half die at any time from then on, and half while the new files take their places.
"""

import io
import os
import random
import shutil
import signal
import sys
import time
from collections import Counter
from contextlib import ExitStack, chdir, redirect_stderr
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import click

from pipelines.folders import swap, write_study
from pipelines.step import Step
from tests.validation import tiny_study

_EARLY_KILLS = 4
# {seed} differs between the earlier run and the one that is killed, and so do the inputs.
COMMANDS = {command.split()[0]: command for command in tiny_study.FITS.values()} | {
    "name-topics": "name-topics 1=name_{seed}",
    "compare-models": "compare-models",
    "score": "score ../out/irt responses.csv --overwrite",
    "example": "example demo --seed {seed}",
    "simulate": "simulate --seed {seed}",
    "replicate": "replicate dina-rasch --runs 2 --condition dina --seed {seed}",
    "init": "init ../out --out ../out/results_{seed}",
    "run": "run",
    "demo": "demo --seed {seed}",
}
_PREPARATION = {"name-topics": [tiny_study.FITS["stm"]], "score": [tiny_study.FITS["irt"]]}
_STUDY = """
[inputs]
responses = "responses.csv"
qmatrix = "qmatrix.csv"
texts = "texts.csv"

[fit-stm]
topics = 3
starts = 1
"""


def visible_files(folder):
    """What a user who opens `folder` finds, by relative path."""
    found = {}
    for entry in sorted(Path(folder).iterdir()):
        if entry.name.startswith("."):
            continue
        if entry.is_dir():
            found |= {f"{entry.name}/{name}": content for name, content in visible_files(entry).items()}
        elif entry.is_file():
            found[entry.name] = entry.read_bytes()
    return found


def in_child(work, *, kill_after=None, from_swap=False):
    """Fork, and send SIGKILL some seconds after the start of `work` or of its swap. Return the seconds it lived."""
    listen, tell = os.pipe()
    if not (child := os.fork()):
        switch = swap._switch
        swap._switch = lambda *arguments: (from_swap and os.write(tell, b"."), switch(*arguments))[1]
        try:
            os.write(tell, b"" if from_swap else b".")
            work()
        finally:
            os._exit(0)
    os.close(tell)
    os.read(listen, 1)
    start = time.perf_counter()
    if kill_after is not None:
        time.sleep(kill_after)
        os.kill(child, signal.SIGKILL)
    os.read(listen, 1)  # returns when the child ends
    lived = time.perf_counter() - start
    os.waitpid(child, 0)
    os.close(listen)
    return lived


def kill_writes(write, out, restore, n_kills, rng):
    """Count what the kills of `write` leave in `out`, and check that writing again then succeeds."""
    outcomes, old = Counter(), visible_files(out)
    write()
    new = visible_files(out)
    assert new != old, "the two runs must differ"
    for from_swap in (False, True):
        restore()
        span = in_child(write, from_swap=from_swap)
        for _ in range((n_kills + from_swap) // 2):
            restore()
            in_child(write, kill_after=rng.uniform(0, span), from_swap=from_swap)
            outcomes["MIXED"] += not any(visible_files(out).items() <= side.items() for side in (old, new))
            swap.recover(out)
            left = visible_files(out)
            outcomes["old" if left == old else "new" if left == new else "MIXED"] += 1
            write()
            outcomes["NOT RECOVERED"] += visible_files(out) != new
    return +outcomes


def interrupt(command, out, n_kills, rng):
    """Run `command` over the results in `out`; count what its kills leave."""
    old, pristine = visible_files(out), shutil.copytree(out, out.with_name("pristine"))
    outcomes, reports = Counter(), {}

    def restore():
        shutil.rmtree(out)
        shutil.copytree(pristine, out)

    def one_report(step, make=Step.report_files):
        return reports[id(step)] if id(step) in reports else reports.setdefault(id(step), make(step))

    def killed(folder, *arguments, **options):
        write = partial(write_study, folder, *arguments, **options)
        if Path(folder).resolve() == out:
            assert not outcomes and visible_files(out) == old, f"{command} changes its folder more than once"
            outcomes.update(kill_writes(write, out, restore, n_kills, rng))
        return write()

    with ExitStack() as stack:
        stack.enter_context(patch.object(Step, "report_files", one_report))
        for name, module in list(sys.modules.items()):
            if name.startswith("pipelines") and vars(module).get("write_study") is write_study:
                stack.enter_context(patch.object(module, "write_study", killed))
        tiny_study.run(command)
    assert outcomes, f"{command} does not write through write_study"
    for _ in range(_EARLY_KILLS):
        restore()
        with patch.object(swap, "FileLock", lambda path: time.sleep(60)):  # never gets as far as writing
            in_child(lambda: tiny_study.run(command), kill_after=rng.random())
        outcomes["old, before writing" if visible_files(out) == old else "MIXED"] += 1
    return outcomes


def prepare(name, scratch):
    """Earlier results with files of the user's among them; return their folder, and that of the later inputs."""
    out, studies = scratch / "out", [tiny_study.write_study(scratch / str(seed), seed=seed) for seed in (0, 1)]
    out.mkdir()
    for study in studies:
        (study / "study.toml").write_text(_STUDY)
    with chdir(studies[0]):
        for command in (*_PREPARATION.get(name, ()), COMMANDS[name]):
            tiny_study.run(_line(command, seed=0))
    for folder in (out, *(path for path in out.iterdir() if path.is_dir() and path.name[0] != ".")):
        (folder / "notes.md").write_text("The user's own file.")
    return out, studies[1]


def _line(command, seed):
    name, _, rest = command.format(seed=seed).partition(" ")
    return f"{name} --out ../out {rest}"


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(COMMANDS)))
@click.option("--kills", default=50, help="Kills while writing, for each command.")
def main(names, kills):
    failed, rng = False, random.Random(0)
    for name in names or COMMANDS:
        with TemporaryDirectory() as scratch, redirect_stderr(io.StringIO()):
            out, study = prepare(name, Path(scratch).resolve())
            with chdir(study):
                outcomes = interrupt(_line(COMMANDS[name], seed=1), out, kills, rng)
        print(f"{name:15}", dict(outcomes), flush=True)
        failed |= any(map(str.isupper, outcomes))
    sys.exit(failed)


if __name__ == "__main__":
    main()
