"""The chapter on item quality, and the features that explain it."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from pipelines.report.blocks import Block, Chapter, Heading, Paragraph, Results, table
from pipelines.report.wording import counted, joined, names, number, percent, quoted, sentences, span

_TO_REVISE, _NAMED = 8, 3
_ACTS = {"guess": "guessing", "slip": "slipping"}
_INTERVAL = {"lower": "95% from|g", "upper": "to|g"}
_NO_RESIDUAL = "This model has no residual, so it cannot say which items are weakest or which features matter."
_PRIORS = {
    "weak": "weakly informative priors on standardised features",
    "shrinkage": "a shrinkage prior on the coefficients of standardised features",
    "paper": "the priors of the original IE-HO-DINA study",
}


def chapter(results: Results) -> Chapter:
    facts, items = results.facts, results.tables["items"].sort_values("quality", kind="stable")
    worst = [f"{quoted(row.item)} ({number(row.quality)})" for row in items.head(_NAMED).itertuples()]
    quality = f"Item quality (1 − slip − guess) runs from {span(items['quality'])}. It is lowest for {joined(worst)}."
    prediction = _prediction(results.table("cold_start"))
    return Chapter(
        title="Item quality",
        analysed=f"{counted(facts['n_students'], 'student')}, {counted(facts['n_items'], 'item')}",
        findings=[*([_NO_RESIDUAL] if _lacks_residual(facts) else [quality, _features(results)]), prediction],
        blocks=list(_blocks(results, items)),
        methods=_methods(results),
    )


def _lacks_residual(facts: Mapping[str, Any]) -> bool:
    return bool(facts["explained"]) and not facts["residual"]


def _features(results: Results) -> str:
    effects = results.tables["coefficients"].query("term != 'intercept'")
    if effects.empty:
        return ""
    clear = effects[effects["lower"] * effects["upper"] > 0]
    if clear.empty:
        acts = joined((_ACTS[name] for name in effects["parameter"].unique()), conjunction="or")
        return f"No feature has a clear effect on {acts}. With {results.facts['n_items']} items, one could be missed."
    clear = clear.sort_values("estimate_per_sd", key=abs, ascending=False, kind="stable")
    claims = [
        f"{'more' if raises else 'less'} {_ACTS[parameter]} with higher {names(rows['term'], 4)}"
        for (parameter, raises), rows in clear.groupby(["parameter", clear["estimate"] > 0], sort=False)
    ]
    return (
        f"Other features being equal, there is {'; '.join(claims)}. These are the {len(clear)} of {len(effects)} "
        "effects whose 95% interval excludes zero, with no adjustment for their number."
    )


def _prediction(cold_start: pd.DataFrame) -> str:
    if cold_start.empty:
        return ""
    is_better = cold_start["verdict"] == "better"
    good = [
        f"{percent(row.r2_loo)} of the variance in {_ACTS[row.parameter]}" for row in cold_start[is_better].itertuples()
    ]
    poor = joined((_ACTS[name] for name in cold_start.loc[~is_better, "parameter"]), conjunction="or")
    return sentences(
        good and f"In items left out of the regression, the features predict {joined(good)}.",
        poor and f"The features do not predict an unseen item’s {poor} clearly better than the average item does.",
    )


def _why(item: pd.Series, items: pd.DataFrame, results: Results) -> str:
    """What sets this item apart from the test's median item."""
    excess = {name: item[name] - items[name].median() for name in _ACTS}
    faults = {
        "guess": f"{percent(item['guess'])} of non-masters get it right",
        "slip": f"{percent(item['slip'])} of masters get it wrong",
    }
    reasons = joined(faults[name] for name in _ACTS if excess[name] >= min(max(excess.values()), 0.1))
    if pd.isna(feature := item.get("main_feature")):
        return f"{reasons}."
    values = results.tables["features"].set_index("item")[feature]
    return (
        f"{reasons}. Its {quoted(feature)} is {values[item['item']]:.3g} against an average of {values.mean():.3g}, "
        f"which accounts for {number(-item['main_feature_effect'])} of lost quality."
    )


def _blocks(results: Results, items: pd.DataFrame) -> Iterator[Block]:
    facts, tables = results.facts, results.tables
    yield Paragraph(
        "In this model a student who has every skill that an item requires may slip, and any other may guess. "
        "Quality, 1 − slip − guess, is how much better masters do than the rest."
    )
    yield from results.figures("item_quality")
    worst = items.head(0 if _lacks_residual(facts) else min(_TO_REVISE, -(-len(items) // 2)))
    worst = worst.assign(why=[_why(item, items, results) for _, item in worst.iterrows()])
    quality = {"item": "Item", "quality": "Quality|2", "quality_lower": "95% from|2", "quality_upper": "to|2"}
    note = "Features are associations over items: a revised item needs a new trial."
    yield from table("Items to revise first", worst, quality | {"why": "Why"}, note=note if facts["explained"] else "")
    columns = quality | {
        "guess": "Guess|2",
        "slip": "Slip|2",
        "n_students": "Answers|0",
        "main_feature": "Costliest feature",
        "main_feature_level": "Which is",
    }
    yield from table("All items", tables["items"], columns, folded=True)

    if facts["features"]:
        yield Heading("What the features explain")
    yield from results.figures("feature_effects")
    terms = {"parameter": "On", "term": "Feature", "estimate": "Estimate|g"}
    note = "In log-odds, per unit of the feature as given."
    yield from table("Coefficients", tables["coefficients"], terms | {"sd": "SD|g"} | _INTERVAL, note=note)
    columns = terms | {"se": "SE|g"} | _INTERVAL | {"p_value": "p|p"}
    yield from table(
        "The two-step procedure", results.table("two_step"), columns, note=note, folded=bool(facts["explained"])
    )
    yield from table("Features and the LCDM’s parameters", results.table("lcdm_coefficients"), columns, folded=True)
    shares = {"parameter": "Of", "r2": "R²|2", "r2_chance": "R² by chance|2", "r2_adjusted": "Adjusted|2"}
    shares |= {"r2_model": "In the model|2", "r2_loo": "In items left out|2"}
    note = "A plain R² flatters: the last column is what to expect for new items."
    yield from table("Variance explained", results.table("variance_explained"), shares, note=note)
    yield from results.figures("prediction")
    columns = {"parameter": "Of", "rmse": "With features|3", "rmse_baseline": "Without|3", "verdict": "Verdict"}
    yield from table("Error in predicting an unseen item (RMSE)", results.table("cold_start"), columns)

    yield Heading("Fit and convergence")
    yield Paragraph(_convergence(facts))
    yield from results.figures("traces")
    fit = {
        "model": "Model",
        "n_parameters": "Parameters|0",
        "ppp": "PPP|2",
        "ppp_item_pairs": "PPP of pairs|2",
        "dic": "DIC|1",
    }
    fit |= {
        "elpd_loo": "elpd|1",
        "elpd_difference": "Against the best|1",
        "elpd_difference_se": "SE|1",
        "converged": "Converged",
    }
    note = "A PPP near 0 or 1 shows misfit. Lower DIC and higher elpd are better."
    yield from table(
        "Model fit", tables.get("models", pd.DataFrame([{key: facts.get(key) for key in fit}])), fit, note=note
    )
    for name, act in _ACTS.items():
        columns = {"model": "Model", "term": "Feature", "estimate": "Estimate|g", "se": "SE|g", **_INTERVAL}
        yield from table(
            f"Coefficients of {act}, by model", results.table(f"{name}_coefficients"), columns, folded=True
        )
    columns = {
        "model_1": "Model",
        "model_2": "With",
        "guess_correlation": "r of guess|2",
        "slip_correlation": "r of slip|2",
    }
    yield from table(
        "Agreement between models", results.table("agreement"), columns | {"same_profile": "Same profile|.1%"}
    )


def _convergence(facts: Mapping[str, Any]) -> str:
    if facts["method"] == "mode":
        reached = "" if facts["converged"] else ", which was not reached"
        return f"The posterior was approximated by a normal distribution at its mode{reached}."
    return (
        f"Hamiltonian Monte Carlo ran in {counted(facts['n_chains'], 'chain')}, with {facts['n_draws']:,} draws in "
        f"all, and {'converged' if facts['converged'] else 'did not converge'}: the largest rank-normalised R-hat "
        f"(Vehtari et al., 2021) was {number(facts['max_r_hat'], 3)}, the smallest effective sample size "
        f"{number(facts['min_ess'], 0)}, and the number of divergences {facts['divergences']:,}."
    )


def _methods(results: Results) -> str:
    facts, rule = results.facts, results.facts["settings"].get("dichotomize")
    explained = joined(_ACTS[name] for name in facts["explained"])
    priors = _PRIORS[facts["priors"]] if explained or facts["priors"] == "paper" else "weakly informative priors"
    return sentences(
        f"Guessing and slipping on {counted(facts['n_items'], 'item')} were estimated from "
        f"{counted(facts['n_students'], 'student')} with the higher-order DINA model (de la Torre & Douglas, 2004).",
        explained
        and f"In its item-explanatory form ({facts['model']}), the logits of {explained} were regressed on "
        f"{joined(facts['features'], 40)}, {'with' if facts['residual'] else 'without'} item residuals.",
        rule and f"Any partial credit was dichotomised, with {rule} credit counted as right.",
        f"Attributes and ability were summed out of the likelihood. The model had {priors}.",
        _convergence(facts),
        facts["ppp"] is not None and "Fit was checked by posterior predictive p-values, DIC and PSIS-LOO.",
        "cold_start" in results.tables and "Prediction of new items was assessed by leaving out one item at a time.",
    )
