"""The bootstrap: what the search finds among resampled students."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from mixdiag.core.saving import saved
from mixdiag.diagnosis.profiles import class_patterns
from mixdiag.discovery.search.fitting import Answers, Solution
from mixdiag.discovery.search.moves import Rules, climb
from mixdiag.discovery.search.sizes import best_of, from_factors


@saved("discovery.resamples")
@dataclass(frozen=True, kw_only=True, eq=False)
class Resamples:
    """How the resamples' models differ from the proposal's. Classes are all profiles of the proposal's attributes.

    Attributes
    ----------
    items : tuple of str, (steps,)
        Each step's item.
    levels : ndarray of int, (steps,)
        The score that passing each step reaches.
    shifts : ndarray, (resamples, steps, classes)
        A resample's chances of success, less the proposal's.
    proportions : ndarray, (resamples, classes)
        A resample's class proportions.
    proposed_proportions : ndarray, (classes,)
        The proposal's.
    """

    items: tuple[str, ...]
    levels: np.ndarray
    shifts: np.ndarray
    proportions: np.ndarray
    proposed_proportions: np.ndarray


def resample(passes: np.ndarray, items: np.ndarray, rules: Rules, original: Solution, drawn: np.ndarray) -> Solution:
    """Learn as many attributes again from the students `drawn`, both afresh and from the `original`, in its order."""
    answers = Answers.of(passes[drawn], items)
    answers = answers.additive if original.is_additive else answers
    solution = best_of([climb(answers, rules, original), from_factors(answers, rules)])
    patterns = class_patterns(original.n_attributes)
    return solution.reordered(
        _matching(original.read(passes)[0] @ patterns, solution.read(passes)[0] @ patterns, rules)
    )


def _matching(original: np.ndarray, other: np.ndarray, rules: Rules) -> np.ndarray:
    """The `other` attribute for each original one, by students' mastery. One with given entries keeps its place."""
    distances = ((original[:, :, None] - other[:, None, :]) ** 2).mean(axis=0)
    is_placed = ~rules.is_open.all(axis=0)
    return linear_sum_assignment(distances - len(distances) * np.diag(is_placed))[1]
