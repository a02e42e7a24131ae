"""The tables about the population that only some models have."""

import pandas as pd

from mixdiag.diagnosis.population.effects import covariate_effects, structure_table
from mixdiag.diagnosis.population.rates import Shares

_MOST_LISTED = 8


def population_tables(shares: Shares) -> dict[str, pd.DataFrame]:
    """Those of `structure`, `covariate_effects`, `groups`, `group_classes` and `group_differences` that apply."""
    model = shares.model
    inference = shares.inference
    found = {"structure": structure_table(model, inference), "covariate_effects": covariate_effects(model, inference)}
    tables = {name: table for name, table in found.items() if table is not None}
    return tables | shares.group_tables() if model.population.group_names else tables


def population_summary(tables: dict[str, pd.DataFrame]) -> list[str]:
    """Lines on the differences or effects among `tables`, the clearest first."""
    if (table := tables.get("group_differences")) is not None:
        heading = f'Differences in mastery by "{table["variable"].iloc[0]}"'
        names = table["attribute"] + ", " + table["group"] + " against " + table["reference"]
        sizes = table[["difference", "lower", "upper"]]
    elif (table := tables.get("covariate_effects")) is not None:
        heading = "Effects of covariates on the share who master"
        per_sd = table["sd"].map(lambda sd: "" if pd.isna(sd) else f" (for {sd:.3g} more, one SD)")
        names = table["attribute"] + ", " + table["term"] + per_sd
        sizes = table[["estimate", "lower", "upper"]].mul(table["sd"].fillna(1), axis=0)
    else:
        return []
    is_clear = table["p_adjusted"] < 0.05
    tested = table["p_value"].dropna().sort_values(kind="stable").index
    lines = [f"{heading}: {is_clear.sum()} of {len(tested)} are clear, by Holm's adjustment at 5%"]
    for row in tested[:_MOST_LISTED]:
        size, lower, upper = 100 * sizes.loc[row]
        doubt = "" if is_clear[row] else ", not clear"
        lines.append(f"  {names[row]}: {size:+.1f} points ({lower:+.1f} to {upper:+.1f}){doubt}")
    return lines
