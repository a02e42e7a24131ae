"""Carrying the doubt about a learned Q-matrix into students' probabilities."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mixdiag.diagnosis import LCDMResult
from mixdiag.diagnosis.parameters import ClassModel, Draws
from mixdiag.diagnosis.profiles import class_patterns
from mixdiag.discovery.resampling import Resamples
from mixdiag.discovery.tables import matched_columns

_SHARE = 1 / 3  # of the resamples. They hold fewer distinct students than the sample, so alone they claim too little
_EDGE = 0.01  # no shift takes a chance nearer than this to 0 or 1
_EMPTY = 1e-12  # a share of the students
_LEAST_RATIO = 0.05  # no shift leaves a class less of its share
_UNCHANGED = ("problem", "draws", "identification", "inference", "arbitrary")  # they know no student's probabilities


def averaged(diagnosis: LCDMResult, learned: pd.DataFrame, resamples: Resamples) -> LCDMResult:
    """`diagnosis`, whose Q-matrix is `learned` or an edited copy, with probabilities averaged over the `resamples`.

    Its own model is moved as each resample moved the proposal, so its weights, groups and hierarchy still hold.
    """
    model = diagnosis.model
    proposal = learned.reindex(list(model.qmatrix.items), fill_value=0).to_numpy(bool)
    own, theirs, _ = matched_columns(model.qmatrix.matrix, proposal)
    agree = (model.patterns[:, None, own] == class_patterns(proposal.shape[1])[:, theirs]).all(axis=2)
    totals = agree @ resamples.proposed_proportions
    to_own_classes = (agree * resamples.proposed_proportions).T / totals

    positions = _positions(model, resamples)
    needs = model.steps.needs(model.qmatrix)
    proposed = proposal[model.steps.items]
    n_shared = (needs[:, own] & proposed[:, theirs]).sum(axis=1)
    is_as_learned = (positions >= 0) & (n_shared == needs.sum(axis=1)) & (n_shared == proposed.sum(axis=1))
    shifts = (resamples.shifts[:, positions] @ to_own_classes) * is_as_learned[:, None]
    success = (model.success + shifts).clip(np.minimum(model.success, _EDGE), np.maximum(model.success, 1 - _EDGE))

    # Shares move by the resample's difference. Its ratio has no bound where the proposal's share is near 0.
    own_totals = (agree @ agree.T) @ model.common_prior
    ratios = (1 + (resamples.proportions @ agree.T - totals) / own_totals.clip(_EMPTY)).clip(_LEAST_RATIO)
    proportions = model.common_prior * ratios
    draws = Draws(
        cells=np.arange(model.success.size).reshape(model.success.shape),
        success=success.reshape(len(success), -1),
        proportions=proportions / proportions.sum(axis=1, keepdims=True),
        logits=_logits(diagnosis, ratios),
        share=_SHARE,
    )
    result = replace(diagnosis, other_qmatrices=draws)
    vars(result).update({name: value for name, value in vars(diagnosis).items() if name in _UNCHANGED})
    return result


def _positions(model: ClassModel, resamples: Resamples) -> np.ndarray:
    """Where each of the model's steps is among those of the search, or -1."""
    known = pd.MultiIndex.from_arrays([resamples.items, resamples.levels])
    steps = pd.MultiIndex.from_arrays([np.array(model.qmatrix.items)[model.steps.items], model.steps.levels])
    return np.full(len(steps), -1) if model.qmatrix.option_labels else known.get_indexer(steps)


def _logits(diagnosis: LCDMResult, ratios: np.ndarray) -> np.ndarray | None:
    """The model's, with the classes' odds multiplied by each row of `ratios` in every group."""
    sample = diagnosis.students.sample
    if sample.rows is None:
        return None
    constant = np.linalg.lstsq(sample.design, np.ones(len(sample.design)))[0]
    return diagnosis.model.logits + constant[:, None] * np.log(ratios)[:, None]
