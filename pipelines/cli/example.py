import click

import pipelines
from pipelines.commands.options.sections import Command
from pipelines.commands.workflow import seed_option, workflow


@click.command("example", cls=Command)
@click.argument("name", type=click.Choice(["demo", "ecpe", "gadarian", "mindca"], case_sensitive=False), metavar="NAME")
@click.option("--mirror", metavar="ADDRESS", help="Download the authors' files from this address instead of theirs.")
@seed_option
@workflow()
def command(name: str, mirror: str | None, seed: int) -> object:
    """Write the input files of an example study: demo, ecpe, gadarian or mindca.

    The demo is simulated. The others are real, and are downloaded once from their authors' addresses.
    """
    return pipelines.example(name, seed=seed, mirror=mirror)
