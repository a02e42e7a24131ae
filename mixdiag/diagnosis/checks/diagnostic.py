"""A fitted diagnostic model as the checks see it."""

from dataclasses import replace
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError
from mixdiag.data import Responses
from mixdiag.diagnosis.checks import wald
from mixdiag.diagnosis.estimation.item_blocks import Block
from mixdiag.diagnosis.estimation.item_models import probability_slope
from mixdiag.diagnosis.estimation.structures import Parametric
from mixdiag.diagnosis.fitted import LCDMFit
from mixdiag.diagnosis.parameters import ClassModel
from mixdiag.latent.checks import Checks, ClassFit
from mixdiag.latent.checks.dif import CohortChecks, check_cohort
from mixdiag.latent.checks.options import ATTRACTS_MASTERS, option_table
from mixdiag.latent.sample import Sample
from mixdiag.latent.steps import Steps

_MOST_FREE_TRAITS = 32  # classes; with more, groups may differ in the attributes and their pairs only
_MOST_WITH_EMPTY = 2_048  # free classes; of more, nearly all are empty, and those are left out
_EMPTY = 1e-10


def as_classes(result: LCDMFit, *, merged: bool = False) -> ClassFit:
    """Items that were set aside are left out. If `merged`, classes that no item can tell apart may become one."""
    model, students, problem = result.model, result.students, result.problem
    steps, sample, structure = model.steps, students.sample, problem.structure
    is_free = not isinstance(structure, Parametric) or getattr(structure, "associated", False)
    classes: slice | np.ndarray = slice(None)
    proportions = model.proportions
    if merged and is_free and sample.rows is None:
        classes, proportions = (
            np.unique(problem.equivalents, return_index=True)[1],
            np.bincount(problem.equivalents, proportions),
        )
        if len(proportions) > _MOST_WITH_EMPTY:
            is_held = proportions > _EMPTY
            classes, proportions = classes[is_held], proportions[is_held]
    success, cells = model.success[:, classes], problem.items.cells[:, classes]
    known = _with_known_items(model, sample, classes)
    modelled = np.unique(steps.items)
    block_of = {step: block for block in problem.items.blocks for step in block.steps}

    @cache
    def gradient(item: int) -> tuple[np.ndarray, np.ndarray]:
        numbers = [np.zeros(0, int)]
        parts = [np.zeros((0, *known.probabilities[item].shape))]
        for step in np.flatnonzero(steps.items == modelled[item]).tolist():
            if block := block_of.get(step):
                used, of_success = _success_gradient(block, cells[step], success[step])
                numbers.append(block.parameters.start + used)
                # A score's probability is linear in the success of any one step.
                passed, failed = (_by_score(steps, success, modelled[item], {step: value}) for value in (1.0, 0.0))
                parts.append(of_success[:, None] * (passed - failed))
        return np.concatenate(numbers), np.concatenate(parts)

    return replace(
        known,
        gradient=gradient,
        proportions=proportions,
        proportion_gradient=None if is_free else result.inference.derivatives.of_proportions().T,
        remedy=_remedy(result),
        prior=None if sample.rows is None else students.priors,
    )


def check_new_students(model: ClassModel, sample: Sample, calibration: Checks) -> CohortChecks:
    """Check the students of `sample` against `model`, whose own students gave the checks `calibration`."""
    return check_cohort(_with_known_items(model, sample, slice(None)), sample.ids, calibration)


def options(result: LCDMFit, responses: Responses) -> pd.DataFrame:
    """The `option_table` of a diagnosis. An item's masters have all its attributes, or under DINO any of them."""
    qmatrix, patterns = result.model.qmatrix, result.model.patterns
    masters = {
        item: (np.any if result.item_models[item] == "dino" else np.all)(patterns[:, row], axis=1)
        for item, row in zip(qmatrix.items, qmatrix.matrix, strict=True)
    }
    sample = result.students.sample
    table = option_table(_with_known_items(result.model, sample, slice(None)), sample.ids, responses, masters)
    # A Q-matrix by option says which distractors are meant to attract those who have some of the attributes.
    for item, labels, needs in zip(qmatrix.items, qmatrix.option_labels, qmatrix.option_needs, strict=False):
        if len(table):
            is_meant = (table["item"] == item) & table["option"].isin(np.array(labels)[needs.any(axis=1)])
            table.loc[is_meant & (table["flag"] == ATTRACTS_MASTERS), "flag"] = np.nan
    return table


def _with_known_items(model: ClassModel, sample: Sample, classes: slice | np.ndarray) -> ClassFit:
    """The model on its `classes`, as if nothing had been estimated."""
    modelled = np.unique(model.steps.items)
    success = model.success[:, classes]
    patterns = model.patterns[classes]
    probabilities = tuple(_by_score(model.steps, success, item, {}) for item in modelled)
    return ClassFit(
        items=tuple(model.qmatrix.items[item] for item in modelled),
        probabilities=probabilities,
        gradient=lambda item: (np.zeros(0, int), np.zeros((0, *probabilities[item].shape))),
        proportions=model.proportions[classes],
        proportion_gradient=np.zeros((0, len(patterns))),
        traits=_traits(patterns),
        directions=patterns.astype(float),
        scores=sample.scores if len(modelled) == sample.scores.shape[1] else sample.scores[:, modelled],
        weights=sample.student_weights(),
        survey=sample.survey,
    )


def _by_score(steps: Steps, success: np.ndarray, item: int, changed: dict[int, float]) -> np.ndarray:
    """The item's probabilities (scores, classes), with the success of the steps in `changed` replaced."""
    passes = np.ones((steps.highest[item] + 2, success.shape[1]))  # steps not modelled are always passed
    passes[-1] = 0
    for step in np.flatnonzero(steps.items == item).tolist():
        passes[steps.levels[step]] = changed.get(step, success[step])
    return np.cumprod(passes[:-1], axis=0) * (1 - passes[1:])


def _remedy(result: LCDMFit) -> str:
    """The restriction that is most worth lifting, of those that this model has."""
    specification = result.specification
    if specification.fixed is not None:
        return "The fixed item parameters may not hold for these students: try estimating them."
    if specification.hierarchy:
        return "Try the model without its hierarchy."
    if specification.structure != "saturated":
        return "Try the saturated structure."
    has_interactions = result.model.qmatrix.matrix.sum(axis=1).max() > 1
    is_reduced = set(result.item_models.values()) != {"lcdm"} or specification.order or specification.drop
    if "nida" in result.item_models.values() or (is_reduced and has_interactions):
        return "Try the LCDM with all its terms."
    return "Validate the Q-matrix, or compare the model with one of a single ability."


def _success_gradient(block: Block, cells: np.ndarray, success: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which of the block's parameters act on a step, and d success / d those: (parameters, classes)."""
    regression, own = block.regression, cells - block.cells.start
    if regression.is_saturated:
        return np.arange(len(regression.names)), (own == np.arange(len(regression.names))[:, None]).astype(float)
    design = regression.design[own].T
    used = np.flatnonzero(design.any(axis=1))
    return used, design[used] * probability_slope(success, regression.link)


def _traits(patterns: np.ndarray) -> np.ndarray:
    if len(patterns) <= _MOST_FREE_TRAITS:
        return np.eye(len(patterns))
    pairs = [first & second for first, second in combinations(patterns.T, 2)]
    return np.column_stack([patterns, *pairs]).astype(float)


def compare_items(result: LCDMFit) -> pd.DataFrame:
    """The Wald tests of `wald.compare_items`, for the items that were fitted by the saturated LCDM."""
    model, blocks = result.model, result.problem.items
    if model.qmatrix.option_labels:
        raise InputError("Item-level Wald tests are for right and wrong answers, and the Q-matrix is by option.")
    models, dropped = result.item_models, result.specification.drop or {}
    needs = model.steps.needs(model.qmatrix)
    cells: dict[str, list[wald.Cells]] = {}
    for block in blocks.blocks:
        item = model.qmatrix.items[model.steps.items[step := block.steps[0]]]
        if models[item] == "lcdm" and block.regression.is_saturated and item not in dropped:
            examples = np.unique(blocks.cells[step], return_index=True)[1]
            numbers = np.arange(block.parameters.start, block.parameters.stop)
            cells.setdefault(item, []).append(
                wald.Cells(numbers, model.success[step, examples], model.patterns[examples], needs[step])
            )
    if not cells:
        raise InputError("Item-level Wald tests start from the saturated model. Fit the lcdm, with all its terms.")
    return wald.compare_items(as_classes(result), model.qmatrix, cells)
