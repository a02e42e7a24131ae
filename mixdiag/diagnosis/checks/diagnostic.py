"""A fitted diagnostic model as the checks see it."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError
from mixdiag.diagnosis.checks import wald
from mixdiag.diagnosis.estimation.item_blocks import Block
from mixdiag.diagnosis.estimation.structures import Parametric
from mixdiag.diagnosis.fitted import LCDMFit
from mixdiag.latent.checks.fitted import ClassFit

_MOST_FREE_TRAITS = 32  # classes; with more, groups may differ in the attributes and their pairs only


def as_classes(result: LCDMFit, *, merged: bool = False) -> ClassFit:
    """Items that were set aside are left out. If `merged`, classes that no item can tell apart may become one."""
    model, students, problem = result.model, result.students, result.problem
    steps, sample, structure = model.steps, students.sample, problem.structure
    is_free = not isinstance(structure, Parametric) or getattr(structure, "associated", False)
    classes: Any = slice(None)
    proportions = model.proportions
    if merged and is_free and sample.rows is None:
        classes, proportions = np.unique(problem.twins, return_index=True)[1], np.bincount(problem.twins, proportions)
    success, cells = model.success[:, classes], problem.items.cells[:, classes]
    modelled = np.unique(steps.items)
    steps_of = [np.flatnonzero(steps.items == item).tolist() for item in modelled]
    block_of = {step: block for block in problem.items.blocks for step in block.steps}

    def by_score(item: int, changed: int = -1, value: float = 0.0) -> np.ndarray:
        """The item's probabilities, or what they would be with success `value` on the step `changed`."""
        passes = np.ones((steps.highest[modelled[item]] + 2, len(proportions)))  # steps not modelled are always passed
        passes[-1] = 0
        for step in steps_of[item]:
            passes[steps.levels[step]] = value if step == changed else success[step]
        return np.cumprod(passes[:-1], axis=0) * (1 - passes[1:])

    def gradient(item: int) -> tuple[np.ndarray, np.ndarray]:
        numbers, parts = [np.zeros(0, int)], [np.zeros((0, *probabilities[item].shape))]
        for step in steps_of[item]:
            if block := block_of.get(step):
                used, of_success = _success_gradient(block, cells[step], success[step])
                numbers.append(block.parameters.start + used)
                # A score's probability is linear in the success of any one step.
                parts.append(of_success[:, None] * (by_score(item, step, 1.0) - by_score(item, step, 0.0)))
        return np.concatenate(numbers), np.concatenate(parts)

    probabilities = tuple(by_score(item) for item in range(len(modelled)))
    return ClassFit(
        items=tuple(model.qmatrix.items[item] for item in modelled),
        probabilities=probabilities,
        gradient=gradient,
        proportions=proportions,
        proportion_gradient=None if is_free else result.inference.derivatives.of_proportions().T,
        traits=_traits(model.patterns[classes]),
        scores=sample.scores if len(modelled) == sample.scores.shape[1] else sample.scores[:, modelled],
        weights=sample.student_weights(),
        clusters=sample.clusters,
        prior=None if sample.rows is None else students.priors,
    )


def _success_gradient(block: Block, cells: np.ndarray, success: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which of the block's parameters act on a step, and d success / d those: (parameters, classes)."""
    regression, own = block.regression, cells - block.cells.start
    if regression.is_saturated:
        return np.arange(len(regression.names)), (own == np.arange(len(regression.names))[:, None]).astype(float)
    design = regression.design[own].T
    used = np.flatnonzero(design.any(axis=1))
    return used, design[used] * (success if regression.link == "log" else success * (1 - success))


def _traits(patterns: np.ndarray) -> np.ndarray:
    if len(patterns) <= _MOST_FREE_TRAITS:
        return np.eye(len(patterns))
    pairs = [first & second for first, second in combinations(patterns.T, 2)]
    return np.column_stack([patterns, *pairs]).astype(float)


def compare_items(result: LCDMFit) -> pd.DataFrame:
    """The Wald tests of `wald.compare_items`, for the items that were fitted by the saturated LCDM."""
    model, blocks = result.model, result.problem.items
    models, dropped = result.item_models, result.specification.drop or {}
    cells: dict[str, list[wald.Cells]] = {}
    for block in blocks.blocks:
        item = model.qmatrix.items[model.steps.items[step := block.steps[0]]]
        if models[item] == "lcdm" and block.regression.is_saturated and item not in dropped:
            examples = np.unique(blocks.cells[step], return_index=True)[1]
            numbers = np.arange(block.parameters.start, block.parameters.stop)
            cells.setdefault(item, []).append(
                wald.Cells(numbers, model.success[step, examples], model.patterns[examples])
            )
    if not cells:
        raise InputError("Item-level Wald tests start from the saturated model. Fit the lcdm, with all its terms.")
    return wald.compare_items(as_classes(result), model.qmatrix, cells)
