"""How often the checks reject true models, and find planted faults: python -m tests.validation.checks [PART]..."""

import warnings
from dataclasses import dataclass, field
from functools import partial
from zlib import crc32

import click
import numpy as np
import pandas as pd
from scipy.special import chdtrc, expit

import mixdiag as md
from mixdiag.core.parallel import map_tasks
from tests.simulated_tests import diagnostic_scores, irt_scores, qmatrix, with_booklets


@dataclass(frozen=True)
class Condition:
    """A true model. The smaller of two groups is 0.7 standard deviations stronger, in the tests of DIF."""

    model: str
    n_students: int = 1000
    n_items: int = 18
    top: int = 1
    booklets: bool = False
    weights: bool = False  # informative: the stronger group has three times the weight
    clusters: bool = False  # 50 schools that differ in level; groups are whole schools
    options: dict = field(default_factory=dict)

    def fit(self, rng, *, impact=0.0):
        school = rng.integers(50, size=self.n_students)
        focal = school < 20
        mean = (impact or 0.7 * self.weights) * (focal - 0.4) + self.clusters * 0.5 * rng.normal(size=50)[school]
        if self.model in ("rasch", "2pl", "gpcm"):
            tops = np.resize([1, self.top], self.n_items)
            scores, _ = irt_scores(rng, self.n_students, tops=tops, equal_slopes=self.model == "rasch", mean=mean)
            model = md.IRT(self.model)
        else:
            q = qmatrix(self.n_items)
            chain = "hierarchy" in self.options
            scores = diagnostic_scores(rng, self.n_students, q, model=self.model, mean=mean, chain=chain, top=self.top)
            model = md.LCDM(q, model=self.model, starts=1, **self.options)
        design = {"weights": pd.Series(1 + 2 * focal, scores.index)} if self.weights else {}
        design |= {"cluster": pd.Series(school, scores.index)} if self.clusters else {}
        return model.fit(with_booklets(scores) if self.booklets else scores, **design), pd.Series(focal, scores.index)


CONDITIONS = {
    "LCDM": Condition("lcdm"),
    "DINA, 300 students": Condition("dina", n_students=300),
    "LCDM, 30 students": Condition("lcdm", n_students=30),
    "LCDM, 150 students": Condition("lcdm", n_students=150),
    "LCDM, booklets": Condition("lcdm", n_students=2000, n_items=36, booklets=True),
    "LCDM, hierarchy": Condition("lcdm", options={"hierarchy": "a > b > c"}),
    "LCDM, scores 0-2": Condition("lcdm", top=2),
    "LCDM, weights": Condition("lcdm", weights=True),
    "LCDM, clusters": Condition("lcdm", clusters=True),
    "Rasch": Condition("rasch"),
    "2PL, booklets": Condition("2pl", n_students=2000, n_items=24, booklets=True),
    "GPCM, scores 0-3": Condition("gpcm", top=3),
}
CEILING = "LCDM fitted to an easy 2PL test, 60 and 340 students"
CONTINUOUS = "LCDM on 2PL data"


def rejected(p_values):
    return (pd.Series(p_values, dtype=float).dropna() < 0.05).mean()


def true_model(name, rng):
    checks = CONDITIONS[name].fit(rng)[0].checks
    return {
        "M2": rejected([checks.statistics["m2_p_value"]]),
        "item fit": rejected(checks.items["fit_p_value"]),
        "item pairs": rejected(checks.pairs["p_value"]),
        "person fit": rejected(checks.person_fit["p_value"]),
        "any item, adjusted": rejected(checks.items["fit_p_adjusted"]) > 0,
        "any pair, adjusted": rejected(checks.pairs["p_adjusted"]) > 0,
    }


def no_dif(name, rng):
    if name == CONTINUOUS:
        focal = rng.random(2000) < 0.4
        scores, _ = irt_scores(rng, 2000, tops=[1] * 18, mean=0.7 * (focal - 0.4))
        fit, groups = md.LCDM(qmatrix(18), starts=1).fit(scores), pd.Series(focal, scores.index)
    elif name == CEILING:
        scores, _ = irt_scores(rng, 400, tops=[1] * 18, mean=2.3)
        fit, groups = md.LCDM(qmatrix(18), starts=1).fit(scores), pd.Series(np.arange(400) < 60, scores.index)
    else:
        fit, groups = CONDITIONS[name].fit(rng, impact=0.7)
    table = fit.dif(groups)
    return {"DIF": rejected(table["p_value"]), "any item, adjusted": rejected(table["p_adjusted"]) > 0}


FAULTS = (
    "Rasch, an item twice as steep",
    "Rasch, a hard item that is guessed",
    "2PL, an item that the strongest miss",
    "2PL, a dependent pair",
    "2PL, two abilities",
    "2PL, random answers",
    "LCDM, an attribute left out of an item",
    "LCDM, an item under the wrong attribute",
    "LCDM, a dependent pair",
    "LCDM, two attributes taken for one",
    "LCDM, random answers",
)


def with_fault(name, rng, n_students=500):
    """A fit to 18 items with the fault `name`, which lies in the first item, pair, or 25 students."""
    q = qmatrix(18)
    if name.startswith("LCDM"):
        true = q.copy()
        true.iloc[0] = [1, 1, 0] if "left out" in name else [0, 1, 0] if "wrong" in name else [1, 0, 0]
        scores = diagnostic_scores(rng, n_students, true).to_numpy().copy()
        model = md.LCDM(q.assign(b=q["b"] | q["c"]).drop(columns="c") if "for one" in name else q, starts=1)
    else:
        ability, other = rng.normal(size=(2, n_students, 1))
        abilities = np.where(("two abilities" in name) & (np.arange(18) >= 9), 0.6 * ability + 0.8 * other, ability)
        success = expit(1.3 * (abilities - np.resize([0, 0.3, -1, 1, -0.5, 0.5], 18)))
        if "steep" in name:
            success[:, :1] = expit(2.6 * ability)
        elif "guessed" in name:
            success[:, :1] = 0.25 + 0.75 * expit(1.3 * (ability - 1.5))
        elif "strongest" in name:
            success[:, :1] *= np.where(ability > 1, 0.5, 1)
        scores = (rng.random(success.shape) < success).astype(float)
        model = md.IRT("rasch" if name.startswith("Rasch") else "2pl")
    if "pair" in name:
        scores[:, 3] = np.where(rng.random(n_students) < 0.25, scores[:, 0], scores[:, 3])
    if "random" in name:
        scores[:25] = rng.integers(2, size=(25, 18))
    return model.fit(pd.DataFrame(scores, columns=q.index))


def planted_fault(name, rng):
    checks = with_fault(name, rng).checks
    statistics, pairs = checks.statistics, checks.pairs
    return {
        "M2": statistics["m2_hides_misfit"] or rejected([statistics["m2_p_value"]]) > 0,
        "the item, adjusted": checks.items["fit_p_adjusted"][0] < 0.05,
        "the item misfits": checks.items["misfit"][0],
        "any pair, adjusted": rejected(pairs["p_adjusted"]) > 0,
        "any pair misfits": pairs["misfit"].any(),
        "the students": rejected(checks.person_fit["p_value"][:25]),
    }


def planted_q_errors(name, rng):
    """Three of 27 rows are wrong: one has an attribute too many, one too few, and one the wrong one."""
    model, n_students = name.split(", ")
    true = qmatrix(27)
    given = true.copy()
    given.iloc[[0, 7, 11]] = [[1, 1, 0], [1, 0, 0], [0, 1, 0]]
    scores = diagnostic_scores(rng, int(n_students), true, model=model)
    fit = md.LCDM(given, model=model, starts=1).fit(scores)
    right, planted = (fit.validate_qmatrix().suggested.matrix == true).all(axis=1), (given != true).any(axis=1)
    return {"wrong rows mended": right[planted].mean(), "right rows changed": 1 - right[~planted].mean()}


def item_models(name, rng):
    q = qmatrix(18)
    table = md.LCDM(q, starts=1).fit(diagnostic_scores(rng, 1000, q, model=name)).compare_items()
    return {f"{model} rejected": rejected(rows["p_value"]) for model, rows in table.groupby("model")}


NESTED = {  # the true model, how its data are drawn, and the students
    "hierarchy": ({"hierarchy": "a > b > c"}, {"chain": True}, 1000),
    "hierarchy, 200 students": ({"hierarchy": "a > b > c"}, {"chain": True}, 200),
    "DINA, 300 students": ({"model": "dina"}, {"model": "dina"}, 300),
    "C-RUM, 300 students": ({"model": "crum"}, {"model": "crum"}, 300),
    "DINA, ample": ({"model": "dina"}, {"model": "dina"}, 850),
    "DINO, ample": ({"model": "dino"}, {"model": "dino"}, 850),
    "C-RUM, ample": ({"model": "crum"}, {"model": "crum"}, 850),
    "DINA, ample, rare profiles": ({"model": "dina"}, {"model": "dina", "mean": 1.3}, 850),
}


def nested_models(name, rng):
    """With 19 draws, as with 199, an exact test rejects at 5% just 5% of the time."""
    (options, truth, n_students), q = NESTED[name], qmatrix(18)
    scores = diagnostic_scores(rng, n_students, q, **truth)
    fits = md.LCDM(q, method="ml", **options).fit(scores), md.LCDM(q, method="ml").fit(scores)
    test = md.likelihood_ratio(*fits, draws=19, seed=int(rng.integers(2**31)))
    return {
        "simulated": test.p_value <= 0.05,
        "chi-square": chdtrc(test.df, test.statistic) <= 0.05,
        "without refits": test.method == "large-sample",
    }


PARTS = {
    "true-model": (true_model, list(CONDITIONS), 300),
    "no-dif": (no_dif, [*(name for name, own in CONDITIONS.items() if own.n_students > 30), CONTINUOUS, CEILING], 300),
    "faults": (planted_fault, FAULTS, 100),
    "qmatrix": (planted_q_errors, ["lcdm, 500", "lcdm, 2000", "dina, 500", "dina, 2000"], 50),
    "wald": (item_models, ["dina", "dino", "crum"], 100),
    "nested": (nested_models, list(NESTED), 400),
}


def run(part, name, number):
    with warnings.catch_warnings(action="ignore", category=md.MixdiagWarning):
        return PARTS[part][0](name, np.random.default_rng([crc32(name.encode()), number]))


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--runs", type=int, help="Data sets per condition.")
@click.option("--match", default="", help="Only the conditions whose name holds this text.")
@click.option("--jobs", type=int)
def main(parts, runs, match, jobs):
    for part in parts or PARTS:
        _, names, default = PARTS[part]
        with md.parallel(jobs):
            rates = {
                name: pd.DataFrame(
                    map_tasks(partial(run, part, name), range(runs or default), label=name, processes=True)
                ).mean()
                for name in names
                if match in name
            }
        table = (100 * pd.DataFrame(rates).T).round(1).to_string()
        print(f"{part}: per cent, of {runs or default} simulated data sets\n{table}\n")


if __name__ == "__main__":
    main()
