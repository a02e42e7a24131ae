"""The bootstrap: how often each entry comes back, and by how much a search flatters its own accuracy."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from mixdiag.diagnosis.profiles import class_numbers, class_patterns
from mixdiag.discovery.search.fitting import Answers, Solution
from mixdiag.discovery.search.moves import Rules, climb
from mixdiag.discovery.search.sizes import best_of, from_factors
from mixdiag.stats.tetrachoric import tetrachoric


class Resample(NamedTuple):
    """A search on resampled students, with its attributes in the order of the original's.

    An optimism is what the resample's model claims, less what it achieves where the original model is true.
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
    true_classes = original.read(passes)[0]
    own_classes = solution.read(passes)[0]
    order = _matching(true_classes @ patterns, own_classes @ patterns, rules)
    own_classes = own_classes[:, np.argsort(class_numbers(patterns[:, order]))]
    truth = true_classes @ patterns
    own = own_classes @ patterns

    claimed = np.maximum(own, 1 - own)[drawn].mean(axis=0)
    achieved = np.where(own > 0.5, truth, 1 - truth).mean(axis=0)
    profiles = own_classes.argmax(axis=1)
    return Resample(
        matrix=solution.needs[answers.firsts][:, order],
        accuracy_optimism=claimed - achieved,
        reliability_optimism=_reliability(own[drawn], own[drawn]) - _reliability(own, truth),
        profile_optimism=own_classes.max(axis=1)[drawn].mean() - true_classes[np.arange(len(own)), profiles].mean(),
    )


def _matching(original: np.ndarray, other: np.ndarray, rules: Rules) -> np.ndarray:
    """The `other` attribute for each original one, by students' mastery. One with given entries keeps its place."""
    distances = ((original[:, :, None] - other[:, None, :]) ** 2).mean(axis=0)
    is_placed = ~rules.is_open.all(axis=0)
    return linear_sum_assignment(distances - len(distances) * np.diag(is_placed))[1]


def _reliability(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Templin and Bradshaw's (2013), between two readings of each student's mastery."""
    return tetrachoric(first.mean(axis=0), second.mean(axis=0), (first * second).mean(axis=0))
