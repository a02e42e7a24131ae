import click

import pipelines
from pipelines.commands.options.sections import Command
from pipelines.commands.workflow import workflow


@click.command("run", cls=Command)
@click.argument("study_file", metavar="[STUDY]", default="study.toml")
@click.option("--seed", type=click.IntRange(min=0), help="Random seed. [the file's]")
@click.option("--refit", is_flag=True, help="Fit unchanged steps again too.")
@workflow(out=None)
def command(study_file: str, seed: int | None, refit: bool) -> object:
    """Run every step of a study, and write one report.

    STUDY is the file that `mixdiag init` writes; results go beside it unless it, or --out, says otherwise. Steps
    without their inputs are skipped, and unchanged steps are not fitted again. [study.toml]
    """
    return pipelines.run(study_file, out=click.get_current_context().params["out"], seed=seed, refit=refit)
