"""Whether one diagnostic model is a special case of another."""

import numpy as np
import pandas as pd

from mixdiag.diagnosis.estimation.item_models import to_predictor
from mixdiag.diagnosis.fitted import LCDMFit
from mixdiag.diagnosis.profiles import class_numbers

_BY_GENERALITY = ("independent", "higher-order", "saturated")


def why_not_nested(reduced: LCDMFit, full: LCDMFit) -> str:
    """What `reduced` allows and `full` does not; empty if nothing. Both are fits to the same scores, in one order."""
    narrow, wide = reduced.specification, full.specification
    classes = pd.Index(class_numbers(full.model.patterns)).get_indexer(class_numbers(reduced.model.patterns))
    if classes.min() < 0:
        return "profiles that the other's hierarchy rules out"
    if wide.monotone and not narrow.monotone:
        return "mastery to lower the chance of success"
    if _BY_GENERALITY.index(narrow.structure) > _BY_GENERALITY.index(wide.structure):
        return f"the {narrow.structure} structure"
    own, other = (fit.students.sample for fit in (reduced, full))
    if own.rows is not None:
        # Groups may differ in how attributes go together, but covariates move the attributes' odds alone.
        is_freer = reduced.model.population.groups is not None and full.model.population.groups is None
        is_freer &= narrow.structure != "independent"
        if other.rows is None or is_freer or not _spans(other.design[other.rows], own.design[own.rows]):
            return "other groups or covariates"
    return _freer_item(reduced, full, classes)


def _freer_item(reduced: LCDMFit, full: LCDMFit, classes: np.ndarray) -> str:
    """Judged at a random point of the reduced model, since its estimates may lie on a boundary of both."""
    own, other, rng = reduced.problem.items, full.problem.items, np.random.default_rng(0)
    values = rng.uniform(0.2, 0.8, own.n_parameters)
    success = own.cell_probabilities(np.where(own.is_probability, values, -values / 20))[own.cells]
    cells = other.cells[:, classes]
    needed = np.full(other.n_cells, np.nan)
    needed[cells] = success
    needed[other.n_free_cells :] = other.cell_probabilities(np.zeros(other.n_parameters))[other.n_free_cells :]
    is_met = np.isclose(needed[cells], success).all(axis=1)
    for block in other.blocks:
        if not is_met.all():
            break
        predictors = to_predictor(needed[block.cells], block.regression.link)
        is_used = ~np.isnan(predictors)
        is_met[block.steps] &= _spans(block.regression.design[is_used], predictors[is_used])
    if is_met.all():
        return ""
    return f'other chances of success on item "{full.model.qmatrix.items[full.model.steps.items[is_met.argmin()]]}"'


def _spans(columns: np.ndarray, targets: np.ndarray) -> bool:
    return np.allclose(columns @ np.linalg.lstsq(columns, targets)[0], targets, atol=1e-6)
