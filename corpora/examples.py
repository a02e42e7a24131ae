"""The example studies, by name."""

from collections.abc import Callable
from dataclasses import dataclass

from corpora import public
from corpora.simulated import simulated_study
from mixdiag.core.errors import InputError, listing
from mixdiag.core.results import DEFAULT_SEED


@dataclass(frozen=True, kw_only=True)
class Example:
    """The input files of a study, what they are, whom they are owed to, and commands to try on them."""

    files: public.Files
    about: str
    credit: str
    commands: tuple[str, ...]

    @property
    def credited_files(self) -> public.Files:
        """The input files, and an `ABOUT.md` that keeps the credit with them."""
        return {**self.files, "ABOUT.md": f"{self.about}\n\nCredit: {self.credit}\n"}


def _demo(seed: int, mirror: str | None) -> Example:
    return Example(
        files=simulated_study(seed).files(),
        about="A simulated reading test: 2,323 students, 30 items on three skills, and an essay on two passages.",
        credit="Simulated by mixdiag. The students, the town and the facts in the passages are made up.",
        commands=(
            "fit-lcdm",
            "fit-stm --covariates profiles.csv --sources passage_a.txt passage_b.txt prompt.txt",
            "explain-items",
        ),
    )


def _ecpe(seed: int, mirror: str | None) -> Example:
    return Example(
        files=public.ecpe(mirror),
        about="The grammar section of the ECPE: 2,922 examinees, 28 items and three attributes.",
        credit="Templin & Hoffman (2013), as published in the R package CDM. Licence: GPL.",
        commands=("fit-lcdm", "compare-models"),
    )


def _gadarian(seed: int, mirror: str | None) -> Example:
    return Example(
        files=public.gadarian(mirror),
        about="341 open answers on immigration from a survey experiment, with treatment and party identification.",
        credit="Gadarian & Albertson, as published in the R package stm. Licence: MIT.",
        commands=("fit-stm --covariates covariates.csv --topics 3",),
    )


def _mindca(seed: int, mirror: str | None) -> Example:
    return Example(
        files=public.mindca(mirror),
        about=(
            "MIND-CA: 1,048 children's scores on eight mindreading questions (full credit or not), and their written "
            "answers to three others, joined. The split and the Q-matrix (one attribute per task) are mixdiag's."
        ),
        credit="Kovatchev, Smith, Lee, Grumley Traynor, Luque Aguilera & Devine (2020), COLING. Licence: CC BY 4.0.",
        commands=("fit-lcdm", "fit-stm --covariates profiles.csv"),
    )


EXAMPLES: dict[str, Callable[[int, str | None], Example]] = {
    "demo": _demo,
    "ecpe": _ecpe,
    "gadarian": _gadarian,
    "mindca": _mindca,
}


def example(name: str, *, seed: int = DEFAULT_SEED, mirror: str | None = None) -> Example:
    """The example study `name`. All but the demo are downloaded once, from the address `mirror` if it is given."""
    if name not in EXAMPLES:
        raise InputError(f'There is no example "{name}". Choose from {listing(EXAMPLES)}.')
    return EXAMPLES[name](seed, mirror)
