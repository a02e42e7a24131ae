"""How well Q-matrices are learned. Run as `python -m tests.validation.discovery STUDY [RUNS]`.

recovery   the number of attributes and the entries, under DINA, additive and mixed truths
sparse     the same, with one item for each attribute that needs it alone, in place of two
rasch      how often one ability is recommended where there is one
accuracy   what a diagnosis claims from a learned Q-matrix, as known and averaged over resamples, against the truth
FOLDER     on its responses.csv: held-out students under the LCDM and C-RUM, learned Q-matrices against qmatrix.csv
"""

import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from mixdiag import LCDM, parallel
from mixdiag.core.parallel import single_threaded_blas
from mixdiag.data import as_responses, as_test
from mixdiag.discovery import QLearner
from mixdiag.discovery.design import Design
from mixdiag.discovery.search.sizes import best_of, search
from mixdiag.latent.likelihood import log_likelihoods, posterior
from tests.discovery.truths import matched, rasch, simulate

SEED = 2027
TRUTHS = ("dina", "additive", "mixed")


def searched(responses):
    """The Q-matrix that `QLearner` proposes, without its folds and resamples."""
    design = Design(as_responses(responses), None, None)
    with single_threaded_blas():
        return design.qmatrix(best_of(search(design.answers, design.rules(3), design.sizes(None)).values()))


def recovery(runs, pure=2):
    rows = []
    for n_attributes in (3, 4, 5, 6):
        for number, truth in enumerate(TRUTHS):
            for run in range(runs):
                rng = np.random.default_rng([SEED, 1, n_attributes, number, run])
                correlation = (0.5, 0, 0.3)[run % 3]
                responses, qmatrix, _ = simulate(n_attributes, truth, rng, correlation=correlation, pure=pure)
                learned = searched(responses).matrix
                is_right = learned.shape[1] == n_attributes
                rows.append((n_attributes, truth, is_right, matched(learned, qmatrix)[1] if is_right else np.nan))
    table = pd.DataFrame(rows, columns=["attributes", "truth", "number_right", "entries_right"])
    print(table.groupby(["attributes", "truth"]).mean().round(3), table.iloc[:, 2:].mean().round(3), sep="\n")


def one_ability(runs):
    for run in range(runs):
        n_items, sd = [(15, 1.0), (30, 1.0), (20, 2.0)][run % 3]
        learned = QLearner(resamples=2).fit(rasch(n_items, np.random.default_rng([SEED, 2, run]), sd=sd))
        print(n_items, sd, learned.recommendation, learned.comparison["difference"].round(1).tolist(), flush=True)


def accuracy(runs):
    rows = []
    for n_students, n_runs in ((200, 3 * runs), (1000, runs)):
        for run in range(n_runs):
            rng = np.random.default_rng([SEED, 5, n_students, run])
            n_attributes = 3 + run // 3 % 2
            responses, _, mastery = simulate(n_attributes, TRUTHS[run % 3], rng, n_students=n_students + 1000)
            own, new = responses[:n_students], responses[n_students:]
            learned = QLearner(attributes=n_attributes, folds=2).fit(own)
            plain = LCDM(learned.qmatrix).fit(own)
            names = np.array(learned.qmatrix.attributes)
            names = names[matched(plain.profiles[names], mastery[:n_students])[0]]
            for kind, diagnosis in (("as known", plain), ("averaged", learned.corrected(plain).diagnosis)):
                rows.append((n_students, "same", kind, *_calibration(diagnosis.profiles, names, mastery[:n_students])))
                rows.append(
                    (n_students, "new", kind, *_calibration(diagnosis.classify(new), names, mastery[n_students:]))
                )
    columns = ["students", "scored", "qmatrix", "claimed", "true", "sure", "sure_and_wrong", "brier"]
    groups = pd.DataFrame(rows, columns=columns).eval("excess = claimed - true").groupby(columns[:3])
    table = groups.mean().assign(se=groups["excess"].sem()).eval("wrong_of_sure = sure_and_wrong / sure")
    print(table.drop(columns="sure_and_wrong").round(4).to_string())


def _calibration(profiles, names, mastery):
    probabilities = profiles[[f"p_{name}" for name in names]].to_numpy()
    claimed = np.maximum(probabilities, 1 - probabilities)
    is_wrong = (probabilities > 0.5) != mastery
    is_sure = claimed > 0.99
    brier = np.mean((probabilities - mastery) ** 2)
    return claimed.mean(), 1 - is_wrong.mean(), is_sure.mean(), (is_sure & is_wrong).mean(), brier


def held_out(folder, n_folds):
    responses, experts = as_test(folder / "responses.csv", folder / "qmatrix.csv")
    fold_of = np.random.default_rng([SEED, 4]).permutation(len(responses.ids)) % 5
    gains = {"lcdm": [], "crum": []}
    sizes = []
    for fold in range(n_folds):
        training = responses.take(fold_of != fold)
        learned = searched(training)
        sizes.append(len(learned.attributes))
        for name, found in gains.items():
            own = []
            for qmatrix in (learned, experts):
                model = LCDM(qmatrix, model=name, method="ml", prior=1, starts=3).fit(training).model
                steps = model.steps.expand(responses.scores[fold_of == fold])
                own.append(posterior(log_likelihoods(steps, model.success), model.proportions)[1])
            found += list(own[0] - own[1])
    print(f"{folder.name}: attributes {sizes}")
    for name, found in gains.items():
        print(f"{name}: learned less experts' {np.mean(found):+.3f} a student (SE {pd.Series(found).sem():.3f})")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    study = sys.argv[1]
    runs = int(sys.argv[2]) if len(sys.argv) > 2 else 5
    studies = {"recovery": recovery, "sparse": partial(recovery, pure=1), "rasch": one_ability, "accuracy": accuracy}
    with parallel(1):
        studies[study](runs) if study in studies else held_out(Path(study), min(runs, 5))
