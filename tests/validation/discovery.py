"""How well Q-matrices are learned. Run as `python -m tests.validation.discovery STUDY [RUNS]`.

recovery   the number of attributes and the entries, under DINA, additive and mixed truths
sparse     the same, with one item for each attribute that needs it alone, in place of two
rasch      how often one ability is recommended where there is one
accuracy   the accuracy that a diagnosis claims from a learned Q-matrix, corrected and not, against the true one
FOLDER     on its responses.csv: held-out students under the LCDM, with learned Q-matrices and with its qmatrix.csv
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


def searched(responses):
    """The Q-matrix that `QLearner` proposes, without its folds and resamples."""
    design = Design(as_responses(responses), None, None)
    with single_threaded_blas():
        return design.qmatrix(best_of(search(design.answers, design.rules(3), design.sizes(None)).values()))


def recovery(runs, pure=2):
    rows = []
    for n_attributes in (3, 4, 5, 6):
        for number, truth in enumerate(("dina", "additive", "mixed")):
            for run in range(runs):
                rng = np.random.default_rng([1, n_attributes, number, run])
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
        learned = QLearner(resamples=2).fit(rasch(n_items, np.random.default_rng([2, run]), sd=sd))
        print(n_items, sd, learned.recommendation, learned.comparison["difference"].round(1).tolist(), flush=True)


def accuracy(runs):
    rows = []
    for n_students in (200, 1000):
        for run in range(runs):
            rng = np.random.default_rng([3, n_students, run])
            responses, _, mastery = simulate(3, ("additive", "mixed")[run % 2], rng, n_students=n_students)
            learned = QLearner(attributes=3, resamples=10, folds=2).fit(responses)
            diagnosis = LCDM(learned.qmatrix).fit(responses)
            table = learned.corrected(diagnosis).attributes
            true = matched(diagnosis.profiles[list(learned.qmatrix.attributes)], mastery)[1]
            rows.append((n_students, table["accuracy_uncorrected"].mean(), table["accuracy"].mean(), true))
    table = pd.DataFrame(rows, columns=["students", "uncorrected", "corrected", "true"])
    print(table.groupby("students").agg(["mean", "sem"]).round(3))


def held_out(folder, n_folds):
    responses, experts = as_test(folder / "responses.csv", folder / "qmatrix.csv")
    fold_of = np.random.default_rng(4).permutation(len(responses.ids)) % 5
    gains = []
    sizes = []
    for fold in range(n_folds):
        training = responses.take(fold_of != fold)
        learned = searched(training)
        sizes.append(len(learned.attributes))
        own = []
        for qmatrix in (learned, experts):
            model = LCDM(qmatrix, method="ml", prior=1, starts=3).fit(training).model
            steps = model.steps.expand(responses.scores[fold_of == fold])
            own.append(posterior(log_likelihoods(steps, model.success), model.proportions)[1])
        gains += list(own[0] - own[1])
    error = np.std(gains, ddof=1) / np.sqrt(len(gains))
    print(f"{folder.name}: attributes {sizes}; learned less experts' {np.mean(gains):+.3f} a student (SE {error:.3f})")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    study = sys.argv[1]
    runs = int(sys.argv[2]) if len(sys.argv) > 2 else 5
    studies = {"recovery": recovery, "sparse": partial(recovery, pure=1), "rasch": one_ability, "accuracy": accuracy}
    with parallel(1):
        studies[study](runs) if study in studies else held_out(Path(study), min(runs, 5))
