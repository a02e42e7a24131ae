"""A small simulated study, and the command that fits each kind of model to it quickly."""

import shlex

from corpora.simulated import simulated_study
from pipelines.cli import main
from pipelines.folders import write_files

FITS = {
    "lcdm": "fit-lcdm --starts 1",
    "irt": "fit-irt --model 2pl",
    "stm": "fit-stm --topics 3 --starts 1 --covariates students.csv --prevalence group",
    "item-features": "item-features",
    "item-explanations": "explain-items --features choose_two --chains 2 --ess 10 --max-draws 100 --no-checks",
}
NEW_DATA = {"lcdm": "responses.csv", "irt": "responses.csv", "stm": "texts.csv", "item-explanations": "items.csv"}


def write_study(folder, *, seed=0, n_students=200):
    return write_files(folder, simulated_study(seed, n_students=n_students).files())


def run(command):
    """Run a command in this process, in the working folder."""
    arguments = shlex.split(command)
    main(
        [*arguments, "--quiet", *["--jobs=1"] * (arguments[0] not in ("init", "share", "export"))],
        standalone_mode=False,
    )
