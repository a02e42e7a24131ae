from typing import Any

import click

import pipelines
from pipelines.commands.options.kinds import FILE
from pipelines.commands.options.layout import layout_options
from pipelines.commands.options.sections import Command
from pipelines.commands.options.text_options import language_option
from pipelines.commands.workflow import workflow


@click.command("item-features", cls=Command)
@click.argument("items", type=FILE, default="items.csv")
@language_option
@click.option("--spacy-model", metavar="NAME", help="Find parts of speech with this installed spaCy model. [TextBlob]")
@click.option("--frequencies", type=FILE, help="Your own table of words and their counts. [wordfreq]")
@click.option(
    "--max-correlation",
    type=click.FloatRange(0, 1, min_open=True),
    default=0.3,
    show_default=True,
    help="The screen drops a measure that correlates this much with one that it has kept.",
)
@layout_options
@workflow()
def command(**options: Any) -> object:
    """Measure the wording of item stems and options.

    ITEMS has one row per item: its name, its stem, and any options, key and features of your own. [items.csv]
    """
    return pipelines.item_features(**options)
