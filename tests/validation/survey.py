"""Coverage of intervals for groups and covariates, and replicate errors beside a loop over fits.

python -m tests.validation.survey coverage lcdm|irt [RUNS]; python -m tests.validation.survey replicates [MODEL]
"""

import sys
import warnings

import numpy as np
import pandas as pd

import mixdiag as md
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
    model, found = md.LCDM(Q, model="dina", starts=1), {}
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


def coverage(family, runs=150):
    def one_run(design, rng):
        students = schools(rng, **design)
        known = students[["group", "x"] + ["school"] * (design.get("share") != 0)]
        return {"lcdm": diagnostic_run, "irt": irt_run}[family](rng, students, known)

    for number, (name, design) in reversed(list(enumerate(DESIGNS.items()))):
        found = pd.DataFrame([one_run(design, np.random.default_rng([number, run])) for run in range(int(runs))])
        print(f"\n{name}\n{found.mean().round(3).to_string()}", flush=True)


def replicates(model="dina"):
    """Each fit of the loop starts afresh, and knows nothing of replicates."""
    table = pd.read_csv(DATA / "pisa2000" / "responses.csv")
    qmatrix = pd.read_csv(DATA / "pisa2000" / "qmatrix.csv", index_col=0)
    is_irt = model in ("rasch", "2pl")

    def numbers(**design):
        if is_irt:
            fit = md.IRT(model).fit(table.drop(columns=["HISEI", "AGE"]), groups="female", **design)
            columns = {"difficulties": (fit.parameters, "difficulty", "difficulty_se")}
            columns["differences"] = fit.population_tables["group_differences"], "difference", "se"
        else:
            fit = md.LCDM(qmatrix, model=model).fit(table, groups="female", **design)
            columns = {"rates": (fit.attributes, "mastery_rate", "se"), "slips": (fit.items, "slip", "slip_se")}
            columns["differences"] = fit.structure_tables["group_differences"], "difference", "se"
        parts = {name: rows[names].set_axis(["estimate", "se"], axis=1) for name, (rows, *names) in columns.items()}
        return pd.concat(parts)

    ours = numbers(weights="W_FSTUWT", replicate_weights="W_FSTR*", replicate_method="fay")
    weights = table.filter(like="W_FST")
    table = table.drop(columns=weights.columns)
    again = np.array([numbers(weights=weights[name].to_numpy())["estimate"] for name in weights.filter(like="W_FSTR")])
    ratios = ours["se"] / np.sqrt(((again - ours["estimate"].to_numpy()) ** 2).sum(axis=0) / 20)
    print(f"Our errors over the loop's, {model}\n{ratios.groupby(level=0).agg(['min', 'median', 'max']).round(4)}")


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore", category=md.MixdiagWarning):
        {"coverage": coverage, "replicates": replicates}[sys.argv[1]](*sys.argv[2:])
