from typing import Any

import click

import pipelines
from pipelines.commands.options.kinds import FILE
from pipelines.commands.options.layout import layout_options
from pipelines.commands.options.sections import Command, section
from pipelines.commands.workflow import seed_option, workflow


@click.command("learn-q", cls=Command)
@click.argument("responses", type=FILE, default="responses.csv")
@click.option("--attributes", metavar="N|LOW-HIGH", help="How many attributes, or the range to choose from. [2-8]")
@click.option(
    "--qmatrix",
    type=FILE,
    help="A partial Q-matrix, whose blanks are learned and other cells kept; or a whole one, to compare with.",
)
@click.option("--items", type=FILE, help="The stems, to suggest labels, and attributes for items without responses.")
@section("The search")
@click.option(
    "--per-item", type=click.IntRange(min=1), default=3, show_default=True, help="The most attributes of one item."
)
@click.option(
    "--folds", type=click.IntRange(min=2), default=5, show_default=True, help="Parts of the students, held out in turn."
)
@click.option(
    "--resamples", type=click.IntRange(min=2), default=20, show_default=True, help="Samples behind the stability."
)
@click.option("--language", default="en", show_default=True, help="The language of the stems.")
@layout_options
@seed_option
@workflow(writes="learned-q")
def command(**options: Any) -> object:
    """Propose a Q-matrix from the responses.

    Writes the folder learned-q. Its qmatrix.csv is for fit-lcdm, once you have read it. The proposal is compared with
    one ability, and with your own Q-matrix, on students who took no part in the search.
    """
    return pipelines.learn_q(**options)
