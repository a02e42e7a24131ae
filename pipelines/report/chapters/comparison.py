"""The chapter that compares diagnostic with item response models."""

from collections.abc import Iterator

from mixdiag.plots.comparison import ITEM_FACTS, has_open_mastery, model_title
from mixdiag.plots.phrases import when
from pipelines.report.blocks import Block, Chapter, Heading, Results, table
from pipelines.report.wording import counted, joined, number, sentences

_MOST_IRT_COLUMNS = 3
_SPREAD = {"n": "Students|0", "mean": "Mean ability|2", "sd": "SD|2"}


def chapter(results: Results) -> Chapter:
    facts, settings = results.facts, results.facts["settings"]
    return Chapter(
        title="Models compared",
        analysed=counted(facts["n_students"], "student"),
        findings=[_best(results), *_relations(results)],
        blocks=list(_blocks(results)),
        methods=sentences(
            "AIC and BIC were taken from fits to the same students, by marginal maximum likelihood, of: "
            f"{joined(map(model_title, facts['models']), 12)}.",
            (results.tables["models"]["family"] == "diagnostic").any()
            and f"The diagnostic models had the {settings['structure']} structure"
            + when(settings["hierarchy"], ", with a hierarchy")
            + ".",
            facts["related_diagnosis"]
            and f"EAP abilities and item parameters were set against the profiles and item parameters of "
            f"{model_title(facts['related_diagnosis'])}, with Pearson correlations.",
        ),
    )


def _best(results: Results) -> str:
    facts, models = results.facts, results.tables["models"]
    by_bic, by_aic = model_title(facts["best_by_bic"]), model_title(facts["best_by_aic"])
    if len(models) < 2:
        return f"Only the {by_bic} model was fitted."
    best = f"both BIC and AIC prefer {by_bic}" if by_bic == by_aic else f"BIC prefers {by_bic} and AIC prefers {by_aic}"
    families = models.groupby("family")["bic"].min()
    lead = families.get("irt", float("nan")) - families.get("diagnostic", float("nan"))
    return sentences(
        f"Of {len(models)} models, {best}.",
        len(families) > 1
        and f"The best diagnostic model’s BIC is {number(abs(lead), 1)} "
        f"{'lower (better)' if lead > 0 else 'higher (worse)'} than that of the best model with a single ability.",
    )


def _relations(results: Results) -> Iterator[str]:
    if (correlations := results.table("correlations").dropna()).empty:
        return
    model = correlations["model"].iloc[0]
    own = correlations[correlations["model"] == model].set_index("against")
    if "number_of_skills" in own.index and not has_open_mastery(results.tables):
        correlation = number(own["correlation"]["number_of_skills"])
        yield f"{model_title(model)} ability correlates {correlation} with the number of skills mastered."
    of_items = own.loc[own["quantity"] == "difficulty", "correlation"]
    if parts := [f"{number(of_items[key])} with {name}" for key, name in ITEM_FACTS.items() if key in of_items]:
        yield f"Over the items, {model_title(model)} difficulty correlates {joined(parts)}."


def _blocks(results: Results) -> Iterator[Block]:
    models = results.tables["models"].sort_values("bic", kind="stable")
    models = models.assign(model=models["model"].map(model_title))
    columns = {"model": "Model", "n_parameters": "Parameters|0", "log_likelihood": "Log-likelihood|1", "aic": "AIC|1"}
    columns |= {"bic": "BIC|1", "m2_p_value": "p of M2|p", "rmsea": "RMSEA|3", "srmsr": "SRMSR|3"}
    yield from table("Fit, the lowest BIC first", models, columns)
    noted = models[models["notes"].fillna("") != ""]
    yield from table("Notes on the models", noted, {"model": "Model", "notes": "Notes"}, folded=True)
    columns = {"reduced": "Model", "full": "Against", "statistic": "Likelihood ratio|1", "df": "df|0", "p_value": "p|p"}
    yield from table("Tests of nested models", results.table("likelihood_ratios"), columns, folded=True)
    yield from table("Tests of simpler models, item by item", results.table("item_models"), folded=True)
    if "correlations" not in results.tables:
        return
    yield Heading("Ability against mastery")
    yield from results.figures("ability_by_skills", "ability_by_profile")
    for name, (key, heading) in {
        "number_of_skills": ("n_skills", "Skills|0"),
        "profile": ("profile", "Profile"),
    }.items():
        rows, columns = results.tables[f"ability_by_{name}"], {"model": "Model", key: heading} | _SPREAD
        yield from table(f"Mean ability by {name.replace('_', ' ')}, under each model", rows, columns, folded=True)
    yield from results.figures("difficulty", "discrimination")
    columns = {"model": "Model", "quantity": "Of", "against": "With", "correlation": "Correlation|2"}
    yield from table("All correlations", results.tables["correlations"], columns, folded=True)
    items = results.tables["items"]
    columns = {"item": "Item"} | {key: f"{name.capitalize()}|2" for key, name in ITEM_FACTS.items()}
    for name in items.filter(regex="_(difficulty|discrimination)$").columns[:_MOST_IRT_COLUMNS]:
        model, _, quantity = name.partition("_")
        columns[name] = f"{model_title(model)} {quantity}|2"
    yield from table("Each item under both kinds of model", items, columns, folded=True)
