"""Refitting under each replicate weight, from the full fit."""

from functools import partial

import numpy as np

from mixdiag.core.parallel import map_tasks
from mixdiag.irt.distribution import AbilityModel
from mixdiag.irt.estimation.evidence import Evidence
from mixdiag.irt.estimation.free_parameters import Parameters
from mixdiag.irt.estimation.marginal import Estimate, climb
from mixdiag.irt.parameters import Curves
from mixdiag.stats.survey import TRACE_WEIGHT


def refit_replicates(
    scores: np.ndarray,
    replicate_weights: np.ndarray,
    parameters: Parameters,
    abilities: AbilityModel,
    curves: Curves,
    values: np.ndarray,
) -> list[Estimate]:
    """An estimate for each row of `replicate_weights` (replicates, students), starting from `curves` and `values`."""
    refit = partial(_refit, scores, parameters, abilities, curves, values)
    return list(map_tasks(refit, replicate_weights + TRACE_WEIGHT, label="Replicate weights"))


def _refit(
    scores: np.ndarray,
    parameters: Parameters,
    abilities: AbilityModel,
    curves: Curves,
    values: np.ndarray,
    weights: np.ndarray,
) -> Estimate:
    return climb(Evidence.of(scores, weights, parameters, abilities.reweighted(weights)), curves, values)
