"""What a table of DIF says, in words."""

from dataclasses import dataclass
from typing import TypedDict

import pandas as pd

from mixdiag.core.cautions import Caution, Concern
from mixdiag.core.errors import listing
from mixdiag.stats.significance import adjusted


class DIFFacts(TypedDict):
    dif_items: list[str]
    dif_items_by_total_score: list[str]


@dataclass(frozen=True, eq=False)
class DIFFindings:
    """The findings of `table`, which is from `dif`."""

    table: pd.DataFrame

    @property
    def cautions(self) -> tuple[str, ...]:
        """The items that the model flags, and those that only Mantel-Haenszel does."""
        facts = self.facts()
        found = []
        if flagged := facts["dif_items"]:
            verb = "function" if len(flagged) > 1 else "functions"
            found.append(
                f"{listing(flagged, 12)} {verb} differently between {self._groups}. Review such items before comparing "
                "the groups."
            )
        if others := [item for item in facts["dif_items_by_total_score"] if item not in flagged]:
            found.append(
                f"Among students with the same total score, DIF is large (ETS class C) in {listing(others, 12)}. "
                "Either the groups really differ in a skill that these items measure, or the items are unfair "
                "together. The answers cannot tell which, so review them."
            )
        return tuple(Caution(Concern.WRONG_ITEMS, text) for text in found)

    def facts(self) -> DIFFacts:
        """The items that the model flags, and those with class C after Holm's adjustment; the clearest first."""
        table = self.table
        is_large = (table["ets_class"] == "C") & (adjusted(table["mh_p_value"], "holm") < 0.05)
        by_model = table[table["p_adjusted"] < 0.05].sort_values("p_value", kind="stable")
        by_total = table[is_large].sort_values("mh_p_value", kind="stable")
        return {
            "dif_items": list(by_model["item"].unique()),
            "dif_items_by_total_score": list(by_total["item"].unique()),
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        """The table, by its file name."""
        return {"dif": self.table}

    def summary(self) -> str:
        """The findings in one line."""
        facts = self.facts()
        n_tested = self.table.loc[self.table["df"] > 0, "item"].nunique()
        return (
            f"DIF between {self._groups}: {n_tested} items were tested, and {len(facts['dif_items']) or 'none'} "
            f"flagged at 5% after Holm's adjustment. Mantel-Haenszel finds large DIF in "
            f"{len(facts['dif_items_by_total_score']) or 'none'}."
        )

    @property
    def _groups(self) -> str:
        return listing([self.table["reference"].iloc[0], *self.table["group"].unique()])
