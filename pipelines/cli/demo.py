import click

from pipelines.commands.options.sections import Command
from pipelines.commands.workflow import seed_option, workflow


@click.command("demo", cls=Command)
@seed_option
@workflow(out="mixdiag-demo")
def command(seed: int) -> object:
    """Write a simulated study and analyse it in full.

    Its input files, study.toml, results and report go to mixdiag-demo, unless --out is given.
    """
    from pipelines.study.demo import Demo

    return Demo(seed)
