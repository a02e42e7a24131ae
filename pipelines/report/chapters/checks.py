"""What the diagnostic and the item response chapters share: the checks of fit and of fairness."""

from collections.abc import Iterator

import pandas as pd

from mixdiag.plots.drawing import Facts
from mixdiag.plots.wording import counted, names, number, p_clause, p_value, percent, quoted, sentences, when
from pipelines.report.blocks import Block, Heading, Paragraph, Point, Weight, table
from pipelines.report.results import Results

ITEM_FIT = {"rmsd": "RMSD|3", "misfit": "Misfits"}

_WORST_PAIRS = 8
_SMALL_MISFIT, _LARGE_MISFIT = 0.03, 0.05  # in RMSEA


def with_misfit(rows: pd.DataFrame) -> pd.DataFrame:
    """With "yes" for the rows that misfit, and nothing for the others."""
    return rows.assign(misfit=rows["misfit"].eq(True).map({True: "yes", False: ""})) if "misfit" in rows else rows


def finding(facts: Facts) -> str:
    if facts.get("m2_p_value") is None:
        return ""
    figures = f"{p_clause(facts['m2_p_value'])}, RMSEA {number(facts['rmsea'], 3)}"
    if facts["m2_p_value"] >= 0.05:
        local = [counted(facts[f"n_misfitting_{noun}s"] or 0, noun) for noun in ("item", "pair")]
        despite = when(facts["n_misfitting_items"] or facts["n_misfitting_pairs"], " But {} and {} of items misfit.")
        return f"The overall test finds no misfit of this model (M2, {figures}).{despite.format(*local)}"
    size = "small" if facts["rmsea"] <= _SMALL_MISFIT else "moderate" if facts["rmsea"] <= _LARGE_MISFIT else "large"
    return f"The answers depart from this model by more than chance; the departure is {size} (M2, {figures})."


def dif_finding(results: Results) -> Point:
    if (flagged := results.facts.get("dif_items")) is None:
        return Point("")
    variable = results.facts["settings"].get("dif")
    between = "between the groups" + when(variable and variable != "given", f" of {quoted(variable)}")
    if not flagged:
        return Point(
            "" if results.facts.get("dif_items_by_total_score") else f"No item was found to work differently {between}."
        )
    dif = results.table("dif").reindex(columns=["item", "ets_class"])
    large = dif.loc[(dif["ets_class"] == "C") & dif["item"].isin(flagged), "item"].unique()
    return Point(
        sentences(
            f"Among students of equal standing, {counted(len(flagged), 'item')} work{when(len(flagged) == 1, 's')} "
            f"differently {between}: {names(flagged)}.",
            len(large) and f"The difference is large (ETS class C) for {names(large)}.",
        ),
        Weight.MINOR if results.folder == "lcdm" else Weight.MAJOR,  # a diagnosis has a caution that says so
    )


def blocks(results: Results) -> Iterator[Block]:
    yield Heading("Fairness", "items that work differently between groups")
    yield from results.figures("dif")
    yield from _dif_table(results.table("dif"))
    yield Heading("Fit", "how well the model describes the answers")
    yield from _overall_fit(results.facts)
    yield from map(Paragraph, results.facts.get("checks_withheld", ()))
    if len(pairs := results.table("item_pairs")):
        worst = with_misfit(pairs.sort_values("residual", key=abs, ascending=False, kind="stable").head(_WORST_PAIRS))
        columns = {"item": "Item", "other_item": "With", "observed": "Correlation|2", "expected": "Expected|2"}
        columns |= {"p_adjusted": "Adj. p|p", "misfit": "Misfits"}
        yield from table("The pairs of items that the model explains least", worst, columns)
    columns = {"reduced": "The simpler fit", "statistic": "Likelihood ratio|1", "df": "df|0", "p_value": "p|p"}
    columns |= {"draws": "Simulated samples|0"}
    yield from table("Test against an earlier fit", results.table("likelihood_ratio"), columns)


def _dif_table(dif: pd.DataFrame) -> Iterator[Block]:
    columns = {"item": "Item", "group": "Group", "reference": "Against", "n_students": "Students|0"}
    columns |= {"difference": "Difference|2", "se": "SE|2", "p_adjusted": "Adj. p|p", "kind": "Kind"}
    columns |= {"mh_delta": "MH delta|2", "ets_class": "ETS class"}
    note = (
        "The difference is in the item’s points, among students of equal standing; above zero it favours the group. "
        "The ETS classes of Mantel-Haenszel’s delta are A for negligible, B for moderate and C for large."
    )
    clearest_first = dif.sort_values("p_value", kind="stable") if len(dif) else dif
    yield from table("Differential item functioning", clearest_first, columns, note=note)


def _overall_fit(facts: Facts) -> Iterator[Block]:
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
        "unusual_students": ("Students with unusual answers (about 5% by chance)", percent),
    }
    rows = [(title, write(facts[key])) for key, (title, write) in statistics.items() if facts.get(key) is not None]
    note = (
        "RMSEA and SRMSR under 0.05 are commonly taken as adequate, but with few students SRMSR is larger by chance. "
        "An item or a pair misfits if its departure is both large and, after Holm’s adjustment, significant."
    )
    columns = {"statistic": "Statistic", "value": "Value|n"}
    yield from table("Overall fit", pd.DataFrame(rows, columns=list(columns)), columns, note=note)


def methods(results: Results) -> str:
    facts = results.facts
    return sentences(
        facts.get("m2") is not None and "Fit was assessed with M2 (Maydeu-Olivares & Joe, 2006) and its RMSEA.",
        facts.get("srmsr") is not None and "Residual correlations of item pairs were summarised by the SRMSR.",
        "dif_items" in facts
        and "Each item was tested for differential functioning among students of equal standing (cf. Swaminathan & "
        "Rogers, 1990), with Holm’s adjustment (Holm, 1979), and classed by Mantel-Haenszel’s delta (Holland & Thayer, "
        "1988).",
        "likelihood_ratio" in results.tables and "The fit was tested against an earlier one by their likelihood ratio.",
    )
