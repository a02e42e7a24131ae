"""From a checked specification and its students to a problem to solve, and from its solution to a model."""

from collections.abc import Iterable, Mapping, Sequence
from typing import cast

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, listing, option
from mixdiag.data import QMatrix, check_limit
from mixdiag.diagnosis.estimation.em import Problem
from mixdiag.diagnosis.estimation.item_blocks import ItemBlocks
from mixdiag.diagnosis.estimation.specification import permitted_classes, step_forms
from mixdiag.diagnosis.estimation.structures import HigherOrder, LogLinear, Saturated, Structure
from mixdiag.diagnosis.parameters import ClassModel, alike_classes
from mixdiag.diagnosis.profiles import class_numbers, class_patterns
from mixdiag.diagnosis.specification import Specification
from mixdiag.latent.likelihood import ResponsePatterns
from mixdiag.latent.sample import Population, Sample
from mixdiag.latent.steps import Steps
from mixdiag.numerics.acceleration import FixedPoint

MAX_STEP_CLASSES = 2**24
MAX_STRUCTURE_CELLS = 2**25


def modelled_steps(qmatrix: QMatrix, scores: np.ndarray, fixed: pd.DataFrame | None) -> Steps:
    """The steps on which scores vary, and for items with fixed parameters the steps that have them."""
    steps = Steps.found_in(scores, qmatrix)
    if qmatrix.option_labels and scores.max() == 1 and (steps.highest > 1).any():
        raise InputError("This model takes right and wrong answers, so it needs a Q-matrix with one row for each item.")
    if fixed is not None:
        given = np.unique(np.column_stack([pd.Index(qmatrix.items).get_indexer(fixed["item"]), fixed["step"]]), axis=0)
        lowest = steps.lowest.copy()
        highest = steps.highest.copy()
        lowest[given[:, 0]] = highest[given[:, 0]] = 0
        np.maximum.at(highest, given[:, 0], given[:, 1].astype(np.int8))
        for item in np.flatnonzero(steps.highest > highest)[:1]:
            raise InputError(
                f'Item "{qmatrix.items[item]}" has the score {steps.highest[item]}, but its fixed parameters go up to '
                f"{highest[item]}. Leave it out of them, so that it is estimated."
            )
        free = np.column_stack([steps.items, steps.levels])[~np.isin(steps.items, given[:, 0])]
        items, levels = np.unique(np.vstack([given, free]), axis=0).T
        steps = Steps(items, levels, lowest, highest)
    if not len(steps):
        raise InputError("On every item, all students have the same score, so there is nothing to estimate.")
    if (unmeasured := ~steps.needs(qmatrix).any(axis=0)).any():
        raise InputError(
            f"All students have the same score on every item or step that requires "
            f"{listing(np.array(qmatrix.attributes)[unmeasured])}. Remove it and its items from the Q-matrix."
        )
    return steps


def scaling(sample: Sample, population: Population) -> np.ndarray:
    """The matrix that standardises the covariates of the design, so that their units do not affect the search."""
    matrix = np.eye(sample.design.shape[1])
    if population.regression is not None:
        matrix[1:, 1:] /= sample.design[:, 1:].std(axis=0)
        matrix[0, 1:] = -sample.design[:, 1:].mean(axis=0) @ matrix[1:, 1:]
    return matrix


def _independent() -> str:
    return option("structure", "independent")


def _structure(name: str, patterns: np.ndarray, design: np.ndarray, *, regressed: bool) -> Structure:
    structure: Structure
    if name == "higher-order":
        if regressed or patterns.shape[1] < 3:
            raise InputError("The higher-order structure needs three or more attributes, and takes no covariates.")
        structure = HigherOrder(patterns, design)
    elif name == "independent" or regressed:
        structure = LogLinear(patterns, design, associated=name == "saturated")
    else:
        structure = Saturated(patterns, design)
    widest = max(len(design), 0 if isinstance(structure, Saturated) else design.shape[1] * structure.n_parameters)
    remedy = f"Use fewer attributes, groups or covariates, round the covariates, or choose {_independent()}."
    check_limit(widest * len(patterns), MAX_STRUCTURE_CELLS, "numbers in the model of the class proportions", remedy)
    return structure


def assemble(given: Specification, steps: Steps, sample: Sample, population: Population) -> Problem:
    """The estimation problem of a specification that `LCDM.fit` has resolved."""
    qmatrix = cast(QMatrix, given.qmatrix)
    regressed = population.regression is not None
    classes = permitted_classes(cast(Iterable[tuple[str, str]], given.hierarchy), qmatrix.attributes)
    check_limit(
        len(steps) * len(classes), MAX_STEP_CLASSES, "items times profiles", "Use fewer attributes, or a hierarchy."
    )
    patterns = class_patterns(len(qmatrix.attributes))[classes]
    structure = _structure(given.structure, patterns, sample.design @ scaling(sample, population), regressed=regressed)
    forms = step_forms(
        qmatrix,
        steps,
        classes,
        models=cast(Mapping[str, str], given.model),
        order=given.order,
        drop=cast(Mapping[str, Sequence[str]], given.drop),
        fixed=cast(pd.DataFrame | None, given.fixed),
    )
    responses = ResponsePatterns.from_steps(steps.expand(sample.scores), weights=sample.weights, groups=sample.rows)
    problem = Problem(responses, ItemBlocks(forms, steps.levels, monotone=given.monotone), structure, given.prior)
    if problem.has_equivalents and regressed and given.structure == "saturated":
        raise InputError(
            "The items cannot tell some profiles apart, so their dependence on covariates is not determined. "
            f"Choose {_independent()}, or a {option('hierarchy')} that rules those profiles out."
        )
    return problem


def carried_over(problem: Problem, model: ClassModel) -> np.ndarray:
    """A start for `problem` from a fitted model with the same steps and attributes, under any hierarchy."""
    own = problem.structure.patterns
    other = model.patterns.astype(float)
    places = np.searchsorted(class_numbers(other), class_numbers(own)).clip(max=len(other) - 1)
    is_new = (other[places] != own).any(axis=1)
    for number in np.flatnonzero(is_new):  # a class that the model ruled out starts as its nearest, and rare
        places[number] = np.abs(other - own[number]).sum(axis=1).argmin()
    return problem.start_from(model.success[:, places], np.where(is_new, 0.05 / len(own), model.proportions[places]))


def polished(problem: Problem, solution: FixedPoint) -> tuple[np.ndarray, np.ndarray, float]:
    """The parameters, with classes that cannot be told apart given equal shares; those sets; the log-likelihood."""
    of_items, of_structure = problem.split(solution.parameters)
    cells = problem.items.cell_probabilities(of_items)
    proportions = problem.structure.proportions(of_structure)
    equivalents = np.arange(proportions.shape[1])
    if isinstance(problem.structure, Saturated):
        equivalents = alike_classes(cells[problem.items.cells])
        of_structure = np.concatenate(
            [(np.bincount(equivalents, row) / np.bincount(equivalents))[equivalents] for row in proportions]
        )
    log_likelihood = problem.counts(cells, proportions)[3] if problem.prior else solution.objective
    return np.append(of_items, of_structure), equivalents, float(log_likelihood)


def class_model(
    qmatrix: QMatrix,
    steps: Steps,
    problem: Problem,
    estimates: np.ndarray,
    equivalents: np.ndarray,
    sample: Sample,
    population: Population,
) -> ClassModel:
    success, proportions = problem.probabilities(estimates)
    of_structure = problem.split(estimates)[1]
    return ClassModel(
        qmatrix=qmatrix,
        steps=steps,
        patterns=problem.structure.patterns > 0,
        success=success,
        proportions=problem.sizes @ proportions / problem.sizes.sum(),
        logits=scaling(sample, population) @ problem.structure.logits(of_structure),
        twins=equivalents,
        population=population,
    )
