"""The chapter that compares diagnostic with item response models."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pandas as pd

from mixdiag.core.cautions import Caution, Concern
from mixdiag.plots.comparison import ITEM_FACTS, has_open_mastery, model_title, profile_label
from mixdiag.plots.wording import capitalised, counted, joined, number, sentences, when
from pipelines.report.blocks import Block, Chapter, Heading, Headline, table
from pipelines.report.references import cited_model
from pipelines.report.results import Results

if TYPE_CHECKING:
    from mixdiag.comparison.result import ComparisonFacts

_STRONG_EVIDENCE = 10  # in BIC
_SPREAD = {"n": "Students|0", "mean": "Mean ability|2", "sd": "SD|2"}


def chapters(results: "Results[ComparisonFacts]") -> Iterator[Chapter]:
    facts, settings = results.facts, results.settings
    answer = _best(results)
    yield Chapter(
        title="Models compared",
        analysed=counted(facts["n_students"], "student"),
        headline=Headline(
            "Which model describes the answers best?", answer, next(results.figures("models"), None), answer
        ),
        findings=list(_relations(results)),
        cautions=[_one_ability(results.tables["models"])],
        blocks=list(_blocks(results)),
        methods=sentences(
            "AIC (Akaike, 1974) and BIC (Schwarz, 1978) were taken from fits to the same students, by marginal maximum "
            f"likelihood, of the {joined(map(cited_model, facts['models']), 12)}.",
            (results.tables["models"]["family"] == "diagnostic").any()
            and f"The diagnostic models had the {settings['structure']} structure"
            + when(settings["hierarchy"], ", with a hierarchy")
            + ".",
            len(results.table("likelihood_ratios")) and "Nested models were tested by their likelihood ratios.",
            _has_simulated_tests(results)
            and "For diagnostic models their distribution was simulated from the simpler model, by parametric "
            "bootstrap or, in ample samples, from its large-sample form on the boundary (Self & Liang, 1987), with "
            "sequential p-values (Besag & Clifford, 1991).",
            len(results.table("item_models")) and "Simpler models of single items were tested by Wald tests.",
            facts["related_diagnosis"]
            and f"Abilities and item parameters were set against the profiles and item parameters of "
            f"{model_title(facts['related_diagnosis'])}, with Pearson correlations (“Simplified CDM and IRT,” 2022).",
        ),
        yields_to=["lcdm", "growth"],
        favours_one_ability=_lead_of_skills(results.tables["models"]) <= -_STRONG_EVIDENCE,
    )


def _has_simulated_tests(results: "Results[ComparisonFacts]") -> bool:
    methods = results.table("likelihood_ratios").reindex(columns=["method"])["method"]
    return bool(methods.isin(["bound", "large-sample", "bootstrap"]).any())


def _lead_of_skills(models: pd.DataFrame) -> float:
    """By how much the best diagnostic model's BIC is lower than that of the best with one ability; NaN without both."""
    families = models.groupby("family")["bic"].min().reindex(["irt", "diagnostic"])
    return families["irt"] - families["diagnostic"]


def _one_ability(models: pd.DataFrame) -> str:
    if not (lead := _lead_of_skills(models)) < 0:
        return ""
    if -lead < _STRONG_EVIDENCE:
        return (
            f"One ability describes the answers about as well as separate skills (its BIC is {number(-lead, 0)} points "
            "better), so the test gives little evidence that the skills are distinct."
        )
    return Caution(
        Concern.WRONG_MODEL,
        f"One ability describes the answers better than separate skills do, by {number(-lead, 0)} BIC points. Read "
        "“mastered” as the upper part of one scale, and do not act on differences between a student’s skills.",
    )


def _best(results: "Results[ComparisonFacts]") -> str:
    facts, models = results.facts, results.tables["models"]
    by_bic, by_aic = model_title(facts["best_by_bic"]), model_title(facts["best_by_aic"])
    if len(models) < 2:
        return f"Only the {by_bic} model was fitted."
    best = f"both BIC and AIC prefer {by_bic}" if by_bic == by_aic else f"BIC prefers {by_bic} and AIC prefers {by_aic}"
    lead = _lead_of_skills(models)
    return sentences(
        f"Of {len(models)} models, {best}.",
        pd.notna(lead)
        and f"The best diagnostic model’s BIC is {number(abs(lead), 0)} points "
        f"{'lower (better)' if lead > 0 else 'higher (worse)'} than that of the best model with a single ability.",
    )


def _first_model(rows: pd.DataFrame) -> pd.DataFrame:
    """Figures, findings and tables all speak of one item response model, so that a quantity has one value."""
    return rows if rows.empty else rows[rows["model"] == rows["model"].iloc[0]]


def _relations(results: "Results[ComparisonFacts]") -> Iterator[str]:
    if (correlations := _first_model(results.table("correlations")).dropna()).empty:
        return
    model, own = model_title(correlations["model"].iloc[0]), correlations.set_index("against")
    if "number_of_skills" in own.index and not has_open_mastery(results.tables):
        correlation = number(own["correlation"]["number_of_skills"])
        yield f"{model} ability correlates {correlation} with the number of skills mastered."
    of_items = own.loc[own["quantity"] == "difficulty", "correlation"]
    if parts := [f"{number(of_items[key])} with {name}" for key, name in ITEM_FACTS.items() if key in of_items]:
        yield f"Over the items, {model} difficulty correlates {joined(parts)}."


def _titled(rows: pd.DataFrame, *columns: str) -> pd.DataFrame:
    return rows.assign(**{name: rows[name].map(model_title) for name in columns if name in rows})


def _blocks(results: "Results[ComparisonFacts]") -> Iterator[Block]:
    yield Heading("Each model’s fit", "information criteria and tests")
    yield from results.figures("models")
    models = _titled(results.tables["models"].sort_values("bic", kind="stable"), "model")
    columns = {"model": "Model", "n_parameters": "Parameters|0", "log_likelihood": "Log-likelihood|1", "aic": "AIC|1"}
    columns |= {"bic": "BIC|1", "m2_p_value": "p of M2|p", "rmsea": "RMSEA|3", "srmsr": "SRMSR|3"}
    yield from table("Fit, the lowest BIC first", models, columns)
    noted = models[models["notes"].fillna("") != ""]
    noted = noted.assign(notes=noted["notes"].map(results.without_folders))
    yield from table("Notes on the models", noted, {"model": "Model", "notes": "Notes"}, folded=True)
    test = {"df": "df|0", "p_value": "p|p"}
    columns = {"reduced": "Model", "full": "Against", "statistic": "Likelihood ratio|1", **test}
    ratios = _titled(results.table("likelihood_ratios"), "reduced", "full")
    note = when(
        _has_simulated_tests(results), "Between diagnostic models p is simulated, and by default not below .005."
    )
    yield from table("Tests of nested models", ratios, columns, note=note)
    columns = {
        "item": "Item",
        "model": "Model",
        "statistic": "Wald|1",
        **test,
        "p_adjusted": "Adj. p|p",
        "chosen": "Chosen",
    }
    by_item = _titled(results.table("item_models"), "model")
    yield from table("Tests of simpler models, item by item", by_item, columns, folded=True)
    if "correlations" in results.tables:
        yield Heading("Ability against mastery", "for students and for items")
        yield from _relation_blocks(results)


def _relation_blocks(results: "Results[ComparisonFacts]") -> Iterator[Block]:
    yield from results.figures("ability_by_skills", "ability_by_profile")
    if len(rows := _first_model(results.table("ability_by_number_of_skills"))):
        title = f"{model_title(rows['model'].iloc[0])} ability by number of skills"
        yield from table(title, rows, {"n_skills": "Skills|n"} | _SPREAD, folded=True)
    if len(rows := _first_model(results.table("ability_by_profile"))):
        rows = rows.assign(profile=[profile_label(profile, results.facts) for profile in rows["profile"]])
        title = f"{model_title(rows['model'].iloc[0])} ability by profile"
        yield from table(title, rows, {"profile": "Skills mastered"} | _SPREAD, folded=True)
    yield from results.figures("difficulty", "discrimination")
    correlations = _titled(results.tables["correlations"], "model")
    correlations["against"] = correlations["against"].replace(ITEM_FACTS | {"number_of_skills": "number of skills"})
    columns = {"model": "Model", "quantity": "Of", "against": "With", "correlation": "Correlation|2"}
    note = "Each item response model has its own scale and values; the figures show the first."
    yield from table("All correlations", correlations, columns, note=note, folded=True)
    items = results.tables["items"]
    columns = {"item": "Item"} | {key: f"{capitalised(name)}|2" for key, name in ITEM_FACTS.items()}
    for quantity in ("difficulty", "discrimination"):
        for name in items.filter(like=f"_{quantity}").columns[:1]:
            columns[name] = f"{model_title(name.partition('_')[0])} {quantity}|2"
    yield from table("Each item under both kinds of model", items, columns, folded=True)
