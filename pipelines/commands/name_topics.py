import click

import pipelines
from pipelines.commands.options.sections import Command
from pipelines.commands.workflow import workflow


def parse_names(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    """Read `1=Copying` as a topic and its name."""
    for value in values:
        if "=" not in value:
            raise click.BadParameter(f'found "{value}". Write the topic\'s number, = and its name: "1=Own words".')
    return {topic.strip(): name for topic, _, name in (value.partition("=") for value in values)}


@click.command("name-topics", cls=Command)
@click.argument("names", nargs=-1, required=True, metavar="N=NAME...", callback=parse_names)
@workflow()
def command(names: dict[str, str]) -> object:
    """Name the topics that fit-stm found, without fitting again.

    For example: mixdiag name-topics "1=Own words" 2=Copying. The names go into the tables, the report and the saved
    model, and so into later scores. After --prompt, say whose topic: "essay1:2=Copying".
    """
    return pipelines.name_topics(click.get_current_context().params["out"] / "stm", names)
