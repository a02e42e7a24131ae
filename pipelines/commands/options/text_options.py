"""The options of every command that turns texts into words."""

import functools
from collections.abc import Callable
from typing import Any

import click

from pipelines.commands.console import console
from pipelines.commands.options.kinds import WORDS_OR_FILE
from pipelines.commands.options.sections import section

language_option = click.option(
    "--language", default="en", show_default=True, help="A code such as es or de; none takes words as they are."
)


def _list_option(name: str, metavar: str, text: str) -> Any:
    return click.option(name, multiple=True, metavar=metavar, type=WORDS_OR_FILE, help=text)


def _count_option(name: str, default: int, text: str) -> Any:
    return click.option(name, type=click.IntRange(min=1), metavar="N", default=default, show_default=True, help=text)


_OPTIONS = (
    language_option,
    _list_option("--keep", "WORDS|FILE", "Count these, although they are stop words or rare."),
    _list_option("--stop", "WORDS|FILE", "Drop these too, in all their forms."),
    _list_option("--merge", "WORD=WORDS|FILE", "Count these as one: timber=timberland,wood. May be repeated."),
    click.option("--no-stop-words", is_flag=True, help="Count the language's function words too."),
    click.option("--no-lemmas", is_flag=True, help="Do not join inflections (done, do) by dictionary."),
    click.option("--no-stems", is_flag=True, help="Do not join words that share a stem (polluter, pollution)."),
    click.option("--spelling", is_flag=True, help="Correct misspelt words, and list every change."),
    click.option("--phrases", is_flag=True, help="Count two words that mostly occur together as one."),
    _count_option("--min-count", 1, "Drop words that occur fewer times."),
    _count_option("--min-students", 2, "Drop words that fewer students use. With 1, the saved model can name a child."),
    _count_option("--min-length", 1, "Leave out texts with fewer words after stop words."),
    click.option("--min-score", type=float, help="Leave out texts with a lower score, or none."),
)


def text_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Add the text options, and pass `analyzer`, `min_count`, `min_students`, `min_length` and `min_score`."""

    @functools.wraps(function)
    def run(*, no_stop_words: bool, no_lemmas: bool, no_stems: bool, **options: Any) -> Any:
        from mixdiag.features import Analyzer

        given = {name: options.pop(name) for name in ("language", "keep", "stop", "merge", "spelling", "phrases")}
        with console(quiet=True):
            analyzer = Analyzer(stop_words=not no_stop_words, lemmas=not no_lemmas, stems=not no_stems, **given)
        return function(analyzer=analyzer, **options)

    for option in reversed(_OPTIONS):
        run = option(run)
    return section("Words")(run)
