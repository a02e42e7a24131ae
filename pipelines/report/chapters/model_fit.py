"""What the diagnostic and the item response chapters share: the checks of fit."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from mixdiag.plots.phrases import when
from pipelines.report.blocks import Block, Paragraph, Results, table
from pipelines.report.wording import counted, names, number, p_clause, p_value, percent, sentences

ITEM_FIT = {"rmsd": "RMSD|3", "fit_p_adjusted": "Fit p, adjusted|p"}

_WORST_PAIRS = 8


def finding(facts: Mapping[str, Any]) -> str:
    if facts.get("m2_p_value") is None:
        return ""
    figures = f"{p_clause(facts['m2_p_value'])}, RMSEA {number(facts['rmsea'], 3)}"
    if facts["m2_p_value"] >= 0.05:
        local = [counted(facts[f"n_misfitting_{noun}s"] or 0, noun) for noun in ("item", "pair")]
        despite = when(facts["n_misfitting_items"] or facts["n_misfitting_pairs"], " But {} and {} of items misfit.")
        return f"The overall test finds no misfit of this model (M2, {figures}).{despite.format(*local)}"
    size = "is small" if facts["rmsea"] <= 0.03 else "is moderate" if facts["rmsea"] <= 0.05 else "is large"
    return f"The answers depart from this model by more than chance; the departure {size} (M2, {figures})."


def blocks(results: Results) -> Iterator[Block]:
    facts = results.facts
    limits = f"{number(facts.get('rmsea_lower'), 3)} to {number(facts.get('rmsea_upper'), 3)}"
    statistics = {
        "log_likelihood": ("Log-likelihood", number),
        "n_parameters": ("Parameters", "{:,}".format),
        "aic": ("AIC", lambda value: number(value, 1)),
        "bic": ("BIC", lambda value: number(value, 1)),
        "m2": ("M2", lambda value: f"{number(value, 1)} on {facts['m2_df']:,} df"),
        "m2_p_value": ("p of M2", p_value),
        "rmsea": ("RMSEA", lambda value: number(value, 3) + when(facts["rmsea_upper"] is not None, f" ({limits})")),
        "srmsr": ("SRMSR", lambda value: number(value, 3)),
        "n_misfitting_items": ("Items that misfit", "{:,}".format),
        "n_misfitting_pairs": ("Pairs of items that misfit", "{:,}".format),
        "unusual_students": ("Students with unusual answers (about 5% by chance)", lambda share: percent(share, 1)),
    }
    rows = [(title, write(facts[key])) for key, (title, write) in statistics.items() if facts.get(key) is not None]
    note = "RMSEA and SRMSR under 0.05 are commonly taken as adequate. Tests of items and pairs are Holm-adjusted."
    yield from table("Overall fit", pd.DataFrame(rows, columns=["Statistic", "Value"]), note=note)
    yield from map(Paragraph, facts.get("checks_withheld", ()))

    if len(pairs := results.table("item_pairs")):
        worst = pairs.sort_values("residual", key=abs, ascending=False, kind="stable").head(_WORST_PAIRS)
        columns = {"item": "Item", "other_item": "With", "observed": "Correlation|2", "expected": "Expected|2"}
        columns |= {"p_adjusted": "p, adjusted|p"}
        yield from table("The pairs of items that the model explains least", worst, columns, folded=True)
    columns = {"item": "Item", "group": "Group", "reference": "Against", "difference": "Difference|3"}
    yield from table("Differential item functioning", results.table("dif"), columns | {"p_adjusted": "p, adjusted|p"})
    columns = {"reduced": "The simpler fit", "statistic": "Likelihood ratio|1", "df": "df|0", "p_value": "p|p"}
    columns |= {"draws": "Bootstrap samples|0"}
    yield from table("Test against an earlier fit", results.table("likelihood_ratio"), columns)


def dif_finding(facts: Mapping[str, Any]) -> str:
    if "dif_items" not in facts:
        return ""
    if not facts["dif_items"]:
        return "No item was found to function differently between the groups."
    return f"These items function differently between the groups: {names(facts['dif_items'])}."


def methods(facts: Mapping[str, Any]) -> str:
    return sentences(
        facts.get("m2") is not None and "Fit was assessed with M2 (Maydeu-Olivares & Joe, 2006) and its RMSEA.",
        facts.get("srmsr") is not None and "Residual correlations of item pairs were summarised by the SRMSR.",
        "dif_items" in facts and "Each item was tested for differential functioning, with Holm’s adjustment.",
    )
