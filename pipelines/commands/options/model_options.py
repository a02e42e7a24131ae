"""The options that several commands for diagnostic and IRT models have in common."""

from typing import Any

import click

from pipelines.commands.options.kinds import FILE

hierarchy_option = click.option(
    "--hierarchy",
    multiple=True,
    metavar="CHAIN",
    callback=lambda context, option, chains: ",".join(chains),
    help='Prerequisites first, such as "add > multiply".',
)
weights_option = click.option("--weights", metavar="COLUMN", help="Sampling weights.")
dif_option = click.option("--dif", metavar="COLUMN", help="Test each item for differences between these groups.")
students_option = click.option(
    "--students", type=FILE, multiple=True, help="A further table in which to find those columns."
)


def structure_option(text: str) -> Any:
    """`--structure`, with `text` as its help."""
    choices = click.Choice(["saturated", "independent", "higher-order"])
    return click.option("--structure", type=choices, default="saturated", show_default=True, help=text)
