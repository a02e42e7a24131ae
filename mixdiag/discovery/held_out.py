"""Cross-validation of the whole search: no student helps to choose the Q-matrix that predicts their answers."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from mixdiag.discovery.names import GIVEN, LEARNED, ONE_ABILITY
from mixdiag.discovery.search.fitting import Answers, Solution
from mixdiag.discovery.search.moves import Rules
from mixdiag.discovery.search.one_ability import fit_one_ability
from mixdiag.discovery.search.sizes import best_of, finished, fit_given, search

_Z = 1.959964


class Fold(NamedTuple):
    """What the students outside a fold make of those in it."""

    n_attributes: int
    log_likelihoods: dict[str, np.ndarray]  # by model, of each student in the fold


def predict(
    training: Answers, held_out: np.ndarray, rules: Rules, sizes: Sequence[int], own: np.ndarray | None
) -> Fold:
    """Search afresh among the `training` students, and fit the rivals to them. `own` is steps x attributes."""
    learned = best_of(search(training, rules, sizes).values())
    log_likelihoods = {LEARNED: learned.read(held_out)[1]}
    if own is not None:
        log_likelihoods[GIVEN] = fit_given(training, own).read(held_out)[1]
    log_likelihoods[ONE_ABILITY] = fit_one_ability(training).read(held_out)[1]
    return Fold(learned.n_attributes, log_likelihoods)


def with_hindsight(training: Answers, held_out: np.ndarray, solution: Solution) -> float:
    """The held-out log-likelihood under the Q-matrix of all students. What it gains on `predict` is chance."""
    return float(finished(training, solution).read(held_out)[1].sum())


def comparison(log_likelihoods: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """Each model's held-out log-likelihood, and its difference from the learned Q-matrix's, paired by student."""
    rows = []
    for model, own in log_likelihoods.items():
        differences = own - log_likelihoods[LEARNED]
        error = differences.std(ddof=1) * np.sqrt(len(own))
        rows.append((model, own.sum(), own.mean(), differences.sum(), error))
    table = pd.DataFrame(rows, columns=["model", "log_likelihood", "per_student", "difference", "se"])
    return table.assign(lower=table["difference"] - _Z * table["se"], upper=table["difference"] + _Z * table["se"])


def recommendation(log_likelihoods: Mapping[str, np.ndarray]) -> str:
    """One ability, unless a Q-matrix clearly beats it; then the user's own, unless the learned one clearly beats it."""

    def beats(one: str, other: str) -> bool:
        differences = log_likelihoods[one] - log_likelihoods[other]
        return bool(differences.mean() > _Z * differences.std(ddof=1) / np.sqrt(len(differences)))

    better = [model for model in log_likelihoods if model != ONE_ABILITY and beats(model, ONE_ABILITY)]
    if not better:
        return ONE_ABILITY
    return GIVEN if GIVEN in better and not beats(LEARNED, GIVEN) else LEARNED
