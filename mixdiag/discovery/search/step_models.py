"""Many item models side by side, cheap enough to set up that a search can try thousands.

A model's shape depends only on its name and on how many attributes it has, so each shape is laid out once for the
M-step of the diagnosis.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from mixdiag.diagnosis.estimation import m_step
from mixdiag.diagnosis.estimation.item_blocks import Form, Regression
from mixdiag.diagnosis.estimation.item_models import ITEM_MODELS, required_by
from mixdiag.diagnosis.profiles import class_patterns

MODELS = ("dina", "dino", "crum", "lcdm")
DINA, DINO, ADDITIVE, SATURATED = range(len(MODELS))
_MOST_SATURATED = 3  # attributes
_EDGE = 1e-6


def is_distinct(sizes: np.ndarray) -> np.ndarray:
    """For steps with so many attributes, which of `MODELS` are worth trying, on a last axis. With one, all agree."""
    return np.stack([sizes > 0, sizes > 1, sizes > 1, (sizes > 1) & (sizes <= _MOST_SATURATED)], axis=-1)


class _Shapes(NamedTuple):
    table: np.ndarray  # (sizes, models, 7) rows for `m_step.maximize_blocks`
    pool: np.ndarray
    cells: np.ndarray  # (sizes, models, patterns of the step's own attributes)
    patterns: np.ndarray  # (attributes, classes)


@cache
def _shape(size: int, model: str) -> tuple[np.ndarray, Regression]:
    terms = ITEM_MODELS[model].terms(required_by([True] * size, [str(k) for k in range(size)]), size)
    form = Form.of(model, terms, np.arange(2**size))
    return form.cells, Regression.of([form], monotone=True)


@cache
def _shapes(n_attributes: int) -> _Shapes:
    table = np.zeros((n_attributes + 1, len(MODELS), 7), np.int64)
    cells = np.zeros((n_attributes + 1, len(MODELS), 2**n_attributes), np.intp)
    pool = np.empty(0)
    for size, model in np.argwhere(is_distinct(np.arange(n_attributes + 1))).tolist():
        cells[size, model, : 2**size], regression = _shape(size, MODELS[model])
        link, design, constraints = regression.working
        table[size, model] = link, 0, len(design), 0, design.shape[1], len(pool), len(constraints)
        pool = np.concatenate([pool, design.ravel(), constraints.ravel()])
    return _Shapes(table, pool, cells, class_patterns(n_attributes).T.astype(float))


class StepModels:
    """Row r needs the attributes `needs[r]`, under the model `MODELS[models[r]]`. All parameters are one vector."""

    def __init__(self, needs: np.ndarray, models: np.ndarray) -> None:
        self.needs = needs
        self.models = models
        shapes = _shapes(needs.shape[1])
        sizes = needs.sum(axis=1)
        ranks = needs.cumsum(axis=1)
        table = shapes.table[sizes, models]
        self.n_parameters = table[:, 4]
        table[:, 1] = table[:, 2].cumsum() - table[:, 2]
        table[:, 3] = table[:, 4].cumsum() - table[:, 4]
        own_patterns = ((needs << (sizes[:, None] - ranks)) @ shapes.patterns).astype(np.intp)
        cells = shapes.cells.take(own_patterns + ((sizes * len(MODELS) + models) * shapes.cells.shape[2])[:, None])

        self._shapes = shapes
        self._table = table
        self._cells = (cells + table[:, 1:2]).ravel()
        self._work = m_step.work_arrays(int(self.n_parameters.max()))
        self._additive = np.flatnonzero(models == ADDITIVE)
        self._intercepts = table[self._additive, 3:4]
        self._effects = self._intercepts + ranks[self._additive]
        self._has_effect = needs[self._additive]
        self._places = cells + table[:, 3:4]  # the other models' parameters are the probabilities of their cells
        self._places[self._additive] = 0

    def effects(self, values: np.ndarray) -> np.ndarray:
        """The main effects of the additive rows, by attribute."""
        return values[self._effects] * self._has_effect

    def success(self, values: np.ndarray) -> np.ndarray:
        """Rows x classes."""
        success = values.take(self._places)
        success[self._additive] = expit(values[self._intercepts] + self.effects(values) @ self._shapes.patterns)
        return np.minimum(np.maximum(success, _EDGE), 1 - _EDGE)

    def maximize(self, successes: np.ndarray, failures: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        """The monotone M-step on counts by row and class, from the earlier `values` if there are any."""
        values = np.zeros(self.n_parameters.sum()) if values is None else values.copy()
        right = np.bincount(self._cells, successes.ravel())
        wrong = np.bincount(self._cells, failures.ravel())
        m_step.maximize_blocks(self._table, self._shapes.pool, right, wrong, values, *self._work)
        return values
