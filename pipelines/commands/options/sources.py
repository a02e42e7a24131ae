"""The option that names passages and prompts."""

import click

from pipelines.commands.options.kinds import FILE
from pipelines.commands.options.sections import Command

sources_option = click.option(
    "--sources", multiple=True, type=FILE, metavar="FILE...", help="Passages and prompts, as .txt: measure borrowing."
)


class ManySources(Command):
    """Reads `--sources a.txt b.txt`, as a shell's `*.txt` gives it. Click's options take a fixed number of values."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spread: list[str] = []
        for argument in args:
            if spread[-2:-1] == ["--sources"] and argument.lower().endswith((".txt", ".md")):
                spread.append("--sources")
            spread.append(argument)
        return super().parse_args(ctx, spread)
