"""The manual's figures on single data sets: python -m tests.validation.real_studies [PART]...

maxima     the LCDM's search on PISA 2000, under ten seeds
seeds      the verdicts that another seed changes
many       claimed and real accuracy with many attributes, on simulated data
dif        SPISA by gender
no_growth  growth where there is none: ECPE's examinees paired at random, and its items split into two forms
jags       IE-HO-DINA's posterior beside that of JAGS, on simulated data
"""

import sys
import warnings
from itertools import combinations

import numpy as np
import pandas as pd

import mixdiag as md
from mixdiag.stats.significance import adjusted
from tests.benchmarks.harness import DATA
from tests.benchmarks.time_diagnosis import simulated
from tests.explanation.against_jags import beside_jags


def maxima():
    model = md.LCDM(DATA / "pisa2000" / "qmatrix.csv", method="ml")
    for seed in range(10):
        fit = model.fit(DATA / "pisa2000" / "responses.csv", weights="W_FSTUWT", groups="female", seed=seed)
        gap, _, changed = max(fit.rivals, key=lambda rival: rival[2] * (rival[0] < 3))
        print(
            f"seed {seed}: {fit.log_likelihood:,.2f} after {len(fit.start_objectives)} starts; "
            f"a rival {gap:.1f} lower changes {changed:.0%} of profiles"
        )


def chances(fit):
    return fit.profiles[[f"p_{name}" for name in fit.model.qmatrix.attributes]].to_numpy()


def seeds():
    def files(name):
        return DATA / name / "responses.csv", DATA / name / "qmatrix.csv"

    cases = {
        "simulated, 9 attributes": (*simulated(1500, 37, 9)[:2], {}),
        "PISA 2000": (*files("pisa2000"), {"weights": "W_FSTUWT", "groups": "female"}),
        "fraction subtraction": (*files("fraction"), {}),
    }
    for name, (scores, qmatrix, design) in cases.items():
        fits = [md.LCDM(qmatrix).fit(scores, seed=seed, **design) for seed in range(4)]
        rows = []
        for first, second in combinations(map(chances, fits), 2):
            is_changed = (first > 0.5) != (second > 0.5)
            surest = 0.5 + np.abs(np.array([first, second]) - 0.5)[:, is_changed].max()
            rows.append({"verdicts": is_changed.mean(), "students": is_changed.any(axis=1).mean(), "surest": surest})
        n_cautions = sum(not fit.draws.has_mixed for fit in fits)
        print(f"{name}: {n_cautions} of 4 with the caution\n{pd.DataFrame(rows).agg(['min', 'max']).round(3)}")


def many():
    for sizes, model in [((1500, 37, 9), "lcdm"), ((2000, 60, 15), "dina")]:
        scores, qmatrix, mastered = simulated(*sizes, conjunctive=model == "dina")
        for method in ("ml", "auto"):
            found = chances(md.LCDM(qmatrix, model=model, method=method).fit(scores))
            claimed, real = np.maximum(found, 1 - found).mean(), ((found > 0.5) == mastered).mean()
            print(f"{sizes}, {model}, {method}: claims {claimed:.3f}, and has {real:.3f}")


def dif():
    folder = DATA / "spisa"
    for name, model in {"Rasch": md.IRT("rasch"), "LCDM": md.LCDM(folder / "qmatrix.csv")}.items():
        table = model.fit(folder / "responses.csv").dif("gender", students=folder / "students.csv").set_index("item")
        n_by_total = (adjusted(table["mh_p_value"].to_numpy(), "holm") < 0.05).sum()
        print(f"{name} flags {(table['p_adjusted'] < 0.05).sum()}, and Mantel-Haenszel {n_by_total}")
        print(table.loc[["q19"], ["p_value", "p_adjusted", "ets_class"]])


def no_growth(runs=60):
    qmatrix = pd.read_csv(DATA / "ecpe" / "qmatrix.csv", index_col=0)
    scores = pd.read_csv(DATA / "ecpe" / "responses.csv")[qmatrix.index]

    def followed(first, second):
        occasions = [each.reset_index(drop=True).assign(time=time) for time, each in enumerate([first, second], 1)]
        return md.TDCM(qmatrix).fit(pd.concat(occasions).reset_index(names="student"), time="time")

    holds_zero, n_alarms = [], 0
    for run in range(runs):
        shuffled = scores.sample(frac=1, random_state=run)
        fit = followed(shuffled[::2], shuffled[1::2])
        holds_zero += list((fit.changes["lower"] < 0) & (fit.changes["upper"] > 0))
        n_alarms += bool(fit.facts()["changed_items"])
    print(f"Paired at random, {runs} times: {np.mean(holds_zero):.0%} of intervals hold 0; {n_alarms} name an item")

    orders = {"at random": scores.mean().sample(frac=1, random_state=0), "harder first": scores.mean().sort_values()}
    for name, order in orders.items():
        first, second = np.array_split(order.index.to_numpy(), 2)
        changes = followed(scores[first], scores[second]).changes
        print(f"Two forms, {name}\n{changes[['attribute', 'change', 'se']].round(3)}")


def jags():
    _, gaps, errors, ratios = beside_jags(DATA, DATA.parent / "reference", ess=4000)
    z = gaps / errors
    print(f"{len(z)} means differ by at most {z.abs().max():.1f} Monte Carlo errors, with an SD of {z.std():.2f}")
    print(f"The SDs are {ratios.min():.2f} to {ratios.max():.2f} times those of JAGS")


if __name__ == "__main__":
    warnings.simplefilter("ignore", md.MixdiagWarning)
    parts = {part.__name__: part for part in (maxima, seeds, many, dif, no_growth, jags)}
    for name in sys.argv[1:] or parts:
        parts[name]()
