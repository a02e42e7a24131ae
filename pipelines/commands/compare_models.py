from typing import Any

import click

import pipelines
from pipelines.commands.options.kinds import FILE
from pipelines.commands.options.layout import layout_options
from pipelines.commands.options.model_options import (
    cluster_option,
    hierarchy_option,
    structure_option,
    students_option,
    weights_option,
)
from pipelines.commands.options.sections import Command, section
from pipelines.commands.workflow import seed_option, workflow


@click.command("compare-models", cls=Command)
@click.argument("responses", type=FILE, default="responses.csv")
@click.option("--qmatrix", type=FILE, default="qmatrix.csv", show_default=True, help="The attributes of each item.")
@click.option(
    "--models",
    metavar="NAMES",
    multiple=True,
    help="The models, separated by commas. [lcdm,dina,dino,crum,rrum,nida,rasch,2pl,3pl]",
)
@section("Models and samples")
@structure_option("How attributes go together, in every diagnostic model.")
@hierarchy_option
@weights_option
@cluster_option
@students_option
@click.option("--starts", type=click.IntRange(min=1), help="Fresh starting points for each diagnostic model.")
@click.option(
    "--draws", type=click.IntRange(min=1), help="The most samples in a test's bootstrap. [199; no refits on large data]"
)
@layout_options
@seed_option
@workflow(writes="comparison")
def command(**options: Any) -> object:
    """Fit diagnostic and IRT models to the same responses, and relate ability to mastery."""
    return pipelines.compare_models(**options)
