import click

import pipelines
from pipelines.commands.console import console


@click.command("share")
@click.argument("folder", default=".")
@click.option("--with-items", is_flag=True, help="Also copy the items' stems and keys.")
@click.option("--overwrite", is_flag=True, help="Replace copies that you edited.")
@click.option("--quiet", is_flag=True, help="Print warnings and errors only.")
def command(folder: str, with_items: bool, overwrite: bool, quiet: bool) -> None:
    """Copy all that may be passed on, and nothing else, to share/.

    FOLDER is the study folder. [.]
    """
    with console(quiet=quiet):
        copies = pipelines.share(folder, with_items=with_items)
        path = copies.write(overwrite=overwrite)
    if not quiet:
        click.echo(f"{copies.text}\n\nPass on {path}, and no other folder.")
