"""The tables of a learned Q-matrix."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from mixdiag.diagnosis.profiles import class_patterns
from mixdiag.discovery.design import Design
from mixdiag.discovery.held_out import Fold
from mixdiag.discovery.search.fitting import Solution
from mixdiag.discovery.search.moves import Rules
from mixdiag.discovery.search.starts import item_effects

_ALIKE = 0.4  # the agreement from which a learned attribute is said to be near one of the user's


def entry_table(design: Design, rules: Rules, solution: Solution, resamples: Sequence[Solution]) -> pd.DataFrame:
    """A row for each item and attribute."""
    matrix = solution.needs[design.answers.firsts]
    selected = np.mean([each.needs[design.answers.firsts] for each in resamples], axis=0)
    columns = {
        "needed": matrix.astype(int),
        "given": ~rules.is_open,
        "selected": selected,
        "stability": np.where(matrix, selected, 1 - selected).round(12),
        "effect": item_effects(design.answers, solution),
    }
    index = pd.MultiIndex.from_product([design.items, design.qmatrix(solution).attributes], names=["item", "attribute"])
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index).reset_index()


def attribute_table(design: Design, solution: Solution, resamples: Sequence[Solution]) -> pd.DataFrame:
    """An attribute's stability is the mean agreement of its column with a resample's."""
    matrix = solution.needs[design.answers.firsts]
    patterns = class_patterns(solution.n_attributes)
    agreements = [_agreement(matrix, each.needs[design.answers.firsts]) for each in resamples]
    table = pd.DataFrame(
        {
            "attribute": design.qmatrix(solution).attributes,
            "n_items": matrix.sum(axis=0),
            "n_items_alone": matrix[matrix.sum(axis=1) == 1].sum(axis=0),
            "mastery_rate": solution.proportions @ patterns,
            "stability": np.mean(agreements, axis=0),
        }
    )
    if design.own is None:
        return table
    own = design.own.matrix[design.modelled]
    with_own = _agreement(matrix[:, :, None], own[:, None, :])
    nearest = pd.Series(np.array(design.own.attributes)[with_own.argmax(axis=1)])
    return table.assign(nearest_given=nearest.where(with_own.max(axis=1) >= _ALIKE), agreement=with_own.max(axis=1))


def _agreement(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Cohen's kappa over the items, on the first axis. Their overlap would be large by chance in a dense Q-matrix."""
    one = first.mean(axis=0)
    other = second.mean(axis=0)
    by_chance = one * (1 - other) + other * (1 - one)
    return 1 - (first != second).mean(axis=0) / np.maximum(by_chance, 1e-12)


def _overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Between the columns of two Q-matrices: the items of both, as a share of the items of either."""
    both = first.T.astype(int) @ second
    return both / np.maximum(first.sum(axis=0)[:, None] + second.sum(axis=0) - both, 1)


def matched_columns(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The columns of two Q-matrices that belong together, and the overlap of their entries then."""
    own, other = linear_sum_assignment(_overlaps(first, second), maximize=True)
    both = (first[:, own] & second[:, other]).sum()
    return own, other, float(both / max(first.sum() + second.sum() - both, 1))


def size_table(found: Mapping[int, Solution], chosen: Solution, folds: Sequence[Fold]) -> pd.DataFrame:
    """A row for each number of attributes that was tried."""
    return pd.DataFrame(
        {
            "n_attributes": size,
            "n_parameters": solution.n_parameters,
            "criterion": -2 * solution.score,
            "n_folds": sum(fold.n_attributes == size for fold in folds),
            "chosen": size == chosen.n_attributes,
        }
        for size, solution in found.items()
    )
