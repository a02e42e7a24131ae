"""Intervals for groups, covariates, linked forms and rival solutions; and replicate errors beside a loop over fits.

python -m tests.validation.survey STUDY, where STUDY is one of

    coverage lcdm|irt [RUNS [DESIGN ...]]
    linked [RUNS]
    replicates [MODEL [fresh|warm]]
    rivals DATA [RUNS]
"""

import sys
import warnings
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pandas as pd

import mixdiag as md
from mixdiag.core.parallel import parallel
from mixdiag.diagnosis.estimation.em import Problem
from mixdiag.irt import IRTResult
from mixdiag.stats.significance import interval
from tests.benchmarks.harness import DATA
from tests.irt.simulated_surveys import GAP, SLOPE, Q, diagnostic_answers, irt_answers, schools, true_mastery

DESIGNS = {  # schools, their size, the share of the variance that lies with them, and whether whole schools are groups
    "independent students": {"n_schools": 40, "size": 20, "share": 0.0},
    "40 schools": {"n_schools": 40, "size": 20},
    "16 schools, groups by school": {"n_schools": 16, "size": 50, "by_school": True},
    "12 classes of 25": {"n_schools": 12, "size": 25},
}
HALVES = np.array([[-0.5], [0.5]])


def covered(table, truth):
    """A missing interval counts as a miss."""
    return ((table["lower"] <= truth) & (truth <= table["upper"])).mean()


def diagnostic_run(rng, students, known):
    model, found = md.LCDM(Q, model="dina"), {}
    answers = diagnostic_answers(rng, students, slope=SLOPE)
    rates, differences, _ = true_mastery(slope=SLOPE)
    fit = model.fit(answers, groups="group", students=known)
    found["mastery rates of groups"] = covered(
        fit.structure_tables["groups"], np.append(*(rates + HALVES * differences))
    )
    found["group differences"] = covered(fit.structure_tables["group_differences"], differences)
    for name, own in {"marginal effects": 0.8, "marginal effects, nearly equal attributes": 0.05}.items():
        answers = diagnostic_answers(rng, students, slope=SLOPE, own=own)
        effects = model.fit(answers, formula="group + x", students=known).structure_tables["covariate_effects"]
        found[name] = covered(effects, np.concatenate(true_mastery(slope=SLOPE, own=own)[1:]))
    return found


def irt_run(rng, students, known):
    found = {}
    fit = md.IRT().fit(irt_answers(rng, students), groups="group", students=known)
    found["IRT group differences"] = covered(fit.population_tables["group_differences"], GAP)
    fit = md.IRT().fit(irt_answers(rng, students, slope=SLOPE, spread=1), formula="group + x", students=known)
    found["IRT regression"] = covered(fit.population_tables["covariate_effects"], [GAP, SLOPE])
    return found


def coverage(family, runs=150, *names):
    def one_run(design, rng):
        students = schools(rng, **design)
        known = students[["group", "x"] + ["school"] * (design.get("share") != 0)]
        return {"lcdm": diagnostic_run, "irt": irt_run}[family](rng, students, known)

    for number, (name, design) in reversed(list(enumerate(DESIGNS.items()))):
        if names and name not in names:
            continue
        found = pd.DataFrame([one_run(design, np.random.default_rng([number, run])) for run in range(int(runs))])
        print(f"\n{name}\n{found.mean().round(3).to_string()}", flush=True)


def linked(runs=300):
    """The design and the items of the case `linked_grades`: four grades of 500, 0.8 apart, each with its own form."""
    case = DATA.parent / "cases" / "linked_grades"
    given = pd.read_csv(case / "responses.csv", index_col="student")
    means = 0.8 * (given.pop("grade") - 4.5).to_numpy()
    difficulties = pd.read_csv(case / "truth.csv", index_col="item")["b"].to_numpy()
    found = []
    for run in range(int(runs)):
        rng = np.random.default_rng(run)
        scores = rng.normal(means)[:, None] + rng.logistic(size=given.shape) > difficulties
        fit = md.IRT().fit(given * 0 + scores)
        found.append(fit.population_tables["group_differences"].iloc[-1:])
    table = pd.concat(found)
    spans = table["difference"]
    print(f"The grades span 2.4. Estimates: mean {spans.mean():.3f}, standard deviation {spans.std():.3f}")
    print(f"Mean standard error {table['se'].mean():.3f}, coverage {covered(table, 2.4):.3f}")


def estimates(fit):
    """Estimates and their errors. Without rival solutions, `se_sampling` is `se`."""
    if isinstance(fit, IRTResult):
        parts = {"difficulties": fit.parameters.rename(columns={"difficulty": "estimate", "difficulty_se": "se"})}
    else:
        parts = {
            "rates": fit.attributes.rename(columns={"mastery_rate": "estimate"}),
            "slips": fit.items.rename(columns={"slip": "estimate", "slip_se": "se"}),
        }
    tables = fit.population_tables if isinstance(fit, IRTResult) else fit.structure_tables
    parts["differences"] = tables["group_differences"].rename(columns={"difference": "estimate"})
    table = pd.concat(parts).reindex(columns=["estimate", "se", "se_sampling"])
    return table.fillna({"se_sampling": table["se"]})


def replicates(model="dina", starts="fresh"):
    """The loop's fits know nothing of replicates. `fresh` ones search anew, and `warm` ones go on from the full fit."""
    table = pd.read_csv(DATA / "pisa2000" / "responses.csv").drop(columns=["HISEI", "AGE"])
    qmatrix = pd.read_csv(DATA / "pisa2000" / "qmatrix.csv", index_col=0)
    specification = md.IRT(model) if model in ("rasch", "2pl") else md.LCDM(qmatrix, model=model, method="ml")
    design = {"weights": "W_FSTUWT", "replicate_weights": "W_FSTR*", "replicate_method": "fay"}
    full = specification.fit(table, groups="female", **design)
    weights = table.filter(like="W_FST")
    table = table.drop(columns=weights.columns)

    def refitted(name):
        given = {"groups": "female", "weights": weights[name].to_numpy()}
        if starts == "fresh":
            return specification.fit(table, **given)
        with patch.object(Problem, "starts", return_value=[]):  # `fit` would try one fresh start at least
            return replace(specification, starts=1, tolerance=1e-9).fit(table, start=full, **given)

    ours = estimates(full)
    again = np.array([estimates(refitted(name))["estimate"] for name in weights.filter(like="W_FSTR")])
    loop = np.sqrt(((again - ours["estimate"].to_numpy()) ** 2).sum(axis=0) / 20)
    ratios = ours[["se_sampling", "se"]].div(loop, axis=0).groupby(level=0).agg(["min", "median", "max"])
    print(f"Our errors over those of a {starts} loop, {model}\n{ratios.round(3)}")


def rivals(name, runs=60):
    """Real students as the population, from which samples of the same size are drawn. Their own fit is the truth."""
    model = md.LCDM(DATA / name / "qmatrix.csv", method="ml", errors="robust")
    whole = model.fit(DATA / name / "responses.csv", cluster="none")
    truth = whole.attributes["mastery_rate"]
    scores = pd.DataFrame(whole.sample.scores, columns=whole.model.qmatrix.items)
    found = []
    for run in range(int(runs)):
        drawn = scores.sample(frac=1, replace=True, random_state=run, ignore_index=True)
        rates = model.fit(drawn.mask(drawn < 0)).attributes
        alone = rates.assign(**interval(rates["mastery_rate"], rates.get("se_sampling", rates["se"]), shares=True))
        found.append({"about the best solution alone": covered(alone, truth), "as given": covered(rates, truth)})
    print(f"Coverage of mastery rates, {name}\n{pd.DataFrame(found).mean().round(3).to_string()}")


if __name__ == "__main__":
    with parallel(1), warnings.catch_warnings(action="ignore", category=md.MixdiagWarning):
        studies = {study.__name__: study for study in (coverage, linked, replicates, rivals)}
        studies[sys.argv[1]](*sys.argv[2:])
