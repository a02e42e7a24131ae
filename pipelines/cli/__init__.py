"""The command line: each command parses, calls one workflow and prints. Nothing heavy is imported until then."""

import gc
import os
from importlib import import_module

import click

import mixdiag

_COMMANDS = (
    "demo",
    "example",
    "init",
    "run",
    "fit-lcdm",
    "fit-stm",
    "name-topics",
    "item-features",
    "explain-items",
    "fit-irt",
    "compare-models",
    "score",
    "simulate",
    "replicate",
)


class _Commands(click.Group):
    """Finds `fit-lcdm` as `command` in the module `fit_lcdm`."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = f"{__name__}.{cmd_name.replace('-', '_')}"
        return import_module(module).command if cmd_name in _COMMANDS else None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(mixdiag.__version__, prog_name="mixdiag")
def main() -> None:
    """Diagnose skills, and explain writing and items, in tests that mix selected and written answers.

    Start with: mixdiag demo
    """


def launch() -> None:
    """Run `main` as a process of its own, without the costs that only a long-lived one repays."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # fits hold BLAS to one thread, so it need not start others
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    try:
        main(prog_name="mixdiag")
    finally:
        gc.freeze()  # spares the last collection, which would walk every module
