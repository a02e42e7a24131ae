"""The chapter on item quality, and the features that explain it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pandas as pd

from mixdiag.plots.items.explanation import ACTS
from mixdiag.plots.items.features import is_measured, plain_name
from mixdiag.plots.wording import capitalised, counted, joined, number, percent, quoted, sentences, span, when
from pipelines.report.blocks import Block, Chapter, Heading, Headline, Paragraph, Point, Weight, table
from pipelines.report.item_faults import causes, fault_in_words, high_parameters, is_worth_revising, predicts
from pipelines.report.results import Results

if TYPE_CHECKING:
    from mixdiag.explanation.reporting.facts import ExplanationFacts

_TO_REVISE, _NAMED = 8, 3
_INTERVAL = {"lower": "95% from|g", "upper": "to|g"}
_NO_RESIDUAL = "This model has no residual, so it cannot say which items are weakest or which features matter."
_PRIORS = {
    "weak": "weakly informative priors on standardised features",
    "shrinkage": "a shrinkage prior on the coefficients of standardised features",
    "paper": "the priors of the original study",
}


def chapters(results: "Results[ExplanationFacts]") -> Iterator[Chapter]:
    facts, items = results.facts, results.tables["items"].sort_values("quality", kind="stable")
    worst = [f"{quoted(row.item)} ({number(row.quality)})" for row in items.head(_NAMED).itertuples()]
    quality = f"Item quality (1 − slip − guess) runs from {span(items['quality'])}. It is lowest for {joined(worst)}."
    headline = Headline("Which items work least well?", quality, next(results.figures("item_quality")), quality)
    is_bare = _lacks_residual(facts)
    yield Chapter(
        title="Item quality",
        analysed=f"{counted(facts['n_students'], 'student')}, {counted(facts['n_items'], 'item')}",
        headline=None if is_bare else headline,
        findings=[Point(_NO_RESIDUAL) if is_bare else _features(results), _prediction(results.table("cold_start"))],
        blocks=list(_blocks(results, items)),
        methods=_methods(results),
        yields_to=["lcdm", "growth"],
    )


def _lacks_residual(facts: "ExplanationFacts") -> bool:
    return bool(facts["explained"]) and not facts["residual"]


def _called(feature: str) -> str:
    return plain_name(feature) if is_measured(feature) else quoted(feature)


def _features(results: "Results[ExplanationFacts]") -> Point:
    effects = results.tables["coefficients"].query("term != 'intercept'")
    if effects.empty:
        return Point("")
    clear = effects[effects["lower"] * effects["upper"] > 0]
    if clear.empty:
        acts = joined((ACTS[name] for name in effects["parameter"].unique()), conjunction="or")
        text = f"No feature has a clear effect on {acts}. With {results.facts['n_items']} items, one could be missed."
        return Point(text, Weight.MINOR)
    clear = clear.sort_values("estimate_per_sd", key=abs, ascending=False, kind="stable")
    claims = [
        f"{capitalised(ACTS[str(parameter)])} "
        + joined(
            f"{'rises' if rises else 'falls'} with {joined(map(_with_article, some['term']), 4)}"
            for rises, some in rows.groupby(rows["estimate"] > 0, sort=False)
        )
        + "."
        for parameter, rows in clear.groupby("parameter", sort=False)
    ]
    limit = f"({len(clear)} of {len(effects)} effects of the items’ features are clear, unadjusted for their number.)"
    is_borne_out = any(predicts(results, parameter) for parameter in clear["parameter"])
    return Point(sentences(*claims, limit), Weight.MAJOR if is_borne_out else Weight.MINOR)


def _with_article(feature: str) -> str:
    return when(is_measured(feature), "the ") + _called(feature)


def _prediction(cold_start: pd.DataFrame) -> str:
    if cold_start.empty:
        return ""
    is_better = cold_start["verdict"] == "better"
    good = [
        f"{percent(row.r2_loo)} of the variance in {ACTS[row.parameter]}" for row in cold_start[is_better].itertuples()
    ]
    poor = joined((ACTS[name] for name in cold_start.loc[~is_better, "parameter"]), conjunction="or")
    return sentences(
        good and f"In items left out of the regression, the features predict {joined(good)}.",
        poor and f"The features do not predict an unseen item’s {poor} clearly better than the average item does.",
    )


def _to_revise(results: "Results[ExplanationFacts]", items: pd.DataFrame) -> pd.DataFrame:
    """The weakest of the items that have a fault, with `why`: each fault, and the feature that acts on it."""
    found = causes(results)

    def why(item: str, guess: float, slip: float) -> str:
        faults = high_parameters(guess, slip)
        told = ((fault_in_words(name, value), found.get((item, name))) for name, value in faults)
        return sentences(*(sentences(fault, cause and cause.text) for fault, cause in told))

    items = items.assign(why=list(map(why, items["item"], items["guess"], items["slip"])))
    return items[is_worth_revising(items["quality"]) & (items["why"] != "")].head(
        0 if _lacks_residual(results.facts) else _TO_REVISE
    )


def _plainly(rows: pd.DataFrame) -> pd.DataFrame:
    """With features, guessing and slipping in plain words."""
    words = {"term": plain_name, "parameter": lambda name: ACTS.get(name, name)}
    return rows.assign(**{name: rows[name].map(plain) for name, plain in words.items() if name in rows})


def _blocks(results: "Results[ExplanationFacts]", items: pd.DataFrame) -> Iterator[Block]:
    facts, tables = results.facts, results.tables
    yield Heading("Items to revise", "guessing, slipping, and the wording that goes with them")
    yield Paragraph(
        "In this model, the higher-order DINA, a student who has every skill that an item requires may slip, and any "
        "other may guess. Quality, 1 − slip − guess, is how much better masters do than the rest. Another diagnostic "
        "model gives somewhat other values for the same item."
    )
    yield from results.figures("item_quality")
    quality = {"item": "Item", "quality": "Quality|2", "quality_lower": "95% from|2", "quality_upper": "to|2"}
    note = when(facts["explained"], "Features are associations over items: a revised item needs a new trial.")
    yield from table("Items to revise first", _to_revise(results, items), quality | {"why": "Why"}, note=note)
    columns = quality | {"guess": "Guess|2", "slip": "Slip|2", "n_students": "Answers|0"}
    yield from table("Every item’s quality", tables["items"], columns, folded=True)

    yield Heading("What the features explain", "coefficients, and the prediction of new items")
    yield from results.figures("feature_effects")
    terms = {"parameter": "On", "term": "Feature", "estimate": "Per unit|g"}
    columns = terms | {"sd": "SD|g"} | _INTERVAL | {"estimate_per_sd": "Per SD, as in the figure|2"}
    note = "In log-odds, per unit of the feature as given."
    per_sd = " The figure and the last column give the same effects per standard deviation of the feature."
    yield from table("Coefficients of the features", _plainly(tables["coefficients"]), columns, note=note + per_sd)
    columns = terms | {"se": "SE|g"} | _INTERVAL | {"p_value": "p|p"}
    yield from table(
        "The two-step procedure",
        _plainly(results.table("two_step")),
        columns,
        note=note,
        folded=bool(facts["explained"]),
    )
    yield from table(
        "Features and the LCDM’s parameters", _plainly(results.table("lcdm_coefficients")), columns, folded=True
    )
    shares = {"parameter": "Of", "r2": "R²|2", "r2_chance": "R² by chance|2", "r2_adjusted": "Adjusted|2"}
    shares |= {"r2_model": "In the model|2", "r2_loo": "In items left out|2"}
    note = "A plain R² flatters: the last column is what to expect for new items."
    yield from table("Variance explained", _plainly(results.table("variance_explained")), shares, note=note)
    yield from results.figures("prediction")
    columns = {"parameter": "Of", "rmse": "With features|3", "rmse_baseline": "Without|3", "verdict": "Verdict"}
    yield from table("Error in predicting an unseen item (RMSE)", _plainly(results.table("cold_start")), columns)

    yield Heading("Fit and convergence", "of the item-explanatory model")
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
    note = when(facts["ppp"] is not None, "A PPP near 0 or 1 shows misfit. Lower DIC and higher elpd are better.")
    yield from table(
        "Model fit", tables.get("models", pd.DataFrame([{key: facts.get(key) for key in fit}])), fit, note=note
    )
    for name, act in ACTS.items():
        columns = {"model": "Model", "term": "Feature", "estimate": "Estimate|g", "se": "SE|g", **_INTERVAL}
        yield from table(
            f"Coefficients of {act}, by model", _plainly(results.table(f"{name}_coefficients")), columns, folded=True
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


def _convergence(facts: "ExplanationFacts") -> str:
    if facts["method"] == "mode":
        reached = "" if facts["converged"] else ", which was not reached"
        return f"The posterior was approximated by a normal distribution at its mode{reached}."
    return (
        f"Hamiltonian Monte Carlo (Neal, 2011) ran in {counted(facts['n_chains'] or 1, 'chain')}, with "
        f"{facts['n_draws']:,} draws in all, and {'converged' if facts['converged'] else 'did not converge'}: "
        "the largest rank-normalised R-hat "
        f"(Vehtari et al., 2021) was {number(facts['max_r_hat'], 3)}, the smallest effective sample size "
        f"{number(facts['min_ess'], 0)}, and the number of divergences {facts['divergences']:,}."
    )


def _methods(results: "Results[ExplanationFacts]") -> str:
    facts, rule = results.facts, results.settings.get("dichotomize")
    explained = joined(ACTS[name] for name in facts["explained"])
    priors = _PRIORS[facts["priors"]] if explained or facts["priors"] == "paper" else "weakly informative priors"
    return sentences(
        f"Guessing and slipping on {counted(facts['n_items'], 'item')} were estimated from "
        f"{counted(facts['n_students'], 'student')} with the higher-order DINA model (de la Torre & Douglas, 2004).",
        explained
        and f"In its item-explanatory form (Liao et al., 2024), the logits of {explained} were "
        "regressed on "
        f"{joined(map(_called, facts['features']), 40)}, "
        f"{'with' if facts['residual'] else 'without'} item residuals.",
        "two_step" in results.tables
        and explained
        and "For comparison, the logits from the model without features were also regressed on them by least squares.",
        rule and f"Any partial credit was dichotomised, with {rule} credit counted as right.",
        f"Attributes and ability were summed out of the likelihood. The model had {priors}.",
        _convergence(facts),
        facts.get("cluster")
        and f"Intervals allowed for clustering by {quoted(facts['cluster'])} ({facts['n_clusters']:,} clusters), by "
        "the infinitesimal jackknife.",
        facts["ppp"] is not None
        and "Fit was checked by posterior predictive p-values (Gelman et al., 1996), DIC (Spiegelhalter et al., 2002) "
        "and leave-one-out cross-validation (Vehtari et al., 2017).",
        "cold_start" in results.tables and "Prediction of new items was assessed by leaving out one item at a time.",
    )
