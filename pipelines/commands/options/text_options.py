"""The options of every command that turns texts into words."""

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

import click

from mixdiag.core.privacy import FEWEST_AUTHORS
from pipelines.commands.console import console
from pipelines.commands.options.kinds import WORDS_OR_FILE
from pipelines.commands.options.sections import section, together

Command: TypeAlias = Callable[..., object]

language_option = click.option(
    "--language", default="en", show_default=True, help="A code such as es or de; none takes words as they are."
)


def _list_option(name: str, metavar: str, text: str) -> Callable[[Command], Command]:
    return click.option(name, multiple=True, metavar=metavar, type=WORDS_OR_FILE, help=text)


def _count_option(name: str, default: int, text: str) -> Callable[[Command], Command]:
    return click.option(name, type=click.IntRange(min=1), metavar="N", default=default, show_default=True, help=text)


_OPTIONS = (
    click.option(
        "--language",
        default="auto",
        help="A code such as es or de; none takes words as they are.  [default: detected]",
    ),
    _list_option("--keep", "WORDS|FILE", "Count these, although they are stop words."),
    _list_option("--stop", "WORDS|FILE", "Drop these too, in all their forms. The list is never saved."),
    _list_option("--merge", "WORD=WORDS|FILE", "Count these as one: timber=timberland,wood. May be repeated."),
    click.option("--no-stop-words", is_flag=True, help="Count the language's function words too."),
    click.option("--no-lemmas", is_flag=True, help="Do not join inflections (done, do) by dictionary."),
    click.option("--no-stems", is_flag=True, help="Do not join words that share a stem (polluter, pollution)."),
    click.option("--spelling", is_flag=True, help="Correct misspelt words, and list every change."),
    click.option("--phrases", is_flag=True, help="Count two words that mostly occur together as one."),
    click.option("--no-negation", is_flag=True, help="Drop not, no and their kin as stop words."),
    click.option("--keep-markup", is_flag=True, help="Count the words in HTML and in tags such as [NAME]."),
    click.option("--keep-non-answers", is_flag=True, help='Count the words of texts such as "I don\'t know".'),
    _count_option("--min-count", 1, "Drop words that occur fewer times."),
    _count_option(
        "--min-students", FEWEST_AUTHORS, "Drop words that fewer students use. Under 5, results can name a child."
    ),
    _count_option("--min-length", 1, "Leave out texts with fewer words after stop words."),
    click.option("--min-score", type=float, help="Leave out texts with a lower score, or none."),
)
_SWITCHED_OFF_BY = {
    "stop_words": "no_stop_words",
    "lemmas": "no_lemmas",
    "stems": "no_stems",
    "negation": "no_negation",
    "strip_markup": "keep_markup",
    "drop_non_answers": "keep_non_answers",
}


def text_options(function: Command) -> Command:
    """Add the text options, and pass `analyzer`, `min_count`, `min_students`, `min_length` and `min_score`."""

    @functools.wraps(function)
    def run(**options: Any) -> object:
        from mixdiag.features import Analyzer

        given = {name: options.pop(name) for name in ("language", "keep", "stop", "merge", "spelling", "phrases")}
        given |= {name: not options.pop(flag) for name, flag in _SWITCHED_OFF_BY.items()}
        with console(quiet=True):
            analyzer = Analyzer(**given)
        return function(analyzer=analyzer, **options)

    return together(section("Words"), *_OPTIONS)(run)
