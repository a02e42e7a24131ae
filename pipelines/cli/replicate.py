import click

import pipelines
from pipelines.commands.options.sections import Command
from pipelines.commands.workflow import seed_option, workflow


@click.command("replicate", cls=Command)
@click.argument("study")
@click.option("--runs", type=click.IntRange(min=2), help="Runs per condition. [the study's own]")
@click.option("--condition", "conditions", multiple=True, help="Run this condition only; may be repeated.")
@seed_option
@workflow()
def command(study: str, runs: int | None, conditions: tuple[str, ...], seed: int) -> object:
    """Run a simulation study: topic-effects, topic-count, item-features or dina-rasch.

    An interrupted study resumes where it stopped.
    """
    checkpoints = click.get_current_context().params["out"] / f".replication-{study}-runs"
    return pipelines.replicate(study, runs=runs, conditions=conditions, seed=seed, checkpoints=checkpoints)
