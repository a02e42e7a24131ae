from typing import Any

import click

import pipelines
from pipelines.commands.options.evidence import writing_option
from pipelines.commands.options.kinds import FILE
from pipelines.commands.options.layout import layout_options
from pipelines.commands.options.sources import ManySources, sources_option
from pipelines.commands.options.students import background_option, classes_option
from pipelines.commands.workflow import workflow


@click.command("score", cls=ManySources)
@click.argument("model_folder")
@click.argument("new_data")
@click.option("--covariates", type=FILE, multiple=True, help="Covariates of the new students; may be repeated.")
@sources_option
@classes_option
@writing_option
@background_option
@layout_options
@workflow()
def command(model_folder: str, **options: Any) -> object:
    """Score new data with a saved model, into scores/.

    NEW_DATA holds responses for lcdm, growth and irt, essays for stm, and items for item-explanations.
    """
    return pipelines.score(model_folder, **options)
