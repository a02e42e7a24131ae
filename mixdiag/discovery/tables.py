"""The tables of a learned Q-matrix."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from mixdiag.diagnosis.profiles import class_patterns
from mixdiag.discovery.design import Design
from mixdiag.discovery.held_out import Fold
from mixdiag.discovery.resampling import Resample
from mixdiag.discovery.search.fitting import Solution
from mixdiag.discovery.search.moves import Rules
from mixdiag.discovery.search.starts import item_effects


def entry_table(design: Design, rules: Rules, solution: Solution, resamples: Sequence[Resample]) -> pd.DataFrame:
    """A row for each item and attribute."""
    matrix = solution.needs[design.answers.firsts]
    selected = np.mean([each.matrix for each in resamples], axis=0)
    columns = {
        "needed": matrix.astype(int),
        "given": ~rules.is_open,
        "selected": selected,
        "stability": np.where(matrix, selected, 1 - selected).round(12),
        "effect": item_effects(design.answers, solution),
    }
    index = pd.MultiIndex.from_product([design.items, design.qmatrix(solution).attributes], names=["item", "attribute"])
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index).reset_index()


def attribute_table(design: Design, solution: Solution, resamples: Sequence[Resample]) -> pd.DataFrame:
    """Its stability is the mean overlap (Jaccard's) of its items with those in a resample."""
    matrix = solution.needs[design.answers.firsts]
    patterns = class_patterns(solution.n_attributes)
    table = pd.DataFrame(
        {
            "attribute": design.qmatrix(solution).attributes,
            "n_items": matrix.sum(axis=0),
            "n_items_alone": matrix[matrix.sum(axis=1) == 1].sum(axis=0),
            "mastery_rate": solution.proportions @ patterns,
            "stability": np.mean([_overlaps(matrix, each.matrix).diagonal() for each in resamples], axis=0),
            "accuracy_optimism": np.mean([each.accuracy_optimism for each in resamples], axis=0).clip(0),
            "reliability_optimism": np.mean([each.reliability_optimism for each in resamples], axis=0).clip(0),
        }
    )
    if design.own is None:
        return table
    overlaps = _overlaps(matrix, design.own.matrix[design.modelled])
    return table.assign(nearest_given=np.array(design.own.attributes)[overlaps.argmax(axis=1)], overlap=overlaps.max(1))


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
            "bic": -2 * solution.score,
            "n_folds": sum(fold.n_attributes == size for fold in folds),
            "chosen": size == chosen.n_attributes,
        }
        for size, solution in found.items()
    )
