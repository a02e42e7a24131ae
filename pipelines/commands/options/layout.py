"""The options that say how to read ambiguous files."""

import functools
from collections.abc import Callable
from typing import Any

import click

from mixdiag.core.errors import InputError, command_line
from pipelines.commands.options.kinds import FILE
from pipelines.commands.options.sections import section, together

# field of `Layout`: (metavar, help). Options with a plural metavar take values separated by commas.
_OPTIONS = {
    "id": ("COLUMN", 'The column of student ids, or "none" to number the rows.'),
    "text": ("COLUMN", "The column of essays or stems."),
    "sheet": ("NAME", "The sheet of a workbook; or responses=Scores,qmatrix=Skills."),
    "missing": ("CODES", "Codes that mean no answer, such as 9,-99; gender=9 holds for one column."),
    "wrong": ("CODES", "Codes that score 0, such as that of an omitted item."),
    "key": ("FILE", "The answer key, when the responses are chosen options."),
    "item_columns": ("COLUMNS", 'The items, where no Q-matrix names them; "q*" is all that start with q.'),
    "not_items": ("COLUMNS", "Columns of the responses that are not items."),
    "categories": ("COLUMNS", "Columns of labels that look like numbers, such as school."),
    "numbers": ("COLUMNS", "Columns in which a number such as 99 is real, and no code."),
    "blanks": ("MEANINGS", "What a covariate's blanks mean: support=none, or support=exclude to leave them out."),
    "decimal": (".|,", "The decimal mark, where 1,234 could be read two ways."),
    "separator": ("CHARACTER", 'The separator of a text table, "tab" or "space". [detected]'),
    "encoding": ("NAME", "The encoding of text files, such as cp1252. [detected]"),
}
_LISTS = ("missing", "wrong", "item_columns", "not_items", "categories", "numbers", "blanks")


def layout_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command the reading options, and pass them on as `layout`. Use it outside `workflow`."""

    @functools.wraps(function)
    def run(**options: Any) -> Any:
        from mixdiag.data import Layout

        given = {name: options.pop(f"layout_{name}") for name in (*_OPTIONS, "long", "max_score")}
        try:
            with command_line():
                layout = Layout(**given)
        except InputError as error:
            raise click.UsageError(str(error)) from error
        return function(layout=layout, **options)

    options = [
        click.option(
            f"--{name.replace('_', '-')}",
            f"layout_{name}",
            type=FILE if name == "key" else str,
            metavar=kind,
            help=text,
            multiple=name in _LISTS,
        )
        for name, (kind, text) in _OPTIONS.items()
    ]
    options += [
        click.option("--long", "layout_long", is_flag=True, help="A student has several rows: one per item or answer."),
        click.option("--max-score", "layout_max_score", type=click.IntRange(min=1), help="The highest real score."),
    ]
    return together(section("Reading files"), *options)(run)
