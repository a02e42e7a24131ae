"""The bootstrap: how often each entry comes back, and by how much a search flatters its own accuracy."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from mixdiag.diagnosis.profiles import class_numbers, class_patterns
from mixdiag.discovery.search.fitting import Answers, Solution
from mixdiag.discovery.search.moves import Rules, climb
from mixdiag.discovery.search.sizes import best_of, finished, from_factors
from mixdiag.stats.tetrachoric import tetrachoric


class Resample(NamedTuple):
    """A search on resampled students, with its attributes in the order of the original's.

    An optimism is what the resample's model claims, less what it achieves where the original model is true; and less
    the same for the original Q-matrix, refitted, since a diagnosis itself answers for the errors of its parameters.
    """

    matrix: np.ndarray  # (items, attributes)
    accuracy_optimism: np.ndarray  # (attributes,)
    reliability_optimism: np.ndarray  # (attributes,)
    profile_optimism: float


def resample(passes: np.ndarray, items: np.ndarray, rules: Rules, original: Solution, drawn: np.ndarray) -> Resample:
    """Learn as many attributes again from the students `drawn`, both afresh and from the `original`."""
    answers = Answers.of(passes[drawn], items)
    solution = best_of([climb(answers, rules, original), from_factors(answers, rules)])

    patterns = class_patterns(original.n_attributes)
    truth = original.read(passes)[0]
    searched = solution.read(passes)[0]
    order = _matching(truth @ patterns, searched @ patterns, rules)
    searched = searched[:, np.argsort(class_numbers(patterns[:, order]))]
    refitted = finished(answers, original).read(passes)[0]
    optimism = _optimism(searched, truth, patterns, drawn) - _optimism(refitted, truth, patterns, drawn)
    of_accuracy, of_reliability = np.split(optimism[:-1], 2)
    return Resample(solution.needs[answers.firsts][:, order], of_accuracy, of_reliability, optimism[-1])


def _optimism(classes: np.ndarray, truth: np.ndarray, patterns: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    """What class probabilities claim for the students `drawn`, less what they achieve for all under those of `truth`.

    It is of each attribute's accuracy, then of each one's reliability, and last of the accuracy of whole profiles.
    """
    own = classes @ patterns
    true = truth @ patterns
    of_accuracy = np.maximum(own, 1 - own)[drawn].mean(axis=0) - np.where(own > 0.5, true, 1 - true).mean(axis=0)
    of_reliability = _reliability(own[drawn], own[drawn]) - _reliability(own, true)
    of_profiles = classes.max(axis=1)[drawn].mean() - truth[np.arange(len(own)), classes.argmax(axis=1)].mean()
    return np.concatenate([of_accuracy, of_reliability, [of_profiles]])


def _matching(original: np.ndarray, other: np.ndarray, rules: Rules) -> np.ndarray:
    """The `other` attribute for each original one, by students' mastery. One with given entries keeps its place."""
    distances = ((original[:, :, None] - other[:, None, :]) ** 2).mean(axis=0)
    is_placed = ~rules.is_open.all(axis=0)
    return linear_sum_assignment(distances - len(distances) * np.diag(is_placed))[1]


def _reliability(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Templin and Bradshaw's (2013), between two readings of each student's mastery."""
    return tetrachoric(first.mean(axis=0), second.mean(axis=0), (first * second).mean(axis=0))
