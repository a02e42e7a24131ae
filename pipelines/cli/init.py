from pathlib import Path

import click

from pipelines.commands.console import console


@click.command("init")
@click.argument("folder", type=click.Path(path_type=Path), required=False)
@click.option("--out", type=click.Path(path_type=Path), help="The study folder, for results. [FOLDER]")
@click.option("--overwrite", is_flag=True, help="Replace a study.toml that you wrote or edited.")
@click.option("--quiet", is_flag=True, help="Print warnings and errors only.")
def command(folder: Path | None, out: Path | None, overwrite: bool, quiet: bool) -> None:
    """Write a commented study.toml for the files in a folder.

    FOLDER holds the inputs, which are recognised by their names. [the study folder, or .]
    """
    from pipelines.study.template import init

    with console(quiet=quiet):
        template = init(folder or out or Path())
        path = template.write(out, overwrite=overwrite)
    if not quiet:
        click.echo(f"Wrote {path}.\n{template.text}")
