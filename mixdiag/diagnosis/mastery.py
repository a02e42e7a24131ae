"""What other models see of a diagnosis."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True, kw_only=True, eq=False)
class Mastery:
    """Students' uncertain mastery, as a covariate of another model.

    Attributes
    ----------
    attributes : tuple of str
        The names of the attributes.
    patterns : ndarray of bool, (classes, attributes)
        The profiles.
    ids : Index
        The students.
    posterior : ndarray, (students, classes)
        Each student's class probabilities, as in `posterior.csv`.
    log_likelihoods : ndarray, (students, classes)
        log P(responses | class) without the prior, up to a constant for each student. Until the sample is ample they
        are those at the posterior means of the parameters.
    class_proportions : ndarray, (classes,)
        In the whole population.
    scores : ndarray, (students,)
        The share of the possible points, on the items answered.
    weights : ndarray, (students,)
        Sampling weights, with mean 1.
    undetermined : mapping
        A sentence for each attribute whose mastery rate or item parameters the data do not determine.
    item_influence : callable
        From `sensitivity` (students x classes), each student's influence on `sum(sensitivity * log_likelihoods)`
        through the estimated item parameters: how it changes when their weight grows by a small share, per share.
    """

    attributes: tuple[str, ...]
    patterns: np.ndarray
    ids: pd.Index
    posterior: np.ndarray
    log_likelihoods: np.ndarray
    class_proportions: np.ndarray
    scores: np.ndarray
    weights: np.ndarray
    undetermined: Mapping[str, str]
    item_influence: Callable[[np.ndarray], np.ndarray]
