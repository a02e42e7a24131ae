from typing import Any

import click

import pipelines
from pipelines.commands.options.kinds import FILE, FOLDER
from pipelines.commands.options.layout import layout_options
from pipelines.commands.options.model_options import cluster_option, students_option
from pipelines.commands.options.sections import Command, section
from pipelines.commands.options.text_options import language_option
from pipelines.commands.workflow import seed_option, workflow


@click.command("explain-items", cls=Command, context_settings={"show_default": True})
@click.argument("responses", type=FILE, default="responses.csv")
@click.option("--qmatrix", type=FILE, default="qmatrix.csv", help="Which attributes each item needs.")
@click.option("--items", type=FILE, help="The items' stems, ready features, or both. [items.csv]")
@click.option(
    "--explain",
    type=click.Choice(["both", "guess", "slip", "none"]),
    default="both",
    help="What the features explain; none is the plain HO-DINA model.",
)
@section("The model")
@click.option("--no-residual", is_flag=True, help="Assume that the features explain the items exactly. Rarely true.")
@click.option(
    "--features",
    metavar="NAMES",
    multiple=True,
    help="Features to use, separated by commas, or all. [yours, and weakly correlated ones of the wording]",
)
@click.option(
    "--priors",
    type=click.Choice(["weak", "shrinkage", "paper"]),
    help="[weak, or shrinkage with fewer than two items a feature]",
)
@click.option("--method", type=click.Choice(["mcmc", "mode"]), default="mcmc", help="mode is a quick approximation.")
@click.option("--dichotomize", type=click.Choice(["full", "any"]), help="The partial credit that counts as right.")
@click.option("--compare", is_flag=True, help="Also fit the paper's five models, and compare them.")
@click.option("--lcdm", type=FOLDER, help="Also explain the intercepts and main effects of this fitted LCDM.")
@click.option("--no-checks", is_flag=True, help="Leave out PPP, item pairs, DIC and LOO.")
@cluster_option
@students_option
@section("Sampling")
@click.option("--chains", type=int, default=8, help="Markov chains.")
@click.option("--ess", type=int, default=1000, help="Effective draws that every parameter must reach.")
@click.option("--max-draws", type=int, default=40_000, help="Give up after this many draws of all chains.")
@section("Measuring stems")
@language_option
@click.option("--spacy-model", metavar="NAME", help="As for item-features.")
@click.option("--frequencies", type=FILE, help="As for item-features.")
@layout_options
@seed_option
@workflow(writes="item-explanations")
def command(no_residual: bool, no_checks: bool, features: tuple[str, ...], **options: Any) -> object:
    """Explain guessing and slipping by item features (IE-HO-DINA).

    RESPONSES has one row per student and one column per item. [responses.csv]
    """
    names = [name for value in features for name in value.split(",") if name.strip()]
    return pipelines.explain_items(residual=not no_residual, checks=not no_checks, features=names or None, **options)
