"""The workflow of `mixdiag example`."""

from dataclasses import dataclass
from pathlib import Path

from corpora import examples
from mixdiag.core.errors import listing, warn
from mixdiag.core.results import DEFAULT_SEED
from pipelines.folders import write_files

_DEFAULT_INPUTS = ("responses.csv", "qmatrix.csv", "texts.csv", "items.csv")


@dataclass(frozen=True)
class ExampleFolder:
    """An example study, ready to be written as a study folder."""

    example: examples.Example

    @property
    def text(self) -> str:
        commands = "\n".join(f"  mixdiag {command}" for command in self.example.commands)
        return f"{self.example.about}\nCredit: {self.example.credit}\n\nIn the study folder, try:\n{commands}"

    def write(self, out: str | Path = ".", *, overwrite: bool = False, report: bool = True) -> Path:
        """Write the input files and `ABOUT.md` into `out`, all or none. An example has no report."""
        folder = write_files(out, self.example.credited_files, overwrite=overwrite)
        if strays := [name for name in _DEFAULT_INPUTS if name not in self.example.files and (folder / name).exists()]:
            warn(f"{folder} also holds {listing(strays)}, from another study. Give each study its own folder.")
        return folder


def example(name: str, *, seed: int = DEFAULT_SEED, mirror: str | None = None) -> ExampleFolder:
    """The input files of an example study. Nothing is written until `write`.

    Parameters
    ----------
    name : {"demo", "ecpe", "gadarian", "mindca"}
        The first is simulated, and the others are downloaded from their authors.
    seed : int, default 0
        The random seed of the simulated one.
    mirror : str, optional
        An address or folder that holds copies of the downloads.
    """
    return ExampleFolder(examples.example(name, seed=seed, mirror=mirror))
