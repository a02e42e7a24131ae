"""What other models see of a diagnosis."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True, kw_only=True, eq=False)
class Mastery:
    attributes: tuple[str, ...]
    patterns: np.ndarray  # (classes, attributes)
    ids: pd.Index
    posterior: np.ndarray  # (students, classes)
    log_likelihoods: np.ndarray  # (students, classes) log P(responses | class), without the prior
    class_proportions: np.ndarray  # (classes,) in the whole population
    scores: np.ndarray  # (students,) the share of the possible points, on the items answered
    weights: np.ndarray  # (students,) with mean 1

    undetermined: Mapping[str, str]
    """A sentence for each attribute whose mastery rate or item parameters the data do not determine."""

    item_influence: Callable[[np.ndarray], np.ndarray]
    """From `sensitivity` (students x classes), each student's influence on `sum(sensitivity * log_likelihoods)`
    through the estimated item parameters: how it changes when their weight grows by a small share, per share."""
