from typing import Any

import click

import pipelines
from pipelines.cli.layout import layout_options
from pipelines.cli.workflow import seed_option, workflow


@click.command("compare-models")
@click.argument("responses", default="responses.csv")
@click.option(
    "--qmatrix", metavar="FILE", default="qmatrix.csv", show_default=True, help="The attributes of each item."
)
@click.option(
    "--models",
    metavar="NAMES",
    multiple=True,
    help="The models, separated by commas. [lcdm,dina,dino,crum,rrum,nida,rasch,2pl,3pl]",
)
@click.option(
    "--structure",
    type=click.Choice(["saturated", "independent", "higher-order"]),
    default="saturated",
    show_default=True,
    help="How attributes go together, in every diagnostic model.",
)
@click.option("--hierarchy", multiple=True, metavar="CHAIN", help='Prerequisites first, such as "add > multiply".')
@click.option("--weights", metavar="COLUMN", help="Sampling weights.")
@click.option("--cluster", metavar="COLUMN", help="Schools or classes.")
@click.option("--students", metavar="FILE", multiple=True, help="A further table in which to find those columns.")
@click.option("--starts", type=click.IntRange(min=1), help="Starting points for each diagnostic model. [6]")
@layout_options
@seed_option
@workflow(writes="comparison")
def command(*, hierarchy: tuple[str, ...], **options: Any) -> object:
    """Fit diagnostic and IRT models to the same responses, and relate ability to mastery."""
    return pipelines.compare_models(hierarchy=",".join(hierarchy), **options)
