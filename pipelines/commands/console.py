"""Notes, warnings, progress and errors, on stderr."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import click

from mixdiag.core.errors import InputError, MixdiagWarning, command_line
from mixdiag.core.progress import ProgressCallback, reporting


class _BadInput(click.ClickException):
    exit_code = 2


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(record.getMessage(), file=sys.stderr)


@contextmanager
def console(*, quiet: bool) -> Iterator[None]:
    """Show what the library reports inside the block. Warnings show even when `quiet`."""
    logger, handler = logging.getLogger("mixdiag"), _Notes()
    shown: set[str] = set()

    def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            click.echo(f"Warning: {message}", file=sys.stderr)

    with ExitStack() as stack, command_line():
        stack.enter_context(warnings.catch_warnings(action="always", category=MixdiagWarning))
        warnings.showwarning = show_warning
        if not quiet:
            logger.setLevel(logging.INFO)
            logger.addHandler(handler)
            stack.callback(logger.removeHandler, handler)
            if sys.stderr.isatty():
                stack.enter_context(reporting(stack.enter_context(_progress_bars())))
        try:
            yield
        except InputError as error:
            raise _BadInput(str(error)) from error


@contextmanager
def _progress_bars() -> Iterator[ProgressCallback]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TimeElapsedColumn

    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    tasks: dict[str, TaskID] = {}
    terminal = Console(stderr=True, soft_wrap=True)  # else notes and warnings would get line breaks of their own
    with Progress(*columns, console=terminal, transient=True, redirect_stdout=False) as bars:

        def update(task: str, done: int, total: int | None) -> None:
            if task not in tasks:
                tasks[task] = bars.add_task(task, total=total)
            bars.update(tasks[task], completed=done, total=total, visible=done != total)

        yield update
