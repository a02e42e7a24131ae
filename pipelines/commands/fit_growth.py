from typing import Any

import click

import pipelines
from pipelines.commands.options.kinds import FILE
from pipelines.commands.options.layout import layout_options
from pipelines.commands.options.model_options import students_option, survey_options
from pipelines.commands.options.sections import Command, section
from pipelines.commands.options.students import background_option, classes_option
from pipelines.commands.workflow import seed_option, workflow


@click.command("fit-growth", cls=Command)
@click.argument("responses", type=FILE, default="responses.csv")
@click.option("--qmatrix", type=FILE, default="qmatrix.csv", show_default=True, help="The attributes of each item.")
@click.option("--time", metavar="COLUMN", default="time", show_default=True, help="The occasion of each row.")
@click.option("--groups", metavar="COLUMN", help="Compare the growth of these groups with that of the first.")
@classes_option
@section("The model")
@click.option("--times", metavar="FIRST,SECOND,...", help="The occasions in order. [sorted; words as in the file]")
@click.option(
    "--model", metavar="NAME", default="lcdm", show_default=True, help="The item model: lcdm, dina, dino or crum."
)
@click.option("--order", type=click.IntRange(min=1), help="The most attributes in one interaction. [all]")
@click.option("--free", multiple=True, metavar="ITEMS", help="Items that may work differently on each occasion.")
@click.option(
    "--structure",
    type=click.Choice(["auto", "saturated", "pairwise"]),
    default="auto",
    help="A probability for every move between profiles, or terms for pairs of attributes; auto goes by sample size.",
)
@section("Samples")
@survey_options
@students_option
@background_option
@section("Estimation")
@click.option("--starts", type=click.IntRange(min=1), help="Starting points to try. [until the best repeats]")
@click.option(
    "--tol", "tolerance", type=float, default=1e-5, show_default=True, help="Stop at this gain in log-likelihood."
)
@click.option("--max-iterations", type=click.IntRange(min=1), default=5000, show_default=True, help="The most steps.")
@layout_options
@seed_option
@workflow(writes="growth")
def command(**options: Any) -> object:
    """Follow mastery over two or more occasions.

    RESPONSES has a row for each student and occasion. Forms may differ, and students may miss occasions. Writes the
    folder growth, with the change in mastery, who gained and lost each attribute, and each student's path.
    """
    return pipelines.fit_growth(**options)
