"""The manual's figures on single data sets: python -m tests.validation.real_studies [PART]...

maxima     the LCDM's search on PISA 2000, under ten seeds
dif        SPISA by gender
no_growth  growth where there is none: ECPE's examinees paired at random, and its items split into two forms
jags       IE-HO-DINA's posterior beside that of JAGS, on simulated data
"""

import sys
import warnings

import numpy as np
import pandas as pd

import mixdiag as md
from mixdiag.stats.significance import adjusted
from tests.benchmarks.harness import DATA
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
    parts = {part.__name__: part for part in (maxima, dif, no_growth, jags)}
    for name in sys.argv[1:] or parts:
        parts[name]()
