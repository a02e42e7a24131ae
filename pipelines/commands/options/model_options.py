"""The options that several commands for diagnostic and IRT models have in common."""

from collections.abc import Callable

import click

from pipelines.commands.options.kinds import FILE
from pipelines.commands.options.sections import Function, together

hierarchy_option = click.option(
    "--hierarchy",
    multiple=True,
    metavar="CHAIN",
    callback=lambda context, option, chains: ",".join(chains),
    help='Prerequisites first, such as "add > multiply".',
)
weights_option = click.option("--weights", metavar="COLUMN", help="Sampling weights.")
cluster_option = click.option(
    "--cluster",
    metavar="COLUMN",
    help="Schools or classes, for which standard errors allow; or none. [a column named for a school or class]",
)
counts_option = click.option("--counts", metavar="COLUMN", help="How many students gave each row's answers.")
dif_option = click.option("--dif", metavar="COLUMN", help="Test each item for differences between these groups.")
students_option = click.option(
    "--students", type=FILE, multiple=True, help="A further table in which to find those columns."
)


def structure_option(text: str) -> Callable[[Function], Function]:
    """`--structure`, with `text` as its help."""
    choices = click.Choice(["saturated", "independent", "higher-order"])
    return click.option("--structure", type=choices, default="saturated", show_default=True, help=text)


# The sampling design, under the keywords of `LCDM.fit`.
survey_options = together(
    weights_option,
    cluster_option,
    click.option("--strata", metavar="COLUMN", help="The strata within which schools or students were drawn."),
    click.option("--replicate-weights", metavar="COLUMNS", help='Replicate weights, such as "W_FSTR*".'),
    click.option(
        "--replicate-method",
        type=click.Choice(["fay", "brr", "jk1", "jk2"], case_sensitive=False),
        help="How they were made: fay in PISA, jk2 in TIMSS and NAEP.",
    ),
    click.option("--fay", type=click.FloatRange(0, 0.99), default=0.5, show_default=True, help="Fay's factor."),
)
