"""The command line: each command parses, calls one workflow and prints. Nothing heavy is imported until then."""

import gc
import io
import os
import sys
from importlib import import_module
from importlib.util import find_spec

import click

import mixdiag

_COMMANDS = (
    "demo",
    "example",
    "init",
    "run",
    "learn-q",
    "fit-lcdm",
    "fit-growth",
    "fit-stm",
    "name-topics",
    "item-features",
    "explain-items",
    "fit-irt",
    "compare-models",
    "score",
    "share",
    "export",
    "simulate",
    "replicate",
)


class _Commands(click.Group):
    """Finds `fit-lcdm` as `command` in the module `fit_lcdm`, here or among a study's commands."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = cmd_name.replace("-", "_")
        package = __name__ if find_spec(f"{__name__}.{module}") else "pipelines.commands"
        return import_module(f"{package}.{module}").command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(mixdiag.__version__, prog_name="mixdiag")
def main() -> None:
    """Diagnose skills, and explain writing and items, in tests that mix selected and written answers.

    Start with: mixdiag demo
    """


def launch() -> None:
    """Run `main` as a process of its own, without the costs that only a long-lived one repays."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # fits hold BLAS to one thread, so it need not start others
    os.environ.setdefault("VECLIB_MAXIMUM_THREADS", "1")  # Apple's Accelerate can be held only before it is loaded
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # its own reserves 1 GB, which `ulimit -v` counts
    gc.set_threshold(500_000)  # imports make many objects and no garbage
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # redirected output may have an encoding without "ł"
    try:
        main(prog_name="mixdiag", windows_expand_args=False)  # else `q*` and `~ group` are taken for paths
    finally:
        gc.freeze()  # spares the last collection, which would walk every module
