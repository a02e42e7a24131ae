from typing import Any

import click

import pipelines
from pipelines.commands.options.kinds import FILE
from pipelines.commands.options.layout import layout_options
from pipelines.commands.options.model_options import counts_option, dif_option, students_option, survey_options
from pipelines.commands.options.sections import Command, section
from pipelines.commands.options.students import background_option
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
@click.option("--qmatrix", type=FILE, help="Fit the items of this Q-matrix only.")
@click.option("--groups", metavar="COLUMN", help="Compare the mean and spread of ability between these groups.")
@dif_option
@students_option
@section("Covariates and plausible values")
@click.option(
    "--covariates", type=FILE, multiple=True, help="A table of students, on whose columns ability is regressed."
)
@click.option("--formula", help='The terms of that regression, such as "grade + female".')
@click.option("--plausible-values", type=click.IntRange(min=1), metavar="N", help="Draw N abilities for each student.")
@background_option
@section("Linking and estimation")
@click.option(
    "--fixed",
    type=FILE,
    metavar="FOLDER|FILE",
    help="Keep the item parameters of an earlier fit, or of a table like its items.csv.",
)
@click.option("--equivalent-forms", is_flag=True, help="Forms were handed out at random: one distribution for all.")
@click.option(
    "--method",
    type=click.Choice(["marginal", "conditional"]),
    default="marginal",
    show_default=True,
    help="The likelihood; conditional is for rasch and pcm.",
)
@section("The sample")
@survey_options
@counts_option
@layout_options
@seed_option
@workflow(writes="irt")
def command(responses: str, **options: Any) -> object:
    """Fit an item response model, and estimate each student's ability."""
    return pipelines.fit_irt(responses, **options)
