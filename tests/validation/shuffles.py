"""How often is a meaningless covariate significant on real text? python -m tests.validation.shuffles [SHUFFLES]

Each shuffle hands the texts to other students, and runs the whole default analysis.
"""

import sys
import warnings
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

import mixdiag as md
from mixdiag.core.parallel import map_tasks
from tests.benchmarks.harness import DATA

CASES = {
    "gadarian": ("gadarian", 3, "treatment * pid_rep"),
    "mindca, mastery": ("mindca", 4, "films + stories"),
    "mindca, age and gender": ("mindca", 4, "age + gender"),
    "classe_jungle": ("classe_jungle", 4, "content + wording"),
}


@cache
def inputs(name):
    corpus = md.Corpus.from_texts(DATA / name / "texts.csv")
    if name != "mindca":
        return corpus, [corpus.extras]
    mastery = md.LCDM(DATA / name / "qmatrix.csv").fit(DATA / name / "responses.csv")
    return corpus, [mastery, DATA / name / "students.csv"]


def effects(task):
    case, shuffle = task
    name, n_topics, formula = CASES[case]
    with warnings.catch_warnings(action="ignore", category=md.MixdiagWarning):
        corpus, covariates = inputs(name)
        if shuffle:
            order = np.random.default_rng(shuffle).permutation(len(corpus))
            corpus = replace(corpus, counts=corpus.counts[order], lengths=corpus.lengths[order])
        topics = md.STM(n_topics, resamples=0).fit(corpus, covariates, prevalence=formula)
        table = topics.effects().query("term != 'intercept'")
    joint = topics.joint_tests.rename(columns={"variable": "term"}).assign(method="joint")
    return pd.concat([table, joint]).assign(case=case)


if __name__ == "__main__":
    from tests.validation.shuffles import effects  # under a name that worker processes can import

    shuffles = range(1, 1 + int(sys.argv[1] if len(sys.argv) > 1 else 300))
    tasks = [(case, shuffle) for case in CASES for shuffle in shuffles]
    rows = pd.concat(map_tasks(effects, tasks, label="Shuffling", processes=True))
    rates = {"rejected": lambda p: (p.dropna() < 0.05).mean(), "withheld": lambda p: p.isna().mean()}
    print(rows.groupby(["case", "method"], sort=False)["p_value"].agg(**rates).round(3))
    print("\nUnshuffled:")
    real = pd.concat(effects((case, 0)) for case in CASES)
    print(real[["case", "method", "topic", "term", "estimate", "se", "p_adjusted"]].round(4).to_string(index=False))
