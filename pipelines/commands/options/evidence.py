"""The options that let writing count as evidence of mastery."""

import click

from pipelines.commands.options.kinds import FILE
from pipelines.commands.options.sections import section, together

writing_option = click.option("--writing", type=FILE, help="The students' texts, to count as evidence of mastery too.")


reading_options = together(
    section("With --writing"),
    click.option(
        "--sources",
        multiple=True,
        type=FILE,
        metavar="FILE...",
        help="Passages and prompts, as .txt: what is pasted from them earns nothing.",
    ),
    click.option(
        "--prompt",
        metavar="COLUMN",
        help="The question that a text answers; none joins them. [such a column is found]",
    ),
    click.option("--score-column", metavar="COLUMN", help="Raters' scores, blank if unrated; or none. [score]"),
)
