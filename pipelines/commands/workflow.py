"""What all commands share: their common options, and running, writing and printing a workflow."""

import functools
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from mixdiag.core.parallel import parallel
from pipelines.commands.console import console
from pipelines.commands.options.sections import RUNNING, Function, section

IN_STUDY = "in a study"
"""With this as its context's object, a command returns its step unwritten: a study writes all steps as one change."""


def seed_option(function: Function) -> Function:
    """Add `--seed`."""
    option = click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, help="Random seed.")
    return section(RUNNING)(option(function))


def workflow(*, out: str | None = ".", writes: str | None = None) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Turn a function that returns something with `write` and `text`, such as a `Step`, into a command's body.

    Use it as the innermost decorator. `out` is the default study folder; with None the outcome chooses it.
    `writes` is the results folder, where that is known before the work is done.
    """

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @section(RUNNING)
        @click.option("--out", type=click.Path(file_okay=False, path_type=Path), default=out, help="The study folder.")
        @click.option("--jobs", type=click.IntRange(min=1), help="Cores to use; results do not depend on it. [all]")
        @click.option("--scheduler", metavar="ADDRESS", help="Send independent fits to this Dask scheduler.")
        @click.option("--overwrite", is_flag=True, help="Replace files that mixdiag did not write, or that you edited.")
        @click.option("--no-report", is_flag=True, help="Write the tables only, without report and figures.")
        @click.option("--quiet", is_flag=True, help="Print warnings and errors only.")
        @functools.wraps(function)
        def run(
            *,
            out: Path | None,
            jobs: int | None,
            scheduler: str | None,
            overwrite: bool,
            no_report: bool,
            quiet: bool,
            **options: Any,
        ) -> Any:
            if click.get_current_context().obj == IN_STUDY:
                return function(**options)
            with console(quiet=quiet), parallel(jobs, scheduler=scheduler):
                from pipelines.folders.ownership import refuse_if_edited
                from pipelines.folders.swap import recover

                with suppress(OSError):  # writing will explain it
                    recover(out or Path())
                if writes and out and not overwrite:
                    refuse_if_edited(out, writes)
                outcome = function(**options)
                folder = outcome.write(out, overwrite=overwrite, report=not no_report)
            if not quiet:
                click.echo(f"{outcome.text}\n\nResults are in {folder if folder.name else 'this folder.'}")
                if not no_report and (folder / "report.html").is_file():
                    click.echo(f"Open {folder / 'report.html'} in a browser.")
            return None

        return run

    return decorate
