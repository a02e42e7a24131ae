from collections.abc import Callable
from typing import Any

import click

import pipelines
from pipelines.commands.options.kinds import FILE
from pipelines.commands.options.model_options import hierarchy_option
from pipelines.commands.options.sections import Command
from pipelines.commands.workflow import seed_option, workflow


def _numbers(kind: type) -> Callable[[click.Context, click.Parameter, str | None], list[Any] | None]:
    def parse(context: click.Context, option: click.Parameter, text: str | None) -> list[Any] | None:
        try:
            values = None if text is None else [kind(part) for part in text.split(",")]
        except ValueError:
            raise click.BadParameter(f'found "{text}", but it must be numbers separated by commas') from None
        if text is not None and any(part.strip().startswith("00") for part in text.split(",")):
            raise click.BadParameter(f'found "{text}". Commas separate the values: write a thousand as 1000')
        return values

    return parse


@click.command("simulate", cls=Command)
@click.argument("fit", metavar="[MODEL_FOLDER]", required=False)
@click.option(
    "--model", metavar="NAME", help="lcdm, dina, dino, crum, rrum, nida, rasch, 2pl, 3pl, pcm or gpcm. [lcdm]"
)
@click.option("--qmatrix", type=FILE, help="The attributes of each item. [a balanced design]")
@click.option("--parameters", type=FILE, help="Item parameters: guess and slip, terms, or IRT parameters.")
@click.option(
    "--students",
    "n_students",
    metavar="N,...",
    default="1000",
    show_default=True,
    callback=_numbers(int),
    help="Sample sizes.",
)
@click.option("--items", "n_items", metavar="N,...", callback=_numbers(int), help="Test lengths. [those given, or 30]")
@click.option(
    "--runs", type=click.IntRange(min=2), help="Fit this many data sets per design. [20 with several designs]"
)
@click.option("--target", default=0.9, show_default=True, help="The attribute accuracy, or IRT reliability, to reach.")
@click.option("--attributes", type=click.IntRange(min=1), help="Their number, without a Q-matrix. [3]")
@click.option("--guess", type=float, help="Success without any attribute, if there are no --parameters. [0.2]")
@click.option("--slip", type=float, help="Failure with every attribute, likewise. [0.2]")
@click.option(
    "--mastery-rate", metavar="P,...", callback=_numbers(float), help="For all attributes, or for each. [0.5]"
)
@click.option("--correlation", type=float, help="The tetrachoric correlation of the attributes. [0.5]")
@hierarchy_option
@seed_option
@workflow()
def command(*, hierarchy: str, **options: Any) -> object:
    """Draw responses from a saved fit or from given parameters, into simulated.

    With several sizes, or --runs, find out how many items and students the design needs, into design-study. An
    interrupted study resumes where it stopped.
    """
    checkpoints = click.get_current_context().params["out"] / ".design-study-runs"
    return pipelines.simulate(hierarchy=hierarchy or None, checkpoints=checkpoints, **options)
