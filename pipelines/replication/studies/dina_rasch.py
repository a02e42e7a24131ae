"""What IRT models make of DINA and NIDA data: "Simplified CDM and IRT: Parameter Comparison" (2022), rerun.

The study fits the Rasch model. The 2PL and 3PL, which it leaves as future work, are fitted to the same data.
"""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd

from corpora.published import DinaRaschTables, dina_rasch_tables
from mixdiag import MixdiagWarning
from mixdiag.diagnosis.parameters import draw_responses
from mixdiag.irt import IRT
from pipelines.replication.running import SimulationStudy

_MODELS = ("rasch", "2pl", "3pl")
_PUBLISHED = {("dina", "rasch", "difficulty", "hit"): -0.41, ("dina", "rasch", "difficulty", "guess"): -0.10}
_PATTERN_TABLE = "published ability by pattern"


def _true_items(tables: DinaRaschTables, condition: str) -> pd.DataFrame:
    """Each item needs one skill, so under NIDA it has that skill's hit and guess."""
    skill = tables.qmatrix.idxmax(axis=1)
    items = tables.dina_items if condition == "dina" else tables.nida_skills.loc[skill].set_axis(skill.index)
    return items.assign(skill=skill, gap=items["hit"] - items["guess"], mastery_rate=skill.map(tables.learners.mean()))


def _run(condition: str, rng: np.random.Generator) -> pd.DataFrame:
    tables = dina_rasch_tables()
    items = _true_items(tables, condition)
    success = np.where(tables.learners[items["skill"]], items["hit"], items["guess"])
    responses = pd.DataFrame(draw_responses(success, rng), tables.learners.index, items.index).astype(int)
    rows = []
    for model in _MODELS:
        with warnings.catch_warnings(action="ignore", category=MixdiagWarning):  # these models are meant to be wrong
            fit = IRT(model).fit(responses)
        estimates = {
            "difficulty": fit.estimates["difficulty"],
            "ability": fit.abilities["wle" if model == "rasch" else "ability"],
        }
        estimates |= {name: fit.estimates[name] for name in ("discrimination", "guessing")[: _MODELS.index(model)]}
        for quantity, values in estimates.items():
            rows.append(
                pd.DataFrame({"model": model, "quantity": quantity, "name": values.index, "value": values.array})
            )
    return pd.concat(rows, ignore_index=True)


def _summarize(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    tables = dina_rasch_tables()
    rows = rows.astype({"name": str})
    keys = ["condition", "model", "quantity"]
    averages = rows.groupby([*keys, "name"], sort=False)["value"].agg(["mean", "median"]).reset_index()
    # A difficulty is divided by a slope, which may be near 0 in any one run, so its mean over runs says nothing.
    erratic = (averages["quantity"] == "difficulty") & (averages["model"] != "rasch")
    means = averages.assign(value=averages["median"].where(erratic, averages["mean"]))
    of_learners = means[means["quantity"] == "ability"].assign(
        pattern=lambda table: table["name"].map(tables.learners.astype(str).agg(".".join, axis=1)),
        n_skills=lambda table: table["name"].map(tables.learners.sum(axis=1)),
    )

    def mean_ability(by: str) -> pd.DataFrame:
        table = of_learners.pivot_table(index=["condition", by], columns="model", values="value")[list(_MODELS)]
        sizes = of_learners.groupby(["condition", by])["name"].nunique()
        return table.add_suffix("_ability").assign(n_learners=sizes).rename_axis(columns=None).reset_index()

    by_pattern, by_number = mean_ability("pattern"), mean_ability("n_skills")
    published = by_pattern["pattern"].map(tables.nida_pattern_abilities["rasch_ability"])
    by_pattern["published"] = published.where(by_pattern["condition"] == "nida")
    correlations = pd.DataFrame(
        [*_item_correlations(means, tables), *_ability_correlations(rows, by_pattern, by_number, tables)],
        columns=[*keys, "against", "correlation"],
    )
    correlations["published"] = [_PUBLISHED.get(tuple(key), np.nan) for key in correlations.to_numpy()[:, :4]]
    items = means[means["quantity"] != "ability"].assign(column=lambda table: table["model"] + "_" + table["quantity"])
    items = items.pivot_table(index=["condition", "name"], columns="column", values="value", sort=False)
    truth = pd.concat({name: _true_items(tables, name) for name in means["condition"].unique()})
    return {
        "correlations": correlations,
        "discrimination_on_one_skill": _concentration(rows, tables),
        "ability_by_number_of_skills": by_number,
        "ability_by_pattern": by_pattern.sort_values(["condition", "rasch_ability"], ignore_index=True),
        "items": truth.join(items.rename_axis(truth.index.names)).rename_axis(["condition", "item"]).reset_index(),
    }


def _concentration(rows: pd.DataFrame, tables: DinaRaschTables) -> pd.DataFrame:
    """The share of the squared discriminations that falls on one skill's items; an even share would be a fifth."""
    slopes = rows[rows["quantity"] == "discrimination"]
    skill = slopes["name"].map(tables.qmatrix.idxmax(axis=1))
    by_skill = (
        (slopes["value"] ** 2).groupby([slopes["condition"], slopes["model"], slopes["run"], skill]).sum().unstack()
    )
    shares = by_skill.max(axis=1) / by_skill.sum(axis=1)
    return shares.groupby(["condition", "model"]).mean().rename("largest_share").reset_index()


def _item_correlations(means: pd.DataFrame, tables: DinaRaschTables) -> Iterator[tuple[object, ...]]:
    """As in the study, Pearson's correlations of the estimates averaged over runs."""
    for key, estimates in means[means["quantity"] != "ability"].groupby(["condition", "model", "quantity"], sort=False):
        truth = _true_items(tables, key[0])
        for name in ("hit", "guess", "gap", "mastery_rate"):
            yield *key, name, estimates.set_index("name")["value"].corr(truth[name])


def _ability_correlations(
    rows: pd.DataFrame, by_pattern: pd.DataFrame, by_number: pd.DataFrame, tables: DinaRaschTables
) -> Iterator[tuple[object, ...]]:
    n_skills = tables.learners.sum(axis=1)
    for key, abilities in rows[rows["quantity"] == "ability"].groupby(["condition", "model", "quantity"], sort=False):
        condition, column = key[0], f"{key[1]}_ability"
        by_run = abilities.pivot_table(index="name", columns="run", values="value")
        yield *key, "number of skills, per learner on one test", by_run.corrwith(n_skills).mean()
        numbers = by_number[by_number["condition"] == condition]
        yield *key, "number of skills, of mean abilities", numbers[column].corr(numbers["n_skills"])
        if condition == "nida":
            yield *key, _PATTERN_TABLE, by_pattern[column].corr(by_pattern["published"])


STUDY = SimulationStudy(conditions=("dina", "nida"), runs=20, run=_run, summarize=_summarize)
