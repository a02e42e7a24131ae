from typing import Any

import click

import pipelines
from pipelines.commands.options.evidence import reading_options, writing_option
from pipelines.commands.options.kinds import FILE, FOLDER, WORDS_OR_FILE
from pipelines.commands.options.layout import layout_options
from pipelines.commands.options.model_options import (
    counts_option,
    dif_option,
    hierarchy_option,
    structure_option,
    survey_options,
)
from pipelines.commands.options.sections import section
from pipelines.commands.options.sources import ManySources
from pipelines.commands.options.students import background_option, classes_option
from pipelines.commands.workflow import seed_option, workflow


def _pairs(values: tuple[str, ...], option: str, example: str) -> list[tuple[str, str]]:
    pairs = [value.rpartition("=") for value in values]
    for value, (item, _, choice) in zip(values, pairs, strict=True):
        if not item or not choice:
            raise click.BadParameter(f'found "{value}", but it must read like {example}', param_hint=option)
    return [(item, choice) for item, _, choice in pairs]


@click.command("fit-lcdm", cls=ManySources)
@click.argument("responses", type=FILE, default="responses.csv")
@click.option("--qmatrix", type=FILE, default="qmatrix.csv", show_default=True, help="The attributes of each item.")
@click.option(
    "--model",
    type=WORDS_OR_FILE,
    multiple=True,
    metavar="[ITEM=]NAME",
    help="lcdm, dina, dino, crum, rrum or nida, for all items or for one; or a file with item and model. [lcdm]",
)
@click.option("--groups", metavar="COLUMN", help="Compare the mastery of these groups.")
@classes_option
@writing_option
@section("The model")
@click.option("--order", type=click.IntRange(min=1), help="The most attributes in one interaction. [all]")
@click.option("--drop", multiple=True, metavar="ITEM=TERM", help="Leave out a term, such as item_4=idea:integration.")
@click.option(
    "--monotone/--no-monotone", default=True, help="Mastery may never lower the chance of success. [monotone]"
)
@structure_option("How attributes go together.")
@hierarchy_option
@section("Covariates and samples")
@click.option(
    "--covariates", type=FILE, multiple=True, help="A table of students, on whose columns mastery is regressed."
)
@click.option("--formula", help='The terms of that regression, such as "grade + female".')
@click.option("--students", type=FILE, multiple=True, help="A table in which to find the columns that options name.")
@background_option
@survey_options
@counts_option
@reading_options
@section("Estimation")
@click.option(
    "--fixed", type=FILE, metavar="FOLDER|FILE", help="Keep the item parameters of an earlier fit, or of a table."
)
@click.option(
    "--method",
    type=click.Choice(["auto", "ml", "bayes"]),
    default="auto",
    help="Maximum likelihood, or Bayesian averaging over the estimates' uncertainty; auto goes by the sample's size.",
)
@click.option("--prior", type=click.FloatRange(min=0), default=0.0, help="Weight of a weak prior on the maximum.")
@click.option(
    "--errors",
    type=click.Choice(["observed", "outer-product", "robust"]),
    help="Standard errors. [observed; robust with weights or clusters]",
)
@click.option("--starts", type=click.IntRange(min=1), help="Starting points to try. [until the best repeats]")
@click.option(
    "--tol", "tolerance", type=float, default=1e-5, show_default=True, help="Stop at this gain in log-likelihood."
)
@click.option("--max-iterations", type=click.IntRange(min=1), default=10_000, show_default=True, help="For each start.")
@section("Checks")
@dif_option
@click.option("--validate-q", is_flag=True, help="Suggest changes to the Q-matrix.")
@click.option("--against", type=FOLDER, help="Test this model against an earlier fit that is fuller or simpler.")
@layout_options
@seed_option
@workflow(writes="lcdm")
def command(*, model: tuple[str, ...], drop: tuple[str, ...], **options: Any) -> object:
    """Diagnose each student's mastery of the attributes.

    Writes profiles.csv and the folder lcdm. Blank responses count as not given, and scores above 1 as partial credit.
    """
    model = tuple(map(str, model))
    general = [name for name in model if "=" not in name]
    if len(general) > 1:
        raise click.BadParameter("name one model for all items, and others as ITEM=NAME", param_hint="--model")
    by_item = dict(_pairs(tuple(name for name in model if "=" in name), "--model", "item_4=dina"))
    default = general[0] if general else "lcdm"
    dropped: dict[str, list[str]] = {}
    for item, term in _pairs(drop, "--drop", "item_4=idea:integration"):
        dropped.setdefault(item, []).append(term)
    chosen = {"*": default} | by_item if by_item else default
    return pipelines.fit_lcdm(model=chosen, drop=dropped, **options)
