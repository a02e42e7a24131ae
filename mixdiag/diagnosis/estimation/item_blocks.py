"""The steps of a test as one vector of parameters, with its M-step.

The classes that a step's terms treat alike form a cell. A block is the steps that share parameters: one step, or all
NIDA steps. A block with one parameter per cell is estimated as cell probabilities, in which its M-step is closed and
EM reaches a boundary quickly; any other as the values of its terms.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mixdiag.data.limits import check_limit
from mixdiag.diagnosis.estimation import m_step
from mixdiag.diagnosis.estimation.item_models import ITEM_MODELS, Term

EDGE = 1e-7  # how near a cell's probability may come to 0 or 1
MAX_CELLS = 1024
_LONGEST_STEP = 2.0  # of a term, beyond where EM would go


@dataclass(frozen=True, eq=False)
class Form:
    """One step's model, which steps with the same terms share."""

    model: str
    terms: tuple[Term, ...]
    cells: np.ndarray  # (classes,) the cell of each class
    design: np.ndarray  # (cells, terms)
    orderings: np.ndarray  # (pairs, 2) cells between which one more attribute is mastered
    is_nominal: bool = False  # whether the step is a choice among options, which need not rise with mastery

    @classmethod
    def of(cls, model: str, terms: Sequence[Term], classes: np.ndarray) -> "Form":
        """`classes` holds the numbers of the permitted classes."""
        mask = int(np.bitwise_or.reduce([term.mask for term in terms]))
        reduced = sorted(set((classes & mask).tolist()))
        applies = np.array([term.applies(np.array(reduced)) for term in terms]).T
        rows: dict[bytes, int] = {}
        cell_of = {code: rows.setdefault(row.tobytes(), len(rows)) for code, row in zip(reduced, applies, strict=True)}
        check_limit(len(rows), MAX_CELLS, "mastery patterns of one item", "Give it fewer attributes, or DINA or DINO.")
        design = np.frombuffer(b"".join(rows), bool).reshape(len(rows), -1).astype(float)
        if len(reduced) < 2 ** mask.bit_count() and not ITEM_MODELS[model].shared:
            kept = _independent_columns(design)  # under a hierarchy, some terms repeat others
            terms = [terms[k] for k in kept]
            design = design[:, kept]
        bits = [1 << k for k in range(mask.bit_length()) if mask >> k & 1]
        pairs = {(cell, cell_of.get(code | bit, cell)) for code, cell in cell_of.items() for bit in bits}
        orderings = np.array(sorted(pair for pair in pairs if pair[0] != pair[1]), int).reshape(-1, 2)
        cells = np.array(list(cell_of.values()))[np.searchsorted(reduced, classes & mask)]
        return cls(model, tuple(terms), cells, design, orderings)

    def nominal(self, *, to_key: bool) -> "Form":
        """As a step among options. The step to the key is highest for masters, which fixes the meaning of mastery."""
        top = self.cells[-1]
        below = [cell for cell in range(len(self.design)) if cell != top and to_key]
        return replace(self, orderings=np.array([(cell, top) for cell in below], int).reshape(-1, 2), is_nominal=True)

    @cached_property
    def levels(self) -> np.ndarray:
        """How far each cell is from the lowest (0) towards the highest (1)."""
        applying = self.design.sum(axis=1)
        return (applying - applying[0]) / max(applying[-1] - applying[0], 1)


def _independent_columns(design: np.ndarray) -> list[int]:
    kept = []
    rest = design.copy()
    for k in range(design.shape[1]):
        if (length := rest[:, k] @ rest[:, k]) > 1e-9:
            kept.append(k)
            rest -= np.outer(rest[:, k], rest[:, k] @ rest / length)
    return kept


@dataclass(frozen=True, eq=False)
class Regression:
    """The regression of a block's cells on its terms, and the constraints `rows @ values >= bounds`."""

    names: tuple[str, ...]
    link: str
    design: np.ndarray  # (cells, terms)
    orderings: np.ndarray  # (pairs, 2); empty unless monotone
    is_saturated: bool
    is_nominal: bool

    @classmethod
    def of(cls, forms: Sequence[Form], *, monotone: bool) -> "Regression":
        model = ITEM_MODELS[forms[0].model]
        names = tuple(dict.fromkeys(term.name for form in forms for term in form.terms))
        design = forms[0].design
        orderings = forms[0].orderings
        if len(forms) > 1:
            starts = np.cumsum([0, *(len(form.design) for form in forms)])
            design = np.zeros((starts[-1], len(names)))
            for start, form in zip(starts, forms, strict=False):
                design[start : start + len(form.design), [names.index(t.name) for t in form.terms]] = form.design
            orderings = np.vstack([start + form.orderings for start, form in zip(starts, forms, strict=False)])
        is_saturated = len(design) == len(names) and not model.shared
        return cls(
            names, model.link, design, orderings if monotone else orderings[:0], is_saturated, forms[0].is_nominal
        )

    @property
    def is_shared(self) -> bool:
        return self.names[0] != "intercept"

    def monotonicity(self) -> np.ndarray:
        """The combinations of terms that may not be negative."""
        rises = self.design[self.orderings[:, 1]] - self.design[self.orderings[:, 0]]
        return np.array(list({row.tobytes(): row for row in rises}.values())).reshape(-1, len(self.names))

    def log_probabilities(self) -> np.ndarray:
        """The combinations of terms that are logarithms of probabilities: cells, or a skill's guess and hit."""
        if self.is_shared:
            return np.kron(np.eye(len(self.names) // 2), [[1, 0], [1, 1]])
        return self.design if self.link == "log" else self.design[:0]

    @cached_property
    def working(self) -> tuple[int, np.ndarray, np.ndarray]:
        """The link, design and constraints (with the bound as last column) in which the block is estimated."""
        if self.is_saturated:
            design = np.eye(len(self.names), len(self.names) + 1)
            return m_step.IDENTITY, design[:, :-1], design[self.orderings[:, 1]] - design[self.orderings[:, 0]]
        limited = self.log_probabilities() if self.link == "log" else self.design
        floors = [
            (self.monotonicity(), 0),
            (limited, -m_step.FARTHEST),
            (-limited, EDGE if self.link == "log" else -m_step.FARTHEST),
        ]
        constraints = np.vstack([np.column_stack([rows, np.full(len(rows), bound)]) for rows, bound in floors])
        return m_step.LOG if self.link == "log" else m_step.LOGIT, self.design, constraints


def _inside(probabilities: np.ndarray) -> np.ndarray:
    return np.minimum(np.maximum(probabilities, EDGE), 1 - EDGE)


class Block(NamedTuple):
    steps: list[int]
    regression: Regression
    cells: slice
    parameters: slice


class ItemBlocks:
    """All steps of a test. `forms[s]` is the model of step s, or its success probabilities by class if it is fixed."""

    def __init__(self, forms: Sequence[Form | np.ndarray], levels: np.ndarray, *, monotone: bool) -> None:
        self.forms = forms
        self.monotone = monotone
        free = {step: form for step, form in enumerate(forms) if isinstance(form, Form)}
        together: dict[object, list[int]] = {}
        for step, form in free.items():
            together.setdefault((form.model, levels[step]) if ITEM_MODELS[form.model].shared else step, []).append(step)

        regressions: dict[tuple[Form, ...], Regression] = {}
        self.blocks: list[Block] = []
        first_cells = [0] * len(forms)
        n_cells = 0
        self.n_parameters = 0
        for steps in together.values():
            if (key := tuple(free[step] for step in steps)) not in regressions:
                regressions[key] = Regression.of(key, monotone=monotone)
            cells, terms = regressions[key].design.shape
            places = slice(n_cells, n_cells + cells), slice(self.n_parameters, self.n_parameters + terms)
            self.blocks.append(Block(steps, regressions[key], *places))
            self.n_parameters += terms
            for step in steps:
                first_cells[step] = n_cells
                n_cells += len(free[step].design)
        self.n_free_cells = n_cells

        local = []
        self._fixed = np.empty(0)
        for step, given in enumerate(forms):
            if isinstance(given, Form):
                local.append(given.cells)
            else:
                values, inverse = np.unique(given, return_inverse=True)
                first_cells[step] = n_cells + len(self._fixed)
                local.append(inverse)
                self._fixed = np.append(self._fixed, values)
        self.n_cells = n_cells + len(self._fixed)
        self.cells = np.array(local) + np.array(first_cells)[:, None]  # (steps, classes)
        self.step_of_cell = np.empty(self.n_cells, int)
        self.step_of_cell[self.cells] = np.arange(len(forms))[:, None]
        self._pack(list(regressions.values()))

    def _pack(self, regressions: list[Regression]) -> None:
        """Lay the regressions out for the compiled M-step."""
        parts = [np.concatenate([r.working[1].ravel(), r.working[2].ravel()]) for r in regressions]
        starts = dict(zip(regressions, np.cumsum([0, *map(len, parts)]).tolist(), strict=False))
        self._pool = np.concatenate([np.empty(0), *parts])
        rows = [
            (r.working[0], cells.start, len(r.design), values.start, len(r.names), starts[r], len(r.working[2]))
            for _, r, cells, values in self.blocks
        ]
        self._table = np.array(rows, np.int64).reshape(-1, 7)
        self._is_constrained = bool(self._table[:, 6].any())
        self._most_parameters = int(self._table[:, 4].max(initial=0))
        self.is_probability = np.repeat(self._table[:, 0] == m_step.IDENTITY, self._table[:, 4])  # by parameter
        self._has_terms = not self.is_probability.all()
        # The entries of all designs, in the working parameters.
        of_regression = {regression: np.argwhere(regression.working[1]) for regression in regressions}
        entries = [of_regression[block.regression] for block in self.blocks]
        firsts = self._table[:, [1, 3]].repeat([len(each) for each in entries], axis=0)
        self._entry_cells, self._entry_parameters = (firsts + np.concatenate([firsts[:0], *entries])).T.copy()
        self._links = np.repeat(self._table[:, 0], self._table[:, 2])  # by free cell
        self._has_log_link = self._links[self._entry_cells] == m_step.LOG

    def cell_probabilities(self, values: np.ndarray) -> np.ndarray:
        """The probability of success in each cell."""
        if self._has_terms:
            sums = np.bincount(self._entry_cells, values[self._entry_parameters], self.n_free_cells)
            odds = np.exp(np.minimum(np.maximum(sums, -m_step.FARTHEST), m_step.FARTHEST))
            linear = np.where(self._links == m_step.LOG, np.minimum(odds, 1 - EDGE), _inside(sums))
            free = np.where(self._links == m_step.LOGIT, odds / (1 + odds), linear)
        else:
            free = _inside(values)
        return np.append(free, self._fixed) if len(self._fixed) else free

    def maximize(self, successes: np.ndarray, failures: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The M-step, from the expected counts of each cell."""
        values = values.copy()
        work = m_step.work_arrays(self._most_parameters)
        m_step.maximize_blocks(self._table, self._pool, successes, failures, values, *work)
        return values

    def position(self, values: np.ndarray) -> np.ndarray:
        """The coordinates of the search: terms as they are, and probabilities as angles.

        An angle's information is the same everywhere, and a probability of 0 or 1 is no edge to it.
        """
        angles = np.arcsin(np.sqrt(np.minimum(np.abs(values), 1)))
        return np.where(self.is_probability, angles, values) if self._has_terms else angles

    def gradient(self, attempts: np.ndarray, cells: np.ndarray, following: np.ndarray, step: np.ndarray) -> np.ndarray:
        """The gradient by `position` that accounts for an M-step: `step`, from `cells` to the values `following`."""
        if not self._has_terms:
            return 4 * attempts[: len(step)] * step
        by_entry = (attempts * (self.cell_probabilities(following) - cells))[self._entry_cells]
        by_entry /= 1 - cells[self._entry_cells] * self._has_log_link
        by_angle = 4 * np.bincount(self._entry_parameters, attempts[self._entry_cells]) * step
        return np.where(self.is_probability, by_angle, np.bincount(self._entry_parameters, by_entry))

    def values_at(self, position: np.ndarray, plain: np.ndarray, attempts: np.ndarray) -> np.ndarray:
        """The feasible parameters nearest to `position`, with terms not far from `plain`."""
        values = np.sin(position) ** 2
        if self._has_terms:
            values = np.where(self.is_probability, values, position.clip(plain - _LONGEST_STEP, plain + _LONGEST_STEP))
        if not self._is_constrained:
            return values
        successes = attempts * self.cell_probabilities(values)
        return self.maximize(successes, attempts - successes, values)

    def start(self, low: np.ndarray, high: np.ndarray, jitter: np.ndarray | float = 0) -> np.ndarray:
        """Parameters under which each step's success rises from about `low` to about `high` with mastery."""
        values = np.zeros(self.n_parameters)
        levels = np.zeros(self.n_cells)
        for steps, regression, cells, parameters in self.blocks:
            levels[cells] = np.concatenate([self.forms[step].levels for step in steps])  # type: ignore[union-attr]
            if regression.link == "log" and not regression.is_saturated:
                values[parameters] = [-0.7 * name.startswith("intercept") for name in regression.names]
        target = low[self.step_of_cell] + levels * (high - low)[self.step_of_cell] + jitter
        target = target.clip(0.005, 0.995)
        return self.maximize(target, 1 - target, values)
