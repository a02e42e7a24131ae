import click

import pipelines
from pipelines.commands.console import console


@click.command("export")
@click.argument("folder", default=".")
@click.option("--overwrite", is_flag=True, help="Replace files that you edited.")
@click.option("--quiet", is_flag=True, help="Print warnings and errors only.")
def command(folder: str, overwrite: bool, quiet: bool) -> None:
    """Make figures, tables and a methods text for a paper, in paper/.

    FOLDER is the study folder. [.]
    """
    with console(quiet=quiet):
        paper = pipelines.export(folder)
        path = paper.write(overwrite=overwrite)
    if not quiet:
        click.echo(f"{paper.text}\n\nThey are in {path}.")
