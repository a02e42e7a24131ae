from typing import Any

import click

import pipelines
from pipelines.commands.options.kinds import FILE
from pipelines.commands.options.layout import layout_options
from pipelines.commands.options.model_options import dif_option, students_option, weights_option
from pipelines.commands.options.sections import Command, section
from pipelines.commands.workflow import seed_option, workflow


@click.command("fit-irt", cls=Command)
@click.argument("responses", type=FILE, default="responses.csv")
@click.option(
    "--model",
    type=click.Choice(["rasch", "2pl", "3pl", "pcm", "gpcm"], case_sensitive=False),
    default="rasch",
    show_default=True,
    help="Scores above 1 keep their partial credit under every model.",
)
@click.option(
    "--method",
    type=click.Choice(["marginal", "conditional"]),
    default="marginal",
    show_default=True,
    help="The likelihood; conditional is for rasch and pcm.",
)
@click.option("--qmatrix", type=FILE, help="Fit the items of this Q-matrix only.")
@section("Groups and samples")
@weights_option
@click.option("--cluster", metavar="COLUMN", help="Classes or schools, for cluster-robust errors.")
@dif_option
@students_option
@layout_options
@seed_option
@workflow(writes="irt")
def command(responses: str, **options: Any) -> object:
    """Fit an item response model, and estimate each student's ability."""
    return pipelines.fit_irt(responses, **options)
