from typing import Any

import click

import pipelines
from pipelines.commands.name_topics import parse_names
from pipelines.commands.options.kinds import FILE, FOLDER
from pipelines.commands.options.layout import layout_options
from pipelines.commands.options.model_options import survey_options
from pipelines.commands.options.sections import section
from pipelines.commands.options.sources import ManySources, sources_option
from pipelines.commands.options.text_options import text_options
from pipelines.commands.workflow import seed_option, workflow


@click.command("fit-stm", cls=ManySources)
@click.argument("texts", type=FILE, default="texts.csv")
@click.option("--covariates", multiple=True, type=FILE, help="profiles.csv, or a table by student. May be repeated.")
@click.option("--topics", "n_topics", metavar="K|2-20", help="The number of topics, or numbers to search among. [2-20]")
@click.option("--prevalence", metavar="FORMULA", help='Such as "~ inference * group + s(age)". [every covariate]')
@click.option(
    "--prompt", metavar="COLUMN", help="Give each prompt its own topics. [such a column is found, and held fixed]"
)
@sources_option
@section("Effects")
@click.option("--mastery", type=FOLDER, help="The folder that fit-lcdm wrote. [the lcdm beside profiles.csv]")
@survey_options
@click.option(
    "--contrast", "contrasts", multiple=True, metavar="TEXT", help='Such as "a=1,b=1 vs a=0,b=0". May be repeated.'
)
@click.option("--permutations", type=click.IntRange(min=19), metavar="N", help="Also test the effects by permutation.")
@section("Topics")
@click.option("--content", metavar="COLUMN", help="Let the topics' words differ by this group or attribute.")
@click.option(
    "--score-column", metavar="COLUMN", help="The rubric score, to set beside the topics, and for --min-score. [score]"
)
@click.option("--question", multiple=True, metavar="NAME", help="The source that sets the task. [told from its text]")
@click.option(
    "--name", "names", multiple=True, metavar="N=NAME", callback=parse_names, help="Name a topic. May be repeated."
)
@section("Estimation")
@click.option("--vocab", type=FILE, help="The words, one a line, when TEXTS holds LDA-C counts.")
@click.option(
    "--starts", type=click.IntRange(min=1), metavar="N", help="Quick starts to average, run eight at a time. [16]"
)
@click.option(
    "--tol", type=float, metavar="X", help="Stop when an iteration gains less than this share. [1e-7 to 2e-4]"
)
@click.option("--max-iterations", type=click.IntRange(min=1), metavar="N", help="Stop here at the latest. [2000]")
@click.option("--smoothing", type=float, metavar="X", help="Imagined uses of each word; 0 for none. [by text length]")
@click.option("--joint", is_flag=True, help="Let the covariates shape the topics' words, as R's stm does.")
@click.option(
    "--resamples",
    type=click.IntRange(min=0),
    metavar="N",
    help="Fits without a fifth of the students, which tell the stable topics. [10]",
)
@layout_options
@text_options
@seed_option
@workflow(writes="stm")
def command(**options: Any) -> object:
    """Find the topics of written answers, and the effects of mastery on their use.

    TEXTS is a table with an id and a text, a folder of .txt files named by id, or counts.ldac with --vocab. [texts.csv]
    """
    return pipelines.fit_stm(**options)
