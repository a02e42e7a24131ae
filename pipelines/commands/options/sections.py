"""Help that lists a command's few usual options first, and the others under headings."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

Function = TypeVar("Function", bound=Callable[..., object])

USUAL = "Usual options"
RUNNING = "Running"

_headings: dict[click.Parameter, str] = {}


def section(heading: str) -> Callable[[Function], Function]:
    """Put the options below this decorator, as far as the next section, under `heading`."""

    def mark(function: Function) -> Function:
        for parameter in getattr(function, "__click_params__", ()):
            _headings.setdefault(parameter, heading)
        return function

    return mark


def together(*options: Callable[[Any], Any]) -> Callable[[Function], Function]:
    """One decorator for `options` and sections, as if they stood above a command in this order."""

    def decorate(function: Function) -> Function:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


class Command(click.Command):
    """A command whose help has sections. Options above its first `section` are the usual ones."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            default = USUAL if parameter in self.params else RUNNING  # the latter is --help
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections.setdefault(_headings.get(parameter, default), []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)
