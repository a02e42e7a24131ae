"""Published parameter tables. The credit is in `CREDIT.txt` beside them."""

from dataclasses import dataclass, fields
from importlib.resources import files

import pandas as pd


@dataclass(frozen=True)
class DinaRaschTables:
    """The tables of "Simplified CDM and IRT: Parameter Comparison" (2022), each indexed by its first column."""

    learners: pd.DataFrame
    qmatrix: pd.DataFrame
    dina_items: pd.DataFrame
    nida_skills: pd.DataFrame
    nida_pattern_abilities: pd.DataFrame


def dina_rasch_tables() -> DinaRaschTables:
    """The true values of that simulation study, and its table of Rasch abilities by NIDA pattern."""

    def read(name: str) -> pd.DataFrame:
        with (files("corpora") / "dina_rasch_tables" / f"{name}.csv").open("rb") as file:
            return pd.read_csv(file, index_col=0).rename(index=str)

    return DinaRaschTables(*(read(field.name) for field in fields(DinaRaschTables)))
